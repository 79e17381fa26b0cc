"""CSV and its relatives, read by Arrow as text. Every line is a row, the header or in a note."""

import csv
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from jaxgad.base.errors import InputError, examples
from jaxgad.base.limits import check_limit
from jaxgad.base.threads import in_threads
from jaxgad.data.readers.cells import Cells, Places
from jaxgad.data.readers.headers import absent_columns, missing_columns

MOST_TITLE_ROWS, TOP_BYTES = 200, 2**22
LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|$)")
COMMENT = r"(#+|%+|//|--+)(\s|$)"
_SUM = r"((grand|sub|overall)[ -]?)?(total[es]?|totaal|sum|summe|gesamt(summe|ergebnis)?)"
TOTAL = (
    rf"(?i)^({_SUM}( g[eé]n[eé]ral)?|(?-i:All|Average|Mean)|итого|合計|合计|总计)"
    r"[ :=]*(\(.*\)|[\d.,]+( \w+)?)?$"
)
# Such as "Total of all accounts" or "March total", but also "Total Wine".
MAY_BE_TOTAL = rf"{TOTAL}|^{_SUM}\b| {_SUM}:?$"
# A line with too few or too many cells is an error, unless it is blank, a comment or a footer.
NO_ROW = re.compile(rf'(?i)[-+=\s,;|"\x1a]*$|\s*(#|%|//|{COMMENT}|\(?\d+ rows?\b)')
FOOTER = re.compile(r"(?i)(grand |sub)?totals?\b")


class Header(NamedTuple):
    """`start` counts the lines before the first row."""

    names: list[str]
    separator: str
    start: int
    notes: list[str]


def read_delimited(
    text: bytes, name: str, required: Sequence[str], stated: str | None = None
) -> Cells:
    """Every cell as trimmed text, or null. `stated` is the header of a file that has none."""
    found = list(islice(LINE.finditer(text, 0, TOP_BYTES), MOST_TITLE_ROWS))
    lines = [line[1].decode(errors="replace") for line in found]
    header = _find_header(lines, name, required, stated)
    check_limit("table columns", len(header.names), name)
    body = pa.py_buffer(text)[found[header.start - 1].end() if header.start else 0 :]
    if header.separator == " " and _is_aligned(lines[header.start :], len(header.names)):
        body = pa.py_buffer(b"\n".join(b" ".join(row.split()) for row in bytes(body).splitlines()))
    table, skipped = _parse(body, header, in_order=False)
    places: Places = range(header.start + 1, header.start + 1 + len(table) + len(skipped))
    if skipped:  # Only a parser that goes in order knows the numbers of lines.
        table, skipped = _parse(body, header, in_order=True)
        _check_skipped(skipped, table, header, name)
        places = np.delete(places, [row.number - 1 for row in skipped])
        texts = examples((row.text for row in skipped), 3)
        header.notes.append(f"Skipped {len(skipped):,} lines of {name} that are no rows: {texts}.")
    # Arrow lets a quote that never closes swallow the rest of the file as one last cell.
    last = len(table) and table.columns[-1][-1].as_py()
    if last and "\n" in last.strip() and not text.rstrip().endswith(b'"'):
        raise InputError(f"{name}, line {places[-1]}: a quote is never closed.")
    chunks = iter(
        in_threads(_trimmed, [each for column in table.columns for each in column.chunks])
    )
    columns = [
        pa.chunked_array(islice(chunks, each.num_chunks), pa.string()) for each in table.columns
    ]
    table = Cells.of(pa.table(columns, header.names)).table
    return Cells(table, places, "line", header.separator, header.notes)


