"""The labels that were known by then: of each event's entities, and of those that they met."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

from jaxgad.data.graph.events import Ticks
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL
from jaxgad.data.graph.keys import BLANK
from jaxgad.data.history.event_log import EventLog
from jaxgad.data.history.feature_groups import CASE_SURPRISAL, FeatureGroup, log_age, log_count
from jaxgad.data.history.history import History
from jaxgad.data.history.segments import in_windows

# An entity's partners are those of this many of its last events.
LAST_EVENTS = 2


def cases(
    history: History, log: EventLog, cutoffs: Ticks, events: Sequence[Int[np.ndarray, " events"]]
) -> Iterator[FeatureGroup]:
    """An event sees the labels known before its cutoff. `events` count its entities' past."""
    now, layout = log.ticks, history.layout
    moments = np.minimum(now - np.array([0, *layout.windows[1:]])[:, None], cutoffs)
    yield FeatureGroup(topic="clock", features=[log_age(now, history.last_verdict(cutoffs))])
    for column, keys in enumerate(log.entities):
        anomalies, normals = (
            in_windows(history.tally_verdicts(label, column, keys, moments))
            for label in (ANOMALOUS, NORMAL)
        )
        for each in (anomalies, normals):  # A window may hold a label's end, and not its start.
            each.counts.clip(0, out=each.counts)
        shares = anomalies.counts / (anomalies.counts + normals.counts + 1)
        share_of_all = anomalies.counts[0] / (np.maximum(events[column], anomalies.counts[0]) + 1)
        yield FeatureGroup(
            topic="cases",
            entity=column,
            features=[
                *log_count(anomalies.counts),
                *shares,
                share_of_all,
                (anomalies.last >= normals.last) & (anomalies.counts[0] > 0),
                -log_age(now, anomalies.last),
                -log_age(now, anomalies.first),
            ],
            facts={"cases": anomalies.counts[0], "cleared": normals.counts[0]},
            surprisal=CASE_SURPRISAL * share_of_all,
        )
        yield from _linked_cases(history, log, column, cutoffs)


def _linked_cases(
    history: History, log: EventLog, column: int, cutoffs: Ticks
) -> Iterator[FeatureGroup]:
    if not (others := history.layout.others(column)):
        return
    keys, since = log.entities[column], log.ticks - history.layout.windows[-1]
    events = [log]
    for _ in range(LAST_EVENTS):
        events.append(history.previous(column, keys, events[-1].ticks, since))
    for other in others:
        partners = np.stack([each.entities[other] for each in events[1:]])
        partners[partners == log.entities[other]] = BLANK
        moments = np.tile(cutoffs, (1, LAST_EVENTS))
        counts = history.tally_verdicts(ANOMALOUS, other, partners.ravel(), moments).counts
        counts = counts.reshape(partners.shape)
        yield FeatureGroup(
            topic="linked cases",
            entity=column,
            other=other,
            features=[log_count(counts.max(axis=0))],
            facts={"cases": counts, "partners": partners},
        )
