"""What a table's remaining columns hold: numbers, truth values, dates, categories or nothing."""

import re
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxgad.base.errors import examples
from jaxgad.base.limits import check_limit
from jaxgad.data.graph.columns import Categories, Columns
from jaxgad.data.readers.dates import read_dates
from jaxgad.data.readers.numbers import MISSING, NumberReader, matches, per_row
from jaxgad.data.readers.schema import Schema, column_key
from jaxgad.data.readers.table import Column, Table

TRUE, FALSE = r"(?i)^(true|t|yes|y|1)$", r"(?i)^(false|f|no|n|0)$"
ID_NAME = re.compile(r"(?i:(^|[_ ])(id|uuid|hash)$|^(index|txid|level_0)$)|[a-z](Id|ID)$")


def node_columns(table: Table, numbers: NumberReader, schema: Schema, rows: int) -> Columns:
    """The node table's features, followed by missing values up to `rows`."""
    values, dates, categories, left_out = {}, set(), {}, []
    extra = (0, rows - table.rows)
    coded = set(map(column_key, schema.categorical))
    for key in sorted(table.columns, key=_natural_order):
        column = table.columns[key]
        kind = column.values.type
        if pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()):
            left_out.append(column.name)
        elif key in coded or ID_NAME.search(column.name):
            categories[key] = _categories(column, extra)
        elif (days := read_dates(column, schema)) is not None:
            values[key] = (days - np.datetime64(0, "us")) / np.timedelta64(1, "D")
            dates.add(key)
        elif (found := _numbers(column, numbers)) is not None:
            values[key] = found
        else:
            categories[key] = _categories(column, extra)
    if left_out:
        table.notes.append(f"Left out columns of lists or bytes: {examples(left_out)}.")
    if extra[1]:
        values = {key: np.pad(v, extra, constant_values=np.nan) for key, v in values.items()}
    stacked = Columns.named(values, rows)
    return Columns(stacked.numbers, stacked.names, frozenset(dates), categories)


def edge_amounts(table: Table, numbers: NumberReader, schema: Schema) -> Columns | None:
    """The edge table's quantities. Flags are not among them: one may well be the answer."""
    values, left_out = {}, []
    coded = set(map(column_key, schema.categorical))
    for key in sorted(table.columns, key=_natural_order):
        column = table.columns[key]
        skip = key in coded or ID_NAME.search(column.name) or read_dates(column, schema) is not None
        found = None if skip else numbers.read(column)
        if found is None or ((found == 0) | (found == 1) | np.isnan(found)).all():
            left_out.append(column.name)
        else:
            values[key] = found
    if left_out:
        table.notes.append(f"Left out edge columns that are not amounts: {examples(left_out)}.")
    return Columns.named(values, table.rows) if values else None


def _natural_order(name: str) -> list[int | str]:
    """f2 before f10. Sorted columns make their order in the file irrelevant."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _numbers(column: Column, numbers: NumberReader) -> Float[np.ndarray, " rows"] | None:
    if column.is_text:
        sample = column.values[:100].drop_null().combine_chunks()
        if matches(sample, f"{TRUE}|{FALSE}|{MISSING}").all():
            texts = column.distinct[0]
            true, false = matches(texts, TRUE), matches(texts, FALSE)
            if (true | false | matches(texts, MISSING)).all():
                return per_row(np.select([true, false], [1.0, 0.0], np.nan), column, np.nan)
    return numbers.read(column)


def _categories(column: Column, extra: tuple[int, int]) -> Categories:
    texts, _ = column.distinct
    check_limit("categories", len(texts), f"Column {column.name!r} of {column.table}")
    # Arrow's own normalisation composes accents in some releases and not in others.
    is_accented = pc.invert(pc.string_is_ascii(texts))
    composed = [normalize("NFKC", text) for text in texts.filter(is_accented).to_pylist()]
    spelled = pc.utf8_lower(
        pc.replace_with_mask(texts, is_accented, pa.array(composed, texts.type))
    )
    levels = pc.utf8_trim(spelled, " \t\r\n\0.").dictionary_encode()
    codes = np.pad(per_row(levels.indices.to_numpy(), column, -1), extra, constant_values=-1)
    return Categories(codes, levels.dictionary.to_numpy(zero_copy_only=False))
