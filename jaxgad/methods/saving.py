"""A detector's fields to a folder and back, by the types that its method is annotated with."""

import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, get_args, get_type_hints

from jaxgad.base.errors import InputError
from jaxgad.data.features.column_inputs import ColumnInputs
from jaxgad.data.graph.known_rows import KnownRows
from jaxgad.methods.protocol import Method
from jaxgad.methods.reference import Reference
from jaxgad.storage.checkpoint import save_checkpoint
from jaxgad.storage.code import code_parts, describe_code, full_name, rebuild_code
from jaxgad.storage.deferred import Deferred
from jaxgad.storage.restoring import is_record, restore
from jaxgad.train.options import History, TrainingOptions


def save_detector(path: str | os.PathLike[str], method: Method, **parts: Any) -> None:
    default_inputs = isinstance(parts["frozen"], ColumnInputs)
    types = _saved_types(type(method), default_inputs)
    for part, function in [("frozen", "prepare"), ("state", "fit")]:
        if _is_lost(parts[part], types[part]):
            raise InputError(
                f"{type(method).__name__}.{function} returns a {type(parts[part]).__name__} that "
                "could not be rebuilt when loading. Annotate what it returns, or use a dict."
            )
    header = {
        "method": method.name,
        "class": full_name(type(method)),
        "settings": _settings(method),
        "default_inputs": default_inputs,
    }
    save_checkpoint(path, header | parts)


def restore_fields(
    kind: type[Method], saved: Mapping[str, Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """A detector's fields. `given` has any modules and functions that were not saved."""
    if unknown := given.keys() - set(code_parts(saved["settings"])):
        raise InputError(f"This model has no {unknown.pop()} of your own to replace.")
    method = restore(kind, rebuild_code(saved["settings"], given))
    types = _saved_types(kind, saved.get("default_inputs", False))
    reference = restore(Reference | None, saved["reference"])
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
        "finetuned_rows": restore(KnownRows | None, saved.get("finetuned_rows")),
    }


def _settings(method: Method) -> dict[str, Any]:
    """How a run was trained, with its optimiser and callback, is no part of a model."""
    values = {
        spec.name: value
        for spec in fields(method)
        if not isinstance(value := getattr(method, spec.name), TrainingOptions)
        and not (callable(value) and value is spec.default)
    }
    return {
        name: _settings(value) if isinstance(value, Method) else describe_code(value)
        for name, value in values.items()
    }


def _saved_types(kind: type[Method], default_inputs: bool) -> dict[str, Any]:
    """What the default `prepare` returns needs no annotation, wherever it is called from."""

    def returned(function: Any) -> Any:
        return get_type_hints(function).get("return", Any)

    def first_returned(function: Any) -> Any:
        return (get_args(returned(function)) or [Any])[0]

    return {
        "frozen": ColumnInputs if default_inputs else first_returned(kind.prepare),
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
