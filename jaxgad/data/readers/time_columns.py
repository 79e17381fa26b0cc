"""The time column: which it is, and whether it holds dates, epoch times or plain steps."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from jaxgad.base.errors import InputError, examples
from jaxgad.data.graph.times import DAY, TICKS_PER_SECOND, Times
from jaxgad.data.readers.dates import Datetimes, looks_dated, read_dates
from jaxgad.data.readers.numbers import NumberReader
from jaxgad.data.readers.schema import Schema, column_key, name_words
from jaxgad.data.readers.table import Column, Table, matches

# Epoch seconds from 1973 to 2286. Each finer unit is a thousand times larger, so they never meet.
EPOCH_SECONDS = (1e8, 1e10)
# Spreadsheets count days from this one. These are their numbers for the years 2000 to 2049.
SERIAL_ORIGIN, SERIAL_DAYS = np.datetime64("1899-12-30", "us"), (36526, 54789)
CLOCK = r"(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)? ?[a-z/_]*([+-][\d:]+)?$"
BARE_CLOCK = r"^([01]\d|2[0-3])\.?([0-5]\d)\.?([0-5]\d)?$"
MIDNIGHT = r"[ T]00:00(:00(\.0+)?)?(Z|[+-][\d:]+)?$"
CLOCK_NAME = re.compile(r"(?i)time|clock|hour|zeit|heure|hora|tijd|^column ")
DURATIONS = frozenset("duration length elapsed spent taken wait talk hold response".split())
TIME_NAMES = frozenset(
    "timestamp time_stamp ts t datetime date_time date when step time_step timestep".split()
)
TIME_WORDS = frozenset("time timestamp ts date datetime dt epoch unix at created period".split())
# Such as eventtime, and the columns of a file without a header.
TIME_ENDING = r"time$|stamp$|^column_"
# These dates belong to a card or a person, or come after the event.
OTHER_DATES = frozenset(
    "birth dob expiry expiration expires opened open signup due chargeback fraud label".split()
)


def pop_edge_times(
    edges: Table, numbers: NumberReader, schema: Schema
) -> tuple[Column, Times] | None:
    """The column that is named, or else the one that plainly tells when each edge happened."""
    named = edges.get(schema.time_column)
    if (column := named or _likely_time(edges, numbers)) is None:
        return None
    joined = _with_other_half(column, edges)
    try:
        times = read_times(joined, numbers, schema)
    except InputError as error:
        if named is None:
            raise InputError(f"{error} If it is not the edges' time, --ignore it.") from None
        raise
    edges.pop(column.name, "time")
    return column, times


def read_times(column: Column, numbers: NumberReader, schema: Schema) -> Times:
    """A time column: dates, epoch times or plain steps, with none missing."""
    values = read_dates(column, schema)
    if values is None and (values := numbers.read(column)) is None:
        raise column.error(~column.empty, "is neither a date nor a number.")
    if not (given := np.isfinite(values)).all():
        raise column.error(
            ~given, "is not a time. Fill it in, or skip rows without one with --skip-incomplete."
        )
    if values.dtype.kind == "M":
        return Times(values, 1.0)
    if schema.time_unit == "auto" and (days := _compact_dates(values)) is not None:
        return Times(days, 1.0)
    if schema.time_unit == "auto" and _are_serial_days(column, values):
        return Times(SERIAL_ORIGIN + np.round(values * DAY).astype("timedelta64[s]"), 1.0)
    unit = _epoch_unit(column, values) if schema.time_unit == "auto" else schema.time_unit
    if pa.types.is_integer(column.values.type):
        values = column.values.to_numpy()
    elif (values % 1 == 0).all() and np.abs(values).max(initial=0) < 2**63:
        values = values.astype(np.int64)
    return Times(values, TICKS_PER_SECOND.get(unit))


def looks_like_moments(values: Float[np.ndarray, " rows"]) -> bool:
    """Recent epoch times, or dates such as 20240131. No amount is so large and so steady."""
    values = values[np.isfinite(values)]
    if not len(values):
        return False
    ticks = [TICKS_PER_SECOND[unit] for unit in ("s", "ms", "us", "ns")]
    is_epoch = any(9e8 * tick < values.min() and values.max() < 2.2e9 * tick for tick in ticks)
    return is_epoch or _compact_dates(values) is not None


def _likely_time(edges: Table, numbers: NumberReader) -> Column | None:
    def is_time(key: str, column: Column) -> bool:
        words = set(name_words(column.name))
        is_named = TIME_WORDS & words or key in TIME_NAMES or re.search(TIME_ENDING, key)
        if not is_named or OTHER_DATES & words or column.empty.any():
            return False
        if looks_dated(column):
            return True
        values = numbers.read(replace(column, values=column.values[:1000]))
        return values is not None and (key in TIME_NAMES - {"t"} or looks_like_moments(values))

    found = [column for key, column in edges.columns.items() if is_time(key, column)]
    best = [column for column in found if column_key(column.name) in TIME_NAMES] or found
    if len(best) > 1:
        names = examples(column.name for column in best)
        edges.notes.append(f"Any of {names} may be the edges' time. Choose one with --time-column.")
    return best[0] if len(best) == 1 else None


def _with_other_half(column: Column, table: Table) -> Column:
    """A day and a time of day that stand in two columns, as one."""
    others = [each for each in table.columns.values() if each is not column]
    if is_clock := _is_clock(column):
        halves = list(filter(_is_day, others))
        if len(halves) != 1 and matches(column.top, ":").any():
            raise column.error(
                ~column.empty,
                "is a time of day, and needs one column of dates beside it. "
                "Name that with --time-column, or --ignore this one.",
            )
    else:
        halves = list(filter(_is_clock, others)) if _is_day(column) else []
    if len(halves) != 1 or halves[0].empty.any():
        return column
    table.pop(halves[0].name, "time")
    day, clock = (halves[0], column) if is_clock else (column, halves[0])
    dates = pc.replace_substring_regex(day.values.cast(pa.string()), MIDNIGHT, "")
    clocks = _with_colons(clock.values.cast(pa.string()))
    return replace(day, values=pc.binary_join_element_wise(dates, clocks, "T"))


def _is_clock(column: Column) -> bool:
    is_named = CLOCK_NAME.search(column.name) and DURATIONS.isdisjoint(name_words(column.name))
    return bool(is_named and len(column.top) and matches(_with_colons(column.top), CLOCK).all())


def _is_day(column: Column) -> bool:
    words = name_words(column.name)
    is_compact = "date" in words and len(column.top) and matches(column.top, r"^\d{8}$").all()
    if not OTHER_DATES.isdisjoint(words) or not (is_compact or looks_dated(column)):
        return False
    return bool((matches(column.top, MIDNIGHT) | ~matches(column.top, ":")).all())


def _with_colons(clocks: pa.Array) -> pa.Array:
    """0930, 93000 and 09.30 with colons. Numbers below 1000 alone would be steps."""
    width = pc.max(pc.binary_length(clocks)).as_py()
    if width < 4 or matches(clocks[:1], ":").any():
        return clocks
    is_dotted = matches(clocks[:1], r"\.").any()
    padded = clocks if is_dotted else pc.utf8_lpad(clocks, width + width % 2, "0")
    spelled = pc.replace_substring_regex(padded, BARE_CLOCK, r"\1:\2:\3")
    return pc.utf8_rtrim(spelled, ":")


def _are_serial_days(column: Column, values: Float[np.ndarray, " rows"]) -> bool:
    if not len(values) or not SERIAL_DAYS[0] <= values.min() <= values.max() < SERIAL_DAYS[1]:
        return False
    return "date" in name_words(column.name) or bool((values % 1).any())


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
