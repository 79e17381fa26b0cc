"""Random streams on the host."""

import zlib

import numpy as np


def stream(purpose: str, seed: int = 0) -> np.random.Generator:
    """A stream of its own for each purpose.

    A benchmark's anomalies are often the first nodes of `default_rng(0).permutation`. A sample
    drawn from that same stream would consist of them.
    """
    return np.random.default_rng([zlib.crc32(purpose.encode()), seed])
