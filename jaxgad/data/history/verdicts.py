"""The labels that a model keeps, indexed by entity and by when they became known."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxgad.data.graph.events import Ticks
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN
from jaxgad.data.graph.keys import BLANK, Keys, positions_in
from jaxgad.data.history.tallies import Index

CLASSES = (NORMAL, ANOMALOUS)


class Verdicts(NamedTuple):
    """Labelled events, sorted by `ids`."""

    ids: Keys
    labels: Int[np.ndarray, " events"]
    known_at: Ticks

    @classmethod
    def of(cls, ids: Keys, labels: Int[np.ndarray, " events"], known_at: Ticks) -> "Verdicts":
        """Of several labels for one event, the last counts."""
        rows = np.flatnonzero(labels != UNKNOWN)[::-1]
        rows = rows[np.unique(ids[rows], return_index=True)[1]]
        return cls(ids, labels.astype(np.int8), known_at).take(rows)

    @classmethod
    def none(cls) -> "Verdicts":
        return cls.of(*np.zeros((3, 0), np.int64))

    def take(self, rows: Any) -> "Verdicts":
        return Verdicts(*(each[rows] for each in self))

    def updated(self, newer: "Verdicts") -> "Verdicts":
        """A label that is given again keeps the time at which it first became known."""
        newer = newer.take(self.labels_of(newer.ids) != newer.labels)
        return Verdicts.of(*map(np.concatenate, zip(self, newer, strict=True)))

    def labels_of(self, ids: Keys) -> Int[np.ndarray, " asked"]:
        places = positions_in(self.ids, ids)
        labels = np.full(len(ids), UNKNOWN, np.int8)
        labels[places >= 0] = self.labels[places[places >= 0]]
        return labels

    def indexes(self, entities: Int[np.ndarray, "columns events"], label: int) -> Sequence[Index]:
        """An entity has its verdicts whichever column it stood in, and each of them once."""
        rows = np.flatnonzero(self.labels == label)
        rows = rows[np.argsort(self.known_at[rows])]
        keys = entities[:, rows]
        for column in range(1, len(keys)):
            keys[column, (keys[:column] == keys[column]).any(axis=0)] = BLANK
        known_at = self.known_at[rows]
        return [Index.of(each, known_at) for each in keys] if len(rows) else []
