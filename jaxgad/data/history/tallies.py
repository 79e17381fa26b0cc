"""How many events each entity had before any moment, and their sums, by binary search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxgad.data.graph.events import FOREVER, NEVER, Ticks
from jaxgad.data.graph.keys import BLANK, Keys, positions_in

Moments = Int[np.ndarray, "moments asked"]
Places = Int[np.ndarray, " found"]


class Tally(NamedTuple):
    """For each key that was asked: what came strictly before each of its moments.

    Attributes:
        first, last: the ticks of the first and last event before the first moment; else FOREVER
            and NEVER.
    """

    counts: Int[np.ndarray, "moments asked"]
    sums: Int[np.ndarray, "moments asked values"]
    first: Ticks
    last: Ticks

    @classmethod
    def zeros(cls, moments: int, asked: int, values: int) -> "Tally":
        return cls(
            counts=np.zeros((moments, asked), np.int64),
            sums=np.zeros((moments, asked, values), np.int64),
            first=np.full(asked, FOREVER),
            last=np.full(asked, NEVER),
        )

    def add(self, rows: Places, other: "Tally") -> None:
        self.counts[:, rows] += other.counts
        self.sums[:, rows] += other.sums
        self.first[rows] = np.minimum(self.first[rows], other.first)
        self.last[rows] = np.maximum(self.last[rows], other.last)


class Totals(NamedTuple):
    """Running totals of events that are older than every moment that may be asked."""

    keys: Keys
    tally: Tally

    def look_up(self, places: Places, moments: Moments) -> Tally:
        counts, sums, first, last = self.tally
        return Tally(counts[:, places], sums[:, places], first[places], last[places])

    @classmethod
    def of(cls, sources: Sequence["Source"], values: int) -> "Totals":
        keys = np.unique(np.concatenate([[BLANK], *(each.keys for each in sources)]))
        keys = keys[keys != BLANK]
        return cls(keys, tally(sources, keys, np.full((1, len(keys)), FOREVER), values))


class Index(NamedTuple):
    """Some events, sorted by key and then by time.

    Attributes:
        keys: the distinct ones, sorted.
        ticks: the events' times, in their own order, which is that of time.
        entries: sorted. Each is a key's place times the `stride`, plus an event's row.
        cumulative: the sums of the values of the entries before each one.
    """

    keys: Keys
    ticks: Ticks
    entries: Int[np.ndarray, " events"]
    cumulative: Int[np.ndarray, "bounds values"]

    @classmethod
    def of(cls, keys: Keys, ticks: Ticks, values: Sequence[np.ndarray] = ()) -> "Index":
        distinct, places = np.unique(keys, return_inverse=True)
        entries = places * (len(keys) + 1) + np.arange(len(keys))
        entries.sort()
        cumulative = np.zeros((len(keys) + 1, len(values)), np.int64)
        rows = entries % (len(keys) + 1) if values else None
        for column, each in enumerate(values):
            np.cumsum(each[rows], out=cumulative[1:, column])
        return cls(distinct, ticks, entries, cumulative)

    @property
    def stride(self) -> int:
        return len(self.ticks) + 1

    def look_up(self, places: Places, moments: Moments) -> Tally:
        starts = self.entries.searchsorted(places * self.stride)
        ends = self.entries.searchsorted(places * self.stride + self.ticks.searchsorted(moments))
        first, last = self.ticks[self.entries[[starts, ends[0] - 1]] % self.stride]
        has_any = ends[0] > starts
        return Tally(
            counts=ends - starts,
            sums=self.cumulative.take(ends, axis=0) - self.cumulative.take(starts, axis=0),
            first=np.where(has_any, first, FOREVER),
            last=np.where(has_any, last, NEVER),
        )

    def last_rows(self, keys: Keys, before: Ticks) -> Int[np.ndarray, " asked"]:
        """Each key's last event before its moment, or -1."""
        places = np.where(keys == BLANK, -1, positions_in(self.keys, keys))
        ends = self.entries.searchsorted(places * self.stride + self.ticks.searchsorted(before))
        found, rows = np.divmod(self.entries[ends - 1], self.stride)
        return np.where((ends > 0) & (found == places), rows, -1)

    def are_first(self, earlier: Sequence["Source"]) -> Bool[np.ndarray, " events"]:
        """Which events are the first ever with their key."""
        is_new = self.keys != BLANK
        for each in earlier:
            is_new &= positions_in(each.keys, self.keys) < 0
        starts = self.entries.searchsorted(np.flatnonzero(is_new) * self.stride)
        is_first = np.zeros(len(self.ticks), bool)
        is_first[self.entries[starts] % self.stride] = True
        return is_first


Source = Totals | Index


def tally(sources: Sequence[Source], keys: Keys, moments: Moments, values: int = 0) -> Tally:
    """Over all the sources. A blank key has no events."""
    total = Tally.zeros(len(moments), len(keys), values)
    # Sorted keys are found several times faster.
    order = np.argsort(keys)
    order = order[keys[order] != BLANK]
    ordered = keys[order]
    for source in sources:
        places = positions_in(source.keys, ordered)
        if len(rows := order[places >= 0]):
            total.add(rows, source.look_up(places[places >= 0], moments[:, rows]))
    return total
