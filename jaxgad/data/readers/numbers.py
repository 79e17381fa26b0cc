"""Numbers as people type them: 1,234.5 and 1.234,5, $12, 12 SEK, 5%, (3), 3 DR and N/A."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from jaxgad.data.readers.currencies import CURRENCY, currencies_in, exchange_rates
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column, Table, cast_in_threads, matches

MISSING = (
    r"(?i)^[(<\[]?(|n/?a|n\.a\.|nan|nat|null|none|nil|missing|blank|empty|\\n|[-–—?.]+"
    r"|#[a-z/0]+[!?]?)[)>\]]?$"
)
# In order: a credit, a debit, no cents, ornaments, and three ways to write a minus.
RESPELLINGS = [
    (r"(?i)^cr\.? (.*)|^(.*\d(?:.*[^a-z])?)cr(?:edit)?\.?$", r"\1\2"),
    (r"(?i)^d[rb]\.? (.*)|^(.*\d(?:.*[^a-z])?)(?:d[rb]|debit)\.?$|^\((.+)\)$", r"-\1\2\3"),
    (r"(\d)[.,][-–]+( |$)", r"\1"),
    (rf"{CURRENCY}|[\p{{Zs}}'’%]", r"\1"),
    ("[−–]", "-"),
    (r"^([\d.,]+)-$|^\(([\d.,]+)\)$", r"-\1\2"),
]
# Up to this share of words among numbers are mistakes; more make the column a category.
TYPO_SHARE = 0.2
GROUP_MARK = {".": ",", ",": "."}


class Reading(NamedTuple):
    """Some texts, read with either decimal mark; NaN where that fails."""

    missing: Bool[np.ndarray, " distinct"]
    by_mark: dict[str, Float[np.ndarray, " distinct"]]

    @classmethod
    def of(cls, texts: pa.Array) -> "Reading":
        bare, by_mark = pc.utf8_normalize(texts, "NFKC"), {}
        for pattern, replacement in RESPELLINGS:
            bare = pc.replace_substring_regex(bare, pattern, replacement)
        for mark, group in GROUP_MARK.items():
            whole = rf"([1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}}|\d+)"
            number = rf"(?i)^[+-]?(({whole}(\{mark}\d*)?|\{mark}\d+)(e[+-]?\d+)?|inf|infinity)$"
            valid = pc.if_else(pc.match_substring_regex(bare, number), bare, None)
            plain = pc.replace_substring(pc.replace_substring(valid, group, ""), mark, ".")
            by_mark[mark] = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return cls(matches(pc.utf8_trim_whitespace(texts), MISSING), by_mark)

    def failures(self, mark: str) -> Bool[np.ndarray, " distinct"]:
        return np.isnan(self.by_mark[mark]) & ~self.missing


class NumberReader:
    """Reads one table's numbers. A column such as 1,234 takes its decimal mark from the others."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self._schema = schema
        self.mark = {"point": ".", "comma": ","}.get(schema.decimal) or _evident_mark(table)
        # Semicolons are how spreadsheets make room for decimal commas.
        self._plain = self.mark == "." or (self.mark is None and table.separator != ";")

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
        reading = Reading.of(texts)
        failed = {mark: column.per_row(reading.failures(mark), False) for mark in ".,"}
        given = column.per_row(~reading.missing, False).sum()
        if (failed["."] & failed[","]).sum() > TYPO_SHARE * given:
            return None
        best = min(failed, key=lambda mark: failed[mark].sum())
        if failed[best].any():
            raise column.error(
                failed[best],
                "is not a number like the rest of its column. Mend it, or pass the column to "
                "--categorical or --ignore.",
            )
        mark: str | None = best
        differ = (reading.by_mark["."] != reading.by_mark[","]) & ~reading.missing
        if differ.any() and not failed[GROUP_MARK[best]].any():
            mark = "." if self._plain and not matches(texts, ",").any() else self.mark
        if mark is None:
            raise column.error(
                column.per_row(differ, False),
                "reads differently with a decimal point and a decimal comma. Say which with "
                "--decimal point or --decimal comma.",
            )
        rates = exchange_rates(column, currencies_in(texts), self._schema)
        return column.per_row(reading.by_mark[mark], np.nan) * rates


def _evident_mark(table: Table) -> str | None:
    """The one decimal mark that the top of the table shows beyond doubt, if there is one."""
    marks: set[str] = set()
    for top in (column.top for column in table.columns.values() if column.is_text):
        if matches(top, "[.,]").any():
            reading = Reading.of(top)
            fits = [mark for mark in ".," if not reading.failures(mark).any()]
            marks.update(fits if len(fits) == 1 else ())
    return marks.pop() if len(marks) == 1 else None


def _cast(values: pa.ChunkedArray) -> Float[np.ndarray, " rows"] | None:
    try:
        values[:100].cast(pa.float64(), safe=False)  # Arrow would go through all the failures.
        return cast_in_threads(values, pa.float64())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
