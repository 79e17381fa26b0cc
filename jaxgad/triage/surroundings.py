"""The part of a graph around some rows, in which a cause can be undone and the rows rescored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int

from jaxgad.data.graph.columns import Categories, Columns
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.randomness import stream
from jaxgad.triage.reason import Reason

# What rescoring may cost, in edges. A graph that costs less is rescored whole, and so exactly.
BUDGET, HOPS = 500_000, 3
NODE_COST, VALUE_COST = 10, 0.25
PLACEBO_EDGES = 3


@dataclass(frozen=True, eq=False)
class Undo:
    """Changes to one row and its edges. Amounts go by (edge, column)."""

    numbers: Mapping[int, float] = field(default_factory=dict)
    categories: Mapping[str, int] = field(default_factory=dict)
    dropped: Sequence[int] | np.ndarray = ()
    amounts: Mapping[tuple[int, int], float] = field(default_factory=dict)


class Suspicion(NamedTuple):
    """A possible cause. Those of one `trial` are undone together, each for its own row."""

    trial: str
    reason: Reason
    undo: Undo


@dataclass(frozen=True, eq=False)
class Surroundings:
    """`graph` is the part. `rows` and `edges` are the sorted places of its own in the whole."""

    graph: Graph
    rows: Int[np.ndarray, " rows"]
    edges: Int[np.ndarray, " edges"]

    @classmethod
    def of(cls, whole: Graph, chosen: Int[np.ndarray, " chosen"]) -> "Surroundings":
        node_cost = (
            NODE_COST * whole.num_rows + VALUE_COST * whole.features.size
        ) / whole.num_nodes
        edges, nodes = np.arange(whole.num_edges), np.arange(whole.num_nodes)
        if whole.num_edges + node_cost * whole.num_nodes > BUDGET:
            edges = _nearest_edges(whole, whole.nodes_of(chosen), node_cost)
            nodes = np.unique(np.r_[whole.nodes_of(chosen), whole.src[edges], whole.dst[edges]])
        return cls(whole.part(nodes, edges), whole.rows_of(nodes), edges)

    def without_far_edges(self, chosen: Int[np.ndarray, " chosen"], seed: int) -> Graph:
        """The part, less a few random edges that touch none of these rows of the whole graph."""
        graph = self.graph
        nodes = graph.nodes_of(self.rows.searchsorted(chosen))
        far = self.edges[~np.isin(graph.src, nodes) & ~np.isin(graph.dst, nodes)]
        dropped = stream("placebo", seed).permutation(far)[:PLACEBO_EDGES]
        return self.undone({int(chosen[0]): Undo(dropped=dropped)})

    def undone(self, undos: Mapping[int, Undo]) -> Graph:
        """The part, with these rows of the whole graph changed."""
        graph = self.graph
        if any(undo.numbers or undo.categories for undo in undos.values()):
            own = {int(self.rows.searchsorted(row)): undo for row, undo in undos.items()}
            graph = replace(graph, columns=_edited(graph.columns, own))
        if prices := {key: value for u in undos.values() for key, value in u.amounts.items()}:
            assert graph.amounts is not None
            (edges, columns), numbers = np.transpose(list(prices)), graph.amounts.numbers.copy()
            here, values = np.isin(edges, self.edges), np.array(list(prices.values()))
            numbers[self.edges.searchsorted(edges[here]), columns[here]] = values[here]
            graph = replace(graph, amounts=replace(graph.amounts, numbers=numbers))
        kept = ~np.isin(self.edges, np.concatenate([undo.dropped for undo in undos.values()]))
        # The first and the last edge set the slots, so they stay.
        kept[_ends_of_time(graph)] = True
        return graph if kept.all() else graph.with_edges(np.flatnonzero(kept))


def _ends_of_time(graph: Graph) -> list[int]:
    if graph.edge_times is None or not graph.num_edges:
        return []
    return [int(graph.edge_times.values.argmin()), int(graph.edge_times.values.argmax())]


def _nearest_edges(graph: Graph, nodes: np.ndarray, node_cost: float) -> Int[np.ndarray, " edges"]:
    """Edges outward from the nodes until the budget is spent. Those of hubs are thinned first."""
    distance = np.full(graph.num_nodes, HOPS, np.int8)
    distance[nodes] = 0
    for hop in range(1, HOPS):
        reached = graph.neighbours[np.flatnonzero(distance == hop - 1)].indices
        distance[reached] = np.minimum(distance[reached], hop)
    level = distance[graph.src] + distance[graph.dst]
    within = np.cumsum(np.bincount(level, minlength=2 * HOPS)).searchsorted(BUDGET)
    edges = np.flatnonzero(level <= min(within, 2 * HOPS - 1))
    busiest = np.maximum(graph.degrees[graph.src[edges]], graph.degrees[graph.dst[edges]])
    crowding = 1 - 1 / (1 + busiest * stream("surroundings").random(len(edges)))
    edges = edges[np.argsort(level[edges] + crowding)[:BUDGET]]
    first_seen = np.unique(np.c_[graph.src[edges], graph.dst[edges]], return_index=True)[1] // 2
    costs = np.cumsum(1 + node_cost * np.bincount(first_seen, minlength=len(edges)))
    return np.union1d(edges[costs <= BUDGET], _ends_of_time(graph)).astype(int)


def _edited(columns: Columns, undos: Mapping[int, Undo]) -> Columns:
    is_sparse = sp.issparse(columns.numbers)
    numbers = sp.lil_array(columns.numbers) if is_sparse else columns.numbers.copy()
    texts = {name: Categories(c.codes.copy(), c.levels) for name, c in columns.categories.items()}
    for row, undo in undos.items():
        if undo.numbers:
            numbers[row, list(undo.numbers)] = list(undo.numbers.values())
        for name, code in undo.categories.items():
            texts[name].codes[row] = code
    return replace(
        columns, numbers=sp.csr_array(numbers) if is_sparse else numbers, categories=texts
    )
