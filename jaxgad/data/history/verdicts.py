"""The labels that a model keeps, indexed by entity and by when they became known."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxgad.data.graph.events import NEVER, Ticks
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN
from jaxgad.data.graph.keys import BLANK, Keys
from jaxgad.data.history.tallies import Index

CLASSES = (NORMAL, ANOMALOUS)


class LabelIndexes(NamedTuple):
    """For one class and each entity column: when its labels were given, and when taken back."""

    given: Sequence[Index]
    overturned: Sequence[Index]


class Verdicts(NamedTuple):
    """Labels, sorted by their events' `ids` and then by time. Each overturns any before it."""

    ids: Keys
    labels: Int[np.ndarray, " verdicts"]
    known_at: Ticks

    @classmethod
    def of(cls, ids: Keys, labels: Int[np.ndarray, " verdicts"], known_at: Ticks) -> "Verdicts":
        """Of several for one event and time, the last counts. A repeated label is no news."""
        found = cls(ids, labels.astype(np.int8), known_at).take(labels != UNKNOWN)
        if (found := found.take(np.argsort(found.ids, kind="stable"))).are_last.all():
            return found
        found = found.take(np.lexsort((found.known_at, found.ids)))
        found = found.take(found.are_last | (found.known_at != np.roll(found.known_at, -1)))
        return found.take(np.roll(found.are_last, 1) | (found.labels != np.roll(found.labels, 1)))

    @classmethod
    def none(cls) -> "Verdicts":
        return cls.of(*np.zeros((3, 0), np.int64))

    def take(self, rows: Any) -> "Verdicts":
        return Verdicts(*(each[rows] for each in self))

    @property
    def are_last(self) -> Bool[np.ndarray, " verdicts"]:
        is_last = np.ones(len(self.ids), bool)
        is_last[:-1] = self.ids[1:] != self.ids[:-1]
        return is_last

    def updated(self, newer: "Verdicts") -> "Verdicts":
        return Verdicts.of(*map(np.concatenate, zip(self, newer, strict=True)))

    def labels_of(self, ids: Keys) -> Int[np.ndarray, " asked"]:
        return self._last(self.labels, ids, UNKNOWN)

    def last_known_at(self, ids: Keys) -> Ticks:
        return self._last(self.known_at, ids, NEVER)

    def _last(self, values: np.ndarray, ids: Keys, absent: int) -> np.ndarray:
        found, places = np.full(len(ids), absent, values.dtype), self.ids.searchsorted(ids, "right")
        is_here = places > 0
        is_here[is_here] = self.ids[places[is_here] - 1] == ids[is_here]
        found[is_here] = values[places[is_here] - 1]
        return found

    def indexes(self, entities: Int[np.ndarray, "columns verdicts"], label: int) -> LabelIndexes:
        is_overturning = ~np.roll(self.are_last, 1)
        return LabelIndexes(
            given=self._indexes(entities, np.flatnonzero(self.labels == label)),
            overturned=self._indexes(
                entities, np.flatnonzero(is_overturning & (self.labels != label))
            ),
        )

    def _indexes(
        self, entities: Int[np.ndarray, "columns verdicts"], rows: Int[np.ndarray, " chosen"]
    ) -> Sequence[Index]:
        """An entity has its verdicts whichever column it stood in, and each of them once."""
        rows = rows[np.argsort(self.known_at[rows])]
        keys = entities[:, rows]
        for column in range(1, len(keys)):
            keys[column, (keys[:column] == keys[column]).any(axis=0)] = BLANK
        known_at = self.known_at[rows]
        return [Index.of(each, known_at) for each in keys] if len(rows) else []
