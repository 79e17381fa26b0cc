"""TFormer: TGTOD's attention across the time slots of one node.

Most nodes have a few tokens and some have many. Sequences of similar length share the lines of
one *tier*, so that attention costs little more than the sum of their squared lengths.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.nn.numerics import MASKED, AnyArray
from jaxgad.nn.transformer import TransformerLayer, softmax_attention
from jaxgad.nn.user_modules import call_module

Packed = Float[Array, "positions width"]
Lags = Float[Array, "lines length length"]


class Tier(NamedTuple):
    """Lines of tokens. `owner` tells a line's nodes apart; `output` is the score a token joins."""

    token: Int[AnyArray, "lines length"]
    owner: Int[AnyArray, "lines length"]
    slot: Int[AnyArray, "lines length"]
    weight: Float[AnyArray, "lines length"]
    output: Int[AnyArray, "lines length"]


def flatten(tiers: Sequence[Tier]) -> Tier:
    """The tiers' lines, end to end: the order of the positions."""
    return jax.tree.map(lambda *arrays: jnp.concatenate([a.ravel() for a in arrays]), *tiers)


class TFormer(nn.Module):
    """Times enter only as differences, so slots that training never saw need no new weights.

    Attributes:
        causal: keep a slot from attending to later ones.
        transformer: a module to use in place of the layers: (states, mask) → states, on lines
            that may hold several nodes. `mask[line, query, key]` tells what may be attended to.
    """

    layers: int = 1
    heads: int = 1
    dropout: float = 0.0
    time_encoding: bool = True
    causal: bool = True
    transformer: nn.Module | None = None

    @nn.compact
    def __call__(self, hidden: Packed, tiers: Sequence[Tier], slots: int) -> Packed:
        idle = [jnp.asarray(tier.slot == slots) for tier in tiers]
        lags = list(map(_lags, tiers, idle))
        masks = list(map(self._visible, tiers, lags))
        if self.time_encoding:
            timings = jnp.concatenate(list(map(_timing, lags, masks, idle)))
            hidden += nn.Dense(hidden.shape[1], name="time_input")(timings)
        if self.transformer is not None:
            pairs = zip(_lines(hidden, tiers), masks, strict=True)
            return _packed(
                [call_module(self.transformer, *pair, rows=pair[0].shape) for pair in pairs]
            )

        slopes = None
        if self.time_encoding:
            slopes = self.param("time_slopes", nn.initializers.zeros, (3, self.heads, 1, 1))
        biases = [_bias(*each, slopes) for each in zip(tiers, lags, masks, idle, strict=True)]

        def attend(queries: Array, keys: Array, values: Array) -> Array:
            by_tier = zip(*(_lines(a, tiers) for a in (queries, keys, values)), biases, strict=True)
            return _packed(
                [softmax_attention(q, k, v, bias, self.heads) for q, k, v, bias in by_tier]
            )

        for layer in range(self.layers):
            hidden = TransformerLayer(self.dropout, name=f"layer_{layer}")(hidden, attend)
        return hidden

    def _visible(self, tier: Tier, lag: Lags) -> Bool[Array, "lines length length"]:
        visible = (tier.owner[:, :, None] == tier.owner[:, None]) & (tier.weight > 0)[:, None]
        if self.causal:
            visible &= lag >= 0
        return visible | jnp.eye(lag.shape[-1], dtype=bool)


def _lines(hidden: Packed, tiers: Sequence[Tier]) -> Iterator[Array]:
    parts = jnp.split(hidden, np.cumsum([tier.token.size for tier in tiers])[:-1])
    return (part.reshape(*tier.token.shape, -1) for part, tier in zip(parts, tiers, strict=True))


def _packed(lines: Sequence[Array]) -> Packed:
    return jnp.concatenate([each.reshape(-1, each.shape[-1]) for each in lines])


def _lags(tier: Tier, idle: Bool[Array, "lines length"]) -> Lags:
    """From each key to each query, in slots. An idle token has no time."""
    untimed = idle[:, :, None] | idle[:, None]
    return jnp.where(untimed, 0, tier.slot[:, :, None] - tier.slot[:, None]).astype(jnp.float32)


def _timing(
    lag: Lags, visible: Array, idle: Bool[Array, "lines length"]
) -> Float[Array, "positions 3"]:
    """For each token: slots since its node's first and since its previous, and if it is idle."""
    lag = jnp.where(visible, lag, 0)
    age = jnp.maximum(lag, 0).max(-1)
    gap = jnp.where(lag > 0, lag, age[..., None]).min(-1)
    return jnp.stack([jnp.log1p(age), jnp.log1p(gap), idle], axis=-1).reshape(-1, 3)


def _bias(
    tier: Tier, lag: Lags, visible: Array, idle: Array, slopes: AnyArray | None
) -> Float[Array, "lines heads length length"]:
    # An idle token stands for as many identical keys as its weight.
    bias = jnp.where(visible, jnp.log(jnp.maximum(tier.weight, 1))[:, None], MASKED)[:, None]
    if slopes is None:
        return bias
    terms = (jnp.log1p(jnp.abs(lag)), jnp.sign(lag), idle[:, :, None] | idle[:, None])
    return bias + sum(slope * term[:, None] for slope, term in zip(slopes, terms, strict=True))
