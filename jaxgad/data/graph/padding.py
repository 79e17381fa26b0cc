"""Padding to a few sizes, so that graphs of similar size share compiled programs."""

import math
from typing import Any

import numpy as np
from jaxtyping import Shaped

from jaxgad.base.threads import in_threads

# Padding up to these sizes costs less than another compilation would.
SMALL_NODES, SMALL_EDGES = (4096, 20480), (2**15, 2**17, 2**19)
ALIGNMENT, THREADED_VALUES, PIECE_ROWS = 64, 2**21, 1024


def bucket(size: int, least: int) -> int:
    """Round up to a multiple of `least`, with at most eight sizes between powers of two.

    >>> [bucket(size, least=8) for size in (0, 9, 100, 1000, 1025)]
    [8, 16, 104, 1024, 1152]
    """
    step = max(least, 1 << max(int(size).bit_length() - 4, 0))
    return max(-(-int(size) // step), 1) * step


def graph_bucket(size: int, small: tuple[int, ...] = SMALL_NODES) -> int:
    """A `bucket` for a whole graph's nodes or edges. Small graphs share very few.

    >>> [graph_bucket(size) for size in (3, 5000, 30000)]
    [4096, 20480, 32768]
    """
    return next((each for each in small if each >= size), bucket(size, small[0]))


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Zeros that JAX on a CPU takes without a copy."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + ALIGNMENT, np.uint8)
    start = -spare.ctypes.data % ALIGNMENT
    return spare[start : start + size].view(dtype).reshape(shape)


def pad_rows(
    array: Shaped[np.ndarray, " rows *rest"], size: int, fill: Any = 0
) -> Shaped[np.ndarray, " size *rest"]:
    shape = (size, *array.shape[1:])
    padded = np.empty(shape, object) if array.dtype.hasobject else aligned_zeros(shape, array.dtype)
    rows, padded[len(array) :] = padded[: len(array)], fill
    if array.ndim == 1 or array.flags.c_contiguous or array.size < THREADED_VALUES:
        rows[:] = array
    else:  # Columns turn into rows several times faster in pieces that fit the cache.
        pieces = (slice(start, start + PIECE_ROWS) for start in range(0, len(array), PIECE_ROWS))
        in_threads(lambda piece: np.copyto(rows[piece], array[piece]), pieces)
    return padded
