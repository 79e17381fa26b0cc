"""Dates in their usual spellings, as UTC.

Arrow reads ISO 8601. Any other text is cut into its day, its minute and its seconds. Even a huge
table has few different days and minutes, so dateutil reads those.
"""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parse
from jaxtyping import Bool, Shaped

from jaxgad.data.readers.numbers import MISSING
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column, cast_in_threads, matches

Datetimes = Shaped[np.ndarray, " rows"]

MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
LOOKS_DATED = (
    rf"(?i)^(\d{{1,4}}[-/.] ?\d\d?[-/.] ?\d{{1,4}}([^\d.]|$)|(19|20)\d\d[-/]\d\d$|\d{{8}}T"
    rf"|([a-z]{{3,9}},? )?(\d\d?(st|nd|rd|th|\.)?[- ]?)?({MONTH})[a-z]*[-.,/ ]*\d)"
)
PARTS = (
    r"(?i)^(?P<day>.*?\d)(?:(?:T|,? (?:at )?)(?P<minute>\d\d?:\d\d)"
    r"(?::(?P<second>[0-6]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]\.?m\b\.?)? ?(?P<zone>[a-z/_]*(?:[+-][\d:]+)?)(?P<year> \d{4})?)?$"
)
DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d\d|\d{4})")
# Hours east of UTC. IST and CST are not here, since each names several zones.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "mez": 1, "cest": 2}
ZONES |= {"mesz": 2, "eet": 2, "eest": 3, "msk": 3, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9}
ZONES |= {"aest": 10, "aedt": 11, "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7}
ZONES |= {"pdt": -7, "pst": -8, "akdt": -8, "akst": -9, "hst": -10, "brt": -3, "wat": 1}
ZONES |= {"sast": 2, "cat": 2, "eat": 3, "pkt": 5, "wib": 7, "awst": 8, "nzst": 12, "nzdt": 13}


def looks_dated(column: Column) -> bool:
    if not column.is_text:
        return pa.types.is_timestamp(column.values.type) or pa.types.is_date(column.values.type)
    sample = column.top
    return bool(matches(sample, LOOKS_DATED).sum() > 0.5 * (~matches(sample, MISSING)).sum())


def read_dates(column: Column, schema: Schema) -> Datetimes | None:
    """The column's datetimes, with NaT where missing, or None if it does not hold dates."""
    if not looks_dated(column):
        return None
    if not column.is_text:
        return column.values.to_numpy().astype("datetime64[us]")
    for iso in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            column.top.cast(iso)
            return cast_in_threads(column.values, iso)
        except pa.ArrowInvalid:
            continue
    return column.per_row(_parse(column, schema), "NaT")


def shown_date_order(column: Column, moments: Datetimes) -> str | None:
    """Whether the texts that were read as these moments put the day or the month first."""
    if not column.is_text or moments.dtype.kind != "M":
        return None
    # The text's own time zone may be a day behind.
    days = moments.astype("datetime64[D]") - moments.astype("datetime64[M]")
    telling = column.values.filter(days > np.timedelta64(13, "D"))[:1].to_pylist()
    match = DAY_AND_MONTH.match(telling[0]) if telling else None
    return _day_order([match[0]]) if match else None


def _parse(column: Column, schema: Schema) -> Datetimes:
    """One datetime for each of the column's distinct texts."""
    texts = pc.utf8_trim_whitespace(column.distinct[0]).cast(pa.string())
    for spelling in [
        (r"\pZ+", " "),
        (r"^(\d{8}T\d\d)(\d\d)(\d\d)", r"\1:\2:\3"),
        (r"(:\d\d),(\d)", r"\1.\2"),
        (r"(:\d\d[^-+]*[-+][\d:]+) ?(\(.*\)|\[.*\]|[A-Z]{3,5})$", r"\1"),  # The offset is enough.
        (r" \(([A-Z]+)\)$", r" \1"),
    ]:
        texts = pc.replace_substring_regex(texts, *spelling)
    parts = pc.extract_regex(texts, PARTS)

    def part(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(
            *(pc.struct_field(parts, name).fill_null("") for name in names), ""
        )

    def refuse(bad: Bool[np.ndarray, " distinct"], problem: str) -> None:
        if bad.any():
            raise column.error(column.per_row(bad, False), problem)

    days, zones = part("day", "year"), part("zone")
    order = (
        _day_order(days.unique().to_pylist()) if schema.date_order == "auto" else schema.date_order
    )
    calendar = _each(days, lambda day: _day(day, order or "dmy"), "datetime64[us]")
    seconds = pc.utf8_lpad(part("second"), 1, "0").cast(pa.float64()).to_numpy()
    clock = _each(part("minute", "half"), _minutes, float) * 60 + seconds
    moments = calendar + np.round(clock * 1e6).astype("timedelta64[us]")
    for zone in filter(None, zones.unique().to_pylist()):
        own = pc.equal(zones, zone).to_numpy(zero_copy_only=False)
        moments[own] = _in_utc(moments[own], zone)
    refuse(
        np.isnat(moments) & ~matches(texts, MISSING),
        "is not a date like the rest of its column. Write dates one way, such as "
        "2024-01-31 18:30, and a time zone as an offset, such as +01:00.",
    )
    if order is None:
        refuse(
            (calendar != _each(days, lambda day: _day(day, "mdy"), calendar.dtype))
            & ~np.isnat(calendar),
            "may put the day or the month first. Say which with --date-order dmy or mdy.",
        )
    if matches(zones, r"(?i)[1-9]|^(?:[^zug]|u[^t]|g[^m])").any():
        is_local = matches(part("minute"), ".") & ~matches(zones, ".")
        refuse(is_local, "has no time zone, but others in its column have one.")
    return moments


def _each(texts: pa.Array, read: Callable[[str], Any], dtype: Any) -> np.ndarray:
    """Read each distinct text once. One that cannot be read is NaN or NaT."""

    def attempt(text: str) -> Any:
        try:
            return read(text)
        except (ValueError, OverflowError):
            return None

    encoded = texts.dictionary_encode()
    return np.array(list(map(attempt, encoded.dictionary.to_pylist())), dtype)[
        encoded.indices.to_numpy()
    ]


def _minutes(clock: str) -> int:
    if clock in ("", "24:00"):
        return 24 * 60 * bool(clock)
    time = parse(clock)
    return 60 * time.hour + time.minute


def _in_utc(local: Datetimes, zone: str) -> Datetimes:
    """The zone is an offset, an abbreviation or a place. NaT if it is unknown."""
    name, sign, hours, minutes = re.findall(r"([^+-]*)(?:([+-])(\d\d?):?(\d\d)?)?", zone)[0]
    if name and name.lower() not in ZONES:
        try:
            placed = pc.assume_timezone(
                pa.array(local), zone, ambiguous="earliest", nonexistent="latest"
            )
            return placed.to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return np.full_like(local, "NaT")
    east = (60 * int(hours or 0) + int(minutes or 0)) * (-1 if sign == "-" else 1)
    return local - np.timedelta64(east if sign else 60 * ZONES[name.lower()], "m")


def _day_order(days: list[str]) -> str | None:
    """Which of the first two numbers is the day, if any value shows it."""
    found = [match for day in days if (match := DAY_AND_MONTH.fullmatch(day))]
    if any(int(match[1]) > 12 for match in found):
        return "dmy"
    if any(int(match[3]) > 12 for match in found):
        return "mdy"
    return "dmy" if all(match[2] == "." for match in found) else None


def _day(text: str, order: str) -> datetime | None:
    if match := DAY_AND_MONTH.fullmatch(text):
        # dateutil would swap a day and a month that do not fit, row by row.
        fields = ("%d %m" if order == "dmy" else "%m %d") + (" %Y" if len(match[4]) == 4 else " %y")
        return datetime.strptime(" ".join(match.group(1, 3, 4)), fields)
    # It also fills in what is absent, so a real year and month survive a change of default.
    first, second = (parse(text, default=datetime(2000 + n, n, 1), ignoretz=True) for n in (1, 2))
    year_first = re.match(r"\d{4}\D(\d\d?)\b", text)
    swapped = year_first is not None and int(year_first[1]) != first.month
    return first if first == second and not swapped else None
