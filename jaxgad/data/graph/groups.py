"""Rows that hang together."""

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int

from jaxgad.data.graph.graph import Graph, link_matrix
from jaxgad.data.graph.keys import BLANK, entity_keys


def connected_groups(graph: Graph, rows: Int[np.ndarray, " chosen"]) -> Int[np.ndarray, " chosen"]:
    """Each row's connected group among the chosen: from 1, largest first. 0 for a lone node."""
    if not len(rows):
        return np.zeros(0, int)
    from scipy.sparse.csgraph import connected_components

    nodes, first, place = np.unique(graph.nodes_of(rows), return_index=True, return_inverse=True)
    # Components are numbered as they are met, so equal sizes keep the order of the rows.
    met = np.argsort(first)
    found = connected_components(_links_among(graph, nodes[met]), directed=False)[1]
    sizes = np.bincount(found)
    numbers = (np.argsort(np.argsort(-sizes, kind="stable")) + 1) * (sizes > 1)
    return numbers[found[np.argsort(met)]][place]


def _links_among(graph: Graph, nodes: Int[np.ndarray, " chosen"]) -> sp.csr_array:
    """An event is linked to the first one that shares an entity with it."""
    if graph.events is None:
        return graph.neighbours[nodes][:, nodes]
    keys = np.stack([entity_keys(each) for each in graph.events.take(nodes).entities])
    events = np.nonzero(keys != BLANK)[1]
    _, first, entity = np.unique(keys[keys != BLANK], return_index=True, return_inverse=True)
    return link_matrix(events, events[first][entity], len(nodes))
