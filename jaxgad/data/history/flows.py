"""Where two columns share a kind, as payer and payee do: money that passes through or returns."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from jaxgad.data.graph.keys import BLANK, pair_keys
from jaxgad.data.history.event_log import EventLog
from jaxgad.data.history.feature_groups import FeatureGroup, log_age, log_count
from jaxgad.data.history.history import History
from jaxgad.data.history.segments import in_windows

# A circle is followed back through each account's last receipt, for this many steps.
MOST_STEPS = 4
# Amounts pass through if their logarithms are about this close. Beyond FAR, all gaps are alike.
CLOSE, FAR = 0.05, 10.0
# Surprisals: of a circle, and the most for passing money on sooner than the next is due.
CIRCLE_SURPRISAL, MOST_HASTE = 5.0, 5.0


def flows(history: History, log: EventLog) -> Iterator[FeatureGroup]:
    kinds = history.layout.kinds
    for column, other in permutations(range(len(kinds)), 2):
        if kinds[column] == kinds[other]:
            yield _flow(history, log, column, other)


def _flow(history: History, log: EventLog, column: int, other: int) -> FeatureGroup:
    """The entity of `column`, in the events where it stood in `other`."""
    now, windows, keys = log.ticks, history.layout.windows, log.entities[column]
    crossed = in_windows(history.tally((other,), keys, now - np.array([0, *windows])[:, None]))
    low, high = sorted((column, other))
    swapped = pair_keys(log.entities[high], log.entities[low])
    returns = history.tally((low, high), swapped, now[None]).counts[0]

    since = now - history.layout.flow_window
    step = last = history.previous(other, keys, now, since)
    circle, goal = np.zeros(log.size, int), log.entities[other]
    for length in range(2, MOST_STEPS + 1):
        circle[(circle == 0) & (step.entities[column] == goal) & (goal != BLANK)] = length
        if length < MOST_STEPS:
            step = history.previous(other, step.entities[column], step.ticks, since)
    gaps = np.full(log.size, FAR)
    if len(log.measures):
        gaps = np.fmin(np.abs(log.logarithms()[0] - last.logarithms()[0]), FAR)
    is_close = gaps < CLOSE
    usual_waits = (now - crossed.first.clip(max=now)) / (crossed.counts[0] + 1)
    haste = np.log1p(usual_waits / (now - last.ticks)).clip(max=MOST_HASTE)
    surprisal = is_close * (np.log(1 / CLOSE) + haste) + (circle > 2) * CIRCLE_SURPRISAL
    return FeatureGroup(
        topic="flow",
        entity=column,
        other=other,
        features=[
            *log_count(crossed.counts),
            log_age(now, crossed.last),
            np.log(gaps + 1e-3),
            log_count(returns),
            circle,
        ],
        facts={
            "counts": crossed.counts,
            "last": last.ticks,
            "is_close": is_close,
            "circle": circle,
            "returns": returns,
        },
        # Two names give one circle, so only the first tells it.
        surprisal=surprisal * (column < other),
    )
