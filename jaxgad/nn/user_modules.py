"""Calling a user's Flax module from within one of ours."""

import inspect
from typing import Any

import flax.linen as nn
from jax import Array

from jaxgad.base.errors import InputError


def check_module(module: Any, name: str) -> None:
    if not isinstance(module, nn.Module):
        is_class = isinstance(module, type)
        found = f"the class {module.__name__}" if is_class else f"a {type(module).__name__}"
        raise InputError(
            f"{name} must be an instance of a flax.linen.Module, not {found}. "
            "flax.nnx.bridge.to_linen converts an NNX module."
        )


def call_module(module: nn.Module, *arguments: Any, rows: tuple[int, ...]) -> Array:
    """The output, whose first axes must be `rows`.

    Training is when there is a "dropout" key. A module that takes `train`, `training` or
    `deterministic` is told so.
    """
    training, takes = module.has_rng("dropout"), inspect.signature(module.__call__).parameters
    modes = {"train": training, "training": training, "deterministic": not training}
    output = module(*arguments, **{name: mode for name, mode in modes.items() if name in takes})
    if getattr(output, "shape", ())[: len(rows)] != rows:
        found = (
            f"the shape {output.shape}"
            if hasattr(output, "shape")
            else f"a {type(output).__name__}"
        )
        raise InputError(
            f"{type(module).__name__} returned {found}. It must return an array whose shape "
            f"starts with {rows}, padding included."
        )
    return output
