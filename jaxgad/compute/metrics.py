"""AUROC, AUPRC and Recall@k. Tied scores are judged together, so node order cannot leak."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.errors import InputError
from jaxgad.graph.graph import ANOMALOUS, NORMAL


class Metrics(NamedTuple):
    """Shares from 0 to 1. AUPRC is average precision, and k is the number of anomalies."""

    auroc: float
    auprc: float
    recall_at_k: float

    def __str__(self) -> str:
        return "AUROC {:.1f}, AUPRC {:.1f}, Recall@k {:.1f}".format(*np.multiply(self, 100))


def has_both_classes(labels: Int[np.ndarray, " rows"]) -> bool:
    return bool((labels == ANOMALOUS).any() and (labels == NORMAL).any())


def measure(scores: Float[np.ndarray, " rows"], labels: Int[np.ndarray, " rows"]) -> Metrics:
    """Judge scores against the labels that are 0 or 1; the others are unknown.

    >>> print(measure(np.array([0.9, 0.8, 0.7, 0.1]), np.array([1, -1, 0, 1])))
    AUROC 50.0, AUPRC 83.3, Recall@k 50.0
    """
    flagged, found = ranking_steps(scores, labels)
    recall, false_alarms = found / found[-1], flagged - found
    return Metrics(
        auroc=float(np.trapezoid(recall, false_alarms / false_alarms[-1])),
        auprc=float(np.diff(recall) @ (found[1:] / flagged[1:])),
        # A tie that straddles rank k counts by its expected share.
        recall_at_k=float(np.interp(found[-1], flagged, recall)),
    )


def ranking_steps(
    scores: Float[np.ndarray, " rows"], labels: Int[np.ndarray, " rows"]
) -> tuple[Int[np.ndarray, " steps"], Int[np.ndarray, " steps"]]:
    """As a threshold falls past each distinct score: the rows flagged, and the anomalies found."""
    scores, labels = np.asarray(scores), np.asarray(labels)
    if scores.shape != labels.shape:
        raise InputError(f"Scores of shape {scores.shape} do not match labels of {labels.shape}.")
    if not has_both_classes(labels):
        raise InputError("Metrics need at least one anomalous and one normal label.")
    known = (labels == ANOMALOUS) | (labels == NORMAL)
    if np.isnan(scores[known]).any():
        raise InputError("Some scores are NaN, and cannot be ranked.")
    order = np.argsort(scores[known])[::-1]
    ranked, hits = scores[known][order], np.cumsum(labels[known][order] == ANOMALOUS)
    last_of_tie = np.flatnonzero(np.r_[ranked[1:] != ranked[:-1], True])
    return np.r_[0, last_of_tie + 1], np.r_[0, hits[last_of_tie]]
