"""Attention over each node's neighbours."""

import jax
import jax.numpy as jnp
import jraph
from jax import Array
from jaxtyping import Float

from jaxgad.nn.aggregates import neighbour_sum
from jaxgad.nn.graphs import link_weights
from jaxgad.nn.numerics import MASKED, AnyArray


def neighbour_attention(
    graph: jraph.GraphsTuple,
    values: Float[AnyArray, "nodes width"],
    logits: Float[AnyArray, " edges"],
    own_logits: Float[AnyArray, " nodes"] | None = None,
) -> Float[Array, "nodes width"]:
    """The neighbours' values, weighted by a softmax over each node's incoming links.

    A link counts as often as its weight says. A node without any gets zero.

    Args:
        own_logits: with these, each node also attends to itself.
    """
    logits = jnp.where(link_weights(graph) > 0, logits, MASKED)
    own = jnp.full(len(values), MASKED) if own_logits is None else own_logits
    largest = jax.lax.stop_gradient(jnp.asarray(own).at[graph.receivers].max(logits))
    # A column of ones gives the softmax's denominator in the same pass.
    extended = jnp.pad(values, ((0, 0), (0, 1)), constant_values=1)
    totals = neighbour_sum(graph, extended, jnp.exp(logits - largest[graph.receivers]))
    if own_logits is not None:
        totals += jnp.exp(own_logits - largest)[:, None] * extended
    return totals[:, :-1] / jnp.where(totals[:, -1:] > 0, totals[:, -1:], 1)
