"""A logistic regression that lets the columns in which anomalies stand out count for more."""

import warnings

import numpy as np
from jaxtyping import Float

from jaxgad.methods.scout.scoring import Regression
from jaxgad.methods.scout.training_rows import TrainingRows

STRENGTH, RELEVANCE_POWER, SIZE_EMPHASIS, MOST_STEPS = 0.42, 0.7, 0.6, 60
# Of more rows of one class, a sample is enough for so few parameters.
MOST_ROWS, FOLDS = 10_000, 4
# Known anomalies lift their surroundings even while they are too few to show that they should.
WALK_LIFT, FULL_LIFT_UP_TO = 0.3, 50


def fit_regression(rows: TrainingRows) -> Regression:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    (values, anomalous, weights, emphasis, _), walk = _thinned(rows), rows.prior_column + 1
    has_size = np.arange(len(emphasis)) < rows.prior_column
    values, emphasis = (
        np.hstack([values, np.abs(values)]),
        np.r_[emphasis, SIZE_EMPHASIS * emphasis * has_size],
    )
    used = np.flatnonzero((emphasis > 0) & (np.ptp(values, axis=0) > 1e-2))
    slopes, offset = (
        np.zeros(len(emphasis), np.float32),
        np.log(weights[anomalous].sum() / weights[~anomalous].sum()),
    )
    if len(used):
        centre = values[~anomalous][:, used].mean(0)
        centred = values[:, used] - centre
        shifts = np.abs(centred[anomalous].mean(0)) / (centred[~anomalous].std(0) + 0.2)
        relevance = (shifts + 0.3) ** RELEVANCE_POWER
        scales = (emphasis[used] * relevance / np.sqrt(np.mean(relevance**2))).astype(np.float32)
        model = LogisticRegression(alpha=len(used) ** 0.5 / STRENGTH, max_iter=MOST_STEPS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(centred * scales, anomalous, weights)
        slopes[used] = model.coef_[0] * scales
        offset = model.intercept_[0] - centre @ slopes[used]
    slopes[walk] += WALK_LIFT * min(1, FULL_LIFT_UP_TO / rows.anomalous.sum())
    of_values, of_sizes = np.split(slopes, 2)
    return Regression(of_values, of_sizes, float(offset))


def held_out_logits(rows: TrainingRows) -> Float[np.ndarray, " rows"]:
    """Each row's, from a regression without it. Each class needs two rows or more."""
    logits, folds = np.zeros(len(rows.values)), np.arange(len(rows.values)) % FOLDS
    for held in (folds == fold for fold in range(FOLDS)):
        logits[held] = fit_regression(rows.take(~held))(rows.values[held])
    return logits


def _thinned(rows: TrainingRows) -> TrainingRows:
    """Every so many rows of each class, with the weight of those left out."""
    classes = [np.flatnonzero(rows.anomalous == each) for each in (True, False)]
    steps = [len(own) // MOST_ROWS + 1 for own in classes]
    kept = rows.take(
        np.concatenate([own[::step] for own, step in zip(classes, steps, strict=True)])
    )
    return kept._replace(weights=kept.weights * np.where(kept.anomalous, *steps))
