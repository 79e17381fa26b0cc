"""Smoothness-based sorting of features (ARC, Eq. 2)."""

import jraph
from jaxtyping import Float, Int

from jaxgad.nn.aggregates import degrees, neighbour_sum
from jaxgad.nn.numerics import AnyArray, namespace


def smoothness(graph: jraph.GraphsTuple) -> Float[AnyArray, " features"]:
    """Minus each min-max scaled column's mean squared change along a link; -inf if constant.

    Padding must lie within each column's range, as zeros do in centred columns.
    """
    xp = namespace(graph)
    span, degree = graph.nodes.max(0) - graph.nodes.min(0), degrees(graph)
    unit = graph.nodes / xp.where(span > 0, span, 1)
    # The Dirichlet form 2 xᵀ(D - A)x needs no array with a row for each edge.
    energy = 2 * (unit * (degree[:, None] * unit - neighbour_sum(graph, unit))).sum(0, dtype=float)
    return xp.where(span > 0, -energy / xp.maximum(degree.sum(), 1), -xp.inf)


def sort_by_smoothness(
    graph: jraph.GraphsTuple,
) -> tuple[jraph.GraphsTuple, Int[AnyArray, " features"]]:
    """The graph with its smoothest column first, and the order that puts it there."""
    order = namespace(graph).argsort(-smoothness(graph), stable=True)
    return graph._replace(nodes=graph.nodes.take(order, axis=1)), order
