"""Judging scores against labels."""

from typing import NamedTuple

import numpy as np

from jaxgad.base.errors import InputError
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, Labels, Scores
from jaxgad.data.graph.labels import has_both_classes
from jaxgad.nn.metrics import Ranking


class Metrics(NamedTuple):
    """Shares from 0 to 1. AUPRC is average precision, and k is the number of anomalies."""

    auroc: float
    auprc: float
    recall_at_k: float

    def __str__(self) -> str:
        return "AUROC {:.1f}, AUPRC {:.1f}, Recall@k {:.1f}".format(*np.multiply(self, 100))


def measure(scores: Scores, labels: Labels) -> Metrics:
    """Judge scores against the labels that are 0 or 1; the others are unknown.

    >>> print(measure(np.array([0.9, 0.8, 0.7, 0.1]), np.array([1, -1, 0, 1])))
    AUROC 50.0, AUPRC 83.3, Recall@k 50.0
    """
    ranking = rank_labelled(scores, labels)
    return Metrics(
        auroc=float(ranking.auroc()),
        auprc=float(ranking.auprc()),
        recall_at_k=float(ranking.recall_at_k()),
    )


def rank_labelled(scores: Scores, labels: Labels) -> Ranking:
    scores, labels = np.asarray(scores), np.asarray(labels)
    if scores.shape != labels.shape:
        raise InputError(f"Scores of shape {scores.shape} do not match labels of {labels.shape}.")
    if not has_both_classes(labels):
        raise InputError("Metrics need at least one anomalous and one normal label.")
    known = (labels == ANOMALOUS) | (labels == NORMAL)
    if np.isnan(scores[known]).any():
        raise InputError("Some scores are NaN, and cannot be ranked.")
    return Ranking.of(scores[known], labels[known])
