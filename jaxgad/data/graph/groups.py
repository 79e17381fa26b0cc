"""Rows that hang together."""

import numpy as np
from jaxtyping import Int

from jaxgad.data.graph.graph import Graph


def connected_groups(graph: Graph, rows: Int[np.ndarray, " chosen"]) -> Int[np.ndarray, " chosen"]:
    """Each row's connected group among the chosen: from 1, largest first. 0 for a lone node."""
    if not len(rows):
        return np.zeros(0, int)
    from scipy.sparse.csgraph import connected_components

    nodes, first, place = np.unique(graph.nodes_of(rows), return_index=True, return_inverse=True)
    # Components are numbered as they are met, so equal sizes keep the order of the rows.
    met = np.argsort(first)
    found = connected_components(graph.neighbours[nodes[met]][:, nodes[met]], directed=False)[1]
    sizes = np.bincount(found)
    numbers = (np.argsort(np.argsort(-sizes, kind="stable")) + 1) * (sizes > 1)
    return numbers[found[np.argsort(met)]][place]
