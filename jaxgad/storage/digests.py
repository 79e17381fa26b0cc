"""Hashes of content, to tell whether saved progress belongs to the present job."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp


def digest(*parts: Any) -> str:
    """Of arrays and plain values, in any nesting of dataclasses and containers."""
    total = hashlib.sha256()
    for piece in _pieces(parts):
        total.update(piece)
    return total.hexdigest()


def _pieces(value: Any) -> Iterator[Any]:
    if is_dataclass(value):
        value = [getattr(value, spec.name) for spec in fields(value)]
    elif isinstance(value, Mapping):
        value = list(value.items())
    elif isinstance(value, frozenset):
        value = sorted(value)
    elif sp.issparse(value):
        value = [value.shape, value.data, value.indices, value.indptr]
    if isinstance(value, list | tuple):
        yield b"[%d" % len(value)
        for item in value:
            yield from _pieces(item)
    elif hasattr(value, "__array__") and (array := np.asarray(value)).dtype != object:
        yield f"{array.dtype}{array.shape}".encode()
        yield array.ravel().view(np.uint8).data
    else:
        yield repr(value.tolist() if isinstance(value, np.ndarray) else value).encode() + b"\0"
