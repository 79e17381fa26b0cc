"""The rows that have labels, in a few sizes, so that label sets share compiled programs."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxgad.data.graph.graph import UNKNOWN, Labels
from jaxgad.data.graph.padding import pad_rows

LEAST_ROWS = 2048


class LabelledRows(NamedTuple):
    """Padded to a power of two by repeating rows, whose labels are then unknown."""

    rows: Int[np.ndarray, " rows"]
    labels: Int[np.ndarray, " rows"]

    @classmethod
    def of(cls, labels: Labels) -> "LabelledRows":
        rows = np.flatnonzero(labels != UNKNOWN).astype(np.int32)
        size = max(1 << (len(rows) - 1).bit_length(), LEAST_ROWS)
        return cls(np.resize(rows, size), pad_rows(labels[rows], size, UNKNOWN))
