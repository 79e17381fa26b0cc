"""AUROC, AUPRC and Recall@k, as shares from 0 to 1.

Labels other than 0 and 1 are unknown, and do not count. Tied scores are judged together, so the
order of the nodes cannot leak.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Shaped

from jaxgad.nn.numerics import AnyArray, namespace

Vector = Shaped[AnyArray, " rows"]


class Ranking(NamedTuple):
    """For each row from the top: how many of each class score higher, or at least as high."""

    is_anomalous: Any
    anomalies_above: Any
    anomalies_through: Any
    normals_above: Any
    normals_through: Any

    @classmethod
    def of(cls, scores: Vector, labels: Vector) -> "Ranking":
        xp = namespace(scores, labels)
        order = xp.argsort(scores)[::-1]
        scores, labels = xp.asarray(scores)[order], xp.asarray(labels)[order]
        places, changes, edge = xp.arange(len(scores)), scores[1:] != scores[:-1], xp.ones(1, bool)
        starts = xp.where(xp.concatenate([edge, changes]), places, 0)
        stops = xp.where(xp.concatenate([changes, edge]), places + 1, len(scores))
        first, past = _running_max(starts), -_running_max(-stops[::-1])[::-1]
        anomalies, normals = (
            xp.pad(xp.cumsum(labels == label), (1, 0)).astype(float) for label in (1, 0)
        )
        return cls(labels == 1, anomalies[first], anomalies[past], normals[first], normals[past])

    def auroc(self) -> Any:
        outranking = (self.normals_above + self.normals_through) / 2
        return 1 - self._mean_over_anomalies(outranking) / self.normals_through[-1]

    def auprc(self) -> Any:
        flagged = self.anomalies_through + self.normals_through
        return self._mean_over_anomalies(self.anomalies_through / flagged.clip(1))

    def recall_at_k(self) -> Any:
        above = self.anomalies_above + self.normals_above
        tied = self.anomalies_through + self.normals_through - above
        room = self.anomalies_through[-1] - above
        return self._mean_over_anomalies((room / tied.clip(1)).clip(0, 1))

    def _mean_over_anomalies(self, values: Any) -> Any:
        return (values * self.is_anomalous).sum() / self.anomalies_through[-1]


def auroc(scores: Vector, labels: Vector) -> Any:
    """The chance that an anomaly scores above a normal node."""
    return Ranking.of(scores, labels).auroc()


def auprc(scores: Vector, labels: Vector) -> Any:
    """Average precision."""
    return Ranking.of(scores, labels).auprc()


def recall_at_k(scores: Vector, labels: Vector) -> Any:
    """The share of the k anomalies in the top k. A tie across rank k counts in proportion."""
    return Ranking.of(scores, labels).recall_at_k()


def _running_max(values: Vector) -> Vector:
    return (
        jax.lax.cummax(values) if isinstance(values, jax.Array) else np.maximum.accumulate(values)
    )
