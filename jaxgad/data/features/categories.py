"""Text columns as indicator columns."""

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float

from jaxgad.data.graph.columns import Categories

MOST_LEVELS = 100
FREE_TEXT_LEVELS, FREE_TEXT_SHARE = 20, 0.5


def fit_levels(column: Categories) -> list[str]:
    """The commonest levels; none for a constant column, or for free text such as names."""
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.levels))
    used = np.flatnonzero(counts)
    all_differ = len(used) == counts.sum()
    mostly_differ = len(used) > max(FREE_TEXT_LEVELS, FREE_TEXT_SHARE * counts.sum())
    if len(used) < 2 or all_differ or mostly_differ:
        return []
    commonest = sorted(zip(-counts[used], column.levels[used], strict=True))[:MOST_LEVELS]
    return [level for _, level in commonest]


def indicators(column: Categories, levels: list[str]) -> sp.csr_array:
    """A column for each level, and a last one for all others. An empty cell sets none."""
    rows = np.flatnonzero(column.codes >= 0)
    recoded = column.recoded(levels, other=len(levels))
    entries = (np.ones(len(rows), np.float32), (rows, recoded[rows]))
    return sp.csr_array(entries, shape=(len(column.codes), len(levels) + 1))


def numbers_as_categories(values: Float[np.ndarray, " rows"]) -> Categories:
    """For a column of codes such as 1, 2 and X, in a table where no X happens to occur."""
    distinct, codes = np.unique(values, return_inverse=True)
    levels = np.array([f"{value:.15g}" for value in distinct], object)
    return Categories(np.where(np.isnan(values), -1, codes), levels)
