"""The user's modules and functions in a saved model. Only their names and plain fields are kept.

Loading imports nothing and runs nothing that a file names, but for the constructor of a Flax
module that the program has already defined.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, NoReturn

import flax.linen as nn
import jax

from jaxgad.base.errors import InputError

ACTIVATIONS = {
    name: getattr(jax.nn, name)
    for name in ("elu", "gelu", "leaky_relu", "relu", "selu", "sigmoid", "silu", "softplus", "tanh")
}


class MissingCodeError(InputError):
    """A saved model needs a module that the program does not have."""


@dataclass(frozen=True)
class UnsavedFunction:
    """It stands in for a function, such as a loss, that scoring may never need."""

    part: str

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            f"The model's {self.part} was a function, which is not saved. Give it when loading: "
            f"jaxgad.load(folder, {self.part}=...)."
        )


def describe_code(value: Any) -> Any:
    """A setting, with any module or function as JSON."""
    if isinstance(value, nn.Module):
        own = [spec for spec in fields(value) if spec.name not in ("parent", "name")]
        changed = [spec.name for spec in own if getattr(value, spec.name) is not spec.default]
        described = {name: _describe_field(getattr(value, name)) for name in changed}
        return {"$module": full_name(type(value)), "fields": described}
    is_optimiser = hasattr(value, "init") and hasattr(value, "update")
    return {"$function": None} if callable(value) or is_optimiser else value


def _describe_field(value: Any) -> Any:
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return list(map(_describe_field, value))
    if isinstance(value, nn.Module):
        return describe_code(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return {"$function": next((name for name, each in ACTIVATIONS.items() if each is value), None)}


def rebuild_code(settings: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `describe_code` for a method's settings. `given` has any parts by name."""

    def rebuild(part: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if not value.keys() & {"$function", "$module"}:
            return rebuild_code(value, given)
        if part in given:
            return given[part]
        return UnsavedFunction(part) if "$function" in value else _rebuild_field(part, value)

    return {part: rebuild(part, value) for part, value in settings.items()}


def code_parts(settings: dict[str, Any]) -> Iterator[str]:
    """The names of the settings that are modules or functions, in nested methods too."""
    for part, value in settings.items():
        if isinstance(value, dict):
            yield from [part] if value.keys() & {"$function", "$module"} else code_parts(value)


def _rebuild_field(part: str, value: Any) -> Any:
    if isinstance(value, list):
        return tuple(_rebuild_field(part, item) for item in value)
    if not isinstance(value, dict):
        return value
    remedy = f"give it when loading: jaxgad.load(folder, {part}=...)."
    if "$module" not in value:
        if value["$function"] not in ACTIVATIONS:
            raise MissingCodeError(f"The model's {part} has a field that is not saved, so {remedy}")
        return ACTIVATIONS[value["$function"]]
    defined = [kind for kind in _subclasses(nn.Module) if full_name(kind) == value["$module"]]
    if not defined:
        raise MissingCodeError(
            f"The model's {part} is a {value['$module']}. Define or import that class first, "
            f"or {remedy}"
        )
    if len(defined) > 1 and "<locals>" in value["$module"]:
        raise MissingCodeError(
            f"A function has made several classes like the model's {part}, so {remedy}"
        )
    # A notebook may have defined it several times.
    return defined[-1](
        **{name: _rebuild_field(part, each) for name, each in value["fields"].items()}
    )


def _subclasses(kind: type) -> Iterator[type]:
    subclass: type
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
