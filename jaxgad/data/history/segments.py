"""A stretch of an event log, indexed by each entity and by each pair of entities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.base.threads import in_threads
from jaxgad.data.graph.keys import Keys, pair_keys, positions_in
from jaxgad.data.history.event_log import MISSING, STEPS, EventLog
from jaxgad.data.history.layout import Layout
from jaxgad.data.history.tallies import Index, Source, Tally

# An index goes by its entity columns: one, a pair, or none for the whole table.
Columns = tuple[int, ...]
Indexes = Mapping[Columns, Source]


@dataclass(frozen=True, eq=False)
class Segment:
    """`log` is in time order."""

    log: EventLog

    @cached_property
    def _by_id(self) -> tuple[Keys, Int[np.ndarray, " events"]]:
        order = np.argsort(self.log.ids)
        return self.log.ids[order], order

    def rows_of(self, ids: Keys) -> Int[np.ndarray, " asked"]:
        """-1 for an event that is not here."""
        ordered, order = self._by_id
        places = positions_in(ordered, ids)
        return np.where(places < 0, -1, order[places])


def keys_of(log: EventLog, columns: Columns) -> Keys:
    if len(columns) == 2:
        return pair_keys(*(log.entities[column] for column in columns))
    return log.entities[columns[0]] if columns else np.ones(log.size, np.int64)


def value_count(layout: Layout, columns: Columns) -> int:
    """Three sums for each measure, and for an entity its distinct partners in each other column."""
    partners = (len(layout.entities) - 1) * len(columns)
    return 0 if len(columns) == 2 else 3 * len(layout.measures) + partners


def index_log(log: EventLog, layout: Layout, earlier: Sequence[Indexes]) -> dict[Columns, Index]:
    pairs = in_threads(lambda pair: Index.of(keys_of(log, pair), log.ticks), layout.pairs, log.size)
    indexes: dict[Columns, Index] = dict(zip(layout.pairs, pairs, strict=True))
    is_new_pair = {
        frozenset(pair): index.are_first([each[pair] for each in earlier])
        for pair, index in indexes.items()
    }
    moments = []
    for measure in log.measures:
        given = np.where(measure == MISSING, 0, measure)
        moments += [measure != MISSING, given, np.square(given, dtype=np.int64)]

    def index(columns: Columns) -> Index:
        partners = [is_new_pair[frozenset((c, o))] for c in columns for o in layout.others(c)]
        return Index.of(keys_of(log, columns), log.ticks, [*moments, *partners])

    singles: list[Columns] = [(), *((column,) for column in range(len(layout.entities)))]
    return indexes | dict(zip(singles, in_threads(index, singles, log.size), strict=True))


class Moments(NamedTuple):
    """Of the logarithms of one measure. The mean of no values is 0."""

    counts: Int[np.ndarray, "*events"]
    means: Float[np.ndarray, "*events"]
    squared_deviations: Float[np.ndarray, "*events"]

    @classmethod
    def of(cls, sums: Int[np.ndarray, "*events values"], measure: int) -> "Moments":
        counts, totals, squares = (sums[..., 3 * measure + place] for place in range(3))
        means = totals / np.maximum(counts, 1)
        return cls(counts, means / STEPS, np.maximum(squares - means * totals, 0) / STEPS**2)


def in_windows(tally: Tally) -> Tally:
    """From totals before now and before each window's start, to all so far and each window's."""
    for totals in (tally.counts, tally.sums):
        np.subtract(totals[0], totals[1:], out=totals[1:])
    return tally
