"""Row-wise work in blocks, so that wide intermediates never exist for a whole graph."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Int, Shaped

Rows = TypeVar("Rows")


def block_rows(width: int) -> int:
    """How many rows of this many floats to take at once."""
    floats = 2**19 if jax.default_backend() == "cpu" else 2**27
    return max(floats // width, 1024)


def map_blocks(
    function: Callable[[Array], Rows],
    rows: Shaped[Array, " rows *rest"],
    count: Int[Array, ""] | int,
    block: int,
) -> Rows:
    """`function(rows)` for a row-wise function. Blocks past the first `count` rows stay zero."""
    block = min(block, len(rows))

    def fill(index: Array, results: Rows) -> Rows:
        # A last block that would overrun is moved back, alike for the read and the write.
        part = function(jax.lax.dynamic_slice_in_dim(rows, index * block, block))
        return jax.tree.map(
            lambda whole, new: jax.lax.dynamic_update_slice_in_dim(whole, new, index * block, 0),
            results,
            part,
        )

    empty = jax.tree.map(lambda s: jnp.zeros(s.shape, s.dtype), jax.eval_shape(function, rows))
    return jax.lax.fori_loop(0, -(-count // block), fill, empty)
