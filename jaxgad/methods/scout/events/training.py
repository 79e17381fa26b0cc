"""Fitting Scout to an event table. Nothing after the last labelled event shapes the model."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph, Labels
from jaxgad.data.graph.randomness import sample_rows, stream
from jaxgad.data.history.arrivals import admit
from jaxgad.data.history.event_log import EventLog
from jaxgad.data.history.features import EventFeatures
from jaxgad.data.history.history import History
from jaxgad.data.history.layout import Layout
from jaxgad.data.history.own_columns import OwnColumns
from jaxgad.methods.scout.events.learner import Examples, Learner, fit_learner

MOST_ANOMALIES, MOST_NORMALS = 30_000, 100_000
# Most events are normal, so unlabelled ones make up for a lack of normals, at this weight.
LEAST_NORMALS, UNLABELLED_PER_ANOMALY, UNLABELLED_WEIGHT = 300, 100, 0.2
# Labels go stale between updates, so training hides the newest: up to this share of the span.
MOST_STALENESS = 0.5


class EventState(NamedTuple):
    """`counts` are the normal and anomalous events that the learner was fitted to."""

    history: History
    own: OwnColumns | None
    learner: Learner
    counts: Int[np.ndarray, "2"]


def fit_events(
    graph: Graph, labels: Labels, seed: int, trees_from: int, earlier: History | None = None
) -> tuple[EventState, EventFeatures]:
    assert graph.events is not None
    ticks, counts = graph.events.ticks, np.bincount(labels + 1, minlength=3)[1:]
    last = ticks[labels != UNKNOWN].max() if counts[ANOMALOUS] else ticks.max()
    rows = np.flatnonzero(ticks <= last)
    rows = rows[np.argsort(ticks[rows], kind="stable")]
    history = earlier or History(Layout.of(graph, rows))
    log = EventLog.of(graph, history.layout)
    history = admit(history, log, graph).history
    history = history.with_labels(log.ids, labels, graph.events)
    if not 0 < counts[ANOMALOUS] < len(rows):
        state = EventState(history, None, Learner(), counts * [1, 0])
        return state, EventFeatures(graph, log, history, None)
    features = EventFeatures(graph, log, history, OwnColumns.of(graph, rows))
    examples = _examples(features, labels, rows[log.take(rows).time_order()], seed)
    anomalies = int(counts[ANOMALOUS])
    learner = fit_learner(examples, anomalies, seed, with_trees=0 < trees_from <= anomalies)
    return EventState(history, features.own, learner, counts), features


def _examples(
    features: EventFeatures, labels: Labels, pool: Int[np.ndarray, " rows"], seed: int
) -> Examples:
    rng, layout = stream("events", seed), features.history.layout
    anomalies = sample_rows(pool, MOST_ANOMALIES, rng, labels == ANOMALOUS)
    normals = sample_rows(pool, MOST_NORMALS, rng, labels == NORMAL)
    wanted = max(LEAST_NORMALS, UNLABELLED_PER_ANOMALY * len(anomalies))
    is_lacking = len(normals) < max(LEAST_NORMALS, 3 * len(anomalies))
    others = sample_rows(pool, min(wanted, MOST_NORMALS) * is_lacking, rng, labels == UNKNOWN)
    rows = np.r_[anomalies, normals, others]
    rows = rows[np.argsort(features.log.ticks[rows], kind="stable")]
    staleness = (MOST_STALENESS * layout.span * rng.random(len(rows)) ** 2).astype(np.int64)
    features.build_indexes()
    return Examples(
        features=features.matrix(rows, staleness).values,
        anomalous=labels[rows] == ANOMALOUS,
        weights=np.where(labels[rows] == UNKNOWN, UNLABELLED_WEIGHT, 1),
    )
