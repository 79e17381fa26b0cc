"""The time slots that reasons and timelines speak of: the detector's own, or else round ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxgad.data.graph.slots import Slots, fit_slots
from jaxgad.data.graph.times import Times, round_width
from jaxgad.triage.result import Result


@dataclass(frozen=True)
class Calendar:
    """Where rows have times, a slot includes its end instead of its start."""

    slots: Slots
    includes_end: bool

    @classmethod
    def of(cls, result: Result) -> "Calendar | None":
        graph = result.graph
        if graph.edge_times is None or not graph.num_edges:
            return None
        first, by_row = float(graph.edge_times.points.min()), graph.row_times is not None
        if (own := result.detector.slots()) is not None:
            return cls(own if by_row else replace(own, origin=first), by_row)
        (first, last), points = graph.edge_times.period, graph.edge_times.points
        slots = fit_slots(None, graph, np.inf)
        if last - first < np.ptp(points):  # A stray time must not widen the slots.
            slots = replace(slots, width=round_width(last - first, slots.timed))
        start = first // slots.width * slots.width if slots.timed else first
        return cls(replace(slots, origin=start), by_row)

    def slots_of(self, times: Times, chosen: Any = slice(None)) -> Int[np.ndarray, " chosen"]:
        steps = self.slots.steps(times.take(chosen), self.slots.origin)
        return (np.ceil(steps) - 1 if self.includes_end else np.floor(steps)).astype(np.int64)

    def start(self, slot: int) -> Any:
        return self.time(self.slots.origin + slot * self.slots.width)

    def time(self, point: float) -> Any:
        return np.datetime64(round(point * 1e6), "us") if self.slots.timed else float(point)
