"""Without times: each event against all others of its entities, and labels out of fold."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.data.graph.graph import ANOMALOUS, NORMAL
from jaxgad.data.graph.keys import BLANK
from jaxgad.data.history.event_log import EventLog
from jaxgad.data.history.feature_groups import (
    CASE_SURPRISAL,
    FeatureGroup,
    Values,
    heavy_tailed_surprisal,
    log_count,
)
from jaxgad.data.history.history import History
from jaxgad.data.history.segments import keys_of

FOLDS = 10
# Logarithms count as near within this gap, and all of them span less than the stride.
NEAR, ENTITY_STRIDE = 0.3, 1024.0
# An entity's deviation starts from the usual one, as if from this many events.
PRIOR_EVENTS, LEAST_DEVIATION, NORMAL_DEVIATIONS = 3, 0.02, 1.4826


class Members(NamedTuple):
    """Each event's entity, numbered from 1. Blanks are all number 0, and have no statistics."""

    numbers: Int[np.ndarray, " events"]
    size: int

    @classmethod
    def of(cls, keys: np.ndarray) -> "Members":
        distinct, numbers = np.unique(keys, return_inverse=True)
        return cls(np.where(keys == BLANK, 0, numbers + 1), len(distinct) + 1)

    def sums(self, values: np.ndarray) -> Values:
        """For each event, over those of its entity."""
        sums = np.bincount(self.numbers, values, self.size)
        sums[0] = 0
        return sums[self.numbers]

    def highest(self, counts: Values) -> Int[np.ndarray, " events"]:
        """For each event, one of its entity's with the highest count; itself if all are zero."""
        rows, best = np.flatnonzero(counts), np.full(self.size, -1)
        rows = rows[np.argsort(counts[rows], kind="stable")]
        best[self.numbers[rows]] = rows
        return np.where(best[self.numbers] < 0, np.arange(len(counts)), best[self.numbers])

    def medians(self, values: Values) -> Values:
        _, ordered = self._sorted(values)
        starts = ordered.searchsorted(np.arange(self.size + 1) * ENTITY_STRIDE - ENTITY_STRIDE / 2)
        counts, starts = np.diff(starts), starts[:-1]
        medians = (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
        medians -= np.arange(self.size) * ENTITY_STRIDE
        return np.where(counts > 0, medians, np.nan)[self.numbers]

    def places(self, values: Values) -> list[Values]:
        """The share of its entity's values that lie near each event's, and their count."""
        keys, ordered = self._sorted(values)
        order, near = np.argsort(keys), np.empty(len(keys))
        near[order] = ordered.searchsorted(keys[order] + NEAR) - ordered.searchsorted(
            keys[order] - NEAR
        )
        return [near / (self.sums(~np.isnan(values)) + 1), log_count(near)]

    def _sorted(self, values: Values) -> tuple[Values, Values]:
        """Each entity's values shifted into a range of their own, so that one sort orders all."""
        keys = np.where(self.numbers > 0, self.numbers * ENTITY_STRIDE + values, np.nan)
        return keys, np.append(np.sort(keys[~np.isnan(keys)]), np.inf)


def whole_table(history: History, with_cases: bool) -> Iterator[FeatureGroup]:
    """For every event of the history, in its order."""
    layout, log = history.layout, history.segments[0].log
    members = [Members.of(keys) for keys in log.entities]
    pairs = {frozenset(pair): Members.of(keys_of(log, pair)) for pair in layout.pairs}
    ones, logarithms = np.ones(log.size), log.logarithms()
    gaps = [[values - own.medians(values) for values in logarithms] for own in members]
    deviations = [
        [_deviations(own, each) for each in theirs]
        for own, theirs in zip(members, gaps, strict=True)
    ]
    for column, own in enumerate(members):
        counts = own.sums(ones)
        yield FeatureGroup("pace", [log_count(counts)], column, facts={"counts": counts[None]})
        for measure, values in enumerate(logarithms):
            gap, deviation = gaps[column][measure], deviations[column][measure]
            # A salesman whose prices are often odd for their products is less odd each time.
            elsewhere = [deviations[other][measure] for other in layout.others(column)]
            habits = [
                own.sums(f(each)) / (counts + 1) for each in elsewhere for f in (np.tanh, _size)
            ]
            yield FeatureGroup(
                topic="amount",
                entity=column,
                other=measure,
                features=[
                    deviation,
                    np.abs(deviation),
                    gap,
                    np.abs(gap),
                    *own.places(values),
                    *habits,
                ],
                facts={"counts": own.sums(~np.isnan(values)), "usual": values - gap},
                surprisal=heavy_tailed_surprisal(np.abs(deviation)),
            )
        for other in layout.others(column):
            pair = pairs[frozenset((column, other))]
            together = pair.sums(ones)
            partners = own.sums((together > 0) / np.maximum(together, 1)).round()
            in_pair = [values - pair.medians(values) for values in logarithms if column < other]
            yield FeatureGroup(
                topic="partners",
                entity=column,
                other=other,
                features=[log_count(partners), together / (counts + 1), *map(np.abs, in_pair)],
                facts={"partners": partners[None], "together": together},
            )
    if with_cases:
        yield from _cases(history, log, members)


def _size(deviations: Values) -> Values:
    return np.log1p(np.abs(deviations))


def _deviations(own: Members, gaps: Values) -> Values:
    """In the entity's own robust deviations."""
    sizes, counts = np.abs(gaps), own.sums(~np.isnan(gaps))
    usual = np.median(sizes[counts > 1][~np.isnan(sizes[counts > 1])]) if (counts > 1).any() else 1
    shrunk = (counts * own.medians(sizes) + PRIOR_EVENTS * usual) / (counts + PRIOR_EVENTS)
    return np.nan_to_num(gaps / (NORMAL_DEVIATIONS * shrunk + LEAST_DEVIATION))


def _cases(history: History, log: EventLog, members: list[Members]) -> Iterator[FeatureGroup]:
    """No event sees a label of its own fold, whether it has one or not."""
    layout, labels, folds = history.layout, history.verdicts.labels_of(log.ids), log.ids % FOLDS
    # The fold stands in for the time, so that two more moments give the fold's own labels.
    by_fold = history.with_verdict_times(history.verdicts.ids % FOLDS)
    moments = np.stack([np.full(log.size, FOLDS), folds, folds + 1])

    def seen(label: int, column: int) -> Float[np.ndarray, " events"]:
        every, below, through = by_fold.tally_verdicts(
            label, column, log.entities[column], moments
        ).counts
        return every - (through - below)

    for column, own in enumerate(members):
        anomalies, normals = seen(ANOMALOUS, column), seen(NORMAL, column)
        counts = np.maximum(own.sums(np.ones(log.size)), anomalies)
        yield FeatureGroup(
            topic="cases",
            entity=column,
            features=[
                log_count(anomalies),
                (anomalies + 0.1) / (anomalies + normals + 1),
                log_count(normals),
                anomalies / (counts + 1),
            ],
            facts={"cases": anomalies, "cleared": normals},
            surprisal=CASE_SURPRISAL * anomalies / (counts + 1),
        )
        for other in layout.others(column):
            shares = np.zeros(log.size)
            cases, partners = np.zeros((2, log.size), np.int64)
            for fold in range(FOLDS):
                is_shown = (labels == ANOMALOUS) & (folds != fold)
                theirs, rows = members[other].sums(is_shown), np.flatnonzero(folds == fold)
                shares[rows] = own.sums(theirs > 0)[rows]
                worst = own.highest(theirs)[rows]
                cases[rows], partners[rows] = theirs[worst], log.entities[other, worst]
            shares /= counts + 1
            yield FeatureGroup(
                topic="linked cases",
                entity=column,
                other=other,
                features=[shares],
                facts={"cases": cases[None], "partners": partners[None]},
            )
