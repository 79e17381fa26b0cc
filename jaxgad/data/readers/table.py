"""One table, with its columns found by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, reduce
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from jaxgad.base.errors import InputError
from jaxgad.base.limits import check_limit
from jaxgad.base.threads import in_threads
from jaxgad.data.graph.columns import ColumnRole
from jaxgad.data.readers.cells import Places
from jaxgad.data.readers.headers import (
    MissingColumnsError,
    absent_columns,
    distinct_names,
    key_parts,
    missing_columns,
)
from jaxgad.data.readers.schema import Schema, column_key
from jaxgad.data.readers.table_sources import read_cells

# What pandas and R call a saved row number, which says nothing of the node.
ROW_NUMBERS = ("", "unnamed:_0", "__index_level_0__")
FEW_TEXTS = 2

Mask = Bool[np.ndarray, " rows"]


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> Bool[np.ndarray, " texts"]:
    # Arrow compiles the pattern at every call. On plain ASCII, Python's patterns mean the same.
    if len(texts) <= FEW_TEXTS and (compiled := _for_python(pattern)):
        few = texts.to_pylist()
        if all(text is not None and text.isascii() and text.isprintable() for text in few):
            return np.array([compiled.search(text) is not None for text in few], bool)
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


@cache
def _for_python(pattern: str) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern)
    except re.error:
        return None


def composed(texts: pa.Array, form: Literal["NFC", "NFKC"] = "NFC") -> pa.Array:
    """Arrow's own normalisation composes accents in some releases and not in others."""
    is_accented = pc.invert(pc.string_is_ascii(texts))
    spelled = [normalize(form, text) for text in texts.filter(is_accented).to_pylist()]
    if not spelled:
        return texts
    return pc.replace_with_mask(texts, is_accented, pa.array(spelled, texts.type))


def cast_in_threads(values: pa.ChunkedArray, kind: pa.DataType) -> np.ndarray:
    def cast(part: pa.ChunkedArray) -> np.ndarray:
        return part.cast(kind, safe=kind != pa.float64()).to_numpy(zero_copy_only=False)

    return (
        cast(values) if values.num_chunks < 2 else np.concatenate(in_threads(cast, values.chunks))
    )


@dataclass(frozen=True, eq=False)
class Column:
    """A column's values, and where they stand, for messages."""

    name: str
    values: pa.ChunkedArray
    table: str
    places: Places
    unit: str

    @property
    def is_text(self) -> bool:
        return bool(self.values.type in (pa.string(), pa.large_string()))

    @property
    def empty(self) -> Mask:
        return pc.is_null(self.values, nan_is_null=True).to_numpy()

    @cached_property
    def top(self) -> pa.Array:
        """The first values as text, which are enough to rule most readings out."""
        return self.values.drop_null()[:1000].cast(pa.large_string()).combine_chunks()

    @cached_property
    def distinct(self) -> tuple[pa.Array, Int[np.ndarray, " rows"]]:
        """The distinct values as text, and each row's position among them, or -1 if empty."""
        encoded = self.values.cast(pa.large_string()).dictionary_encode().combine_chunks()
        return encoded.dictionary, np.where(self.empty, -1, encoded.indices.fill_null(0))

    def per_row(self, values: np.ndarray, empty: object) -> np.ndarray:
        """Spread one value for each of the distinct texts over the rows."""
        return np.append(values, np.array(empty, values.dtype))[self.distinct[1]]

    def filter(self, kept: Mask) -> "Column":
        if kept.all():
            return self
        return replace(self, values=self.values.filter(kept), places=np.asarray(self.places)[kept])

    def error(self, bad: Mask, problem: str) -> InputError:
        """An error that shows the first bad cell."""
        row = int(np.argmax(bad))
        value = self.values[row].as_py()
        shown = "an empty cell" if value is None else repr(value)[:80]
        place = f"{self.table}, {self.unit} {self.places[row]}, column {self.name!r}"
        return InputError(f"{place}: {shown} {problem}")


