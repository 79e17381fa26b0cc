"""What every format is read into: an Arrow table of plain types."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from jaxgad.base.limits import check_limit

type Places = Int[np.ndarray, " rows"] | range
# As pandas saves a list or an array in a CSV file.
PRINTED_VECTOR = re.compile(r"\[ *-?\d+\.[-+\d.e,\s]*\]")


class Cells(NamedTuple):
    """`places` number the rows for messages, by `unit`. `notes` name the lines that are no rows."""

    table: pa.Table
    places: Places
    unit: str = "row"
    separator: str | None = None
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, table: pa.Table) -> "Cells":
        """A table with types. Records and vectors become several columns."""
        named = zip(table.column_names, table.columns, strict=True)
        plain = [column for each in named for column in _plain_columns(*each)]
        names, columns = ([each[part] for each in plain] for part in range(2))
        return cls(pa.table(columns, names), range(1, len(table) + 1))


def _plain_columns(name: str, values: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        storage = [chunk.storage for chunk in values.chunks]
        yield from _plain_columns(name, pa.chunked_array(storage, kind.storage_type))
    elif pa.types.is_dictionary(kind):
        is_view = kind.value_type == pa.string_view()
        plain = pa.large_string() if is_view else kind.value_type
        yield from _plain_columns(name, values.cast(pa.dictionary(pa.int32(), plain)).cast(plain))
    elif kind == pa.string_view() or pa.types.is_time(kind):
        yield name, values.cast(pa.large_string())
    elif pa.types.is_fixed_size_binary(kind) or _holds_uuids(values):
        encoded = values.dictionary_encode().combine_chunks()
        distinct = encoded.dictionary.to_pylist()
        texts = [str(UUID(bytes=each)) if len(each) == 16 else each.hex() for each in distinct]
        yield name, pa.chunked_array([pa.array(texts, pa.string()).take(encoded.indices)])
    elif pa.types.is_struct(kind):
        for field, part in zip(kind, values.flatten(), strict=True):
            yield from _plain_columns(f"{name}.{field.name}", part)
    elif (vectors := _vectors(values)) is not None:
        length = pc.max(pc.list_value_length(vectors)).as_py()
        check_limit("table columns", length, f"The vector {name!r}")
        yield from ((f"{name}{index}", pc.list_element(vectors, index)) for index in range(length))
    else:
        yield name, values


def _holds_uuids(values: pa.ChunkedArray) -> bool:
    is_bytes = values.type in (pa.binary(), pa.large_binary())
    return is_bytes and pc.binary_length(values).drop_null().unique().to_pylist() == [16]


def _vectors(values: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The cells as lists of numbers, if all that are not empty are equally long."""
    if values.type in (pa.string(), pa.large_string()):
        if not len(values) or not PRINTED_VECTOR.fullmatch(values[0].as_py() or ""):
            return None
        items = pc.split_pattern_regex(pc.utf8_trim(values, "[] "), r"[\s,]+")
        try:
            values = items.cast(pa.list_(pa.float64()))
        except pa.ArrowInvalid:
            return None
    kind = getattr(values.type, "value_type", pa.null())
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_()):
        return None
    lengths = pc.list_value_length(values)
    found = set(lengths.drop_null().unique().to_pylist())
    if len(found - {0}) != 1:
        return None
    return pc.if_else(pc.equal(lengths, 0), None, values) if 0 in found else values
