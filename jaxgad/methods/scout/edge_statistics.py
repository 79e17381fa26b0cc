"""The statistics of a node's edges: their directions, one amount, and their times."""

import numpy as np
from jaxtyping import Float

from jaxgad.data.features.amounts import Amounts, edge_amounts
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.periods import Period
from jaxgad.data.graph.times import Times
from jaxgad.methods.scout.circles import Statistics
from jaxgad.methods.scout.feature_statistics import FLOOR

# A rush is many edges in one of this many parts of the period.
PARTS = 32


def edge_statistics(
    graph: Graph, amounts: Amounts, timed: bool, period: Period | None
) -> Statistics:
    """They are constant in a graph of bare links."""
    size, names = graph.num_nodes, ("outward", "repeats", "amount", "net amount", "span", "rush")
    found = dict.fromkeys(names, np.zeros(size, np.float32))
    if not amounts.names and not timed:
        return found
    graph = graph.without_loops()

    def totals(values: np.ndarray | None = None) -> np.ndarray:
        return np.stack([np.bincount(ends, values, size) for ends in (graph.src, graph.dst)])

    sent, received = totals()
    count = (sent + received).clip(1)
    found["outward"] = (sent - received) / (count + 1)
    found["repeats"] = np.log(count / graph.degrees.clip(1))
    if amounts.names:
        values = np.abs(edge_amounts(graph, amounts.names)[amounts.names[0]]) / amounts.sizes[0]
        sent, received = totals(np.nan_to_num(values, nan=1, posinf=1).clip(max=1e30))
        found["amount"] = np.log((sent + received) / count + FLOOR)
        found["net amount"] = (sent - received) / (sent + received + 1)
    if timed and graph.edge_times is not None and graph.num_edges:
        phase = _phases(graph.edge_times, period)
        mean, square = (totals(phase**power).sum(0) / count for power in (1, 2))
        found["span"] = np.log(np.sqrt((square - mean**2).clip(0)) + 0.01)
        found["rush"] = _rush(graph, phase, count)
    return {name: values.astype(np.float32) for name, values in found.items()}


def _phases(times: Times, period: Period | None) -> Float[np.ndarray, " edges"]:
    """In the fitted period, or else in the graph's own."""
    if period is not None and period.step:
        return period.phases(times)
    first, last = times.period
    return (times.points.clip(first, last) - first) / (last - first or 1)


def _rush(graph: Graph, phase: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The most edges in one part of the period, over what a steady node would have."""
    part = np.where(np.abs(phase - 1) < 1e-9, PARTS - 1, np.floor(phase * PARTS))
    part, steady = (part - part.min()).astype(np.int16), count / PARTS
    order, most = np.argsort(part, kind="stable"), np.zeros(graph.num_nodes)
    for edges in np.split(order, np.cumsum(np.bincount(part))[:-1]):
        ends = np.r_[graph.src[edges], graph.dst[edges]]
        most = np.maximum(most, np.bincount(ends, minlength=graph.num_nodes))
    return np.log((most + 1) / (steady + np.sqrt(steady) * 2 + 1))
