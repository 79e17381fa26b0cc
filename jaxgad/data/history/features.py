"""All the features of a graph's events, in blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.base.threads import in_threads
from jaxgad.data.graph.events import Ticks
from jaxgad.data.graph.graph import Graph
from jaxgad.data.history.cases import cases
from jaxgad.data.history.event_log import EventLog
from jaxgad.data.history.feature_groups import FeatureGroup
from jaxgad.data.history.flows import flows
from jaxgad.data.history.habits import habits
from jaxgad.data.history.history import History
from jaxgad.data.history.own_columns import OwnColumns
from jaxgad.data.history.whole_table import whole_table

# Features exist for one block at a time.
BLOCK_EVENTS = 2**15

Rows = Int[np.ndarray, " chosen"]
Matrix = Float[np.ndarray, "chosen features"]


@dataclass(frozen=True, eq=False)
class EventFeatures:
    """`history` holds the graph's events, and `log` has them in the order of its rows.

    Attributes:
        own: None where nothing was learned. The features are then the surprisals alone.
    """

    graph: Graph
    log: EventLog
    history: History
    own: OwnColumns | None

    def groups(self, rows: Rows, staleness: Ticks | int = 0) -> Iterator[FeatureGroup]:
        """`staleness` hides the labels that became known so shortly before each event."""
        history, log = self.history, self.log.take(rows)
        if history.layout.is_timed:
            yield from (own := list(habits(history, log)))
            yield from flows(history, log)
            if self._with_cases:
                counts = [group.facts["counts"][0] for group in own if group.topic == "pace"]
                yield from cases(history, log, log.ticks - staleness, counts)
        else:
            places = history.segments[0].rows_of(log.ids)
            yield from (_take(group, places) for group in self._whole_table)
        yield from self.own.groups(self.graph, rows, history.layout) if self.own else ()

    def matrix(self, rows: Rows, staleness: Ticks | int = 0) -> "FeatureMatrix":
        return FeatureMatrix.of(list(self.groups(rows, staleness)), len(rows), self.own is not None)

    def in_blocks(self, function: Callable[[Rows], np.ndarray]) -> np.ndarray:
        """Its value for every row. It gets them in order of time, so that look-ups lie close."""
        order = np.argsort(self.log.ticks, kind="stable")
        blocks = np.array_split(order, len(order) // BLOCK_EVENTS + 1)
        self.build_indexes()
        found = np.concatenate(in_threads(function, blocks, len(order)))
        values = np.empty_like(found)
        values[order] = found
        return values

    def build_indexes(self) -> None:
        """Now, and not in each of several threads."""
        if self.history.layout.is_timed:
            self.history.build_indexes()
        else:
            _ = self._whole_table

    @cached_property
    def _with_cases(self) -> bool:
        return (
            self.own is not None or bool(self.history.verdict_totals) or self.history.anomalies > 0
        )

    @cached_property
    def _whole_table(self) -> list[FeatureGroup]:
        return [
            group._replace(features=[each.astype(np.float32) for each in group.features])
            for group in whole_table(self.history, with_cases=self._with_cases)
        ]


class FeatureMatrix(NamedTuple):
    """The groups side by side, after a first column with the sum of their surprisals.

    Attributes:
        bounds: where each group's columns start, and where the last end.
    """

    values: Matrix
    groups: Sequence[FeatureGroup]
    bounds: Int[np.ndarray, " bounds"]

    @classmethod
    def of(cls, groups: Sequence[FeatureGroup], rows: int, with_all: bool) -> "FeatureMatrix":
        columns = [group.features if with_all else () for group in groups]
        surprisals = [group.surprisal for group in groups if group.surprisal is not None]
        every = [sum(surprisals, np.zeros(rows)), *(each for own in columns for each in own)]
        return cls(np.array(every, np.float32).T, groups, np.cumsum([1, *map(len, columns)]))


def _take(group: FeatureGroup, rows: Rows) -> FeatureGroup:
    return group._replace(
        features=[each[rows] for each in group.features],
        facts={name: values[..., rows] for name, values in group.facts.items()},
        surprisal=None if group.surprisal is None else group.surprisal[rows],
    )
