"""What a graph has in place of edges where its rows are events, such as payments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, Shaped

from jaxgad.base.errors import InputError
from jaxgad.data.graph.times import DAY, Times

EVENT = "event"
# Times are compared as whole ticks, so that a day scores the same alone as within its table.
TICKS = 1_000_000
NEVER, FOREVER = -(2**62), 2**62

Ticks = Int[np.ndarray, " events"]


class EntityColumn(NamedTuple):
    """A column that names a user, a card or the like. Columns of one kind share their `ids`.

    Attributes:
        codes: each event's position in `ids`, or -1 where its cell is blank.
    """

    name: str
    kind: str
    ids: Shaped[np.ndarray, " entities"]
    codes: Int[np.ndarray, " events"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Events:
    """The entities and the time of each row.

    Attributes:
        amounts: those of the graph's columns that hold quantities, money first.
        label_delay: the ticks from an event until its label is known, unless that is stated.
        stated_known_at: when each label became known, or NEVER where that is not stated.
        overturned_known_at: the same for an opposite label before it; FOREVER if there was none.
    """

    entities: Sequence[EntityColumn]
    times: Times | None
    amounts: Sequence[str]
    label_delay: int = 0
    stated_known_at: Ticks | None = None
    overturned_known_at: Ticks | None = None

    @cached_property
    def ticks(self) -> Ticks:
        """All zero in a table without times."""
        count = len(self.entities[0].codes)
        return np.zeros(count, np.int64) if self.times is None else ticks_of(self.times)

    @property
    def known_at(self) -> Ticks:
        return when_known(self.ticks, self.stated_known_at, self.label_delay)

    def take(self, rows: Any) -> "Events":
        stated, overturned = self.stated_known_at, self.overturned_known_at
        return replace(
            self,
            entities=[each._replace(codes=each.codes[rows]) for each in self.entities],
            times=self.times and self.times.take(rows),
            stated_known_at=None if stated is None else stated[rows],
            overturned_known_at=None if overturned is None else overturned[rows],
        )


def ticks_of(times: Times) -> Ticks:
    """Microseconds since 1970, or millionths of a step."""
    if times.values.dtype.kind == "M":
        return times.values.astype("datetime64[us]", copy=False).view(np.int64)
    ticks = times.values * (TICKS / (times.ticks_per_second or 1.0))
    if np.abs(ticks).max(initial=0) >= FOREVER / 4:
        raise InputError(
            f"Times up to {np.abs(times.values).max():.3g} are too large for their unit. Name it "
            "with --time-unit."
        )
    return np.round(ticks).astype(np.int64)


def when_known(ticks: Ticks, stated: Ticks | None, delay: int) -> Ticks:
    """A label table that only repeats the event's own time or day does not date its label."""
    if stated is None:
        return ticks + delay
    is_later = (stated > ticks) & (stated != end_of_day(ticks))
    return np.where(is_later, stated, np.maximum(stated, ticks + delay))


def end_of_day(ticks: Ticks) -> Ticks:
    return (ticks // (DAY * TICKS) + 1) * (DAY * TICKS) - 1
