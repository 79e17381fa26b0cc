"""The edges of some rows, and the facts about them that reasons tell."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Bool, Int

from jaxgad.data.graph.graph import Graph
from jaxgad.triage.calendar import Calendar

MOST_COMPARED = 400

Nodes = Int[np.ndarray, " nodes"]


class RowEdges(NamedTuple):
    """Some of one row's edges, and the node at the other end of each. A self loop counts once."""

    edges: Int[np.ndarray, " edges"]
    others: Int[np.ndarray, " edges"]

    def where(self, chosen: np.ndarray) -> "RowEdges":
        return RowEdges(self.edges[chosen], self.others[chosen])

    def with_any(self, nodes: Nodes) -> "RowEdges":
        return self.where(np.isin(self.others, nodes))


class EdgeFacts:
    """Of a row with a time, they hold only what had happened by then.

    `is_peer` marks the rows that count for what is usual.
    """

    def __init__(
        self,
        graph: Graph,
        rows: Int[np.ndarray, " rows"],
        calendar: Calendar | None,
        is_peer: Bool[np.ndarray, " rows"],
    ) -> None:
        self.graph, self.calendar, self.is_peer = graph, calendar, is_peer
        self.row_times = None if graph.row_times is None else graph.row_times.points
        self.edge_times = None if graph.edge_times is None else graph.edge_times.points
        wanted = np.zeros(graph.num_nodes, bool)
        wanted[graph.nodes_of(rows)] = True
        owners, every = self._edges_of(wanted)
        order = np.argsort(owners, kind="stable")
        owners, every = owners[order], every.where(order)
        self.edges: dict[int, RowEdges] = {}
        for row, node in zip(rows.tolist(), graph.nodes_of(rows), strict=True):
            own = every.where(np.arange(*owners.searchsorted([node, node + 1])))
            if self.row_times is not None and self.edge_times is not None:
                own = own.where(self.edge_times[own.edges] <= self.row_times[row])
            self.edges[row] = own

    def counterparties(self, row: int, among: RowEdges | None = None) -> Nodes:
        others = (self.edges[row] if among is None else among).others
        return np.setdiff1d(others, self.graph.nodes_of(row))

    @cached_property
    def usual_counterparties(self) -> float | None:
        """The median over the peers. Where rows have times, each time would have its own."""
        return (
            float(np.median(self.graph.degrees[self.is_peer])) if self.row_times is None else None
        )

    @cached_property
    def usual_busiest_slot(self) -> float | None:
        """The median over the peers of the most edges in one slot."""
        if self.row_times is not None:
            return None
        owners, every = self._edges_of(np.ones(self.graph.num_nodes, bool))
        slots = self.slots(every)
        keys, counts = np.unique(
            owners.astype(np.int64) << 32 | (slots - slots.min()) & 0xFFFFFFFF, return_counts=True
        )
        most = np.zeros(self.graph.num_nodes, int)
        np.maximum.at(most, keys >> 32, counts)
        return float(np.median(most[self.is_peer]))

    def slots(self, own: RowEdges) -> Int[np.ndarray, " edges"]:
        assert self.calendar is not None and self.graph.edge_times is not None
        return self.calendar.slots_of(self.graph.edge_times, own.edges)

    def in_busiest_slot(self, own: RowEdges) -> Bool[np.ndarray, " edges"]:
        """The edges of the busiest slot, and of one beside it if the rush runs over."""
        if self.calendar is None:
            return np.zeros(len(own.edges), bool)
        slots = self.slots(own)
        most = is_commonest(slots)
        beside = np.isin(slots, np.r_[slots[most][:1] - 1, slots[most][:1] + 1])
        beside[beside] = is_commonest(slots[beside])
        rest = slots[~most & ~beside]
        pace = len(rest) / max(len(np.unique(rest)), 1)
        return most | beside if beside.sum() >= max(2, most.sum() / 2, 2 * pace) else most

    def ring(self, row: int) -> tuple[Nodes, int]:
        """The largest k for which some counterparties each deal with k of them, and those."""
        others = self.counterparties(row)
        others = others[np.argsort(self.graph.degrees[others], kind="stable")[:MOST_COMPARED]]
        if len(others) < 2:
            return others[:0], 0
        linked = self._links_among(others, row)
        counts, left, best, tightness = linked.sum(1), np.ones(len(others), bool), others[:0], 0
        while left.any():
            if (least := counts[left].min()) > tightness:
                best, tightness = others[left], int(least)
            loose = left & (counts <= tightness)
            left, counts = left & ~loose, counts - linked[loose].sum(0)
        return best, tightness

    def _links_among(self, nodes: Nodes, row: int) -> Bool[np.ndarray, "nodes nodes"]:
        if self.row_times is None or self.edge_times is None:
            return self.graph.neighbours[nodes][:, nodes].toarray()
        numbers = self._first_edges[nodes][:, nodes].toarray()
        linked = (numbers > 0) & (self.edge_times[numbers - 1] <= self.row_times[row])
        np.fill_diagonal(linked, False)
        return linked | linked.T

    @cached_property
    def _first_edges(self) -> sp.csr_array:
        """For each source and target, the number from 1 of their earliest edge."""
        graph, by_time = self.graph, np.argsort(np.asarray(self.edge_times), kind="stable")
        pairs = (graph.src.astype(np.int64) << 32 | graph.dst)[by_time]
        first = by_time[np.unique(pairs, return_index=True)[1]]
        ends = graph.src[first], graph.dst[first]
        return sp.csr_array((first + 1, ends), shape=(graph.num_nodes,) * 2)

    def _edges_of(self, wanted: Bool[np.ndarray, " nodes"]) -> tuple[Nodes, RowEdges]:
        """The edges of these nodes, each with the node that it belongs to."""
        src, dst = self.graph.src, self.graph.dst
        sent, received = np.flatnonzero(wanted[src]), np.flatnonzero(wanted[dst] & (src != dst))
        owners, others = np.r_[src[sent], dst[received]], np.r_[dst[sent], src[received]]
        return owners, RowEdges(np.r_[sent, received], others)


def is_commonest(values: np.ndarray) -> Bool[np.ndarray, " values"]:
    distinct, counts = np.unique(values, return_counts=True)
    return np.isin(values, distinct[counts.argmax()] if len(values) else [])
