"""Frozen settings whose fields carry their own help and bounds.

The command builds its options from these fields, so this module imports nothing heavy.
"""

import math
from copy import copy
from dataclasses import MISSING, field, fields, is_dataclass
from numbers import Integral, Real
from typing import Any, Literal, cast, get_args, get_origin

from jaxgad.base.errors import InputError, examples

Precision = Literal["default", "high", "highest"]
PRECISION_HELP = "Matrix products on an accelerator: high is TF32 on a GPU, highest is float32."
TRAINING_SETTINGS = ("epochs", "patience", "learning_rate", "weight_decay")


def setting[T](
    default: T, help: str, least: float = -math.inf, most: float = math.inf, option: str = ""
) -> T:
    """A dataclass field, with its help text, inclusive bounds, and any other name as an option."""
    metadata = {"help": help, "least": least, "most": most, "option": option}
    return field(default=default, metadata=metadata)


def check_settings(settings: Any) -> None:
    """Refuse a field that is not one of its choices, or not a number within its bounds."""
    for spec in fields(settings):
        value = getattr(settings, spec.name)
        choices = (True, False) if spec.type is bool else get_args(spec.type)
        if spec.type is bool or get_origin(spec.type) is Literal:
            if value not in choices:
                raise InputError(f"{spec.name} is {value!r}; choose from {examples(choices, 9)}.")
        elif spec.type in (int, float):
            check_number(spec.name, value, spec.type, spec.metadata["least"], spec.metadata["most"])
            # NumPy scalars, as a grid yields them, could not be saved as JSON.
            object.__setattr__(settings, spec.name, spec.type(value))


def check_number(name: str, value: Any, kind: Any, least: float, most: float = math.inf) -> None:
    number: Any = Integral if kind is int else Real
    if not isinstance(value, number) or not math.isfinite(value) or not least <= value <= most:
        wanted = "a whole number" if kind is int else "a number"
        bounds = f"of at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise InputError(f"{name} is {value!r}; it must be {wanted} {bounds}.")


def check_seed(seed: int) -> None:
    check_number("seed", seed, int, 0, 2**31 - 1)


def with_default_host_settings[T](settings: T) -> T:
    """The settings, with those that no compiled program reads at their defaults.

    A class names those in `host_settings`. Changing one then costs no compilation.
    """
    if not is_dataclass(settings):
        return settings
    plain, on_host = copy(settings), getattr(settings, "host_settings", ())
    for spec in fields(settings):
        if spec.name in on_host and spec.default is not MISSING:
            object.__setattr__(plain, spec.name, spec.default)
        elif spec.name == "config":
            object.__setattr__(
                plain, "config", with_default_host_settings(vars(settings)["config"])
            )
    return cast(T, plain)
