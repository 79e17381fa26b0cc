"""What the training loop minimises."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jax import Array
from jaxtyping import Float, Int

from jaxgad.nn.metrics import auprc
from jaxgad.train.options import Variables

Scalar = Float[Array, ""]
# New values for collections other than "params", such as "batch_stats".
Updates = Mapping[str, Any]


class Objective(struct.PyTreeNode):
    """A network, its data and its loss. A subclass is a dataclass with those as its fields.

    Arrays and floats among the fields are arguments of the compiled epoch, so new values of them
    cost no compilation. Modules, functions, integers and text are static.
    """

    def init(self, key: Array) -> Variables:
        """Flax variables. The collection "params" is trained."""
        raise NotImplementedError

    def loss(
        self, variables: Variables, minibatch: Any, key: Array
    ) -> Scalar | tuple[Scalar, Updates]:
        """One step's loss. `minibatch` is None unless the loop was given a sampler."""
        raise NotImplementedError

    def validate(self, variables: Variables) -> Scalar | tuple[Scalar, Updates] | None:
        """The validation AUPRC, by which training stops early and picks its weights."""
        return None


def apply_in_training(
    network: nn.Module, variables: Variables, key: Array, *arguments: Any, method: Any = None
) -> tuple[Any, Updates]:
    """`network.apply` with dropout on, and collections such as "batch_stats" free to change."""
    mutable = [name for name in variables if name != "params"]
    return network.apply(
        variables, *arguments, rngs={"dropout": key}, mutable=mutable, method=method
    )


def validation_auprc(scores: Float[Array, " rows"], labels: Int[Array, " rows"]) -> Scalar:
    """NaN if training has diverged."""
    return jnp.where(jnp.isfinite(scores).all(), auprc(scores, labels), jnp.nan)
