"""The usual protocol for planting anomalies in a graph: cliques and feature swaps."""

from dataclasses import replace

import numpy as np

from jaxgad.base.errors import InputError
from jaxgad.base.settings import check_number
from jaxgad.data.graph.columns import to_dense
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, Graph


def inject_anomalies(
    graph: Graph,
    *,
    cliques: int = 5,
    clique_size: int = 15,
    swaps: int | None = None,
    candidates: int = 50,
    seed: int = 0,
) -> Graph:
    """A copy of the graph with anomalies added and labelled. Without labels, the rest is normal.

    Args:
        graph: nodes that it labels anomalous stay so, and are not chosen.
        cliques: how many groups of `clique_size` random nodes are fully linked. Their new edges
            take the time and amounts of random old ones.
        clique_size: the nodes in each.
        swaps: how many further nodes take the features of the farthest of `candidates` random
            nodes. By default, as many as join cliques.
        candidates: the more there are, the stranger the swapped features.
        seed: decides every draw.
    """
    swaps = cliques * clique_size if swaps is None else swaps
    for name, value, least in [
        ("cliques", cliques, 0),
        ("clique_size", clique_size, 2),
        ("swaps", swaps, 0),
        ("candidates", candidates, 1),
    ]:
        check_number(name, value, int, least)
    if graph.row_nodes is not None:
        raise InputError("Injection needs a graph with one row a node.")
    if swaps and not graph.features.shape[1]:
        raise InputError("The graph has no numeric features to swap. Pass swaps=0.")
    labels = (
        np.full(graph.num_nodes, NORMAL, np.int8) if graph.labels is None else graph.labels.copy()
    )
    free, wanted = np.flatnonzero(labels != ANOMALOUS), cliques * clique_size + swaps
    if wanted > len(free):
        raise InputError(f"Cannot inject {wanted:,} anomalies among {len(free):,} nodes.")

    rng = np.random.default_rng(seed)
    chosen = rng.choice(free, wanted, replace=False)
    labels[chosen] = ANOMALOUS
    members = chosen[swaps:].reshape(cliques, clique_size)
    src, dst = (members[:, end].ravel() for end in np.triu_indices(clique_size, 1))
    linked = add_edges(graph, src, dst, rng)
    return replace(swap_features(linked, chosen[:swaps], candidates, rng), labels=labels)


def add_edges(graph: Graph, src: np.ndarray, dst: np.ndarray, rng: np.random.Generator) -> Graph:
    """The graph with these edges after its own. They take the times and amounts of random ones."""
    like = rng.integers(max(graph.num_edges, 1), size=len(src))
    longer = graph.with_edges(np.r_[: graph.num_edges, like]) if graph.num_edges else graph
    return replace(longer, src=np.r_[graph.src, src], dst=np.r_[graph.dst, dst])


def swap_features(
    graph: Graph, nodes: np.ndarray, candidates: int, rng: np.random.Generator
) -> Graph:
    """Each of the nodes takes the features of the farthest of `candidates` random ones."""
    donors = np.arange(graph.num_nodes)
    for node in nodes:
        pool = rng.choice(graph.num_nodes, min(candidates, graph.num_nodes), replace=False)
        rows = to_dense(graph.features[np.r_[node, pool]])
        donors[node] = pool[np.nansum(np.square(rows[1:] - rows[0]), axis=1).argmax()]
    return replace(graph, columns=graph.columns.take(donors))
