"""Dates and times in their usual spellings, as UTC.

A text is cut into its clock, which Arrow reads for all rows at once, and its calendar day, of
which even a huge table has few.
"""

import re
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parse
from jaxtyping import Bool, Float, Shaped

from jaxgad.data.graph.times import TICKS_PER_SECOND, Times
from jaxgad.data.readers.numbers import MISSING, NumberReader, matches, per_row
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column

Datetimes = Shaped[np.ndarray, " rows"]

MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
LOOKS_DATED = (
    rf"(?i)^(\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}([^\d.]|$)|(19|20)\d\d[-/]\d\d$|\d{{8}}T"
    rf"|([a-z]{{3,9}},? )?(\d\d?(st|nd|rd|th|\.)?[- ]?)?({MONTH})[a-z]*[-.,/ ]*\d)"
)
CLOCK = (
    r"(?i)^(?P<before>.*?\d)(?:T|,?\s+(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?"
    r"\s*(?P<utc>Z|UTC|GMT)?\s*(?:(?P<east>[+-]\d\d?):?(?P<east_minutes>\d\d)?)?(?P<after>.*)$"
)
DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})")
# Epoch seconds from 1973 to 2286. Each finer unit is a thousand times larger, so they never meet.
EPOCH_SECONDS = (1e8, 1e10)


def read_dates(column: Column, schema: Schema) -> Datetimes | None:
    """The column's datetimes, with NaT where missing, or None if it does not hold dates."""
    kind = column.values.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.values.to_numpy().astype("datetime64[us]")
    if not column.is_text:
        return None
    sample = column.values.drop_null()[:1000].combine_chunks()
    if matches(sample, LOOKS_DATED).sum() <= 0.5 * (~matches(sample, MISSING)).sum():
        return None
    for iso in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            sample.cast(iso)
            return column.values.cast(iso).to_numpy()
        except pa.ArrowInvalid:
            continue
    return per_row(_parse(column, schema), column, "NaT")


def read_times(column: Column, numbers: NumberReader, schema: Schema) -> Times:
    """A time column: dates, epoch times or plain steps, with none missing."""
    values = read_dates(column, schema)
    if values is None and (values := numbers.read(column)) is None:
        raise column.error(~column.empty, "is neither a date nor a number.")
    if not (given := np.isfinite(values)).all():
        raise column.error(~given, "is not a time, and every row needs one.")
    if values.dtype.kind == "M":
        return Times(values, 1.0)
    if schema.time_unit == "auto" and (days := _compact_dates(values)) is not None:
        return Times(days, 1.0)
    unit = _epoch_unit(column, values) if schema.time_unit == "auto" else schema.time_unit
    if pa.types.is_integer(column.values.type):
        values = column.values.to_numpy()
    elif (values % 1 == 0).all() and np.abs(values).max(initial=0) < 2**63:
        values = values.astype(np.int64)
    return Times(values, TICKS_PER_SECOND.get(unit))


def _epoch_unit(column: Column, values: Float[np.ndarray, " rows"]) -> str:
    low, high = EPOCH_SECONDS
    within = {
        unit: (values >= low * TICKS_PER_SECOND[unit]) & (values < high * TICKS_PER_SECOND[unit])
        for unit in ("s", "ms", "us", "ns")
    }
    unit = max(within, key=lambda unit: within[unit].sum())
    if not len(values) or not np.any(list(within.values()), axis=0).all():
        return "steps"
    if not within[unit].all():
        raise column.error(~within[unit], f"is not in epoch {unit}, as most of its column is.")
    return unit


def _compact_dates(values: Float[np.ndarray, " rows"]) -> Datetimes | None:
    """Numbers such as 20240131 or 20240131235959, if all of them are dates."""
    for layout, scale in [("%Y%m%d", 1), ("%Y%m%d%H%M%S", 1e6)]:
        if len(values) and 1900e4 * scale < values.min() and values.max() < 2100e4 * scale:
            texts = pa.array(values.astype(np.int64)).cast(pa.string())
            dates = pc.strptime(texts, layout, "us", error_is_null=True)
            return None if dates.null_count else dates.to_numpy()
    return None


