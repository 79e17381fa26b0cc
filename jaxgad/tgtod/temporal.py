"""TFormer, which attends across a node's slots, and the prediction head."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from jaxgad.compute.numerics import MASKED
from jaxgad.tgtod.config import TGTODConfig
from jaxgad.tgtod.layers import TransformerLayer, softmax_attention
from jaxgad.tgtod.sequences import Sequences, Tier

Packed = Float[Array, "positions width"]


def flatten(tiers: Sequence[Tier]) -> Tier:
    """The tiers' lines, end to end: the order of the positions."""
    return jax.tree.map(lambda *arrays: jnp.concatenate([a.ravel() for a in arrays]), *tiers)


class TFormer(nn.Module):
    """Times enter only as differences, so slots that training never saw need no new weights."""

    config: TGTODConfig

    @nn.compact
    def __call__(self, hidden: Packed, tiers: Sequence[Tier], slots: int) -> Packed:
        config = self.config
        biases, timings = [], []
        if config.time_encoding:
            slopes = self.param("time_slopes", nn.initializers.zeros, (3, config.heads, 1, 1))
        for tier in tiers:
            idle = tier.slot == slots
            timed = ~(idle[:, :, None] | idle[:, None])
            lag = jnp.where(timed, tier.slot[:, :, None] - tier.slot[:, None], 0).astype(
                jnp.float32
            )
            visible = self._visible(tier, lag)
            # An idle token stands for as many identical keys as its weight.
            bias = jnp.where(visible, jnp.log(jnp.maximum(tier.weight, 1))[:, None], MASKED)[
                :, None
            ]
            if config.time_encoding:
                terms = (jnp.log1p(jnp.abs(lag)), jnp.sign(lag), ~timed)
                bias += sum(
                    slope * term[:, None] for slope, term in zip(slopes, terms, strict=True)
                )
                timings.append(_timing(jnp.where(visible, lag, 0), idle))
            biases.append(bias)
        if timings:
            hidden += nn.Dense(hidden.shape[1], name="time_input")(jnp.concatenate(timings))

        def attend(*flat: Packed) -> Packed:
            ends = np.cumsum([tier.token.size for tier in tiers])[:-1]
            parts = []
            for tier, bias, *arrays in zip(
                tiers, biases, *(jnp.split(a, ends) for a in flat), strict=True
            ):
                queries, keys, values = (array.reshape(*tier.token.shape, -1) for array in arrays)
                attended = softmax_attention(queries, keys, values, bias, config.heads)
                parts.append(attended.reshape(tier.token.size, -1))
            return jnp.concatenate(parts)

        for layer in range(config.layers):
            hidden = TransformerLayer(config.dropout, name=f"layer_{layer}")(hidden, attend)
        return hidden

    def _visible(self, tier: Tier, lag: Array) -> Bool[Array, "lines length length"]:
        visible = (tier.owner[:, :, None] == tier.owner[:, None]) & (tier.weight > 0)[:, None]
        if self.config.causal:
            visible &= lag >= 0
        return visible | jnp.eye(lag.shape[-1], dtype=bool)


def _timing(lag: Float[Array, "lines length length"], idle: Bool[Array, "lines length"]) -> Array:
    """For each token: slots since its node's first and since its previous, and if it is idle."""
    age = jnp.maximum(lag, 0).max(-1)
    gap = jnp.where(lag > 0, lag, age[..., None]).min(-1)
    return jnp.stack([jnp.log1p(age), jnp.log1p(gap), idle], axis=-1).reshape(-1, 3)


class Head(nn.Module):
    """Logistic regression: on a token, or on a node's tokens pooled over all slots."""

    config: TGTODConfig
    stationary: bool

    @nn.compact
    def __call__(
        self, hidden: Packed, sequences: Sequences, slots: int
    ) -> Float[Array, " outputs"]:
        flat, outputs = flatten(sequences.tiers), len(sequences.rows)
        by_slot = self.stationary and self.config.pooling == "concat"
        shape = (slots if by_slot else 1, hidden.shape[1])
        kernel = self.param("kernel", nn.initializers.normal(0.02), shape)
        if by_slot:
            # An idle token meets the weights of every slot that its node's others do not.
            active = jnp.pad(kernel, ((0, 1), (0, 0)))[flat.slot]
            rest = kernel.sum(0) - jraph.segment_sum(active, flat.output, outputs)[flat.output]
            terms = (hidden * jnp.where((flat.slot == slots)[:, None], rest, active)).sum(1)
        else:
            terms = hidden @ kernel[0] * (flat.weight / slots if self.stationary else 1)
        return jraph.segment_sum(terms, flat.output, outputs) + self.param(
            "bias", nn.initializers.zeros, (1,)
        )
