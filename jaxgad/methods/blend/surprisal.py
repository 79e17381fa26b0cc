"""Scores of any scale as surprisals: minus the log of the share of nodes that score higher."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgad.data.graph.graph import Scores
from jaxgad.nn.numerics import AnyArray, namespace

KNOTS = 96
# Knots are at least this many to a deviation apart, so that rounding noise among tied scores, which
# differs from device to device, is not stretched into ranks.
KNOTS_PER_DEVIATION = 16


class Surprisal(NamedTuple):
    """The curve from the fitted graph's scores to their surprisals."""

    knots: Float[np.ndarray, " knots"]
    levels: Float[np.ndarray, " knots"]
    deviation: float

    @classmethod
    def of(cls, scores: Scores) -> "Surprisal":
        ordered, count = np.sort(scores).astype(np.float64), len(scores)
        deviation = max(float(np.abs(ordered - np.median(ordered)).mean()), 1e-4)
        grid = deviation / KNOTS_PER_DEVIATION
        higher = np.r_[np.geomspace(1, count, KNOTS), np.linspace(1, count, KNOTS)].astype(int)
        knots = np.unique(np.round(ordered[count - higher] / grid)) * grid
        knots = np.pad(knots, (0, 2 * KNOTS - len(knots)), "edge")  # One size, for one program.
        # A smooth count of the higher scores, in which those at the knot count half.
        offsets = grid * np.linspace(-0.5, 0.5, 9)
        above = count - ordered.searchsorted(knots[:, None] + offsets).mean(1)
        return cls(knots, -np.log((above + 0.5) / (count + 1)), deviation)

    def __call__(self, scores: Float[AnyArray, " nodes"]) -> Float[AnyArray, " nodes"]:
        """Past the fitted graph's highest score, it goes on rising slowly."""
        xp = namespace(self, scores)
        beyond = xp.maximum(scores - self.knots[-1], 0) / self.deviation
        return xp.interp(scores, self.knots, self.levels) + xp.log1p(beyond)
