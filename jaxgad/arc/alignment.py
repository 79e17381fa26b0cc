"""Smoothness-based sorting of the projected features (Eq. 2)."""

import jax.numpy as jnp
import jraph
from jax import Array
from jaxtyping import Float, Int

from jaxgad.compute.adjacency import degrees, neighbour_sum


def smoothness(graph: jraph.GraphsTuple) -> Float[Array, " features"]:
    """Minus each min-max scaled column's mean squared change along an edge; -inf if constant.

    The columns are centred and the padding is zero, so the padding does not widen their range.
    """
    span = graph.nodes.max(0) - graph.nodes.min(0)
    unit = graph.nodes / jnp.where(span > 0, span, 1)
    # The Dirichlet form 2 xᵀ(D - A)x needs no array with a row for each edge.
    energy = 2 * (unit * (degrees(graph) * unit - neighbour_sum(graph, unit))).sum(0)
    return jnp.where(span > 0, -energy / jnp.maximum(graph.n_edge[0], 1), -jnp.inf)


def sort_by_smoothness(
    graph: jraph.GraphsTuple,
) -> tuple[jraph.GraphsTuple, Int[Array, " features"]]:
    """The graph with its smoothest column first, and the order that puts it there."""
    order = jnp.argsort(-smoothness(graph), stable=True)
    return graph._replace(nodes=graph.nodes[:, order]), order
