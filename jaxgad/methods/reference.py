"""What a fitted detector remembers of the graph that it was fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from jaxtyping import Float

from jaxgad.data.features.label_copies import LabelCopies
from jaxgad.data.graph.graph import Scores
from jaxgad.data.graph.known_rows import KnownRows
from jaxgad.data.graph.periods import Period
from jaxgad.storage.deferred import Deferred
from jaxgad.triage.calibration import Calibration

QUANTILES = 1001
NOTABLE_DRIFT = 0.1

Ties = Literal["lowest", "middle", "highest"]


@dataclass(frozen=True, eq=False)
class ShorterPeriod:
    """A part of the fitted period.

    Attributes:
        length: in its steps.
        scales: whatever the detector takes anew for a period of this length.
        quantiles, whole_quantiles: the same quantiles of the scores in the part and in the whole.
    """

    length: int
    scales: Any
    quantiles: Float[np.ndarray, " quantiles"]
    whole_quantiles: Float[np.ndarray, " quantiles"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Reference:
    """The fitted graph's scores, labels and period.

    Attributes:
        quantiles, rows: the distribution of the scores, and how many there were.
        normal_scores: those of the known normals, each from a fit that was not shown its label.
        learned: the rows whose labels the detector was fitted with.
        label_copies: the columns that it must not read.
        period: the edges' period, if a longer or shorter one is to be scored against it.
        shorter_periods: some parts of it, longest first.
        trained_on_anomalies: whether its weights were trained on this graph's known anomalies.
        context_ids: for each round, the nodes that all others are compared with, if any are.
        target, alert_kind: the kind of node that it scores and the one that it flags, unless all.
        options: the fields of `Schema` that an event table was read with.
    """

    quantiles: Float[np.ndarray, " quantiles"]
    rows: int
    normal_scores: Deferred[Scores]
    learned: KnownRows
    label_copies: LabelCopies
    period: Period | None
    shorter_periods: Deferred[list[ShorterPeriod]]
    trained_on_anomalies: bool = False
    context_ids: Sequence[Sequence[int | str]] = ()
    threshold: float | None = None
    target: str | None = None
    alert_kind: str | None = None
    calibration: Calibration | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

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


def quantiles_of(scores: Scores) -> Float[np.ndarray, " quantiles"]:
    """Evenly spaced ones, from the lowest score to the highest."""
    return np.sort(scores)[np.linspace(0, len(scores) - 1, QUANTILES).round().astype(int)]


def map_quantiles(
    scores: Scores,
    own: Float[np.ndarray, " quantiles"],
    other: Float[np.ndarray, " quantiles"],
    ties: Ties,
) -> Scores:
    """The scores that the same ranks have in another distribution. Beyond its ends, gaps are kept.

    Args:
        ties: which of the ranks that equal scores span is theirs.

    >>> map_quantiles(np.array([1.0]), np.array([0, 1, 1, 1, 2]), np.arange(5), "middle")
    array([2.])
    """
    knots = np.unique(own)
    lowest, highest = own.searchsorted(knots), own.searchsorted(knots, "right") - 1
    ranks = {"lowest": lowest, "middle": (lowest + highest) // 2, "highest": highest}[ties]
    return np.interp(scores, knots, other[ranks]) + (scores - scores.clip(knots[0], knots[-1]))
