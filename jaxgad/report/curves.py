"""ROC and precision-recall curves of a result, and of the simple baselines on the same rows."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgad.compute.metrics import Metrics, has_both_classes, measure, ranking_steps
from jaxgad.detector import Memo
from jaxgad.errors import InputError
from jaxgad.evaluation import baselines
from jaxgad.graph.graph import UNKNOWN
from jaxgad.graph.randomness import stream
from jaxgad.result import Result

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
    scores = {result.method: result.scores[rows], "degree": graph.degrees[graph.nodes_of(rows)]}
    if graph.row_nodes is None:
        # What TGTOD trained on is not in `labels`, but it is what was not judged.
        shown = np.where(judged, UNKNOWN, graph.labels) if result.labels is None else result.labels
        known = graph.sample(MOST_SHOWN, rng, shown != UNKNOWN)
        memo = Memo()
        own = baselines.own_features(graph, memo)[rows]
        scores["iforest"] = baselines.isolation_scores(own, own, seed=0)
        if has_both_classes(shown[known]):
            features = baselines.tree_features(graph, memo)
            scores["trees"] = baselines.tree_scores(
                features[known], shown[known], features[rows], 0
            )
    return {name: _curve(each, graph.labels[rows]) for name, each in scores.items()}


def _curve(scores: np.ndarray, labels: np.ndarray) -> Curve:
    flagged, found = (counts[1:] for counts in ranking_steps(scores, labels))
    recalls, alarms = found / found[-1], (flagged - found) / (flagged[-1] - found[-1])
    # Points evenly along the ROC curve keep its shape at any size.
    kept = np.unique((recalls + alarms).searchsorted(np.linspace(0, 2, MOST_POINTS)))
    return Curve(measure(scores, labels), alarms[kept], recalls[kept], (found / flagged)[kept])
