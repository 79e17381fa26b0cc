"""Excel and OpenDocument workbooks. A sheet is read as the CSV file that it would be saved as."""

import csv
import io
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from jaxgad.base.errors import InputError, examples, reading
from jaxgad.base.limits import check_unpacked
from jaxgad.data.readers.delimited import MOST_TITLE_ROWS
from jaxgad.data.readers.headers import absent_columns
from jaxgad.data.readers.schema import column_key

# A cell keeps 15 digits, so a longer id in it has been rounded.
ROUNDED_FROM = 1e15


def sheets_with(path: Path, required: Sequence[str]) -> list[str]:
    with reading(path, "a workbook"), _opened(path) as workbook:
        return [
            name
            for name in workbook.sheet_names
            for top in [islice(_rows(workbook, name), MOST_TITLE_ROWS)]
            if any(not absent_columns(required, row) for row in top)
        ]


def read_sheet(
    path: Path, required: Sequence[str], wanted: Sequence[str]
) -> tuple[bytes, list[str]]:
    """As CSV, the one sheet that has the required columns; and a note of any others."""
    with reading(path, "a workbook"), _opened(path) as workbook:
        names = workbook.sheet_names
        if absent := [
            name
            for name in wanted
            if len(names) > 1 and column_key(name) not in map(column_key, names)
        ]:
            raise InputError(f"{path} has no sheet {examples(absent)}, only {examples(names, 12)}.")
        fitting = sheets_with(path, required) or names[:1] if len(names) > 1 else names
        fitting = [
            name for name in fitting if column_key(name) in map(column_key, wanted)
        ] or fitting
        if len(fitting) > 1:
            raise InputError(
                f"In {path}, the sheets {examples(fitting)} each have {examples(required)}. Choose "
                "one with --sheet."
            )
        text = io.StringIO()
        csv.writer(text).writerows(_rows(workbook, fitting[0]))
    note = f"Read the sheet {fitting[0]!r} of {path}, which has {examples(names, 12)}."
    return text.getvalue().encode(), [note] * (len(names) > 1)


def _opened(path: Path) -> CalamineWorkbook:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(sum(entry.file_size for entry in archive.infolist()), path)
    return CalamineWorkbook.from_path(path)


def _rows(workbook: CalamineWorkbook, sheet: str) -> Iterator[list[str]]:
    rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    return (list(map(_text, row)) for row in rows)


def _text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.14E}" if abs(cell) >= ROUNDED_FROM else repr(cell).removesuffix(".0")
