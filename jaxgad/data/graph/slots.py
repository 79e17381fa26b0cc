"""Time slots: their width, and times measured in them."""

import re
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxgad.base.errors import InputError
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.times import DAY, HOUR, Times, round_width

UNITS = {
    "s|secs?|seconds?": 1,
    "mins?|minutes?": 60,
    "h|hrs?|hours?": HOUR,
    "d|days?": DAY,
    "w|weeks?": 7 * DAY,
    "mo|months?": 30 * DAY,
    "y|years?": 365 * DAY,
}
MOST_TICKS = 64


@dataclass(frozen=True)
class Slots:
    """A slot's width, in seconds if `timed` and else in steps, and one slot boundary."""

    width: float
    origin: float
    timed: bool

    def steps(self, times: Times, origin: float) -> Float[np.ndarray, " rows"]:
        """Times as numbers of slots since `origin`."""
        if (times.ticks_per_second is not None) != self.timed:
            kinds = ("plain numbers", "dates or epoch times")
            raise InputError(
                f"The slots are for times that are {kinds[self.timed]}, but a time column holds "
                f"{kinds[not self.timed]}. Write all times alike, or give --time-unit."
            )
        steps = (times.points - origin) / self.width
        # 0.3 / 0.1 must land on a boundary.
        return np.where(np.abs(steps - steps.round()) < 1e-9, steps.round(), steps)

    def __str__(self) -> str:
        if not self.timed:
            return f"{self.width:g}"
        size, unit = next((s, u) for s, u in [(DAY, "d"), (HOUR, "h"), (0, "s")] if self.width >= s)
        return f"{self.width / (size or 1):g}{unit}"


def fit_slots(slot: object, graph: Graph, until: float) -> Slots:
    """Slots for the times up to `until`. Where rows have times, the first row ends a slot."""
    times = graph.check_timed("TGTOD")
    timed = times.ticks_per_second is not None
    edges = times.points[times.points <= until]
    ticks = np.unique(edges if graph.row_times is None else graph.row_times.points)
    ticks = ticks[ticks <= until]
    if slot is not None:
        return Slots(_parse_width(str(slot), times), float(ticks[0]), timed)
    span = ticks[-1] - min(ticks[0], edges.min(initial=ticks[0]))
    tick = np.diff(ticks).min() if len(ticks) > 1 else 0
    # Snapshots keep their own rhythm.
    width = tick if tick and span / tick < MOST_TICKS else round_width(span, timed)
    return Slots(float(width), float(ticks[0]), timed)


def _parse_width(slot: str, times: Times) -> float:
    match = re.fullmatch(r"\s*([\d]*\.?\d+(?:e[+-]?\d+)?)\s*([a-z]*)\s*", slot.lower())
    sizes = [size for unit, size in UNITS.items() if match and re.fullmatch(unit, match[2])]
    if match is None or not 0 < float(match[1]) < np.inf or (match[2] and not sizes):
        raise InputError(
            f"slot is {slot!r}; it must be a positive number, or a duration such as 30min, 12h, "
            "7d, 2w, 1mo or 1y."
        )
    if sizes and times.ticks_per_second is None:
        raise InputError(
            f"slot {slot!r} is a duration, but the times are numbers of no known unit. Give the "
            "slot as a number, or the unit with --time-unit."
        )
    if not sizes and times.values.dtype.kind == "M":
        raise InputError(f"The times are dates, so slot {slot!r} needs a unit, such as {slot}d.")
    return float(match[1]) * (sizes[0] if sizes else 1 / (times.ticks_per_second or 1))
