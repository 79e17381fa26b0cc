"""Each event against the earlier ones of its entities: their pace, amounts and partners."""

from collections.abc import Iterator

import numpy as np

from jaxgad.data.graph.events import FOREVER
from jaxgad.data.history.event_log import EventLog
from jaxgad.data.history.feature_groups import (
    FeatureGroup,
    Values,
    heavy_tailed_surprisal,
    log_age,
    log_count,
)
from jaxgad.data.history.history import History
from jaxgad.data.history.segments import Moments, in_windows, keys_of
from jaxgad.data.history.tallies import Tally

# An entity's mean and variance start from the whole table's, as if from this many events.
PRIOR_EVENTS, PRIOR_DEGREES, LEAST_VARIANCE = 0.5, 2, 1e-3
# Gaps shorter than this share of the usual one are all equally surprising.
SHORTEST_GAP = 1e-4


def habits(history: History, log: EventLog) -> Iterator[FeatureGroup]:
    layout, now, logarithms = history.layout, log.ticks, log.logarithms()
    moments = now - np.array([0, *layout.windows])[:, None]
    table = history.tally((), keys_of(log, ()), now[None])
    usual = [Moments.of(table.sums[0], measure) for measure in range(len(logarithms))]
    pairs = {frozenset(p): history.tally(p, keys_of(log, p), now[None]) for p in layout.pairs}
    for column, keys in enumerate(log.entities):
        own = in_windows(history.tally((column,), keys, moments))
        yield _pace(column, own, table, log)
        for measure, values in enumerate(logarithms):
            yield _amount(column, measure, values, Moments.of(own.sums, measure), usual[measure])
        for place, other in enumerate(layout.others(column), start=3 * len(logarithms)):
            yield _partners(column, other, own, place, pairs[frozenset((column, other))], log)


def _pace(column: int, own: Tally, table: Tally, log: EventLog) -> FeatureGroup:
    now, has_any = log.ticks, own.first != FOREVER
    gaps = np.where(has_any, now - own.last, 1.0)
    usual_gaps = np.where(has_any, now - table.first, 1.0) / (own.counts[0] + 1)
    chances = -np.expm1(-np.maximum(gaps / usual_gaps, SHORTEST_GAP))
    return FeatureGroup(
        topic="pace",
        entity=column,
        features=[*log_count(own.counts), log_age(now, own.last), log_age(now, own.first)],
        facts={"counts": own.counts, "last": own.last},
        surprisal=np.where(has_any, -np.log(chances), 0),
    )


def _amount(
    column: int, measure: int, values: Values, own: Moments, table: Moments
) -> FeatureGroup:
    """`own` has all so far first, and then each window."""
    counts, means = own.counts[0], own.means[0]
    variances = (table.squared_deviations + 1) / (table.counts + 1)
    expected = (counts * means + PRIOR_EVENTS * table.means) / (counts + PRIOR_EVENTS)
    own_variances = (own.squared_deviations[0] + PRIOR_DEGREES * variances / 2) / (
        counts + PRIOR_DEGREES
    )
    spreads = np.sqrt(own_variances * (1 + 1 / (counts + 1)) + LEAST_VARIANCE)
    deviations = np.nan_to_num((values - expected) / spreads) * (table.counts > 1)
    is_seen = own.counts > 0
    return FeatureGroup(
        topic="amount",
        entity=column,
        other=measure,
        features=[
            deviations,
            *np.where(is_seen & ~np.isnan(values), values - own.means, 0),
            *np.where(is_seen[2:], own.means[2:] - expected, 0),
            np.where(is_seen[0], means, table.means),
            spreads,
        ],
        facts={"counts": counts, "usual": np.where(is_seen[0], means, table.means)},
        surprisal=heavy_tailed_surprisal(deviations),
    )


def _partners(
    column: int, other: int, own: Tally, place: int, pair: Tally, log: EventLog
) -> FeatureGroup:
    """Fan-in and fan-out: the distinct partners so far, and the new ones of late."""
    partners, together = own.sums[:, :, place], pair.counts[0]
    is_new = (together == 0) & (partners[0] > 0) & (keys_of(log, (column, other)) != 0)
    return FeatureGroup(
        topic="partners",
        entity=column,
        other=other,
        features=[
            *log_count(partners[[0, 2]]),
            partners[0] / (own.counts[0] + 1),
            log_count(together) if column < other else log_age(log.ticks, pair.last),
        ],
        facts={"partners": partners, "together": together},
        surprisal=is_new * np.log((own.counts[0] + 2) / (partners[0] + 1)),
    )
