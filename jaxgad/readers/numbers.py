"""Numbers as people type them: 1,234.5 and 1.234,5, $12, 5%, (3) and N/A."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from jaxgad.readers.schema import Schema
from jaxgad.readers.table import Column, Table

MISSING = r"(?i)^(|n/?a|n\.a\.|nan|nat|null|none|nil|<na>|missing|\\n|[-–—?.]+|#[a-z/0]+[!?]?)$"
ORNAMENTS = r"[\p{Sc}\p{Zs}'’%]|^(USD|EUR|GBP|CHF)|(USD|EUR|GBP|CHF)$"
GROUP_MARK = {".": ",", ",": "."}


class Reading(NamedTuple):
    """A text column's distinct values, read with either decimal mark; NaN where they fail."""

    missing: Bool[np.ndarray, " distinct"]
    by_mark: dict[str, Float[np.ndarray, " distinct"]]

    def failures(self, mark: str) -> Bool[np.ndarray, " distinct"]:
        return np.isnan(self.by_mark[mark]) & ~self.missing


def matches(texts: pa.Array, pattern: str) -> Bool[np.ndarray, " texts"]:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def per_row(values: np.ndarray, column: Column, empty: object) -> np.ndarray:
    """Spread one value for each of a column's distinct texts over its rows."""
    return np.append(values, np.array(empty, values.dtype))[column.distinct[1]]


class NumberReader:
    """Reads one table's numbers. A column such as 1,234 takes its decimal mark from the others."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self._separator = table.separator
        self._columns = list(table.columns.values())
        self._mark = {"auto": None, "point": ".", "comma": ","}[schema.decimal]
        self._given = self._mark is not None

    def read(self, column: Column) -> Float[np.ndarray, " rows"] | None:
        """The column's numbers, with NaN where missing, or None if it does not hold numbers."""
        kind = column.values.type
        if kind == pa.float32():
            return column.values.to_numpy()
        if pa.types.is_duration(kind):
            return column.values.to_numpy() / np.timedelta64(1, "s")
        if not column.is_text:
            numeric = not (pa.types.is_temporal(kind) or pa.types.is_nested(kind))
            return _cast(column.values) if numeric else None
        # In a file with semicolons, or by option, 1.234 may be a thousand and more.
        plain = self._mark != "," and self._separator != ";"
        if plain and (numbers := _cast(column.values)) is not None:
            return numbers
        return self._read_typed(column)

    def _read_typed(self, column: Column) -> Float[np.ndarray, " rows"] | None:
        reading = _read_both_ways(column.distinct[0])
        failed = {mark: per_row(reading.failures(mark), column, False) for mark in ".,"}
        filled = per_row(~reading.missing, column, False).sum()
        if (failed["."] & failed[","]).sum() > 0.2 * filled:
            return None
        mark = self._mark if self._given else min(".,", key=lambda mark: failed[mark].sum())
        assert mark is not None
        if failed[mark].any():
            raise column.error(
                failed[mark],
                "is not a number like the rest of its column. Mend it, or pass the column to "
                "--categorical or --ignore.",
            )
        differ = np.abs(reading.by_mark["."] - reading.by_mark[","]) > 0
        if differ.any() and not failed[GROUP_MARK[mark]].any() and not (mark := self._table_mark()):
            raise column.error(
                per_row(differ, column, False),
                "reads differently with a decimal point and a decimal comma. Say which with "
                "--decimal point or --decimal comma.",
            )
        return per_row(reading.by_mark[mark], column, np.nan)

    def _table_mark(self) -> str | None:
        """The one mark that the table's unambiguous columns use."""
        if self._mark is None:
            readings = [_read_both_ways(c.distinct[0]) for c in self._columns if c.is_text]
            fits = [[m for m in ".," if not reading.failures(m).any()] for reading in readings]
            marks = {fit[0] for fit in fits if len(fit) == 1}
            self._mark = marks.pop() if len(marks) == 1 else None
        return self._mark


def _cast(values: pa.ChunkedArray | pa.Array) -> Float[np.ndarray, " rows"] | None:
    try:
        values[:100].cast(pa.float64(), safe=False)  # Arrow would go through all the failures.
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _read_both_ways(texts: pa.Array) -> Reading:
    bare = texts
    for pattern, replacement in [
        (ORNAMENTS, ""),
        ("[−–]", "-"),
        (r"^\((.+)\)$", r"-\1"),
        (r"^([\d.,]+)-$", r"-\1"),
    ]:
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    by_mark = {}
    for mark, group in GROUP_MARK.items():
        whole = rf"([1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}}|\d+)"
        number = rf"(?i)^[+-]?(({whole}(\{mark}\d*)?|\{mark}\d+)(e[+-]?\d+)?|inf|infinity)$"
        valid = pc.if_else(pc.match_substring_regex(bare, number), bare, None)
        plain = pc.replace_substring(pc.replace_substring(valid, group, ""), mark, ".")
        by_mark[mark] = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return Reading(matches(pc.utf8_trim_whitespace(texts), MISSING), by_mark)