@dataclass
class Table:
    """The columns that are still to be read, by `column_key`, and the roles of those that were."""

    name: str
    rows: int
    columns: dict[str, Column]
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    roles: list[ColumnRole] = field(default_factory=list)

    def get(self, name: str) -> Column | None:
        return self.columns.get(column_key(name))

    def pop(self, name: str, role: str) -> Column | None:
        if (column := self.columns.pop(column_key(name), None)) is not None:
            self.roles.append(ColumnRole(self.name, column.name, role))
        return column

    def parts(self, name: str) -> list[Column]:
        """The one column of this name, or the several of a name such as bank+account."""
        if absent_columns([name], list(self.columns)):
            raise missing_columns(self.name, [name], [c.name for c in self.columns.values()])
        return [self.columns[key] for key in key_parts(name, self.columns)]

    def skip(self, rows: Mask, what: str) -> None:
        if not rows.any():
            return
        first = next(iter(self.columns.values()))
        places, kept = np.asarray(first.places), ~rows
        where = ", ".join(map(str, places[rows][:5])) + ", ..." * bool(rows.sum() > 5)
        self.notes.append(f"Skipped {what} of {self.name}: {rows.sum():,} ({first.unit} {where}).")
        places, self.rows = places[kept], int(kept.sum())
        self.columns = {
            key: replace(column, values=column.values.filter(kept), places=places)
            for key, column in self.columns.items()
        }


def read_table(source: Any, required: Sequence[str], schema: Schema, role: str) -> Table:
    """Read a path or a DataFrame, without empty rows or repeated headers.

    `role` names a DataFrame in messages.
    """
    name = str(source) if isinstance(source, Path) else f"the {role} table"
    cells = read_cells(source, name, required, schema)
    titles = cells.table.column_names
    check_limit("table columns", len(titles), name)
    if absent_columns(required, titles):
        raise missing_columns(name, required, titles)
    table = Table(name, len(cells.table), {}, cells.separator, list(cells.notes))
    for title, distinct, values in zip(
        titles, distinct_names(titles), cells.table.columns, strict=True
    ):
        _add(
            table, Column(distinct, values, name, cells.places, cells.unit), title, required, schema
        )
    if table.rows:
        _skip_other_lines(table, required)
    return table


def read_table_with_any(
    source: Any, names: Sequence[str], required: Sequence[str], schema: Schema, role: str
) -> tuple[Table, str]:
    """`read_table` where the id column may have any of several names; and the name that it has."""
    errors = []
    for name in dict.fromkeys(names):
        try:
            return read_table(source, [name, *required], schema, role), name
        except MissingColumnsError as error:
            errors.append(error)
    raise errors[0]


def _add(table: Table, column: Column, title: str, required: Sequence[str], schema: Schema) -> None:
    key, earlier = column_key(column.name), table.get(title)
    if key in ROW_NUMBERS and key not in map(column_key, required):
        if not column.empty.all():
            table.notes.append(f"Left out a column of {table.name} that has no name.")
        return
    if earlier is not None and not schema.names(column.name):
        if column.values.equals(earlier.values):
            return
        if schema.names(title):
            raise InputError(
                f"{table.name} has two different columns {title!r}. The later one goes by the name "
                f"{column.name!r}: give it a role, as in --dst-column, or --ignore it."
            )
    table.columns[key] = column


def _skip_other_lines(table: Table, required: Sequence[str]) -> None:
    columns = list(table.columns.values())
    if all(column.values.null_count for column in columns):
        is_blank = reduce(pc.and_, (pc.is_null(column.values) for column in columns))
        table.skip(is_blank.to_numpy(), "the empty rows")
    if len(columns) < 2 or not all(column.is_text for column in columns):
        return
    # Joining two files repeats the header.
    checked = [table.parts(name)[0] for name in required] + list(table.columns.values())[-2:]
    is_header = reduce(
        pc.and_, (pc.equal(each.values, each.name.removesuffix(".1")) for each in checked)
    )
    table.skip(is_header.fill_null(False).to_numpy(), "the repeated headers")
