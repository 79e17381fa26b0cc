"""CFormer: TGTOD's attention across the clusters of one time slot, on their mean embeddings."""

import flax.linen as nn
import jax.numpy as jnp
import jraph
from jax import Array
from jaxtyping import Float, Int

from jaxgad.nn.numerics import MASKED, AnyArray
from jaxgad.nn.pformer import TokenArrays
from jaxgad.nn.transformer import TransformerLayer, softmax_attention
from jaxgad.nn.user_modules import call_module

# Each patch's mean embedding, and as a last column the number of its members.
PatchMeans = Float[Array, "slots columns"]
PatchTable = Float[AnyArray, "clusters slots columns"]


def pool_patches(
    embeddings: Float[Array, "tokens width"], tokens: TokenArrays, slots: int
) -> PatchMeans:
    """A patch holds every node's idle token, except where an active one takes its place."""
    counted = jnp.pad(embeddings, ((0, 0), (0, 1)), constant_values=1) * tokens.member[:, None]
    sums = jraph.segment_sum(counted - counted[tokens.idle], tokens.slot, slots + 1)
    totals, counts = jnp.split(sums[:-1] + sums[-1], [embeddings.shape[1]], axis=1)
    return jnp.concatenate([totals / jnp.maximum(counts, 1), counts], 1)


class CFormer(nn.Module):
    """One cluster's patch embeddings, after attending to the other clusters' in each slot.

    Attributes:
        transformer: a module to use in place of the layers: (states, mask) → states, with a line
            of clusters for each slot. `mask[line, query, key]` tells what may be attended to.
    """

    layers: int = 1
    heads: int = 1
    dropout: float = 0.0
    transformer: nn.Module | None = None

    @nn.compact
    def __call__(
        self, table: PatchTable, index: Int[AnyArray, ""] | int
    ) -> Float[Array, "slots width"]:
        hidden = jnp.swapaxes(table[..., :-1], 0, 1)
        # An empty patch may be one whose nodes only arrive later, so it must count for nothing.
        is_filled = table[..., -1].T > 0
        if self.transformer is not None:
            mask = is_filled[:, None] | jnp.eye(len(table), dtype=bool)
            return call_module(self.transformer, hidden, mask, rows=hidden.shape)[:, index]
        bias = jnp.where(is_filled, 0, MASKED)[:, None, None]

        def attend(queries: Array, keys: Array, values: Array) -> Array:
            return softmax_attention(queries, keys, values * is_filled[..., None], bias, self.heads)

        for layer in range(self.layers - 1):
            hidden = TransformerLayer(self.dropout, name=f"layer_{layer}")(hidden, attend)
        last = TransformerLayer(self.dropout, name=f"layer_{self.layers - 1}")
        return last(hidden, attend, keep=lambda every: every[:, index, None])[:, 0]
