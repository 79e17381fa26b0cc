"""Amounts in several currencies are converted, or refused. They are never added as they stand."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxgad.base.errors import examples
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column

CODES = (
    "USD EUR GBP CHF JPY CNY RMB SEK NOK DKK ISK PLN CZK HUF RON BGN RUB UAH TRY ILS AED SAR INR "
    "PKR BDT IDR MYR SGD HKD TWD KRW THB VND PHP AUD NZD CAD MXN BRL ARS CLP COP PEN ZAR NGN KES "
    "EGP BTC ETH USDT USDC"
).split()
# A code or a word counts only at either end of a cell.
_WORD = "|".join([*sorted(CODES, key=len, reverse=True), r"kr\.?|zł|Kč|Ft|Rs\.?|Rp|Fr\."])
CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|^(?:{_WORD})|(?:{_WORD})$"
SYNONYMS = {"€": "eur", "euro": "eur", "£": "gbp", "$": "usd", "us$": "usd", "₹": "inr"}


def currencies_in(texts: pa.Array) -> pa.Array:
    """The sign or code in each text, or null."""
    return pc.struct_field(pc.extract_regex(texts, f"(?P<currency>{CURRENCY})"), "currency")


def exchange_rates(
    column: Column, currencies: pa.Array, schema: Schema, remedy: str = ""
) -> Float[np.ndarray, " rows"] | float:
    """What each row's amount is to be multiplied by. `currencies` go with `column.distinct`."""
    encoded = currencies.dictionary_encode()
    spelled = encoded.dictionary.to_pylist()
    rates = {_name(currency): rate for currency, rate in schema.rates().items()}
    names = list(map(_name, spelled))
    if len(set(names)) < 2 and rates.keys().isdisjoint(names):
        return 1.0
    factors = np.array([*(rates.get(name, np.nan) for name in names), 1.0])
    by_row = column.per_row(factors[encoded.indices.fill_null(-1).to_numpy()], 1.0)
    if np.isnan(by_row).any():
        raise column.error(
            np.isnan(by_row),
            f"is in one of several currencies ({examples(spelled, 20)}), which cannot be added. "
            f"Give each one's worth with --rate, as in --rate '{spelled[0]}=1'{remedy}.",
        )
    return by_row


def _name(currency: str) -> str:
    name = currency.strip().casefold()
    return SYNONYMS.get(name, name)
