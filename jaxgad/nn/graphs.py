"""The form of `jraph.GraphsTuple` that the operations here take."""

from typing import Any, NamedTuple

import jax
import jraph
import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Float

from jaxgad.base.errors import InputError
from jaxgad.nn.numerics import AnyArray, namespace


class Links(NamedTuple):
    """The `edges` of a prepared graph: a weight for each, which is 0 for padding."""

    weights: Float[AnyArray, " edges"]


def prepare(
    graph: jraph.GraphsTuple, weights: Any = None, directed: bool = False
) -> jraph.GraphsTuple:
    """The graph with its edges sorted and merged, and without self loops. It runs on the host.

    Args:
        graph: it may be a batch. Pad it afterwards, since the number of edges changes.
        weights: one an edge, and none negative. Those of repeats add up. Without them, each link
            weighs 1.
        directed: keep the directions. Otherwise a link has the larger weight of its two.
    """
    if not isinstance(graph, jraph.GraphsTuple):
        raise InputError(f"Expected a GraphsTuple, not a {type(graph).__name__}. Call to_jraph.")
    if weights is None and isinstance(graph.edges, Links):
        weights = graph.edges.weights
    senders, receivers, counts = map(np.asarray, (graph.senders, graph.receivers, graph.n_node))
    given = (
        np.ones(len(senders), np.float32) if weights is None else np.asarray(weights, np.float32)
    )
    size = int(counts.sum())
    if given.shape != senders.shape or not np.all(np.isfinite(given) & (given >= 0)):
        raise InputError(f"Give {len(senders):,} weights, one an edge, finite and not negative.")
    if (
        len(senders)
        and not 0
        <= min(senders.min(), receivers.min())
        <= max(senders.max(), receivers.max())
        < size
    ):
        raise InputError(f"An edge names a node outside the {size:,} that n_node counts.")
    matrix = sp.csr_array(
        (given * (senders != receivers), (receivers, senders)), shape=(size, size)
    )
    matrix = matrix if directed else sp.csr_array(matrix.maximum(matrix.T))
    matrix.eliminate_zeros()
    merged = np.ones(matrix.nnz, np.float32) if weights is None else matrix.data
    return graph._replace(
        edges=Links(merged),
        senders=matrix.indices.astype(np.int32),
        receivers=np.repeat(np.arange(size, dtype=np.int32), np.diff(matrix.indptr)),
        n_edge=np.diff(matrix.indptr[np.r_[0, counts.cumsum()]]).astype(np.int32),
    )


def link_weights(graph: Any) -> Float[AnyArray, " edges"]:
    """Those of a prepared graph. Any other would give wrong sums without a word."""
    if not isinstance(getattr(graph, "edges", None), Links):
        raise InputError(
            f"This {type(graph).__name__} was not prepared for jaxgad.nn, or its edges were "
            "replaced. Pass a GraphsTuple through jaxgad.nn.prepare first, outside jit."
        )
    return graph.edges.weights


def node_slots(graph: jraph.GraphsTuple) -> int:
    """How many nodes the graph has, padding included."""
    if not (leaves := jax.tree.leaves(graph.nodes)):
        raise InputError("The graph's nodes hold no array, so their number is unknown.")
    return leaves[0].shape[0]


def node_mask(graph: jraph.GraphsTuple) -> Bool[AnyArray, " nodes"]:
    """Which nodes are real. Of several graphs, the last with any nodes is padding."""
    xp, slots = namespace(graph.n_node), node_slots(graph)
    padding = graph.n_node[::-1][xp.argmax(graph.n_node[::-1] > 0)] * (len(graph.n_node) > 1)
    return xp.arange(slots) < slots - padding
