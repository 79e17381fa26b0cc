"""The usual protocol for planting anomalies in a graph: cliques and feature swaps."""

from dataclasses import replace

import numpy as np

from jaxgad.errors import InputError
from jaxgad.graph.columns import to_dense
from jaxgad.graph.graph import ANOMALOUS, NORMAL, Graph
from jaxgad.settings import check_number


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
    linked = _add_cliques(graph, chosen[swaps:].reshape(cliques, clique_size), rng)
    donors = np.arange(graph.num_nodes)
    for node in chosen[:swaps]:
        pool = rng.choice(graph.num_nodes, min(candidates, graph.num_nodes), replace=False)
        rows = to_dense(graph.features[np.r_[node, pool]])
        donors[node] = pool[np.nansum(np.square(rows[1:] - rows[0]), axis=1).argmax()]
    return replace(linked, columns=graph.columns.take(donors), labels=labels)


def _add_cliques(graph: Graph, members: np.ndarray, rng: np.random.Generator) -> Graph:
    src, dst = (members[:, end].ravel() for end in np.triu_indices(members.shape[1], 1))
    like = np.r_[: graph.num_edges, rng.integers(max(graph.num_edges, 1), size=len(src))]
    times = graph.edge_times
    return replace(
        graph,
        src=np.r_[graph.src, src],
        dst=np.r_[graph.dst, dst],
        amounts=graph.amounts and graph.amounts.take(like),
        edge_times=times and replace(times, values=times.values[like]),
    )
