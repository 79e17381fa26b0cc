"""Thresholds on scores, and how far scores have moved since a detector was fitted."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from jaxgad.errors import InputError
from jaxgad.graph.graph import NORMAL, Scores

QUANTILES = 1001
NOTABLE_DRIFT = 0.1


@dataclass(frozen=True, eq=False)
class Reference:
    """What a fitted detector remembers of its own graph. `learned` are hashes of labelled rows."""

    quantiles: Float[np.ndarray, " quantiles"]
    rows: int
    normal_scores: Float[np.ndarray, " normals"]
    learned: Int[np.ndarray, " learned"]
    threshold: float | None = None

    @classmethod
    def of(
        cls, scores: Scores, labels: Int[np.ndarray, " rows"] | None, learned: np.ndarray
    ) -> "Reference":
        ranks = np.linspace(0, len(scores) - 1, min(QUANTILES, len(scores))).round().astype(int)
        normals = scores[:0] if labels is None else scores[labels == NORMAL]
        return cls(np.sort(scores)[ranks], len(scores), np.sort(normals), np.unique(learned))

    def drift(self, scores: Scores) -> tuple[float, bool]:
        """The Kolmogorov-Smirnov distance to new scores, and whether it is more than chance."""
        # The margin keeps a large tie on one side, whatever another device's rounding.
        points = np.r_[self.quantiles, np.quantile(scores, np.linspace(0, 1, 101))]
        points += 1e-4 * np.abs(points) + 1e-9
        then = self.quantiles.searchsorted(points) / len(self.quantiles)
        now = np.sort(scores).searchsorted(points) / len(scores)
        distance = float(np.abs(then - now).max())
        by_chance = 1.63 * (1 / self.rows + 1 / len(scores)) ** 0.5  # The test's 1% level.
        return distance, distance > max(NOTABLE_DRIFT, by_chance)


def threshold_for_count(scores: Scores, count: int) -> float:
    """A threshold that at most `count` scores exceed: fewer, where a tie straddles the cut."""
    if count >= len(scores):
        return float(scores.min()) - 1e-3 * (1 + abs(float(scores.min())))
    return _just_above(np.sort(scores)[-count - 1], scores)


def threshold_for_rate(scores: Scores, normal_scores: Scores, rate: float) -> float:
    """A threshold that at most the share `rate` of the known normals exceed."""
    allowed = int(rate * len(normal_scores) + 1e-9)
    if allowed < 1:
        raise InputError(
            f"A false-positive rate of {rate:g} needs at least {np.ceil(1 / rate):,.0f} known "
            f"normal nodes, and there are {len(normal_scores):,}. Give more with --labels, or "
            "ask for a number of --alerts."
        )
    cut = np.sort(normal_scores)[max(len(normal_scores) - allowed - 1, 0)]
    return _just_above(cut, np.r_[scores, normal_scores])


def _just_above(cut: float, scores: Scores) -> float:
    """Halfway to the next score, so that another device's rounding does not move a flag."""
    higher = scores[scores > cut]
    return (float(cut) + float(higher.min())) / 2 if len(higher) else float(cut)
