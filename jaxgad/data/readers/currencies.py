"""Amounts in several currencies are converted, or refused. They are never added as they stand."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxgad.base.errors import examples
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column, matches

CODES = (
    "USD EUR GBP CHF JPY CNY RMB SEK NOK DKK ISK PLN CZK HUF RON BGN RUB UAH TRY ILS AED SAR INR "
    "PKR BDT IDR MYR SGD HKD TWD KRW THB VND PHP AUD NZD CAD MXN BRL ARS CLP COP PEN ZAR NGN KES "
    "EGP QAR KWD BHD OMR JOD LBP IQD IRR MAD TND DZD GHS UGX TZS ETB RWF XOF XAF ZMW BWP MUR AOA "
    "MZN LKR NPR MMK KHR MNT KZT UZS AZN GEL AMD BYN MDL RSD HRK MKD BAM UYU PYG CRC DOP GTQ JMD "
    "VES CNH BTC ETH USDT USDC"
).split()
_WORD = "|".join([*sorted(CODES, key=len, reverse=True), r"kr\.?|zł|Kč|Ft|Rs\.?|Rp|Fr\."])
_SIGN = r"[A-Z]{0,2}\p{Sc}"
# A word counts only at either end of a cell. In small letters it must follow: eth0 is no amount.
_AFTER = rf"(?i:{_WORD}|euros?|dollars?|pounds?|yen|lei|円|元)"
CURRENCY = rf"{_SIGN}|^(-?) *(?:{_WORD})|{_AFTER} *$"
SYNONYMS = {"€": "eur", "euro": "eur", "£": "gbp", "$": "usd", "us$": "usd", "₹": "inr"}
SYNONYMS |= {"dollars": "dollar", "pounds": "pound"}


def currencies_in(amounts: pa.Array) -> pa.Array:
    """The sign or code in each of some texts that hold numbers, or null."""
    found = pc.extract_regex(amounts, rf"(?P<currency>{_SIGN}|{_AFTER})")
    return pc.struct_field(found, "currency")


def are_currencies(texts: pa.Array) -> bool:
    return len(texts) > 0 and bool(matches(texts, rf"^({_SIGN}|{_AFTER})$").all())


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
