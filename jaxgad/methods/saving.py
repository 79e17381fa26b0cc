"""A detector's fields to a folder and back, by the types that its method is annotated with."""

import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, get_args, get_type_hints

from jaxgad.base.errors import InputError
from jaxgad.methods.protocol import Method
from jaxgad.methods.reference import Reference
from jaxgad.storage.checkpoint import save_checkpoint
from jaxgad.storage.code import describe_code, rebuild_code
from jaxgad.storage.deferred import Deferred
from jaxgad.storage.restoring import is_record, restore
from jaxgad.train.options import History


def save_detector(path: str | os.PathLike[str], method: Method, **parts: Any) -> None:
    for part, function in [("frozen", "prepare"), ("state", "fit")]:
        if _is_lost(parts[part], _saved_types(type(method))[part]):
            raise InputError(
                f"{type(method).__name__}.{function} returns a {type(parts[part]).__name__} that "
                "could not be rebuilt when loading. Annotate what it returns, or use a dict."
            )
    save_checkpoint(path, {"method": method.name, "settings": _settings(method), **parts})


def restore_fields(
    kind: type[Method], saved: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """A detector's fields. `given` has any modules and functions that were not saved."""
    if unknown := given.keys() - {spec.name for spec in fields(kind)}:
        raise InputError(f"{kind.name} has no part {unknown.pop()!r}.")
    settings = {name: value for name, value in saved["settings"].items() if name not in given}
    method = restore(kind, {**rebuild_code(settings), **given})
    types, reference = _saved_types(kind), restore(Reference | None, saved["reference"])
    if reference is not None:
        periods = reference.shorter_periods.value
        typed = [replace(each, scales=restore(types["scales"], each.scales)) for each in periods]
        reference = replace(reference, shorter_periods=Deferred(typed))
    return {
        "method": method,
        "params": saved["params"],
        "history": restore(History | None, saved["history"]),
        "frozen": restore(types["frozen"], saved["frozen"]),
        "state": restore(types["state"], saved["state"]),
        "reference": reference,
    }


def _settings(method: Method) -> dict[str, Any]:
    """How a run was trained, with its optimiser and callback, is no part of a model."""
    values = {
        spec.name: getattr(method, spec.name) for spec in fields(method) if spec.name != "training"
    }
    return {
        name: _settings(value) if isinstance(value, Method) else describe_code(value)
        for name, value in values.items()
    }


def _saved_types(kind: type[Method]) -> dict[str, Any]:
    def returned(function: Any) -> Any:
        return get_type_hints(function).get("return", Any)

    def first_returned(function: Any) -> Any:
        return (get_args(returned(function)) or [Any])[0]

    return {
        "frozen": first_returned(kind.prepare),
        "state": returned(kind.fit),
        "scales": first_returned(kind.fit_scales),
    }


def _is_lost(value: Any, kind: Any) -> bool:
    """Whether the value holds a record where the annotations would bring back a plain dict."""
    if is_record(type(value)):
        if type(value) not in (kind, *get_args(kind)):
            return True
        hints = get_type_hints(type(value))
        names = [spec.name for spec in fields(value)] if is_dataclass(value) else value._fields
        return any(_is_lost(getattr(value, name), hints.get(name, Any)) for name in names)
    if not isinstance(value, Mapping | list | tuple):
        return False
    options = get_args(kind) or [Any]
    items = value.values() if isinstance(value, Mapping) else value
    return any(all(_is_lost(item, option) for option in options) for item in items)
