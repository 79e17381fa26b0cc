"""How much each of Scout's parts counts. Every weight changes gradually with the labels."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, Labels
from jaxgad.methods.scout.regression import held_out_logits
from jaxgad.methods.scout.training_rows import TrainingRows

# Each pair gives some points of a curve. Weights are against the regression's 1.
# The adapter builds on the prior, so it counts where the prior puts more anomalies than normals in
# its top share, and ranks them about as high as the regression does. Many labels make it idle.
TOP_SHARE, BY_AGREEMENT = 0.05, ((0.1, 0.35), (0, 1))
BY_LEAD = ((-0.5, 0.5), (0, 5))
BY_ANOMALIES = ((1, 5, 20, 100, 400), (0, 1, 1, 0.2, 0))
FOREST_WEIGHTS, MANY_ANOMALIES = (0, 0.35, 0.9), 200


class Weights(NamedTuple):
    """They sum to 1."""

    adaptation: float = 1.0
    regression: float = 0.0
    forest: float = 0.0

    @classmethod
    def of(
        cls, labels: Labels, prior: Float[np.ndarray, " nodes"], rows: TrainingRows, trees_from: int
    ) -> "Weights":
        anomalies, is_top = (
            int(np.sum(labels == ANOMALOUS)),
            prior > np.quantile(prior, 1 - TOP_SHARE),
        )
        in_top = [
            is_top[labels == each].sum() / (np.sum(labels == each) + 1)
            for each in (ANOMALOUS, NORMAL)
        ]
        adaptation = np.interp(in_top[0] - in_top[1], *BY_AGREEMENT) * np.interp(
            anomalies, *BY_ANOMALIES
        )
        adaptation *= (
            np.interp(_priors_lead(rows), *BY_LEAD)
            if adaptation and np.sum(~rows.anomalous) > 1
            else 0
        )
        forest = np.interp(
            anomalies, [trees_from - 1, 2 * trees_from, MANY_ANOMALIES], FOREST_WEIGHTS
        )
        weights = np.array([adaptation, 1, forest * (0 < trees_from <= anomalies)])
        return cls(*(weights / weights.sum()).tolist())


def _priors_lead(rows: TrainingRows) -> float:
    """The anomalies' mean surprisal by the prior, less that by regressions that never saw them."""

    def surprisal(scores: np.ndarray) -> float:
        others = np.sort(scores[~rows.anomalous])
        higher = len(others) - others.searchsorted(scores[rows.anomalous])
        return -float(np.log((higher + 1) / (len(others) + 1)).mean())

    return surprisal(rows.values[:, rows.prior_column]) - surprisal(held_out_logits(rows))
