"""The cells of a table, from a file, a folder of parts or a DataFrame."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from jaxgad.base.errors import InputError, reading
from jaxgad.base.limits import check_unpacked
from jaxgad.data.readers.cells import Cells
from jaxgad.data.readers.delimited import read_delimited
from jaxgad.data.readers.formats import check_format, table_format
from jaxgad.data.readers.headers import absent_columns, distinct_names
from jaxgad.data.readers.paths import table_parts
from jaxgad.data.readers.schema import Schema, column_key
from jaxgad.data.readers.text_files import read_text

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_frame(source: Any) -> bool:
    """Asking a Polars LazyFrame itself for its columns would resolve its whole query."""
    return hasattr(type(source), "columns")


def read_cells(source: Any, name: str, required: Sequence[str], schema: Schema) -> Cells:
    if isinstance(source, Mapping):
        with reading(name, "one event, as a dict from column to value"):
            cells = [pa.array([value], from_pandas=True) for value in source.values()]
            return Cells.of(pa.table(cells, list(map(str, source))))
    if not isinstance(source, Path):
        with reading(name, "a DataFrame"):
            return Cells.of(_from_frame(source, required))
    return (_read_parts if source.is_dir() else _read_file)(source, required, schema)


def _read_file(path: Path, required: Sequence[str], schema: Schema) -> Cells:
    check_format(path)
    with reading(path, "a table"):
        kind = table_format(path)
    is_main = set(schema.entity_kinds() or [schema.src_column]) <= set(required)
    header = schema.header if is_main else None
    match kind:
        case "parquet" | "feather":
            with reading(path, f"a {kind.title()} file"):
                return Cells.of(_read_columnar(path, kind, required))
        case "json":
            from pyarrow import json

            with reading(path, "JSON Lines, which has one object on each line"):
                text = read_text(path, schema.encoding)
                if text[:100].lstrip().startswith(b"["):
                    raise InputError(
                        f"{path} is one JSON array. Save it with one object on each line, or pass "
                        "pandas.read_json(path, dtype=False) to jaxgad.read_graph."
                    )
                return Cells.of(json.read_json(pa.BufferReader(text)))
        case "workbook":
            from jaxgad.data.readers.workbooks import read_sheet

            text, notes = read_sheet(path, required, schema.sheet)
            cells = read_delimited(text, str(path), required, header)
            return cells._replace(unit="row", notes=[*notes, *cells.notes])
    with reading(path, "a CSV or TSV table"):
        return read_delimited(read_text(path, schema.encoding), str(path), required, header)


def _read_parts(folder: Path, required: Sequence[str], schema: Schema) -> Cells:
    """A folder named like day=2024-01-31 gives its parts that column."""
    tables, notes, separator = [], list[str](), None
    spellings: dict[str, str] = {}
    for path in table_parts(folder):
        part = _read_file(path, required, schema)
        names = distinct_names(part.table.column_names)
        table = part.table.rename_columns([spellings.setdefault(column_key(n), n) for n in names])
        for subfolder in path.relative_to(folder).parts[:-1]:
            key, equals, value = subfolder.partition("=")
            if equals and key not in table.column_names:
                cell = pa.scalar(None if value == HIVE_NULL else unquote(value), pa.string())
                table = table.append_column(key, pa.repeat(cell, len(table)))
        tables.append(table)
        notes, separator = [*notes, *part.notes], part.separator
    with reading(folder, "a folder of one table's parts"):
        whole = pa.concat_tables(tables, promote_options="permissive")
    return Cells(whole, range(1, len(whole) + 1), separator=separator, notes=notes)


def _read_columnar(path: Path, kind: str, required: Sequence[str]) -> pa.Table:
    from pyarrow import feather, parquet

    if kind == "feather":
        table = feather.read_table(path)
    else:
        with parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            sizes = (max(g.total_byte_size, g.num_rows * g.num_columns * 4) for g in groups)
            check_unpacked(sum(sizes), path)
            table = file.read()
    # Only pandas knows what its periods and intervals mean.
    types = [
        str(column["numpy_type"])
        for column in (table.schema.pandas_metadata or {}).get("columns", ())
    ]
    if any(each.startswith(("period", "interval")) for each in types):
        import pandas as pd

        return _from_frame(getattr(pd, f"read_{kind}")(path), required)
    return table


def _from_frame(frame: Any, required: Sequence[str]) -> pa.Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        is_lazy = hasattr(frame, "collect_schema") and hasattr(frame, "collect")
        return pa.table(frame.collect() if is_lazy else frame)
    absent = absent_columns(required, list(map(str, frame.columns)))
    if not set(map(column_key, absent)).isdisjoint(map(column_key, frame.index.names)):
        frame = frame.reset_index()
    return pa.table([_from_series(series) for _, series in frame.items()], list(map(str, frame)))


def _from_series(series: Any) -> pa.Array:
    import pandas as pd

    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    values = getattr(series.dtype, "categories", series)
    try:
        if not isinstance(values.dtype, pd.IntervalDtype | pd.PeriodDtype):
            return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # Mixed types, or integers past 64 bits.
        pass
    return pa.array(
        series.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True
    )
