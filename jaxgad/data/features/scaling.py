"""The one rule that puts numeric columns on a common footing.

A column is centred on its median and divided by its typical deviation; its tails are shrunk to a
logarithm, and the result is standardised. Units and offsets drop out, and no single wild value
decides the scale.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from jaxgad.base.threads import in_threads

TAIL_START = 3.0
# Standardising without a floor would make every rare flag an extreme value.
LEAST_DEVIATION = 0.25
MOST_VALUES = 2**15

Scales = Float[np.ndarray, "columns 3"]


def shrink_tails(values: Float[np.ndarray, " rows"], start: float) -> Float[np.ndarray, " rows"]:
    """In place: growth beyond ±start turns logarithmic, and what is not finite turns 0."""
    far = np.flatnonzero(~(np.abs(values) <= start))
    tails = values[far]
    shrunk = np.copysign(start * (1 + np.log(np.abs(tails) / start)), tails)
    values[far] = np.where(np.isfinite(tails), shrunk, 0)
    return values


def typical_size(values: Float[np.ndarray, " rows"]) -> float:
    """The median magnitude of the finite values that are not zero, or 1 if there are none."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) if len(sizes) else 1.0


def fit_scales(columns: Sequence[Float[np.ndarray, " rows"]]) -> Scales:
    """Each column's median, typical deviation (0 if it is constant) and final divisor."""
    return np.reshape(in_threads(_fit_column, columns), (-1, 3))


def apply_scales(
    columns: Sequence[Float[np.ndarray, " rows"]], scales: Scales, rows: int
) -> Float[np.ndarray, "rows columns"]:
    """The columns, scaled. A missing or infinite value becomes the median, 0."""
    scaled = np.empty((len(columns), rows), np.float32)

    def scale(index: int) -> None:
        median, typical, divisor = scales[index].tolist()
        with np.errstate(over="ignore"):
            deviations = (columns[index] - median) / typical
        np.divide(shrink_tails(deviations, TAIL_START), divisor, out=scaled[index])

    in_threads(scale, range(len(columns)))
    return scaled.T


def repeats_earlier(scaled: Float[np.ndarray, "rows columns"]) -> Bool[np.ndarray, " columns"]:
    """Which columns equal an earlier one up to rounding, as a copy in another unit does."""
    probes = np.random.default_rng(0).standard_normal((4, len(scaled)), np.float32)
    sketches = (probes @ scaled).T / len(scaled) ** 0.5
    order = np.argsort(sketches[:, 0], kind="stable")
    apart = np.abs(np.diff(sketches[order], axis=0, prepend=np.inf)).max(1, initial=0) > 1e-4
    repeats = np.ones(len(order), bool)
    repeats[np.minimum.reduceat(order, np.flatnonzero(apart))] = False
    return repeats


def _fit_column(values: Float[np.ndarray, " rows"]) -> tuple[float, float, float]:
    values = np.sort(values)
    values = values[values.searchsorted(-np.inf, "right") : values.searchsorted(np.inf)]
    if not len(values):
        return 0.0, 0.0, 1.0
    median = float(values[(len(values) - 1) // 2])
    # Values at the median are left out, so that a mostly constant column still has a spread.
    rounding = abs(median) * max(2 * float(np.finfo(values.dtype).eps), 1e-12)
    below = values[: values.searchsorted(values.dtype.type(median - rounding))]
    above = values[values.searchsorted(values.dtype.type(median + rounding), "right") :]
    if not (count := len(below) + len(above)):
        return median, 0.0, 1.0
    # Evenly spaced sorted values stand for a long column, whatever its order.
    step = count // MOST_VALUES + 1
    with np.errstate(over="ignore"):
        deviations = np.r_[below[step // 2 :: step], above[step // 2 :: step]] - median
        typical = float(np.sort(np.abs(deviations))[(len(deviations) - 1) // 2])
        shrunk = shrink_tails(deviations / typical, TAIL_START).astype(np.float64)
    mean, square = (count / len(values) * np.mean(shrunk**power) for power in (1, 2))
    return median, typical, max(max(square - mean**2, 0) ** 0.5, LEAST_DEVIATION)
