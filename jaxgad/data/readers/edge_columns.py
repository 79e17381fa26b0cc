"""What an edge table's remaining columns hold: amounts, categories, or nothing to use."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from jaxtyping import Float

from jaxgad.base.errors import examples
from jaxgad.data.features.categories import fit_levels
from jaxgad.data.features.label_codings import TELLING_NAME
from jaxgad.data.graph.columns import Categories
from jaxgad.data.graph.graph import RELATION, WEIGHT
from jaxgad.data.readers.currencies import CODES, exchange_rates
from jaxgad.data.readers.dates import looks_dated
from jaxgad.data.readers.feature_columns import (
    ID_NAME,
    in_natural_order,
    read_categories,
    read_numbers,
)
from jaxgad.data.readers.numbers import MISSING, NumberReader, Reading
from jaxgad.data.readers.schema import Schema, column_key, name_words
from jaxgad.data.readers.table import Column, Table, matches
from jaxgad.data.readers.time_columns import TIME_NAMES, looks_like_moments

MONEY_WORDS = frozenset("amount amt value price fee total sum balance paid received cost".split())
QUANTITY_WORDS = MONEY_WORDS | frozenset(
    "weight count counts quantity qty volume rate ratio share score rating duration age since of "
    "per size bytes limit".split()
)
CODE_WORDS = frozenset(
    "code no nr number ref reference key card pan account acct iban bic swift bin bank branch "
    "routing zip postcode postal mcc phone port terminal merchant customer invoice year month "
    "week weekday day hour period quarter date timestamp epoch step block".split()
)
CATEGORY_WORDS = frozenset("type category relation channel class currency country status".split())
# Whole numbers that all have this many digits, or more, and equally many, are codes.
CODE_DIGITS = 9

Numbers = Float[np.ndarray, " edges"]


class EdgeColumns(NamedTuple):
    """`codes` are the numeric columns that are no amounts."""

    amounts: dict[str, Numbers]
    categories: dict[str, Categories]
    codes: dict[str, Numbers]


def edge_columns(table: Table, numbers: NumberReader, schema: Schema) -> EdgeColumns:
    found, left_out, in_file_order = EdgeColumns({}, {}, {}), [], dict(table.columns)
    renamed = {
        column_key(schema.relation_column): RELATION,
        column_key(schema.weight_column): WEIGHT,
    }
    for key, column in in_natural_order(table):
        name = renamed.get(key) or (f"{key} (other)" if key in renamed.values() else key)
        is_skipped = (
            ID_NAME.search(column.name)
            or looks_dated(column)
            or key in map(column_key, schema.categorical)
        )
        values = None if is_skipped and name != WEIGHT else read_numbers(column, numbers)
        role = _role(name, column, values, schema)
        if role == "category":
            categories = read_categories(column)
            if name == RELATION or fit_levels(categories):
                found.categories[name] = categories
            else:
                role = "constant or free text"
        if values is not None and role != "flag":
            (found.amounts if role == "amount" else found.codes)[name] = values
        if role not in ("amount", "category"):
            left_out.append(column.name)
            role = f"left out: {role}"
        table.pop(key, name if name in (RELATION, WEIGHT) and ":" not in role else role)
    if left_out:
        table.notes.append(
            f"Left out edge columns that are codes, flags, dates or text: {examples(left_out, 12)}."
        )
    _convert_currencies(found.amounts, in_file_order, schema)
    return found


def _role(name: str, column: Column, values: Numbers | None, schema: Schema) -> str:
    key, words = column_key(column.name), set(name_words(column.name))
    is_stated_amount = key in map(column_key, schema.amount)
    if name == RELATION or key in map(column_key, schema.categorical):
        return "category"
    if values is None:
        if ID_NAME.search(column.name) or looks_dated(column):
            return "id or date"
        if (is_stated_amount or name in ("amount", WEIGHT)) and matches(column.top, r"\d").any():
            is_bad = column.per_row(Reading.of(column.distinct[0]).failures("."), False)
            raise column.error(is_bad, "is not a number. Mend the column, or --ignore it.")
        is_telling = TELLING_NAME.search(key) and key not in map(column_key, schema.keep)
        return "may be the label" if is_telling else "category"
    if is_stated_amount:
        return "amount"
    if ((values == 0) | (values == 1) | np.isnan(values)).all():
        return "flag"  # It may well be the answer.
    return "amount" if name == WEIGHT or words <= QUANTITY_WORDS else _numeric_role(column, values)


def _numeric_role(column: Column, values: Numbers) -> str:
    words, sample = name_words(column.name), values[:: len(values) // 100_000 + 1]
    sample = sample[np.isfinite(sample)]
    if looks_like_moments(sample) or column_key(column.name) in TIME_NAMES:
        return "code or time"
    # The last word tells what a column is: a fee code is a code, and a card limit is an amount.
    ends_as_code = words[-1] in CODE_WORDS | CATEGORY_WORDS and not {"of", "per"} & set(words)
    if (sample % 1).any() or (QUANTITY_WORDS.intersection(words) and not ends_as_code):
        return "amount"
    if CATEGORY_WORDS.intersection(words):
        return "category"
    digits = np.floor(np.log10(np.abs(sample).clip(1))) + 1
    is_long = len(digits) > 0 and CODE_DIGITS <= digits.min() == digits.max()
    is_padded = column.is_text and matches(column.top, r"^0\d+$").any()
    return "code or time" if CODE_WORDS.intersection(words) or is_long or is_padded else "amount"


def _convert_currencies(
    amounts: dict[str, Numbers], columns: dict[str, Column], schema: Schema
) -> None:
    """In place. Of several currency columns, each goes with the amount that stands nearest."""
    keys = list(columns)
    currencies = [
        key for key in keys if {"currency", "ccy", "curr"} & set(name_words(columns[key].name))
    ]
    currencies = [key for key in currencies if key not in amounts]
    for key in amounts.keys() & set(keys) if currencies else ():
        words = set(name_words(columns[key].name))
        if MONEY_WORDS & words and words.isdisjoint(map(str.lower, CODES)):
            nearest = min(
                currencies, key=lambda each: abs(keys.index(each) - keys.index(key) - 0.1)
            )
            names = columns[nearest].distinct[0]
            names = pc.if_else(matches(names, MISSING), None, names)
            remedy = f", or --ignore {nearest!r} if {key!r} is all in one"
            amounts[key] = amounts[key] * exchange_rates(columns[nearest], names, schema, remedy)
