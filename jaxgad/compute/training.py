"""What the methods' training loops share."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import jax

from jaxgad.compute.mesh import spread

if TYPE_CHECKING:
    import optax

Params = Mapping[str, Any]
Tree = TypeVar("Tree")


def adam(config: Any) -> "optax.GradientTransformation":
    """Adam at the config's `learning_rate`, with its `weight_decay` as an L2 penalty.

    The decay enters before Adam's scaling, as in both papers' code. AdamW would differ.
    """
    import optax  # Scoring need not wait for it.

    return optax.chain(
        optax.add_decayed_weights(config.weight_decay), optax.adam(config.learning_rate)
    )


def over_seeds(function: Callable[..., Tree], *stacked: Any) -> Tree:
    """`vmap` over a leading axis of seeds, which are spread over the devices."""
    if len(jax.tree.leaves(stacked)[0]) > 1:
        return spread(jax.vmap(function), *stacked)
    # Batched matrix products are slower on a CPU, even for a batch of one.
    return jax.tree.map(lambda leaf: leaf[None], function(*select(stacked, 0)))


def select(stacked: Tree, index: Any) -> Tree:
    """One entry of every array's first axis."""
    return jax.tree.map(lambda leaf: leaf[index], stacked)
