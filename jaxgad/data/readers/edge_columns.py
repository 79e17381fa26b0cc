"""What an edge table's remaining columns hold: amounts, categories, or nothing to use."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from jaxtyping import Float

from jaxgad.base.errors import examples
from jaxgad.data.features.categories import fit_levels
from jaxgad.data.features.label_codings import TELLING_NAME
from jaxgad.data.graph.columns import Categories
from jaxgad.data.graph.graph import RELATION, WEIGHT
from jaxgad.data.readers.currencies import CODES, are_currencies, currencies_in, exchange_rates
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

MONEY_WORDS = frozenset(
    "amount amt value price fee fees total sum balance paid received cost payment spend spent "
    "charge charges discount reward tax".split()
)
QUANTITY_WORDS = MONEY_WORDS | frozenset(
    "weight count counts quantity qty volume rate ratio share score rating duration age since of "
    "per size bytes limit".split()
)
CODE_WORDS = frozenset(
    "code no nr number ref reference key card pan account acct iban bic swift bin bank branch "
    "routing zip postcode postal mcc phone port terminal merchant customer invoice year month "
    "week weekday day hour period quarter date timestamp epoch step block yyyymm id idx row seq "
    "sku ean isbn ssn ip tel mobile msisdn imei store shop product region dept version".split()
)
# Names without spaces, such as sortcode and acctno.
CODE_ENDING = re.compile(r"(code|number|(acc|acct|account|card|ref)(no|nr|num|id))$")
CATEGORY_WORDS = frozenset(
    "type category relation channel class currency country status method mode".split()
)
# Whole numbers that all have this many digits, or more, and equally many, are codes.
CODE_DIGITS = 9
CARD_DIGITS = range(13, 17)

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
        role = column_role(name, column, values, schema)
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
    convert_currencies(found.amounts, in_file_order, schema)
    return found


def column_role(name: str, column: Column, values: Numbers | None, schema: Schema) -> str:
    key, words = column_key(column.name), set(name_words(column.name))
    is_stated_amount = key in map(column_key, schema.amount)
    if name == RELATION or key in map(column_key, schema.categorical):
        return "category"
    if values is None:
        if ID_NAME.search(column.name) or looks_dated(column):
            return "id or date"
        is_amount = is_stated_amount or name in ("amount", WEIGHT)
        is_money = words <= MONEY_WORDS and matches(column.top, r"^\W*\d+[.,]\d").any()
        if is_money or (is_amount and matches(column.top, r"\d").any()):
            is_bad = column.per_row(Reading.of(column.distinct[0]).failures("."), False)
            raise column.error(is_bad, "is not a number. Mend the column, or --ignore it.")
        is_telling = TELLING_NAME.search(key) and key not in map(column_key, schema.keep)
        return "may be the label" if is_telling else "category"
    if is_stated_amount or (name == WEIGHT and (values == 0).any()):
        return "amount"
    if ((values == 0) | (values == 1) | np.isnan(values)).all():
        return "flag"  # It may well be the answer.
    return "amount" if name == WEIGHT or words <= QUANTITY_WORDS else _numeric_role(column, values)


def _numeric_role(column: Column, values: Numbers) -> str:
    words, sample = name_words(column.name) or [""], values[:: len(values) // 100_000 + 1]
    sample = sample[np.isfinite(sample)]
    # The last word tells what a column is: a fee code is a code, and a card limit is an amount.
    is_code = words[-1] in CODE_WORDS or bool(CODE_ENDING.search(words[-1]))
    is_other = (is_code or words[-1] in CATEGORY_WORDS) and not {"of", "per"} & set(words)
    if {"amount", "amt", "price", "balance"} & set(words) and not is_other:
        return "amount"
    if looks_like_moments(sample) or column_key(column.name) in TIME_NAMES:
        return "code or time"
    if (sample % 1).any() or (QUANTITY_WORDS.intersection(words) and not is_other):
        return "amount"
    if CATEGORY_WORDS.intersection(words):
        return "category"
    digits = np.unique(np.floor(np.log10(np.abs(sample).clip(1))) + 1)
    is_long = len(digits) == 1 and digits[0] >= CODE_DIGITS
    is_card = len(digits) > 0 and np.isin(digits, CARD_DIGITS).all() and (sample % 1000).all()
    is_padded = column.is_text and matches(column.top, r"^0\d+$").any()
    is_code = is_code or not CODE_WORDS.isdisjoint(words)
    return "code or time" if is_code or is_long or is_card or is_padded else "amount"


def convert_currencies(
    amounts: dict[str, Numbers], columns: dict[str, Column], schema: Schema
) -> None:
    """In place. Each amount has the currency column that is named most like it, or nearest."""
    keys, words = list(columns), {key: set(name_words(each.name)) for key, each in columns.items()}
    currencies = [
        key
        for key, column in columns.items()
        if key not in amounts
        and ({"currency", "ccy"} & words[key] or (column.is_text and are_currencies(column.top)))
    ]
    own = [key for key in keys if key in amounts] if currencies else []
    money = [key for key in own if MONEY_WORDS & words[key]]
    for key in money or [key for key in own if QUANTITY_WORDS.isdisjoint(words[key])]:
        column = columns[key]
        is_in_cells = column.is_text and currencies_in(column.top).null_count < len(column.top)
        if is_in_cells or not words[key].isdisjoint(map(str.lower, CODES)):
            continue
        # Of two equally near, the later one: a currency usually follows its amount.
        *_, nearest = min(
            (-len(words[each] & words[key]), abs(keys.index(each) - keys.index(key) - 0.1), each)
            for each in currencies
        )
        names = columns[nearest].distinct[0]
        names = pc.if_else(matches(names, MISSING), None, names)
        remedy = f", or --ignore {nearest!r} if {key!r} is all in one"
        amounts[key] = amounts[key] * exchange_rates(columns[nearest], names, schema, remedy)
