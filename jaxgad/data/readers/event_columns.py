"""What an event table's remaining columns hold: amounts, flags, categories, or nothing to use."""

import numpy as np

from jaxgad.base.errors import examples
from jaxgad.data.features.label_codings import TELLING_NAME
from jaxgad.data.graph.columns import Columns
from jaxgad.data.readers.dates import looks_dated
from jaxgad.data.readers.edge_columns import MONEY_WORDS, column_role, convert_currencies
from jaxgad.data.readers.feature_columns import (
    ID_NAME,
    in_natural_order,
    read_categories,
    read_numbers,
)
from jaxgad.data.readers.numbers import NumberReader
from jaxgad.data.readers.schema import Schema, column_key, name_words
from jaxgad.data.readers.table import Table


def event_columns(table: Table, numbers: NumberReader, schema: Schema) -> tuple[Columns, list[str]]:
    """The columns, and the names of the amounts among them.

    Constant columns stay, since one day's file may not show what a saved model needs of them.
    """
    amounts: dict[str, np.ndarray] = {}
    flags: dict[str, np.ndarray] = {}
    categories, left_out = {}, []
    in_file_order = dict(table.columns)
    coded, kept = (set(map(column_key, names)) for names in (schema.categorical, schema.keep))
    for key, column in in_natural_order(table):
        is_skipped = ID_NAME.search(column.name) or key in coded or looks_dated(column)
        values = None if is_skipped else read_numbers(column, numbers)
        role = column_role(key, column, values, schema)
        if role == "flag" and TELLING_NAME.search(key) and key not in kept:
            role = "may be the label"
        if role in ("category", "code or time"):
            categories[key], role = read_categories(column), "category"
        elif values is not None and role in ("amount", "flag"):
            (amounts if role == "amount" else flags)[key] = values
        else:
            left_out.append(column.name)
            role = f"left out: {role}"
        table.pop(key, role)
    if left_out:
        table.notes.append(
            f"Left out columns that are ids, dates or perhaps the label: {examples(left_out, 12)}. "
            "An id counts if it is named with --entity."
        )
    convert_currencies(amounts, in_file_order, schema)
    stacked = Columns.named(amounts | flags, table.rows)
    by_importance = sorted(amounts, key=lambda key: _importance(key, schema))
    return Columns(stacked.numbers, stacked.names, categories=categories), by_importance


def _importance(key: str, schema: Schema) -> tuple[bool, ...]:
    words = set(name_words(key))
    is_stated = key in map(column_key, schema.amount)
    return (
        not is_stated,
        words.isdisjoint({"amount", "amt"}),
        words.isdisjoint({"val", *MONEY_WORDS}),
    )
