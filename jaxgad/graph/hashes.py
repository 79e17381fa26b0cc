"""Short hashes of ids, by which a saved model knows a node again without holding its id."""

import zlib

import numpy as np
from jaxtyping import Int, Shaped

from jaxgad.graph.graph import Graph


def hash_ids(ids: Shaped[np.ndarray, " nodes"]) -> Int[np.ndarray, " nodes"]:
    """A number for each id that is the same in every graph and process, for 7 as for "7"."""
    texts = map(str.encode, map(str, ids.tolist()))
    return np.fromiter(map(zlib.crc32, texts), np.int64, len(ids))


def hash_rows(graph: Graph, rows: np.ndarray | slice = slice(None)) -> Int[np.ndarray, " chosen"]:
    hashes = hash_ids(graph.node_ids[rows])
    if graph.row_times is None:
        return hashes
    return hashes << 31 ^ hash_ids(graph.row_times.points[rows])
