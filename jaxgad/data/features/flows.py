"""Node features from edges: how much goes in and out of each node."""

import numpy as np

from jaxgad.data.features.amounts import edge_amounts
from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import Graph


def flow_columns(graph: Graph) -> Columns:
    """In each direction, a node's edge count and each amount's total and mean; 0 if it has none."""
    size = graph.num_nodes
    flows: dict[str, np.ndarray] = {"counterparties": graph.degrees.astype(np.float64)}
    for direction, ends in [("out", graph.src), ("in", graph.dst)]:
        flows[f"{direction} count"] = np.bincount(ends, minlength=size)
        for name, values in edge_amounts(graph).items():
            given = np.isfinite(values)
            total = np.bincount(ends, np.where(given, values, 0), size)
            flows[f"{direction} {name} total"] = total
            flows[f"{direction} {name} mean"] = total / np.bincount(ends, given, size).clip(1)
    return Columns.named(flows, size)
