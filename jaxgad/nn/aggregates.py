"""What each node of a prepared graph receives from its neighbours."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax import Array
from jaxtyping import Float, Shaped

from jaxgad.base.errors import InputError
from jaxgad.nn.adjacency import adjacency_product
from jaxgad.nn.graphs import link_weights, node_slots
from jaxgad.nn.numerics import AnyArray, namespace

Values = Shaped[AnyArray, "nodes *width"]
Aggregates = Float[AnyArray, "nodes *width"]


def neighbour_sum(
    graph: jraph.GraphsTuple, values: Values, weights: Float[AnyArray, " edges"] | None = None
) -> Aggregates:
    """A x: the sum of the neighbours' values, each times its link's weight.

    Args:
        weights: a further factor for each of the graph's edges, such as an attention.
    """
    own = link_weights(graph)
    _check_rows(graph, values)
    total = adjacency_product(
        _as_floats(values).reshape(len(values), values.size // len(values)),
        own if weights is None else own * weights,
        graph.senders,
        graph.receivers,
        len(values),
    )
    return total.reshape(values.shape)


def degrees(graph: jraph.GraphsTuple) -> Float[AnyArray, " nodes"]:
    """The sum of each node's link weights: with none given, its number of neighbours."""
    xp = namespace(link_weights(graph))
    return neighbour_sum(graph, xp.ones(node_slots(graph), np.float32))


def neighbour_mean(
    graph: jraph.GraphsTuple, values: Values, isolated: Literal["zero", "own"] = "zero"
) -> Aggregates:
    """D⁻¹ A x: the weighted mean of the neighbours' values.

    Args:
        isolated: what a node without neighbours gets: zero, or its own value.
    """
    total, degree = neighbour_sum(graph, values), _per_row(degrees(graph), values)
    xp = namespace(total)
    mean = (total / xp.where(degree > 0, degree, 1)).astype(total.dtype)
    return xp.where(degree > 0, mean, values) if isolated == "own" else mean


def neighbour_max(graph: jraph.GraphsTuple, values: Values) -> Float[Array, "nodes *width"]:
    """The largest of the neighbours' values, or zero. Unlike the sums, it holds edges × width."""
    receivers = jnp.where(link_weights(graph) > 0, graph.receivers, len(values))
    _check_rows(graph, values)
    messages = jnp.asarray(_as_floats(values))[graph.senders]
    largest = jax.ops.segment_max(messages, receivers, len(values))
    return jnp.where(_per_row(degrees(graph), values) > 0, largest, 0)


def gcn_propagate(
    graph: jraph.GraphsTuple,
    values: Values,
    self_loops: bool = True,
    degree: Float[AnyArray, " nodes"] | None = None,
) -> Aggregates:
    """D^-½ (A + I) D^-½ x, as in a GCN (Kipf and Welling).

    Args:
        self_loops: add the identity.
        degree: the degrees without loops, if the graph is a part of a larger one.
    """
    degree = (degrees(graph) if degree is None else degree) + self_loops
    xp = namespace(degree)
    scale = _per_row(1 / xp.sqrt(xp.where(degree > 0, degree, 1)), values)
    scaled = values * scale
    total = neighbour_sum(graph, scaled)
    return (total + scaled if self_loops else total) * scale


def _check_rows(graph: jraph.GraphsTuple, values: Any) -> None:
    if len(values) != (count := node_slots(graph)):
        raise InputError(
            f"The graph has {count:,} nodes, padding included, but {len(values):,} values."
        )


def _as_floats(values: Any) -> Any:
    return values if jnp.issubdtype(values.dtype, jnp.floating) else values.astype(np.float32)


def _per_row(vector: Any, like: Any) -> Any:
    return vector.reshape(-1, *[1] * (like.ndim - 1))
