"""Which of a node's edges stand out: a ring, a burst, repeats, amounts or strangers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxgad.features.amounts import edge_amounts
from jaxgad.reason import Reason
from jaxgad.report.calendar import Calendar
from jaxgad.report.column_causes import ColumnCauses, Rows
from jaxgad.report.surroundings import Suspicion, Undo
from jaxgad.report.wording import counted, figure, listing
from jaxgad.result import Result

# A figure is suspect beyond this quantile of the ordinary nodes' figures.
RARE = 0.95
PRICED = 100_000
ORDINARY_NODES, MOST_COMPARED, MOST_NAMED, LEAST_BURST = 150, 400, 50, 3


class Dealings(NamedTuple):
    """Some of one row's edges, and the node at the other end of each."""

    edges: Int[np.ndarray, " edges"]
    others: Int[np.ndarray, " edges"]

    def where(self, mask: np.ndarray) -> "Dealings":
        return Dealings(self.edges[mask], self.others[mask])


class EdgeCauses:
    """What the `ordinary` rows' edges are like, to hold those of the `top` ones against."""

    def __init__(self, result: Result, top: Rows, ordinary: Rows, columns: ColumnCauses) -> None:
        self.graph, self.scores, self.columns = result.graph, result.scores, columns
        self.calendar, self.reads_slots = Calendar.of(result), result.method == "tgtod"
        self.dealings = self._dealings(np.r_[top, ordinary[:ORDINARY_NODES]])
        theirs = [self.dealings[row] for row in ordinary[:ORDINARY_NODES]]
        measures = {
            "counterparties": lambda each: len(np.unique(each.others)),
            "ring": lambda each: self._tightest(each)[1],
            "burst": lambda each: self._busiest(each).sum(),
            "repeats": lambda each: _commonest(each.others).sum(),
        }
        figures = {name: list(map(measure, theirs)) for name, measure in measures.items()}
        self.usual = {name: np.quantile(f, 0.5, method="lower") for name, f in figures.items()}
        self.rare = {name: np.quantile(f, RARE, method="lower") for name, f in figures.items()}
        self.prices, edges = (
            {},
            np.arange(0, self.graph.num_edges, self.graph.num_edges // PRICED + 1),
        )
        calm = np.setdiff1d(edges, np.concatenate([self.dealings[row].edges for row in top]))
        for name, values in edge_amounts(self.graph).items():
            sample = values[calm if len(calm) > len(edges) / 10 else edges]
            if np.isfinite(sample).any():
                self.prices[name] = np.quantile(sample[np.isfinite(sample)], [0.5, 0.99])

    def suspicions(self, row: int) -> Iterator[Suspicion]:
        """An edge counts toward one cause only: the first that claims it."""
        left = self.dealings[row]
        finders = (
            self._loops,
            self._ring,
            self._burst,
            self._repeats,
            self._amounts,
            self._strangers,
        )
        for find in finders:
            if len(left.edges) and (found := find(row, left)) is not None:
                yield found
                left = left.where(~np.isin(left.edges, found.undo.dropped))

    def nothing(self, row: int) -> Reason:
        count, usual = len(np.unique(self.dealings[row].others)), self.usual["counterparties"]
        has, text = counted(count, "counterparty", "counterparties"), "no single cause"
        if not usual / 2 < count < 2 * usual and count != usual:
            text += f"; it has {has}, against {usual:,} usually"
        return Reason(kind="none", text=text, value=count, usual=int(usual))

    def _loops(self, row: int, own: Dealings) -> Suspicion | None:
        loops = own.where(own.others == self.graph.nodes_of(row))
        text = f"{counted(len(loops.edges), 'edge')} to itself"
        return (
            self._suspect("loops", text, loops, value=len(loops.edges))
            if len(loops.edges)
            else None
        )

    def _ring(self, row: int, own: Dealings) -> Suspicion | None:
        members, tightness = self._tightest(own)
        if tightness <= self.rare["ring"]:
            return None
        ring = own.where(np.isin(own.others, members))
        text = f"in a ring with {len(members):,} nodes that also deal with each other"
        return self._suspect("ring", text, ring, value=len(members))

    def _burst(self, row: int, own: Dealings) -> Suspicion | None:
        burst, usual = own.where(self._busiest(own)), self.usual["burst"]
        count, others = len(burst.edges), own.where(~np.isin(own.edges, burst.edges))
        if count < LEAST_BURST or count <= max(
            self.rare["burst"], 1.5 * self._busiest(others).sum()
        ):
            return None
        text = f"a burst of {count:,} edges, against {usual:,} in a usual node's busiest slot"
        return self._suspect("burst", text, burst, value=count, usual=int(usual))

    def _repeats(self, row: int, own: Dealings) -> Suspicion | None:
        repeats = own.where(_commonest(own.others))
        if (count := len(repeats.edges)) < LEAST_BURST or count <= self.rare["repeats"]:
            return None
        text = f"{count:,} edges with one counterparty"
        undo = Undo(dropped=repeats.edges[1:])
        return self._suspect("repeats", text, repeats, undo, value=count)

    def _amounts(self, row: int, own: Dealings) -> Suspicion | None:
        for column, (name, values) in enumerate(edge_amounts(self.graph).items()):
            usual, rare = self.prices.get(name, (0, np.inf))
            large = own.where(values[own.edges] > rare)
            if len(large.edges):
                large = large.where(np.argsort(-values[large.edges], kind="stable"))
                most = float(values[large.edges[0]])
                text = (
                    f"{counted(len(large.edges), 'edge')} with {name} up to {figure(most)}, "
                    f"against {figure(usual)} usually"
                )
                undo = Undo(amounts={(edge, column): usual for edge in large.edges.tolist()})
                facts = {"columns": (name,), "value": most, "usual": float(usual)}
                return self._suspect("amounts", text, large, undo, **facts)
        return None

    def _strangers(self, row: int, own: Dealings) -> Suspicion | None:
        others, usual = np.unique(own.others), int(self.usual["counterparties"])
        count, odd, trait = len(others), np.zeros(len(others), bool), "unlike it"
        if self.graph.row_nodes is None and count <= MOST_COMPARED:
            distances = self.columns.distances(row, others)
            others, distances = others[np.argsort(-distances)], -np.sort(-distances)
            odd = distances > max(
                np.quantile(self.columns.usual_distances, RARE), 1.5 * distances[-1]
            )
            if not odd.any():
                odd, trait = self.scores[others] > self.scores[row], "with a higher score"
        if count > self.rare["counterparties"] and count > 2 * usual:
            odd = np.arange(count) < count - max(usual, 1)
            text = f"{counted(count, 'counterparty', 'counterparties')}, against {usual:,} usually"
        elif odd.any():
            text = f"linked to {counted(odd.sum(), 'node')} {trait}"
        else:
            return None
        chosen = own.where(np.isin(own.others, others[odd]))
        return self._suspect("counterparties", text, chosen, value=count, usual=usual)

    def _suspect(
        self, kind: Any, text: str, own: Dealings, undo: Undo | None = None, **facts: Any
    ) -> Suspicion:
        """The reason names the counterparties, and the slot if most of the edges share one."""
        ids = list(dict.fromkeys(self.graph.nodes[own.others].tolist()))
        busiest, times = own.edges[self._busiest(own)], self.graph.edge_times
        # TGTOD reads each slot by itself. To the others, only a rush has a time.
        timely = len(busiest) >= LEAST_BURST or self.reads_slots
        if self.calendar and times and timely and 2 * len(busiest) > len(own.edges):
            slots = self.calendar.slots_of(times, busiest)
            start, end = facts["period"] = tuple(
                map(self.calendar.start, (min(slots), max(slots) + 1))
            )
            text += f", from {figure(start)} to {figure(end)}"
        named = tuple(ids[:MOST_NAMED])
        reason = Reason(kind=kind, text=f"{text} ({listing(ids)})", counterparties=named, **facts)
        return Suspicion(kind, reason, undo or Undo(dropped=own.edges))

    def _tightest(self, own: Dealings) -> tuple[Rows, int]:
        """The largest k for which some counterparties each deal with k of them, and those."""
        others = np.unique(own.others)
        others = others[np.argsort(self.graph.degrees[others], kind="stable")[:MOST_COMPARED]]
        if len(others) < 2:
            return others[:0], 0
        linked = self.graph.neighbours[others][:, others].toarray()
        counts, left, best, tightness = linked.sum(1), np.ones(len(others), bool), others[:0], 0
        while left.any():
            if (least := counts[left].min()) > tightness:
                best, tightness = others[left], int(least)
            loose = left & (counts <= tightness)
            left, counts = left & ~loose, counts - linked[loose].sum(0)
        return best, tightness

    def _busiest(self, own: Dealings) -> np.ndarray:
        """The edges of the busiest slot, and of one beside it if the rush runs over."""
        if self.calendar is None or self.graph.edge_times is None:
            return np.zeros(len(own.edges), bool)
        slots = self.calendar.slots_of(self.graph.edge_times, own.edges)
        most = _commonest(slots)
        beside = np.isin(slots, np.r_[slots[most][:1] - 1, slots[most][:1] + 1])
        beside[beside] = _commonest(slots[beside])
        stands_out = beside.sum() >= max(2, most.sum() / 2, 2 * self._pace(slots[~most & ~beside]))
        return most | beside if stands_out else most

    @staticmethod
    def _pace(slots: np.ndarray) -> float:
        """The mean number of edges in a slot that has any."""
        return len(slots) / max(len(np.unique(slots)), 1)

    def _dealings(self, rows: Rows) -> dict[int, Dealings]:
        """Each row's edges, but for any that are later than the row."""
        graph, wanted = self.graph, np.zeros(self.graph.num_nodes, bool)
        wanted[graph.nodes_of(rows)] = True
        sent, received = (np.flatnonzero(wanted[ends]) for ends in (graph.src, graph.dst))
        received = received[graph.src[received] != graph.dst[received]]
        owners = np.r_[graph.src[sent], graph.dst[received]]
        order = np.argsort(owners, kind="stable")
        every = Dealings(np.r_[sent, received], np.r_[graph.dst[sent], graph.src[received]])
        every, owners, found = every.where(order), owners[order], {}
        times = (
            graph.row_times
            and graph.edge_times
            and (graph.row_times.points, graph.edge_times.points)
        )
        for row, node in zip(rows.tolist(), graph.nodes_of(rows), strict=True):
            own = every.where(np.arange(*owners.searchsorted([node, node + 1])))
            found[row] = own.where(times[1][own.edges] <= times[0][row]) if times else own
        return found


def _commonest(values: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    return np.isin(values, distinct[counts.argmax()] if len(values) else [])
