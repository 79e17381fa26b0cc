"""ROC and precision-recall curves of a result, and of the simple baselines on the same rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgad.base.errors import InputError
from jaxgad.data.graph.graph import UNKNOWN, Labels
from jaxgad.data.graph.labels import has_both_classes
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.fitting import PreparationCache, Request
from jaxgad.methods.registry import default_detector
from jaxgad.triage.metrics import Metrics, measure, rank_labelled
from jaxgad.triage.result import Result

MOST_JUDGED, MOST_SHOWN, MOST_POINTS = 20_000, 10_000, 300


class Curve(NamedTuple):
    metrics: Metrics
    false_positive_rates: Float[np.ndarray, " points"]
    recalls: Float[np.ndarray, " points"]
    precisions: Float[np.ndarray, " points"]


def curves(result: Result) -> dict[str, Curve]:
    """By method. Of very many judged rows, all methods get the same sample."""
    graph = result.graph
    if result.metrics is None or graph.labels is None:
        raise InputError("Curves need a graph that labels both classes, beyond the labels shown.")
    judged, rng = result.judged & (graph.labels != UNKNOWN), stream("curves")
    rows = graph.sample(MOST_JUDGED, rng, judged)
    rows = rows if has_both_classes(graph.labels[rows]) else np.flatnonzero(judged)
    # What TGTOD trained on is not in `labels`, but it is what was not judged.
    shown = np.where(judged, UNKNOWN, graph.labels) if result.labels is None else result.labels
    known, sample = graph.sample(MOST_SHOWN, rng, shown != UNKNOWN), np.full_like(shown, UNKNOWN)
    sample[known] = shown[known]
    baselines: dict[str, Labels | None] = {} if graph.events else {"degree": None}
    if graph.row_nodes is None:
        baselines |= {"iforest": None} | ({"trees": sample} if has_both_classes(sample) else {})
    flat = graph if graph.events is None else replace(graph, events=None)
    scores, shared = {result.method: result.scores}, PreparationCache(flat)
    for name, labels in baselines.items():
        if name not in scores:
            scores[name] = default_detector(name).run([Request(shared, labels, seed=0)])[0].scores
    return {name: _curve(each[rows], graph.labels[rows]) for name, each in scores.items()}


def _curve(scores: np.ndarray, labels: np.ndarray) -> Curve:
    ranking = rank_labelled(scores, labels)
    flagged, steps = np.unique(
        ranking.anomalies_through + ranking.normals_through, return_index=True
    )
    found = ranking.anomalies_through[steps]
    recalls, alarms = found / found[-1], (flagged - found) / (flagged[-1] - found[-1])
    # Points evenly along the ROC curve keep its shape at any size.
    kept = np.unique((recalls + alarms).searchsorted(np.linspace(0, 2, MOST_POINTS)))
    return Curve(measure(scores, labels), alarms[kept], recalls[kept], (found / flagged)[kept])
