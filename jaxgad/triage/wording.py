"""Figures and lists as an analyst would write them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxgad.data.graph.events import TICKS
from jaxgad.data.graph.times import DAY, HOUR

UNITS = {"day": DAY, "hour": HOUR, "minute": 60}


def figure(value: Any) -> str:
    """
    >>> [figure(value) for value in (1234567.8, 0.012345, 12.0, np.datetime64("2024-03-01T00:00"))]
    ['1,234,568', '0.01235', '12', '2024-03-01']
    """
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, unit="auto")).replace("T", " ")
    if isinstance(value, str):
        return repr(value[:60])
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def moment(time: Any) -> str:
    """A time with all its digits."""
    return figure(time) if isinstance(time, np.datetime64) else f"time {time:,.15g}"


def listing(names: Sequence[object], most: int = 3) -> str:
    """
    >>> listing("abcde")
    'a, b, c and 2 more'
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(str(name)[:60] for name in names[:most]) + more


def counted(count: float, one: str, several: str | None = None) -> str:
    return f"{count:,.0f} {one if count == 1 else several or one + 's'}"


def duration(ticks: int, in_seconds: bool = True) -> str:
    """Rounded up, so that "within" it is true.

    >>> [duration(seconds * TICKS) for seconds in (1, 810, 3600, 7 * 86400)]
    ['1 second', '14 minutes', '1 hour', '7 days']
    """
    length = int(ticks) / TICKS
    if not in_seconds:
        return f"{length:,.15g} step" + "s" * (length != 1)
    fitting = (each for each in UNITS.items() if length >= 2 * each[1] or length == each[1])
    unit, seconds = next(fitting, ("second", 1))
    return counted(np.ceil(length / seconds), unit)


def ordinal(number: int) -> str:
    """
    >>> [ordinal(number) for number in (1, 12, 23, 1001)]
    ['1st', '12th', '23rd', '1,001st']
    """
    endings = {} if number % 100 // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number:,}{endings.get(number % 10, 'th')}"
