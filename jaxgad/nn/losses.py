"""Losses. Labels are 1 for an anomaly and 0 for a normal node."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Shaped

from jaxgad.base.errors import InputError
from jaxgad.nn.numerics import AnyArray, cosine, namespace

Labels = Shaped[AnyArray, "*rows"]
Scalar = Float[AnyArray, ""] | float


def marginal_cosine_loss(
    embeddings: Float[AnyArray, "*rows width"],
    reconstructions: Float[AnyArray, "*rows width"],
    labels: Labels,
    margin: Scalar = 0.0,
) -> Float[Array, "*rows"]:
    """ARC's Eq. 8 for each row: only a normal node should be like its reconstruction."""
    likeness = cosine(embeddings, reconstructions)
    return jnp.where(labels == 1, jax.nn.relu(likeness - margin), 1 - likeness)


def pairwise_ranking_loss(
    normal: Float[AnyArray, " normals"], anomalous: Float[AnyArray, " anomalies"]
) -> Float[Array, ""]:
    """The mean logistic loss over all pairs of logits: a smooth form of 1 - AUROC."""
    return jax.nn.softplus(normal - anomalous[:, None]).mean()


def class_weights(labels: Labels, balance: Scalar = 1.0) -> Float[AnyArray, "*rows"]:
    """They sum to 1. An anomaly weighs the class ratio to this power, and an unknown label 0."""
    xp = namespace(labels, balance)
    ratio = xp.maximum((labels == 0).sum(), 1) / xp.maximum((labels == 1).sum(), 1)
    weights = xp.where(labels == 1, ratio**balance, labels == 0)
    return (weights / xp.maximum(weights.sum(), 1e-9)).astype("float32")


def weighted_total(
    costs: Shaped[AnyArray, "..."], weights: Float[AnyArray, " rows"]
) -> Float[Array, ""]:
    """Of what a user's loss returned: a cost for each row, or already one number."""
    if costs.shape not in ((), weights.shape):
        raise InputError(
            f"The loss returned the shape {costs.shape}. It must return one number, or one for "
            f"each of its {len(weights):,} rows."
        )
    return (jnp.asarray(costs) * weights).sum() if costs.ndim else jnp.asarray(costs)
