"""Means over each node's neighbours, on the host."""

import numpy as np
from jaxtyping import Float

from jaxgad.compute.threads import in_threads
from jaxgad.graph.graph import Graph

BLOCK_ROWS = 32768


def neighbour_means(
    graph: Graph, values: Float[np.ndarray, "nodes width"]
) -> Float[np.ndarray, "nodes width"]:
    """A node without neighbours stands in for them itself."""
    values = np.ascontiguousarray(values, np.float32)
    means, degrees = np.empty_like(values), graph.degrees[:, None].astype(np.float32)

    def fill(start: int) -> None:
        rows = slice(start, start + BLOCK_ROWS)
        totals = graph.neighbours[rows] @ values
        means[rows] = np.where(degrees[rows] > 0, totals / degrees[rows].clip(1), values[rows])

    in_threads(fill, range(0, graph.num_nodes, BLOCK_ROWS))
    return means
