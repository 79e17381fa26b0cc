"""Small operations on rows, most of which give NaN at zero in their plain form."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

# In a function that takes these, NumPy arrays stay on the host and JAX's on their device.
type AnyArray = Array | np.ndarray

TINY = 1e-16
# A logit that softmax ignores. Unlike -inf, a whole row of them gives no NaN.
MASKED = -1e30


def namespace(*trees: Any) -> Any:
    """`jax.numpy` if any of these holds a JAX array, and otherwise `numpy`."""
    return jnp if any(isinstance(leaf, Array) for leaf in jax.tree.leaves(trees)) else np


def cosine(
    a: Float[AnyArray, "*rows width"], b: Float[AnyArray, "*rows width"]
) -> Float[Array, "*rows"]:
    """Cosine similarity: 0, with a zero gradient, where either vector vanishes."""
    squares = jnp.square(a).sum(-1) * jnp.square(b).sum(-1)
    defined = squares > TINY
    return jnp.where(defined, (a * b).sum(-1) * jax.lax.rsqrt(jnp.where(defined, squares, 1)), 0)


def length(vectors: Float[AnyArray, "*rows width"]) -> Float[Array, "*rows"]:
    """Euclidean length, with a zero gradient where a vector vanishes."""
    squares = jnp.square(vectors).sum(-1)
    return jnp.where(squares < TINY, 0, jnp.sqrt(jnp.maximum(squares, TINY)))


def masked_mean(
    values: Float[AnyArray, " rows"], mask: Bool[AnyArray, " rows"]
) -> Float[Array, ""]:
    """The mean of the chosen values, or 0 if there are none."""
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(), 1)


def row_products(
    a: Float[AnyArray, "rows width"], b: Float[AnyArray, "rows width"]
) -> Float[AnyArray, " rows"]:
    """The inner product of each row with its counterpart."""
    return np.einsum("ij,ij->i", a, b) if namespace(a, b) is np else (a * b).sum(1)


def squared_distances(
    rows: Float[AnyArray, "rows width"], others: Float[AnyArray, "others width"]
) -> Float[AnyArray, "rows others"]:
    """From each row to each of a few others. Rounding may leave one just below zero."""
    return rows @ (-2 * others.T) + row_products(others, others) + row_products(rows, rows)[:, None]


def smallest(values: Float[Array, "rows columns"], count: int) -> Float[Array, "rows {count}"]:
    """Each row's few smallest values, none below zero. On a CPU it is twice as fast as `top_k`.

    A column's number replaces the last bits of its values, so that no two of a row are equal.
    """
    spare = (1 << (values.shape[1] - 1).bit_length()) - 1
    bits = jax.lax.bitcast_convert_type(jnp.abs(jnp.maximum(values, 0)), jnp.int32)
    keys = bits & ~spare | jnp.arange(values.shape[1], dtype=jnp.int32)

    def following(last: Array, _: None) -> tuple[Array, Array]:
        least = jnp.where(keys > last[:, None], keys, jnp.iinfo(jnp.int32).max).min(1)
        return least, least & ~spare

    found = jax.lax.scan(following, jnp.full(len(keys), -1, jnp.int32), length=count)[1]
    return jax.lax.bitcast_convert_type(found.T, jnp.float32)
