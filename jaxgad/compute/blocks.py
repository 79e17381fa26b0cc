"""Row-wise work in blocks, so that wide intermediates never exist for a whole graph."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Int

from jaxgad.compute.mesh import spread

Inputs = TypeVar("Inputs")
Outputs = TypeVar("Outputs")


def block_rows(width: int) -> int:
    """How many rows of this many floats to take at once."""
    floats = 2**19 if jax.default_backend() == "cpu" else 2**27
    return max(floats // width, 1024)


def map_blocks(
    function: Callable[[Inputs], Outputs], rows: Inputs, count: Int[Array, ""] | int, block: int
) -> Outputs:
    """`function(rows)` for a row-wise function. Blocks past the first `count` rows stay zero."""

    def on_device(rows: Inputs, real: Array) -> Outputs:
        size = min(block, len(real))

        def fill(index: Array, results: Outputs) -> Outputs:
            # A last block that would overrun is moved back, alike for the read and the write.
            take = partial(jax.lax.dynamic_slice_in_dim, start_index=index * size, slice_size=size)
            put = partial(jax.lax.dynamic_update_slice_in_dim, start_index=index * size, axis=0)
            return jax.tree.map(put, results, function(jax.tree.map(take, rows)))

        empty = jax.tree.map(lambda s: jnp.zeros(s.shape, s.dtype), jax.eval_shape(function, rows))
        return jax.lax.fori_loop(0, -(-real.sum() // size), fill, empty)

    return spread(on_device, rows, jnp.arange(len(jax.tree.leaves(rows)[0])) < count)
