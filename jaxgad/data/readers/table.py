"""One table, from a file or a DataFrame, with its columns found by name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from jaxgad.base.errors import InputError, reading
from jaxgad.base.limits import check_limit, check_unpacked
from jaxgad.data.readers.delimited import missing_columns, read_delimited
from jaxgad.data.readers.schema import Schema, column_key

PARQUET_SUFFIXES = (".parquet", ".pq")
# What pandas and R call a saved row number, which says nothing of the node.
ROW_NUMBERS = ("", "unnamed:_0", "__index_level_0__")


@dataclass(frozen=True, eq=False)
class Column:
    """A column's values, and where they stand, for messages."""

    name: str
    values: pa.ChunkedArray
    table: str
    places: Int[np.ndarray, " rows"] | range
    unit: str

    @property
    def is_text(self) -> bool:
        return bool(self.values.type in (pa.string(), pa.large_string()))

    @property
    def empty(self) -> Bool[np.ndarray, " rows"]:
        return pc.is_null(self.values, nan_is_null=True).to_numpy()

    @cached_property
    def distinct(self) -> tuple[pa.Array, Int[np.ndarray, " rows"]]:
        """The distinct values as text, and each row's position among them, or -1 if empty."""
        encoded = self.values.cast(pa.large_string()).combine_chunks().dictionary_encode()
        return encoded.dictionary, np.where(self.empty, -1, encoded.indices.fill_null(0))

    def error(self, bad: Bool[np.ndarray, " rows"], problem: str) -> InputError:
        """An error that shows the first bad cell."""
        row = int(np.argmax(bad))
        value = self.values[row].as_py()
        shown = "an empty cell" if value is None else repr(value)[:80]
        place = f"{self.table}, {self.unit} {self.places[row]}, column {self.name!r}"
        return InputError(f"{place}: {shown} {problem}")


@dataclass
class Table:
    """The columns that are still to be read, by `column_key`."""

    name: str
    rows: int
    columns: dict[str, Column]
    separator: str | None = None
    notes: list[str] = field(default_factory=list)

    def pop(self, name: str) -> Column | None:
        return self.columns.pop(column_key(name), None)

    def require(self, name: str) -> Column:
        if (column := self.pop(name)) is None:
            raise missing_columns(self.name, [name], [c.name for c in self.columns.values()])
        return column


def read_table(source: Any, required: Sequence[str], schema: Schema, role: str) -> Table:
    """Read a path or a DataFrame, without its empty rows. `role` names a DataFrame in messages."""
    name = str(source) if isinstance(source, Path) else f"the {role} table"
    separator, unit, first = None, "row", 1
    if not isinstance(source, Path):
        cells = _from_frame(source, required, name)
    elif source.suffix.lower() in PARQUET_SUFFIXES:
        with reading(source, "a Parquet file"):
            cells = _read_parquet(source)
    else:
        with reading(source, "a CSV or TSV table"):
            cells, header = read_delimited(source, required, schema.encoding)
        separator, unit, first = header.separator, "line", header.line + 1
    check_limit("table columns", cells.num_columns, name)
    if not set(map(column_key, required)) <= set(map(column_key, cells.column_names)):
        raise missing_columns(name, required, cells.column_names)

    places: Any = range(first, first + len(cells))
    if not (is_data := _data_rows(cells, required)).all():
        cells, places = cells.filter(is_data), np.flatnonzero(is_data) + first
    table = Table(name, len(cells), {}, separator)
    for title, values in zip(cells.column_names, cells.columns, strict=True):
        if pa.types.is_dictionary(values.type) or values.type == pa.string_view():
            values = values.cast(getattr(values.type, "value_type", pa.large_string()))
        _add(table, Column(title, values, name, places, unit), required)
    return table


def _add(table: Table, column: Column, required: Sequence[str]) -> None:
    key = column_key(column.name)
    if key in ROW_NUMBERS and key not in map(column_key, required):
        if not column.empty.all():
            table.notes.append(f"Left out a column of {table.name} that has no name.")
    elif key not in table.columns:
        table.columns[key] = column
    elif not column.values.equals(table.columns[key].values):
        raise InputError(f"{table.name} has two different columns {column.name!r}. Rename one.")


def _data_rows(cells: pa.Table, required: Sequence[str]) -> Bool[np.ndarray, " rows"]:
    """False for empty rows, and for the header where joining two files has repeated it."""
    keys = set(map(column_key, required))
    named = list(zip(cells.column_names, cells.columns, strict=True))
    blank = reduce(pc.and_, (pc.is_null(column) for column in cells.columns))
    if len(named) > 1 and all(column.type == pa.string() for column in cells.columns):
        checked = [pair for pair in named if column_key(pair[0]) in keys] + named[-2:]
        titles = (pc.equal(column, title).fill_null(not title) for title, column in checked)
        blank = pc.or_(blank, reduce(pc.and_, titles))
    return ~blank.to_numpy()


def _read_parquet(path: Path) -> pa.Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        groups = [file.metadata.row_group(i) for i in range(file.metadata.num_row_groups)]
        check_unpacked(
            sum(max(g.total_byte_size, g.num_rows * g.num_columns * 4) for g in groups), path
        )
        return file.read()


def _from_frame(frame: Any, required: Sequence[str], name: str) -> pa.Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        with reading(name, "a DataFrame"):
            return pa.table(frame)
    in_index = set(map(column_key, required)) - set(map(column_key, frame.columns))
    if in_index & set(map(column_key, frame.index.names)):
        frame = frame.reset_index()
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Mixed types, or integers past 64 bits.
            texts = series.astype(object).map(str, na_action="ignore")
            columns.append(pa.array(texts, pa.string(), from_pandas=True))
    return pa.table(columns, list(map(str, frame.columns)))