def _parse(column: Column, schema: Schema) -> Datetimes:
    """One datetime for each of the column's distinct texts."""
    texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(column.distinct[0]), r"\pZ+", " ")
    texts = pc.replace_substring_regex(texts, r"^(\d{8}T\d\d)(\d\d)(\d\d)", r"\1:\2:\3")
    parts = pc.extract_regex(texts.cast(pa.string()), CLOCK)
    before, after = pc.struct_field(parts, "before"), pc.struct_field(parts, "after")
    days = pc.utf8_trim_whitespace(pc.binary_join_element_wise(before, after, " "))
    days = pc.coalesce(days, texts.cast(pa.string()))
    days = days.dictionary_encode()
    spelled, which = days.dictionary.to_pylist(), days.indices.to_numpy()

    def refuse(bad: Bool[np.ndarray, " distinct"], problem: str) -> None:
        if bad.any():
            raise column.error(per_row(bad, column, False), problem)

    order = _day_order(spelled) if schema.date_order == "auto" else schema.date_order
    calendar = np.array([_day(day, order or "dmy") for day in spelled], "datetime64[us]")
    seconds, zoned, offsets = _clock(parts)
    refuse(
        (np.isnat(calendar[which]) | np.isnan(seconds)) & ~matches(texts, MISSING),
        "is not a date like the rest of its column. Write dates one way, such as "
        "2024-01-31 18:30, and a time zone as an offset, such as +01:00.",
    )
    if order is None:
        swapped = np.array([_day(day, "mdy") for day in spelled], "datetime64[us]")
        refuse(
            ((calendar != swapped) & ~np.isnat(calendar))[which],
            "may put the day or the month first. Say which with --date-order dmy or mdy.",
        )
    if offsets.any():
        local = parts.is_valid().to_numpy(zero_copy_only=False) & ~zoned
        refuse(local, "has no time zone, but others in its column have one.")
    return calendar[which] + np.round((seconds - offsets) * 1e6).astype("timedelta64[us]")


def _clock(parts: pa.StructArray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Seconds into the day (NaN if impossible), whether there is a zone, and its offset."""

    def text(name: str) -> pa.Array:
        return pc.struct_field(parts, name).fill_null("")

    def number(name: str) -> np.ndarray:
        digits = pc.replace_substring(text(name), ",", ".")
        return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).to_numpy()

    hour, minute, second, east = map(number, ("hour", "minute", "second", "east"))
    possible = (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where(
        matches(text("half"), "."), hour % 12 + 12 * matches(text("half"), "[pP]"), hour
    )
    offsets = np.copysign(np.abs(east) * 3600 + number("east_minutes") * 60, east)
    zoned = matches(text("utc"), ".") | matches(text("east"), ".")
    return np.where(possible, hour * 3600 + minute * 60 + second, np.nan), zoned, offsets


def _day_order(days: list[str]) -> str | None:
    """Which of the first two numbers is the day, if any value shows it."""
    found = [match for day in days if (match := DAY_AND_MONTH.fullmatch(day))]
    if any(int(match[1]) > 12 for match in found):
        return "dmy"
    if any(int(match[3]) > 12 for match in found):
        return "mdy"
    return "dmy" if all(match[2] == "." for match in found) else None


def _day(text: str, order: str) -> date | None:
    try:
        if match := DAY_AND_MONTH.fullmatch(text):
            # dateutil would swap a day and a month that do not fit, row by row.
            fields = "%d %m" if order == "dmy" else "%m %d"
            year = "%Y" if len(match[4]) == 4 else "%y"
            return datetime.strptime(" ".join(match.group(1, 3, 4)), f"{fields} {year}").date()
        # It also fills in what is absent, so a real year and month survive a change of default.
        first, second = (parse(text, default=datetime(2000 + n, n, 1)) for n in (1, 2))
    except (ValueError, OverflowError):
        return None
    year_first = re.match(r"\d{4}\D(\d\d?)\b", text)
    swapped = year_first is not None and int(year_first[1]) != first.month
    return first.date() if first == second and not swapped else None
