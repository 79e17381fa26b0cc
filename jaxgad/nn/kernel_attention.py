"""Softmax attention in linear time, by positive random features (TGTOD, Eq. 7-8)."""

from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.nn.numerics import MASKED, AnyArray


def kernel_attention(
    queries: Float[AnyArray, "items width"],
    keys: Float[AnyArray, "items width"],
    values: Float[AnyArray, "items width"],
    key_offsets: Float[AnyArray, " items"],
    projection: Float[AnyArray, "width features"],
    block_groups: Int[AnyArray, " blocks"],
    groups: int,
) -> Float[Array, "items width"]:
    """Estimate softmax(QKᵀ / √width + key_offsets) V within each group of items.

    exp(q·k) is the mean of φ(q)φ(k), with φ(x) = exp(w·x - |x|²/2) and w a column of the Gaussian
    `projection`. So each feature pools a group's values by a softmax over the keys, and a query
    mixes those pools by a softmax over the features; in that form nothing can overflow.

    The items come in equal blocks, each within one group. A key whose offset is `MASKED` has no
    effect at all, and a group with no other gives zeros.
    """

    def blocked(array: AnyArray) -> AnyArray:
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


class KernelAttention(nn.Module):
    """`kernel_attention` with learned queries, keys and values, and several heads.

    Attributes:
        gumbel: add NodeFormer's Gumbel noise in training.
        temperature: divides the logits and that noise.
    """

    heads: int = 1
    random_features: int = 16
    gumbel: bool = False
    temperature: float = 1.0

    @nn.compact
    def __call__(
        self,
        hidden: Float[AnyArray, "items width"],
        is_key: Bool[AnyArray, " items"],
        block_groups: Int[AnyArray, " blocks"],
        groups: int,
    ) -> Float[Array, "items width"]:
        items, width = hidden.shape
        shape = (self.heads, width // self.heads, self.random_features)
        projection = self.variable(
            "constants", "projection", lambda: jax.random.normal(self.make_rng("params"), shape)
        ).value
        queries, keys, values = (
            nn.Dense(width, name=name)(hidden).reshape(items, self.heads, -1)
            for name in ("query", "key", "value")
        )
        offsets = jnp.where(is_key, 0, MASKED)
        if self.gumbel and self.has_rng("dropout"):
            offsets += jax.random.gumbel(self.make_rng("dropout"), offsets.shape) / self.temperature
        sharpness = self.temperature**-0.5
        attend = partial(kernel_attention, block_groups=jnp.asarray(block_groups), groups=groups)
        attended = jax.vmap(attend, (1, 1, 1, None, 0), 1)(
            queries * sharpness, keys * sharpness, values, offsets, projection
        )
        return attended.reshape(hidden.shape)
