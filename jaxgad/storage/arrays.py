"""A tree of values, parted into its arrays and JSON for the rest."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import jax
import numpy as np

from jaxgad.base.errors import InputError
from jaxgad.base.programs import is_random_key
from jaxgad.storage.deferred import Deferred


def extract_arrays(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The tree with a name in place of each array, which is added to `arrays`."""
    if isinstance(value, Deferred):
        value = value.value
    if is_dataclass(value):
        value = {spec.name: getattr(value, spec.name) for spec in fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping) and not all(isinstance(key, str) for key in value):
        return {"$items": extract_arrays(list(value.items()), arrays)}  # JSON's keys are text.
    if is_random_key(value):
        return {
            "$key": extract_arrays(jax.random.key_data(value), arrays),
            "kind": str(jax.random.key_impl(value)),
        }
    if isinstance(value, Mapping):
        return {key: extract_arrays(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [extract_arrays(item, arrays) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if not hasattr(value, "__array__"):
        raise InputError(f"A {type(value).__name__} cannot be saved. Keep its content as arrays.")
    array = np.asarray(value)  # Saved from the host, a GPU's checkpoint opens on a CPU.
    if array.dtype.hasobject:
        raise InputError("An array of Python objects cannot be saved. Make it a list.")
    # A fitted model names its weights twice, and stores them once.
    name = next((name for name, kept in arrays.items() if kept is array), f"a{len(arrays)}")
    arrays[name] = array
    # NumPy's files forget the types that JAX adds, such as bfloat16.
    return {"$array": name} | ({"dtype": array.dtype.name} if array.dtype.isbuiltin == 2 else {})


def insert_arrays(value: Any, read: Callable[[str], np.ndarray]) -> Any:
    """The inverse of `extract_arrays`, with dicts for records and lists for tuples."""
    if isinstance(value, list):
        return [insert_arrays(item, read) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        array = read(value["$array"])
        return array.view(value.get("dtype", array.dtype))
    if "$items" in value:
        items = insert_arrays(value["$items"], read)
        return {tuple(key) if isinstance(key, list) else key: item for key, item in items}
    if "$key" in value:
        return jax.random.wrap_key_data(insert_arrays(value["$key"], read), impl=value["kind"])
    if "$empty" in value:  # Format 1 stored no array without entries.
        return np.empty(value["$empty"], value["dtype"])
    return {key: insert_arrays(item, read) for key, item in value.items()}
