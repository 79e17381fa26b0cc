"""Saved dicts and lists back into the types that annotations name."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from jaxgad.storage.deferred import Deferred


def restore(kind: Any, saved: Any) -> Any:
    """The value as a `kind`: a dataclass, a named tuple, or a container or option of those.

    Only types in the program's own annotations are built, never one that a file names.
    """
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Deferred:
        return Deferred(restore(arguments[0], saved))
    if not isinstance(saved, dict | list):
        return saved
    if origin in (Union, UnionType):
        options = [option for option in arguments if option is not NoneType]
        return restore(options[0], saved) if len(options) == 1 else saved
    if is_record(kind):
        hints = get_type_hints(kind)
        named = saved if isinstance(saved, dict) else dict(zip(kind._fields, saved, strict=True))
        return kind(**{name: restore(hints[name], value) for name, value in named.items()})
    if tuple in (kind, origin):
        is_fixed = arguments and arguments[-1] is not Ellipsis
        kinds = arguments if is_fixed else [arguments[0] if arguments else Any] * len(saved)
        return tuple(restore(*each) for each in zip(kinds, saved, strict=True))
    if origin in (list, Sequence):
        return [restore(arguments[0], item) for item in saved]
    if origin in (dict, Mapping) and isinstance(saved, dict):
        return {key: restore(arguments[1], item) for key, item in saved.items()}
    return saved


def is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (is_dataclass(kind) or hasattr(kind, "_fields"))
