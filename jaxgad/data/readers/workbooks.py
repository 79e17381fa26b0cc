"""Excel and OpenDocument workbooks. A sheet is read as the CSV file that it would be saved as."""

import csv
import io
import re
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
            if not all(
                absent_columns(required, row)
                for row in islice(_rows(workbook, name), MOST_TITLE_ROWS)
            )
        ]


def read_sheet(
    path: Path, required: Sequence[str], wanted: Sequence[str]
) -> tuple[bytes, list[str]]:
    """As CSV, the one sheet that has the required columns; and a note of any others."""
    with reading(path, "a workbook"), _opened(path) as workbook:
        names = workbook.sheet_names
        by_key = {column_key(name): name for name in names}
        chosen = {by_key.get(column_key(name)) for name in wanted}
        if None in chosen and len(names) > 1:
            absent = (name for name in wanted if column_key(name) not in by_key)
            raise InputError(f"{path} has no sheet {examples(absent)}, only {examples(names, 12)}.")
        fitting = (len(names) > 1 and sheets_with(path, required)) or names[:1]
        fitting = [name for name in fitting if name in chosen] or fitting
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
    cells = workbook.get_sheet_by_name(sheet, load_merged_cells=False)
    return (list(map(_text, row)) for row in cells.to_python(skip_empty_area=False))


def _text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell).replace("\n", " ")
    if abs(cell) >= ROUNDED_FROM:
        return f"{cell:.14E}"
    # With a fourth decimal, the point in 1.125 cannot be taken for a thousands separator.
    return re.sub(r"\.\d{3}$", r"\g<0>0", repr(cell).removesuffix(".0"))
