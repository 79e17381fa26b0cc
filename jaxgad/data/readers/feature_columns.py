"""What a node table's remaining columns hold: numbers, truth values, dates or categories."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxgad.base.errors import examples
from jaxgad.base.limits import check_limit
from jaxgad.data.graph.columns import Categories, Columns
from jaxgad.data.readers.dates import read_dates
from jaxgad.data.readers.numbers import MISSING, NumberReader
from jaxgad.data.readers.schema import Schema, column_key
from jaxgad.data.readers.table import Column, Table, composed, matches

TRUE, FALSE = r"(?i)^(true|t|yes|y|1)$", r"(?i)^(false|f|no|n|0)$"
ID_NAME = re.compile(r"(?i:(^|[_ ])(id|uuid|hash)$|^(index|txid|level_0)$)|[a-z](Id|ID)$")


def node_columns(table: Table, numbers: NumberReader, schema: Schema, rows: int) -> Columns:
    """The node table's features, followed by missing values up to `rows`."""
    values, dates, categories = {}, set(), {}
    coded = set(map(column_key, schema.categorical))
    for key, column in in_natural_order(table):
        is_coded = key in coded or ID_NAME.search(column.name)
        if not is_coded and (days := read_dates(column, schema)) is not None:
            values[key], role = (days - np.datetime64(0, "us")) / np.timedelta64(1, "D"), "date"
            dates.add(key)
        elif not is_coded and (found := read_numbers(column, numbers)) is not None:
            values[key], role = found, "number"
        else:
            categories[key], role = read_categories(column).extended(rows), "category"
        table.pop(key, "kind" if key == column_key(schema.kind_column) else role)
    if rows > table.rows:
        spare = (0, rows - table.rows)
        values = {key: np.pad(v, spare, constant_values=np.nan) for key, v in values.items()}
    stacked = Columns.named(values, rows)
    return Columns(stacked.numbers, stacked.names, frozenset(dates), categories)


def leave_out_nested(table: Table) -> None:
    nested = [
        column.name
        for column in table.columns.values()
        if pa.types.is_nested(kind := column.values.type) or "binary" in str(kind)
    ]
    for name in nested:
        table.pop(name, "left out: lists or bytes")
    if nested:
        table.notes.append(f"Left out columns of uneven lists or of bytes: {examples(nested)}.")


def in_natural_order(table: Table) -> list[tuple[str, Column]]:
    """f2 before f10. Sorted columns make their order in the file irrelevant."""

    def parts(name: str) -> list[int | str]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]

    return [(key, table.columns[key]) for key in sorted(table.columns, key=parts)]


def read_numbers(column: Column, numbers: NumberReader) -> Float[np.ndarray, " rows"] | None:
    """Truth values are 1 and 0."""
    if (
        column.is_text
        and matches(column.values[:100].drop_null(), f"{TRUE}|{FALSE}|{MISSING}").all()
    ):
        texts = column.distinct[0]
        true, false = matches(texts, TRUE), matches(texts, FALSE)
        if (true | false | matches(texts, MISSING)).all():
            return column.per_row(np.select([true, false], [1.0, 0.0], np.nan), np.nan)
    return numbers.read(column)


def read_categories(column: Column) -> Categories:
    texts, _ = column.distinct
    check_limit("categories", len(texts), f"Column {column.name!r} of {column.table}")
    spelled = pc.utf8_lower(composed(texts, "NFKC"))
    levels = pc.utf8_trim(spelled, " \t\r\n\0.").dictionary_encode()
    codes = column.per_row(levels.indices.to_numpy(), -1)
    return Categories(codes, levels.dictionary.to_numpy(zero_copy_only=False))
