"""The relational profile: what a node's edges tell of it. Any method can read it.

Every statistic is on a logarithmic scale or is a share, and depends only on the node's connected
component. One that a node has no edges for is NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from jaxgad.data.features.amounts import Amounts, edge_amounts
from jaxgad.data.features.batches import links_of
from jaxgad.data.features.flows import EdgeCategory
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.periods import Period
from jaxgad.data.graph.times import DAY
from jaxgad.nn.aggregates import neighbour_mean

Statistics = dict[str, Float[np.ndarray, " nodes"]]
EdgeValues = Float[np.ndarray, " edges"]

DAMPING, PAGERANK_STEPS, MOST_AMOUNTS = 0.85, 12, 8
# Amounts and times are logarithmic above these shares of the median amount and of the period.
LEAST_AMOUNT, SHORTEST_TIME = 1e-2, 1e-8
# Edges at one counterparty coincide if they are less than this share of the period apart.
COINCIDENCE = 1e-4


@dataclass(frozen=True)
class RelationalProfile:
    """What the statistics take from the fitted graph. Without `directed`, edges are bare links."""

    directed: bool
    amounts: Amounts = Amounts()
    categories: Sequence[EdgeCategory] = ()
    period: Period | None = None

    @classmethod
    def of(cls, graph: Graph, directed: bool) -> "RelationalProfile":
        if not directed:
            return cls(directed)
        amounts = Amounts.of(edge_amounts(graph)).widest(graph, MOST_AMOUNTS)
        period = Period.of(graph.without_loops().edge_times)
        return cls(
            directed,
            amounts,
            EdgeCategory.all_of(graph),
            period if period and period.step else None,
        )

    def __call__(self, graph: Graph) -> Statistics:
        sizes = np.bincount(graph.components)[graph.components]
        found = {"counterparties": np.log1p(graph.degrees), "component size": np.log(sizes)}
        if self.directed:
            graph = graph.without_loops()
            sides = {
                "out": Side(graph.src, graph.dst, graph.num_nodes),
                "in": Side(graph.dst, graph.src, graph.num_nodes),
            }
            found |= _directions(graph, sides) | self._amounts(graph, sides)
            found |= self._categories(graph, sides) | self._times(graph, sides)
        return {name: values.astype(np.float32) for name, values in found.items()}

    def _amounts(self, graph: Graph, sides: dict[str, "Side"]) -> Statistics:
        found: Statistics = {}
        for (name, given), size in zip(
            edge_amounts(graph, self.amounts.names).items(), self.amounts.sizes, strict=True
        ):
            values = np.arcsinh(np.where(np.isfinite(given), given, np.nan) / (LEAST_AMOUNT * size))
            for (direction, side), other in zip(
                sides.items(), reversed(sides.values()), strict=True
            ):
                found |= side.summary(f"{direction} {name}", values)
                gaps = values - other.mean(values)[side.others]
                found[f"{direction} {name} over the counterparty's"] = side.mean(gaps)
        return found

    def _categories(self, graph: Graph, sides: dict[str, "Side"]) -> Statistics:
        total = (sides["out"].counts + sides["in"].counts).clip(1)
        return {
            f"share of {category.name} = {title}": sum(
                side.sum(codes == code) for side in sides.values()
            )
            / total
            for category in self.categories
            for codes in [category.codes(graph)]
            for code, title in enumerate(category.titles)
        }

    def _times(self, graph: Graph, sides: dict[str, "Side"]) -> Statistics:
        if self.period is None:
            return {}
        times = graph.check_timed("This model")
        found: Statistics = {}
        phases = self.period.phases(times)
        by_time = np.argsort(phases, kind="stable")
        gaps = {direction: side.gaps(phases, by_time) for direction, side in sides.items()}
        for (direction, side), theirs in zip(sides.items(), reversed(gaps.values()), strict=True):
            first, last = side.extremes(phases)
            found |= {f"first {direction}": first, f"last {direction}": last}
            found[f"{direction} span"] = _log_time(last - first)
            found |= side.summary(f"{direction} gap", _log_time(gaps[direction]))
            found[f"{direction} gap at the counterparty"] = side.mean(_log_time(theirs))
            found[f"{direction} coincidences"] = side.mean(1.0 * (theirs < COINCIDENCE))
        for end in ("first", "last"):
            found[f"{end} out after {end} in"] = _log_time(found[f"{end} out"] - found[f"{end} in"])
        if self.period.timed and not self.period.discrete:
            angles = 2 * np.pi * (times.points % DAY) / DAY
            found |= {
                f"{f.__name__} of the hour": sides["out"].mean(f(angles)) for f in (np.sin, np.cos)
            }
        return found


class Side:
    """The edges by the node at one of their ends. `others` are the nodes at the other end."""

    def __init__(
        self, nodes: Int[np.ndarray, " edges"], others: Int[np.ndarray, " edges"], size: int
    ) -> None:
        self.nodes, self.others, self.size = nodes, others, size
        self.counts = np.bincount(nodes, minlength=size)

    def sum(self, values: np.ndarray) -> Float[np.ndarray, " nodes"]:
        return np.bincount(self.nodes, values, self.size)

    def mean(self, values: EdgeValues) -> Float[np.ndarray, " nodes"]:
        is_given = ~np.isnan(values)
        counts = self.counts if is_given.all() else self.sum(is_given)
        return self.sum(np.where(is_given, values, 0)) / np.where(counts, counts, np.nan)

    def extremes(self, values: EdgeValues) -> Float[np.ndarray, "2 nodes"]:
        found = np.full((2, self.size), np.nan, values.dtype)
        np.fmin.at(found[0], self.nodes, values)
        np.fmax.at(found[1], self.nodes, values)
        return found

    def summary(self, name: str, values: EdgeValues) -> Statistics:
        mean, (least, most) = self.mean(values), self.extremes(values)
        spread = np.sqrt(self.mean(np.square(values - mean[self.nodes])))
        return {
            f"{name} mean": mean,
            f"{name} spread": spread,
            f"least {name}": least,
            f"most {name}": most,
        }

    def gaps(self, times: EdgeValues, by_time: Int[np.ndarray, " edges"]) -> EdgeValues:
        """For each edge, the time to its node's nearest other edge."""
        keys = self.nodes[by_time].astype(np.int64) << 32 | np.arange(len(times))
        order, nearest = by_time[np.sort(keys) & 0xFFFFFFFF], np.empty(len(times))
        steps = np.where(np.diff(self.nodes[order]) == 0, np.diff(times[order]), np.nan)
        nearest[order] = np.fmin(np.r_[np.nan, steps], np.r_[steps, np.nan])[: len(times)]
        return nearest


