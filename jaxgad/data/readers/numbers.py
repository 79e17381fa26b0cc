"""Numbers as people type them: 1,234.5 and 1.234,5, $12, 5%, (3) and N/A."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column, Table

MISSING = r"(?i)^(|n/?a|n\.a\.|nan|nat|null|none|nil|<na>|missing|\\n|[-–—?.]+|#[a-z/0]+[!?]?)$"
ORNAMENTS = r"[\p{Sc}\p{Zs}'’%]|^(USD|EUR|GBP|CHF)|(USD|EUR|GBP|CHF)$"
# Up to this share of words among numbers are mistakes; more make the column a category.
TYPO_SHARE = 0.2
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
        self._mark = {"point": ".", "comma": ","}.get(schema.decimal) or _evident_mark(table)
        # Semicolons are how spreadsheets make room for decimal commas.
        self._plain = self._mark == "." or (self._mark is None and table.separator != ";")

    def read(self, column: Column) -> Float[np.ndarray, " rows"] | None:
        """The column's numbers, with NaN where missing, or None if it does not hold numbers."""
        kind = column.values.type
        if kind == pa.float32():
            return column.values.to_numpy()
        if pa.types.is_duration(kind):
            return column.values.to_numpy() / np.timedelta64(1, "s")
        if not column.is_text:
            return None if pa.types.is_temporal(kind) else _cast(column.values)
        if self._plain and (numbers := _cast(column.values)) is not None:
            return numbers
        return self._read_typed(column)

    def _read_typed(self, column: Column) -> Float[np.ndarray, " rows"] | None:
        texts = column.distinct[0]
        reading = _read_both_ways(texts)
        failed = {mark: per_row(reading.failures(mark), column, False) for mark in ".,"}
        if (failed["."] & failed[","]).sum() > TYPO_SHARE * per_row(
            ~reading.missing, column, False
        ).sum():
            return None
        mark: Any = min(failed, key=lambda mark: failed[mark].sum())
        if failed[mark].any():
            raise column.error(
                failed[mark],
                "is not a number like the rest of its column. Mend it, or pass the column to "
                "--categorical or --ignore.",
            )
        differ = (reading.by_mark["."] != reading.by_mark[","]) & ~reading.missing
        if differ.any() and not failed[GROUP_MARK[mark]].any():
            mark = "." if self._plain and not matches(texts, ",").any() else self._mark
        if mark is None:
            raise column.error(
                per_row(differ, column, False),
                "reads differently with a decimal point and a decimal comma. Say which with "
                "--decimal point or --decimal comma.",
            )
        return per_row(reading.by_mark[mark], column, np.nan)


def _evident_mark(table: Table) -> str | None:
    """The one decimal mark that the top of the table shows beyond doubt, if there is one."""
    tops = [c.values[:1000].cast(pa.large_string()) for c in table.columns.values() if c.is_text]
    marks: set[str] = set()
    for top in (top.drop_null().combine_chunks() for top in tops):
        if matches(top, "[.,]").any():
            reading = _read_both_ways(top)
            fits = [mark for mark in ".," if not reading.failures(mark).any()]
            marks.update(fits if len(fits) == 1 else ())
    return marks.pop() if len(marks) == 1 else None


def _cast(values: pa.ChunkedArray | pa.Array) -> Float[np.ndarray, " rows"] | None:
    try:
        values[:100].cast(pa.float64(), safe=False)  # Arrow would go through all the failures.
        return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _read_both_ways(texts: pa.Array) -> Reading:
    bare = pc.utf8_normalize(texts, "NFKC")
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
