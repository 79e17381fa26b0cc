"""How the blend's three opinions are put on one scale and weighed."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit

from jaxgad.base.batching import select
from jaxgad.methods.blend.surprisal import Surprisal
from jaxgad.nn.numerics import AnyArray

# Scout's weight, by the share of its top nodes that it suspects though their features are ordinary.
TOP_SHARE, ORDINARY_SUSPECTS, SCOUT_WEIGHTS = 0.03, (0.1, 0.2), (0.5, 10.0)
# Scout's log-odds add up to this much, and half of it at these log-odds.
CONFIDENCE_WEIGHT, CONFIDENT_FROM = 20.0, -3.0
# Where Scout's weight is lowest, its confidence counts only this share, and from 3 in full.
LEAST_CONFIDENCE = 0.35
# A node is extreme if it lies this many times further out than all but this share of the nodes.
EXTREME_FACTOR, EXTREME_SHARE, EXTREME_WEIGHT = 1.5, 0.01, 10.0


class Opinions(NamedTuple):
    """Scout's log-odds, ARC's scores, and the logarithm of each node's own outlyingness."""

    scout: Float[AnyArray, " nodes"]
    arc: Float[AnyArray, " nodes"]
    outlyingness: Float[AnyArray, " nodes"]


class Mixture(NamedTuple):
    """Each opinion's surprisals in the fitted graph.

    Attributes:
        scout_weight: against 1 for each of the others. It is high where Scout's top nodes look
            ordinary in themselves: it has then found something in their links, such as rings,
            which the others would only blur.
        extreme_from: the outlyingness from which a node rises whatever the others say.
    """

    scout: Surprisal
    arc: Surprisal
    outlyingness: Surprisal
    scout_weight: float
    extreme_from: float
    confidence_weight: float = CONFIDENCE_WEIGHT

    @classmethod
    def of(cls, opinions: Opinions) -> "Mixture":
        scout, arc, outlyingness = map(np.asarray, opinions)
        is_top = scout >= np.quantile(scout, 1 - TOP_SHARE, method="lower")
        is_ordinary = outlyingness < np.median(outlyingness)
        suspects = (expit(scout) * is_ordinary)[is_top].mean()
        far = np.quantile(outlyingness, 1 - EXTREME_SHARE, method="lower")
        weight = float(np.interp(suspects, ORDINARY_SUSPECTS, SCOUT_WEIGHTS))
        confidence = float(np.interp(weight, [SCOUT_WEIGHTS[0], 3], [LEAST_CONFIDENCE, 1]))
        return cls(
            scout=Surprisal.of(scout),
            arc=Surprisal.of(arc),
            outlyingness=Surprisal.of(outlyingness),
            scout_weight=weight,
            confidence_weight=CONFIDENCE_WEIGHT * confidence,
            extreme_from=float(far + np.log(EXTREME_FACTOR)),
        )

    def __call__(self, opinions: Opinions) -> Float[jax.Array, " nodes"]:
        scout, arc, outlyingness = map(jnp.asarray, opinions)
        surprisals = (
            self.scout_weight * self.scout(scout) + self.arc(arc) + self.outlyingness(outlyingness)
        )
        # Ranks forget how sure an opinion is: Scout's of a ring, or that of an absurd value.
        confidence = self.confidence_weight * jax.nn.sigmoid(scout - CONFIDENT_FROM)
        extremity = EXTREME_WEIGHT * jnp.maximum(outlyingness - self.extreme_from, 0)
        return (confidence + surprisals) / (self.scout_weight + 2) + extremity


def fit_mixtures(
    opinions: Opinions, kinds: Int[np.ndarray, " nodes"]
) -> tuple[Mixture, list[Mixture]]:
    """One over all nodes, and one for each kind, so that no kind fills the top."""
    whole, members = Mixture.of(opinions), (kinds == kind for kind in range(kinds.max() + 1))
    return whole, [Mixture.of(select(opinions, own)) if own.any() else whole for own in members]


def mix(
    opinions: Opinions, kinds: Int[AnyArray, " nodes"], whole: Mixture, by_kind: Sequence[Mixture]
) -> Float[jax.Array, " nodes"]:
    scores = whole(opinions)
    for kind, mixture in enumerate(by_kind):
        scores = jnp.where(kinds == kind, mixture(opinions), scores)
    return scores
