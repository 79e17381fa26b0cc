"""Random streams on the host."""

import zlib
from typing import Any

import numpy as np


def stream(purpose: str, seed: int = 0) -> np.random.Generator:
    """A stream of its own for each purpose.

    A benchmark's anomalies are often the first nodes of `default_rng(0).permutation`. A sample
    drawn from that same stream would consist of them.
    """
    return np.random.default_rng([zlib.crc32(purpose.encode()), seed])


def key_of(seed: int) -> Any:
    """`jax.random.key(seed)`, without its compilation."""
    import jax

    words: Any = np.array([0, seed], np.uint32)
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def seed_of(key: Any) -> int:
    """A seed for the host's streams from a JAX key. For `jax.random.key(seed)` it is that seed."""
    import jax

    return int(np.bitwise_xor.reduce(np.asarray(jax.random.key_data(key)).ravel())) % 2**31


def sample_rows(
    id_order: np.ndarray, count: int, rng: np.random.Generator, among: Any = None
) -> np.ndarray:
    """Up to `count` random rows, of all or of those in a mask, whatever the table's order."""
    return rng.permutation(id_order if among is None else id_order[among[id_order]])[:count]
