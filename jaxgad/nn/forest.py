"""Decision trees as arrays. They are grown on the host, and predict on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.nn.numerics import AnyArray


class Forest(NamedTuple):
    """A value up to a node's threshold goes to its first child. Leaves point to themselves."""

    columns: Int[AnyArray, "trees nodes"]
    thresholds: Float[AnyArray, "trees nodes"]
    children: Int[AnyArray, "trees nodes 2"]
    values: Float[AnyArray, "trees nodes"]


def forest_sum(forest: Forest, rows: Float[AnyArray, "rows columns"]) -> Float[Array, " rows"]:
    """Over the trees, the sum of the leaves that each row reaches."""
    rows = jax.lax.stop_gradient(rows)

    def add_tree(total: Array, tree: Forest) -> tuple[Array, None]:
        children = jnp.asarray(tree.children)

        def any_inside(node: Array) -> Bool[Array, ""]:
            return jnp.any(children[node, 0] != node)

        def descend(node: Array) -> Array:
            values = jnp.take_along_axis(rows, tree.columns[node][:, None], axis=1)[:, 0]
            return children[node, (values > tree.thresholds[node]).astype(jnp.int32)]

        leaves = jax.lax.while_loop(any_inside, descend, jnp.zeros(len(rows), children.dtype))
        return total + tree.values[leaves], None

    return jax.lax.scan(add_tree, jnp.zeros(len(rows), jnp.float32), forest)[0]
