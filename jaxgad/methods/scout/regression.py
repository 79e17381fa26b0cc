"""A logistic regression that lets the columns in which anomalies stand out count for more."""

import warnings

import numpy as np
from jaxtyping import Bool, Float

from jaxgad.methods.scout.scoring import Regression

STRENGTH, RELEVANCE_POWER, SIZE_EMPHASIS, MOST_STEPS = 0.3, 0.7, 0.6, 60
# Of more rows, a sample is enough for so few parameters.
MOST_ROWS = 20_000


def fit_regression(
    rows: Float[np.ndarray, "rows columns"],
    anomalous: Bool[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
    emphasis: Float[np.ndarray, " columns"],
    has_sizes: Bool[np.ndarray, " columns"],
) -> Regression:
    """`emphasis` is the size of each column's slope before the labels. 0 leaves it out."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    rows, anomalous, weights = _thinned(rows, anomalous, weights)
    rows, emphasis = (
        np.hstack([rows, np.abs(rows)]),
        np.r_[emphasis, SIZE_EMPHASIS * emphasis * has_sizes],
    )
    used, slopes = (
        np.flatnonzero((emphasis > 0) & (np.ptp(rows, axis=0) > 1e-2)),
        np.zeros(len(emphasis), np.float32),
    )
    offset = np.log(weights[anomalous].sum() / weights[~anomalous].sum())
    if len(used):
        rows, usual = rows[:, used], rows[~anomalous][:, used]
        centre = usual.mean(0)
        shifts = np.abs(rows[anomalous].mean(0) - centre) / (usual.std(0) + 0.2)
        relevance = (shifts + 0.3) ** RELEVANCE_POWER
        scales = (emphasis[used] * relevance / np.sqrt(np.mean(relevance**2))).astype(np.float32)
        model = LogisticRegression(C=STRENGTH / (len(used) / 2) ** 0.5, max_iter=MOST_STEPS)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit((rows - centre) * scales, anomalous, weights)
        slopes[used] = model.coef_[0] * scales
        offset = model.intercept_[0] - centre @ slopes[used]
    of_values, of_sizes = np.split(slopes, 2)
    return Regression(of_values, of_sizes, float(offset))


def _thinned(
    rows: np.ndarray, anomalous: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Every so many rows of each class, with the weight of those left out."""
    classes = [np.flatnonzero(anomalous == each) for each in (True, False)]
    steps = [len(own) // (MOST_ROWS // 2) + 1 for own in classes]
    kept = np.concatenate([own[::step] for own, step in zip(classes, steps, strict=True)])
    return rows[kept], anomalous[kept], weights[kept] * np.where(anomalous[kept], *steps)
