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
from jaxgad.data.readers.text_files import Text

MOST_TITLE_ROWS, TOP_BYTES = 200, 2**22
LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|$)")
# A line with too few or too many cells is an error, unless it is blank, a comment or a footer.
NO_ROW = re.compile(r'(?i)[\s,;|"\x1a]*$|\s*(#|%|//|\(?\d+ rows?\b|(grand |sub)?totals?\b)')


class Header(NamedTuple):
    """`start` counts the lines before the first row."""

    names: list[str]
    separator: str
    start: int
    notes: list[str]


def read_delimited(
    text: Text, name: str, required: Sequence[str], stated: str | None = None
) -> Cells:
    """Every cell as trimmed text, or null. `stated` is the header of a file that has none."""
    with text() as stream:
        found = list(islice(LINE.finditer(stream.read(TOP_BYTES)), MOST_TITLE_ROWS))
    lines = [line[1].decode(errors="replace").lstrip("\ufeff") for line in found]
    header = _find_header(lines, name, required, stated)
    check_limit("table columns", len(header.names), name)
    is_aligned = header.separator == " " and _is_aligned(lines[header.start :], len(header.names))

    def body() -> pa.NativeFile:
        stream = text()
        stream.read(found[header.start - 1].end() if header.start else 0)
        rows = (
            (b" ".join(row.split()) for row in stream.read().splitlines()) if is_aligned else None
        )
        return stream if rows is None else pa.BufferReader(b"\n".join(rows))

    table, skipped = _parse(body(), header, name, in_order=False)
    places: Places = range(header.start + 1, header.start + 1 + len(table) + len(skipped))
    if skipped:  # Only a parser that goes in order knows the numbers of lines.
        table, skipped = _parse(body(), header, name, in_order=True)
        _check_skipped(skipped, table, header, name)
        places = np.delete(places, [row.number - 1 for row in skipped])
        texts = examples((row.text for row in skipped), 3)
        header.notes.append(f"Skipped {len(skipped):,} lines of {name} that are no rows: {texts}.")
    # Arrow lets a quote that never closes swallow the rest of the file as one last cell.
    last = len(table) and table.columns[-1][-1].as_py()
    if last and "\n" in last.strip() and not body().read().rstrip().endswith(b'"'):
        raise InputError(f"{name}, line {places[-1]}: a quote is never closed.")
    chunks = iter(
        in_threads(_trimmed, [each for column in table.columns for each in column.chunks])
    )
    columns = [
        pa.chunked_array(islice(chunks, each.num_chunks), pa.string()) for each in table.columns
    ]
    return Cells(pa.table(columns, header.names), places, "line", header.separator, header.notes)


def _find_header(
    lines: Sequence[str], name: str, required: Sequence[str], stated: str | None
) -> Header:
    """The first line that has the required columns. It also shows the separator."""
    for number, line in enumerate(lines if stated is None else ()):
        separator, names = _split(line.lstrip("#"), required)
        # A title such as "Node list" splits at its spaces too, but the next line will not match.
        is_title = separator == " " and len(names) != len(
            _split("".join(lines[number + 1 :][:1]))[1]
        )
        if not absent_columns(required, names) and not is_title:
            return Header(names, separator, number + 1, _title_notes(lines[:number], name))
    numbers = [number for number, line in enumerate(lines) if not NO_ROW.match(line)]
    if not numbers:
        raise InputError(f"{name} is empty.")
    separator, rows = _split(lines[numbers[0]])[0], [_split(lines[number])[1] for number in numbers]
    notes = _title_notes(lines[: numbers[0]], name)
    if stated is not None:
        return Header(_split(stated)[1], separator, numbers[0], notes)
    if tuple(required) not in [("src", "dst"), ("node", "label")] or not _starts_with_data(rows):
        tabular = [cells for way, cells in map(_split, lines) if way != " "]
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
    """Whether runs of spaces part the cells."""
    return any(len(line.split(" ")) > len(line.split()) == width for line in lines)


def _parse(
    body: pa.NativeFile, header: Header, name: str, in_order: bool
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
    try:
        with body:
            return pyarrow.csv.read_csv(body, reading, parsing, converting), skipped
    except pa.ArrowInvalid as error:
        if "invalid UTF8" in str(error):
            raise InputError(
                f"{name} starts as UTF-8, but is not. Give --encoding, such as windows-1252."
            ) from None
        if "Empty CSV" not in str(error):
            raise
    return pa.schema(types).empty_table(), []


def _check_skipped(
    skipped: Sequence[pyarrow.csv.InvalidRow], table: pa.Table, header: Header, name: str
) -> None:
    # Where ids start with #, or a line holds a row's worth of cells, it may be a row gone wrong.
    has_hash_ids = pc.any(pc.match_substring_regex(table.column(0), r"^#\w")).as_py()
    for row in skipped:
        may_be_row = re.match(r"#\w", row.text) and has_hash_ids
        may_be_row = may_be_row or (
            row.text[:1].isalpha() and row.actual_columns > table.num_columns
        )
        if may_be_row or not NO_ROW.match(row.text):
            raise InputError(
                f"{name}, line {header.start + row.number}: the row {row.text[:80]!r} has "
                f"{row.actual_columns} cells, but the header has {table.num_columns}. Mend it, and "
                "quote any cell that holds the separator."
            )


def _trimmed(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(cells)
    return cells if trimmed.equals(cells) else pc.if_else(pc.equal(trimmed, ""), None, trimmed)