def _find_header(
    lines: Sequence[str], name: str, required: Sequence[str], stated: str | None
) -> Header:
    """The first line that has the required columns. It also shows the separator."""
    numbers = [number for number, line in enumerate(lines) if not NO_ROW.match(line)]
    for number, line in enumerate(lines if stated is None else ()):
        separator, names = _split(line.lstrip("#"), required)
        if absent_columns(required, names):
            continue
        below = _split(next((lines[later] for later in numbers if later > number), ""), required)[1]
        # A title such as "Node list" splits at its spaces too, but the next row will not match.
        is_title = separator == " " and len(names) != len(below)
        is_comment = line.startswith("#") and not absent_columns(required, below)
        if not is_title and not is_comment:
            return Header(names, separator, number + 1, _title_notes(lines[:number], name))
    if any("\0" in line for line in lines):
        raise InputError(f"{name} is in no known format. If it is text, give its --encoding.")
    if not numbers:
        raise InputError(f"{name} is empty.")
    separator, rows = _split(lines[numbers[0]])[0], [_split(lines[number])[1] for number in numbers]
    notes = _title_notes(lines[: numbers[0]], name)
    if stated is not None:
        return Header(_split(stated)[1], separator, numbers[0], notes)
    if tuple(required) not in [("src", "dst"), ("node", "label")] or not _starts_with_data(rows):
        tabular = [cells for way, cells in map(_split, lines) if way != " " and cells]
        raise missing_columns(name, required, max(tabular or rows, key=len))
    names = [*required, *(f"column {place + 1}" for place in range(2, len(rows[0])))]
    notes.append(f"{name} has no header, so its columns were taken as {examples(names)}.")
    return Header(names, separator, numbers[0], notes)


def _split(line: str, required: Sequence[str] = ()) -> tuple[str, list[str]]:
    """The separator that gives the required columns, or else the most; and the line's cells."""
    ways = [(way, next(csv.reader([line], delimiter=way), [])) for way in ",;\t|" if way in line]
    ways = ways or [
        (" ", next(csv.reader([line.strip()], delimiter=" ", skipinitialspace=True), []))
    ]
    way, cells = max(ways, key=lambda each: (not absent_columns(required, each[1]), len(each[1])))
    return way if len(cells) > 1 else ",", [cell.strip() for cell in cells]


def _starts_with_data(rows: Sequence[Sequence[str]]) -> bool:
    """Names are no numbers, and do not come back as ids. Among many columns, ends share ids."""
    first, later = rows[0][:2], [row[:2] for row in rows[1:] if row != rows[0] and len(row) > 1]
    sources, targets = ({row[end] for row in later} for end in range(2))
    is_data = all(map(str.isdigit, first)) or not (sources | targets).isdisjoint(first)
    return is_data and len(first) == 2 and (len(rows[0]) == 2 or not sources.isdisjoint(targets))


def _title_notes(lines: Sequence[str], name: str) -> list[str]:
    shown = examples(lines, 2)
    return [f"Skipped {len(lines):,} lines at the top of {name}: {shown}."] * bool(lines)


def _is_aligned(lines: Sequence[str], width: int) -> bool:
    """Whether tabs or runs of spaces part the cells."""
    return any(line.split(" ") != line.split() and len(line.split()) == width for line in lines)


def _parse(
    body: pa.Buffer, header: Header, in_order: bool
) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The lines that have the header's number of cells, and the others."""
    types, skipped = {str(place): pa.string() for place in range(len(header.names))}, []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        skipped.append(row)
        return "skip"

    reading = pyarrow.csv.ReadOptions(
        column_names=list(types), block_size=2**22, use_threads=not in_order
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=header.separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=skip,
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=types, null_values=[""], strings_can_be_null=True
    )
    if not body.size:
        return pa.schema(types).empty_table(), []
    return pyarrow.csv.read_csv(pa.BufferReader(body), reading, parsing, converting), skipped


def _check_skipped(
    skipped: Sequence[pyarrow.csv.InvalidRow], table: pa.Table, header: Header, name: str
) -> None:
    has_hash_ids = pc.any(pc.match_substring_regex(table.column(0), r"^#\w")).as_py()
    for row in skipped:
        first, *others = row.text.split(header.separator)
        if re.fullmatch(r"[#%]\w\S*", first):  # An id, if others start so or a number follows.
            is_row = has_hash_ids or any(re.fullmatch(r"[\d.]+", cell) for cell in others)
        elif FOOTER.match(first):
            is_row = bool(others) and header.separator != " " and not re.match(TOTAL, first)
        else:
            is_row = not NO_ROW.match(row.text)
        if is_row or "\n" in row.text:  # A quote in a comment swallows the rows below it.
            raise InputError(
                f"{name}, line {header.start + row.number}: the row {row.text[:80]!r} has "
                f"{row.actual_columns} cells, but the header has {table.num_columns}. Mend it, and "
                "quote any cell that holds the separator."
            )


def _trimmed(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(cells)
    return cells if trimmed.equals(cells) else pc.if_else(pc.equal(trimmed, ""), None, trimmed)
