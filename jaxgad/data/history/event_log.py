"""Events as whole numbers, whose sums are exact however the table is cut into files."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.data.graph.events import Ticks
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.keys import Keys, entity_keys, id_keys, mixed
from jaxgad.data.history.layout import Layout, column_values

# A measure is about the logarithm of an amount, in steps of 1/4096. Zero and debits have one too.
STEPS, SMALL_AMOUNT, LARGEST, MISSING = 4096, 0.01, 60, -(2**31)


class EventLog(NamedTuple):
    """`ids` are keys of the events' ids or, if they have none, of their content."""

    ids: Keys
    ticks: Ticks
    entities: Int[np.ndarray, "columns events"]
    measures: Int[np.ndarray, "measures events"]

    @classmethod
    def of(cls, graph: Graph, layout: Layout) -> "EventLog":
        """In the order of the graph's rows."""
        entities = np.stack([entity_keys(each) for each in layout.entity_columns(graph)])
        assert graph.events is not None
        ticks = graph.events.ticks if layout.is_timed else np.zeros(graph.num_rows, np.int64)
        log = cls(ticks, ticks, entities, _measures(graph, layout))
        has_ids = "event" in graph.options
        return log._replace(ids=id_keys(graph.nodes) if has_ids else _counted(log.contents()))

    @classmethod
    def concatenated(cls, logs: Sequence["EventLog"]) -> "EventLog":
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*logs, strict=True)))

    @property
    def size(self) -> int:
        return len(self.ids)

    def take(self, rows: Any) -> "EventLog":
        return EventLog(*(np.ascontiguousarray(each[..., rows]) for each in self))

    def contents(self) -> Keys:
        keys = self.ticks
        for column in (*self.entities, *self.measures):
            keys = mixed(keys, column)
        return keys

    def time_order(self) -> Int[np.ndarray, " events"]:
        """Events of one instant go by id, so that the order of the file's rows does not matter."""
        order = np.argsort(self.ticks, kind="stable")
        is_same = np.diff(self.ticks[order]) == 0
        is_tied = np.append(is_same, False)
        is_tied[1:] |= is_same
        tied = order[is_tied]
        order[is_tied] = tied[np.lexsort((self.ids[tied], self.ticks[tied]))]
        return order

    def logarithms(self) -> Float[np.ndarray, "measures events"]:
        return np.where(self.measures == MISSING, np.nan, self.measures / STEPS)


def amount_of(logarithm: float, measure: Sequence[str]) -> float:
    """The amount, or the ratio, that has this logarithm."""
    return float(np.exp(logarithm) if len(measure) > 1 else np.sinh(logarithm) * SMALL_AMOUNT)


def logarithm_of(amounts: Float[np.ndarray, "*events"]) -> Float[np.ndarray, "*events"]:
    with np.errstate(over="ignore"):
        return np.arcsinh(np.divide(amounts, SMALL_AMOUNT, dtype=float)).clip(-LARGEST, LARGEST)


def _measures(graph: Graph, layout: Layout) -> Int[np.ndarray, "measures events"]:
    logarithms = {name: logarithm_of(column_values(graph, name)) for name in layout.amounts}
    measures = np.empty((len(layout.measures), graph.num_rows), np.int32)
    for row, (first, *divisors) in zip(measures, layout.measures, strict=True):
        values = logarithms[first] - sum(logarithms[name] for name in divisors)
        row[:] = np.where(np.isnan(values), MISSING, np.round(values * STEPS))
    return measures


def _counted(keys: Keys) -> Keys:
    """Each repeat of a key gets the next number."""
    order = np.argsort(keys, kind="stable")
    counted, ordered = keys.copy(), keys[order]
    counted[order] += np.arange(len(keys)) - ordered.searchsorted(ordered)
    return counted
