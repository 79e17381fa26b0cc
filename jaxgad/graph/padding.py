"""Padding to a few sizes, so that graphs of similar size share compiled programs."""

from typing import Any

import jraph
import numpy as np
from jaxtyping import Bool, Float, Shaped

from jaxgad.graph.graph import Graph

# Padding up to these sizes costs less than another compilation would.
SMALL_NODES, SMALL_EDGES = (4096, 20480), (2**15, 2**17, 2**19)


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


def pad_rows(
    array: Shaped[np.ndarray, " rows *rest"], size: int, fill: Any = 0
) -> Shaped[np.ndarray, " size *rest"]:
    padded = np.empty((size, *array.shape[1:]), array.dtype)
    padded[: len(array)], padded[len(array) :] = array, fill
    return padded


def pad_graph(graph: Graph, features: Float[np.ndarray, "nodes width"]) -> jraph.GraphsTuple:
    """Each link in both directions, followed by one padding graph, as jraph lays it out."""
    nodes, edges = graph.num_nodes, graph.neighbours.nnz
    node_slots, edge_slots = graph_bucket(nodes + 1), graph_bucket(edges, SMALL_EDGES)
    receivers = np.repeat(np.arange(nodes, dtype=np.int32), graph.degrees)
    return jraph.GraphsTuple(
        nodes=pad_rows(features, node_slots),
        edges=None,
        senders=pad_rows(graph.neighbours.indices.astype(np.int32, copy=False), edge_slots, nodes),
        receivers=pad_rows(receivers, edge_slots, nodes),
        globals=None,
        n_node=np.array([nodes, node_slots - nodes], np.int32),
        n_edge=np.array([edges, edge_slots - edges], np.int32),
    )


def real_nodes(graph: jraph.GraphsTuple) -> Bool[np.ndarray, " nodes"]:
    """`jraph.get_node_padding_mask` for one graph on the host, where it costs no compilation."""
    return np.arange(len(graph.nodes)) < graph.n_node[0]
