"""Softmax attention in linear time, by positive random features (TGTOD, Eq. 7-8)."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

from jaxgad.compute.numerics import MASKED


def kernel_attention(
    queries: Float[Array, "items width"],
    keys: Float[Array, "items width"],
    values: Float[Array, "items width"],
    key_offsets: Float[Array, " items"],
    projection: Float[Array, "width features"],
    block_groups: Int[Array, " blocks"],
    groups: int,
) -> Float[Array, "items width"]:
    """Estimate softmax(QKᵀ / √width + key_offsets) V within each group of items.

    exp(q·k) is the mean of φ(q)φ(k), with φ(x) = exp(w·x - |x|²/2) and w a column of the Gaussian
    `projection`. So each feature pools a group's values by a softmax over the keys, and a query
    mixes those pools by a softmax over the features; in that form nothing can overflow.

    The items come in equal blocks, each within one group. A key whose offset is `MASKED` has no
    effect at all, and a group with no other gives zeros.
    """

    def blocked(array: Array) -> Array:
        return array.reshape(len(block_groups), -1, array.shape[-1])

    def by_group(reduce: Callable[..., Array], blocks: Array) -> Array:
        return reduce(blocks, block_groups, groups)[block_groups]

    scale = queries.shape[1] ** -0.25
    keys = keys * scale
    logits = blocked(keys @ projection + (key_offsets - jnp.square(keys).sum(1) / 2)[:, None])
    peaks = by_group(jax.ops.segment_max, jax.lax.stop_gradient(logits).max(1))
    weights = jnp.exp(logits - peaks[:, None]) * blocked(key_offsets[:, None] > MASKED / 2)
    # The peak itself adds 1, so the floor only serves groups without keys.
    totals = jnp.maximum(by_group(jax.ops.segment_sum, weights.sum(1)), 0.5)
    pools = by_group(jax.ops.segment_sum, weights.mT @ blocked(values)) / totals[..., None]
    mixture = jax.nn.softmax(
        blocked(queries * scale @ projection) + (peaks + jnp.log(totals))[:, None]
    )
    return (mixture @ pools).reshape(values.shape)
