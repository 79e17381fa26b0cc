"""Node features from edges: how much goes in and out of each node."""

import numpy as np
from jaxtyping import Float, Int

from jaxgad.graph.columns import Columns
from jaxgad.graph.graph import Graph


def flow_statistics(
    src: Int[np.ndarray, " edges"],
    dst: Int[np.ndarray, " edges"],
    amounts: Columns | None,
    size: int,
) -> dict[str, Float[np.ndarray, " size"]]:
    """For each direction, the count of edges and each amount's total and mean; 0 if it has none."""
    statistics = {}
    for direction, ends in [("out", src), ("in", dst)]:
        statistics[f"{direction} count"] = np.bincount(ends, minlength=size).astype(np.float64)
        for index, name in enumerate(amounts.names or () if amounts else ()):
            assert amounts is not None
            given = np.isfinite(values := amounts.numbers[:, index])
            total = np.bincount(ends, np.where(given, values, 0), size)
            statistics[f"{direction} {name} total"] = total
            statistics[f"{direction} {name} mean"] = total / np.bincount(ends, given, size).clip(1)
    return statistics


def flow_columns(graph: Graph) -> Columns:
    """Each node's flow statistics, and its number of distinct counterparties."""
    statistics = flow_statistics(graph.src, graph.dst, graph.amounts, graph.num_nodes)
    return Columns.named({**statistics, "counterparties": graph.degrees}, graph.num_nodes)
