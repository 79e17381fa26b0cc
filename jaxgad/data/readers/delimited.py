"""CSV and its relatives, read as text: the header is found by the columns that it must have."""

import codecs
import csv
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from jaxgad.base.errors import InputError, examples
from jaxgad.base.limits import check_limit, check_unpacked
from jaxgad.data.readers.schema import column_key

SEPARATORS = ",;\t| "
MOST_TITLE_ROWS = 200
LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|$)")


class Header(NamedTuple):
    names: list[str]
    separator: str
    line: int
    end: int


def read_delimited(path: Path, required: Sequence[str], encoding: str) -> tuple[pa.Table, Header]:
    """Every cell as trimmed text, null where it is empty. Row i stands i + 1 below the header."""
    data = _read_as_utf8(path, encoding)
    header = _find_header(data, required, path)
    check_limit("table columns", len(header.names), path)
    places = [str(place) for place in range(len(header.names))]
    if header.end == len(data):
        return pa.table([pa.array([], pa.string())] * len(places), header.names), header
    ragged: list[pyarrow.csv.InvalidRow] = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(SEPARATORS + '"\x1a') or row.text.startswith("#"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data).slice(header.end),
            pyarrow.csv.ReadOptions(column_names=places, block_size=2**23),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"{path}: the row {ragged[0].text[:80]!r} has {ragged[0].actual_columns} cells, but "
            f"the header has {len(places)}. Mend it, and quote any cell that holds the separator."
        ) from None
    _check_quotes_close(data, table, header, path)
    del data
    trimmed = map(pc.utf8_trim_whitespace, table.columns)
    columns = [pc.if_else(pc.equal(column, ""), None, column) for column in trimmed]
    return pa.table(columns, header.names), header


def _read_as_utf8(path: Path, encoding: str) -> bytes:
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not a known encoding.") from None
    raw = bytearray()
    with pa.input_stream(str(path), compression="detect") as stream:
        while chunk := stream.read(2**26):
            raw += chunk
            check_unpacked(len(raw), path)
    text = UnicodeDammit(bytes(raw), user_encodings=[encoding, "windows-1252"]).unicode_markup
    del raw
    return (text or "").encode()


def _find_header(data: bytes, required: Sequence[str], path: Path) -> Header:
    wanted = set(map(column_key, required))
    widest: list[str] = []
    for number, line in enumerate(islice(LINE.finditer(data), MOST_TITLE_ROWS), start=1):
        text = line[1].decode().lstrip("#\ufeff")
        splits = {separator: _split(text, separator) for separator in SEPARATORS}
        if any(len(splits[separator]) > 1 for separator in SEPARATORS[:-1]):
            del splits[" "]
        separator = max(splits, key=lambda s: (wanted <= _keys(splits[s]), len(splits[s])))
        names = splits[separator]
        # A title such as "Node list" splits at its spaces too, but the next line will not match.
        if wanted <= _keys(names) and (separator != " " or _next_fits(data, line.end(), names)):
            return Header(names, separator, number, line.end())
        if len(names) > len(widest) and (separator != " " or not widest):
            widest = names
    if not any(widest):
        raise InputError(f"{path} is empty.")
    raise missing_columns(str(path), required, widest)


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _keys(names: Sequence[str]) -> set[str]:
    return set(map(column_key, names))


def _next_fits(data: bytes, start: int, names: Sequence[str]) -> bool:
    following = next(LINE.finditer(data, start))[1].decode()
    return len(_split(following, " ")) == len(names)


def _check_quotes_close(data: bytes, table: pa.Table, header: Header, path: Path) -> None:
    """Arrow lets a quote that never closes swallow the rest of the file as one last cell."""
    last = table.columns[-1][-1].as_py() if len(table) else ""
    if "\n" in last.strip() and not data[-1024:].rstrip().endswith(b'"'):
        raise InputError(f"{path}, line {header.line + len(table)}: a quote is never closed.")


def missing_columns(name: str, required: Sequence[str], found: Sequence[str]) -> InputError:
    missing = [column for column in required if column_key(column) not in _keys(found)]
    return InputError(
        f"{name} has no column {examples(missing)}; its header seems to be {examples(found, 12)}. "
        "Name the column with --src-column, --dst-column, --node-column, --label-column or "
        "--time-column (in Python, a Schema), or add a header."
    )
