"""A temporal graph in TGTOD's terms: nodes numbered in order of id, and times in slots.

In the stationary setting slot k is [k, k + 1), as in the paper. In the non-stationary one it is
(k - 1, k]: it is complete at step k, which is when a row may first see it.
"""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxgad.base.errors import InputError
from jaxgad.base.limits import LIMITS
from jaxgad.data.features.amounts import edge_amounts
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.slots import Slots


@dataclass(frozen=True, eq=False)
class Timeline:
    """`rows` are the graph's rows that it covers, and `row_steps` is None if it is stationary."""

    ids: Shaped[np.ndarray, " nodes"]
    src: Int[np.ndarray, " edges"]
    dst: Int[np.ndarray, " edges"]
    steps: Float[np.ndarray, " edges"]
    amounts: dict[str, Float[np.ndarray, " edges"]]
    rows: Int[np.ndarray, " rows"]
    row_nodes: Int[np.ndarray, " rows"]
    row_steps: Float[np.ndarray, " rows"] | None

    @property
    def stationary(self) -> bool:
        return self.row_steps is None

    @property
    def edge_slots(self) -> Float[np.ndarray, " edges"]:
        return np.floor(self.steps) if self.stationary else np.ceil(self.steps)

    @property
    def slots(self) -> int:
        rows = 0 if self.row_steps is None else np.ceil(self.row_steps.max())
        return int(max(self.edge_slots.max(initial=0), rows)) + 1

    def through(self, chosen: np.ndarray) -> "Timeline":
        """All that is known at the time of the last of the chosen rows of the graph."""
        if self.row_steps is None:
            return self
        end = self.row_steps[chosen[self.rows]].max()
        edges, rows = self.steps <= end, self.row_steps <= end
        return replace(
            self,
            src=self.src[edges],
            dst=self.dst[edges],
            steps=self.steps[edges],
            amounts={name: values[edges] for name, values in self.amounts.items()},
            rows=self.rows[rows],
            row_nodes=self.row_nodes[rows],
            row_steps=self.row_steps[rows],
        )


def make_timeline(graph: Graph, slots: Slots) -> Timeline:
    times = graph.check_timed("TGTOD")
    order = graph.id_order if graph.row_nodes is None else np.argsort(graph.nodes)
    number = np.empty(graph.num_nodes, np.int32)
    number[order] = np.arange(graph.num_nodes)
    if graph.row_times is None:
        steps, row_steps = slots.steps(times, times.points.min()), None
    else:
        steps, row_steps = (slots.steps(t, slots.origin) for t in (times, graph.row_times))
        first = np.floor(min(steps.min(), row_steps.min()))
        steps, row_steps = steps - first, row_steps - first
    timeline = Timeline(
        ids=graph.nodes[order],
        src=number[graph.src],
        dst=number[graph.dst],
        steps=steps,
        amounts=edge_amounts(graph) | dict(graph.edge_codes),
        rows=np.arange(graph.num_rows),
        row_nodes=number if graph.row_nodes is None else number[graph.row_nodes],
        row_steps=row_steps,
    )
    if timeline.slots > LIMITS["slots"]:
        raise InputError(
            f"Slots of {slots} cut the times from {times.values.min()} to {times.values.max()} "
            f"into {timeline.slots:,} slots; the limit is {LIMITS['slots']:,}. Train with a wider "
            "--slot, or mend any stray time."
        )
    return timeline