def _directions(graph: Graph, sides: dict[str, Side]) -> Statistics:
    shape = (graph.num_nodes,) * 2
    pairs = sp.csr_array((np.ones(graph.num_edges, bool), (graph.src, graph.dst)), shape=shape)
    found, partners = {}, 0
    for (direction, side), links in zip(sides.items(), (pairs, pairs.T.tocsr()), strict=True):
        distinct = np.diff(links.indptr)
        found[f"{direction} counterparties"] = np.log1p(distinct)
        found[f"{direction} repeats"] = np.log(side.counts.clip(1) / distinct.clip(1))
        found[f"{direction} counterparties' degree"] = side.mean(np.log(graph.degrees[side.others]))
        found[f"{direction} PageRank"] = np.log(_pagerank(links))
        partners += distinct
    return found | {"reciprocity": (partners - graph.degrees) / graph.degrees.clip(1)}


def _pagerank(links: sp.csr_array) -> Float[np.ndarray, " nodes"]:
    """Each node starts with 1, and nothing is normalised, so unconnected nodes change nothing."""
    shares = DAMPING / np.diff(links.indptr).clip(1)
    incoming, ranks = links.T.astype(np.float64), np.ones(links.shape[0])
    for _ in range(PAGERANK_STEPS):
        ranks = 1 + incoming @ (shares * ranks)
    return ranks


def _log_time(phases: np.ndarray) -> np.ndarray:
    return np.arcsinh(phases / SHORTEST_TIME)


def with_relational_profile(graph: Graph) -> Graph:
    """The graph with further node columns: the profile, and its means one and two steps away.

    Scout reads these by itself. This gives them to any other method.
    """
    graph.check_static("The relational profile, which sees all times at once,")
    found = RelationalProfile.of(graph, directed=True)(graph)
    links = links_of(graph.neighbours)._replace(nodes=np.stack(list(found.values()), axis=1))
    means, added = (
        np.nan_to_num(links.nodes),
        {f"edges: {name}": each for name, each in found.items()},
    )
    for distance in ("one step", "two steps"):
        means = np.asarray(neighbour_mean(links, means, isolated="own"))
        added |= {
            f"{name}, {distance} away": each for name, each in zip(found, means.T, strict=True)
        }
    columns = graph.columns
    names = columns.names or [f"column {index}" for index in range(columns.numbers.shape[1])]
    blocks = [columns.numbers, np.stack(list(added.values()), axis=1)]
    numbers = sp.hstack(blocks, format="csr") if sp.issparse(blocks[0]) else np.hstack(blocks)
    return replace(
        graph, columns=replace(columns, numbers=numbers, names=(*names, *added)), listed=None
    )
