"""What every format is read into: an Arrow table of plain types."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from jaxgad.base.limits import check_limit

Places: TypeAlias = Int[np.ndarray, " rows"] | range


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
    elif kind == pa.binary(16):
        encoded = values.dictionary_encode().combine_chunks()
        texts = [str(UUID(bytes=each)) for each in encoded.dictionary.to_pylist()]
        yield name, pa.chunked_array([pa.array(texts, pa.string()).take(encoded.indices)])
    elif pa.types.is_struct(kind):
        for field, part in zip(kind, values.flatten(), strict=True):
            yield from _plain_columns(f"{name}.{field.name}", part)
    elif length := _vector_length(values):
        check_limit("table columns", length, f"The vector {name!r}")
        yield from ((f"{name}{index}", pc.list_element(values, index)) for index in range(length))
    else:
        yield name, values


def _vector_length(values: pa.ChunkedArray) -> int:
    """0 unless the cells are lists of numbers, all equally long."""
    kind = getattr(values.type, "value_type", pa.null())
    if not pa.types.is_integer(kind) and not pa.types.is_floating(kind):
        return 0
    lengths = pc.list_value_length(values).drop_null().unique()
    return int(lengths[0].as_py()) if len(lengths) == 1 else 0
