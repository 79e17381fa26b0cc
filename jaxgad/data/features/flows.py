"""Node features from edges: how much goes in and out of each node."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxgad.base.errors import InputError
from jaxgad.data.features.amounts import edge_amounts
from jaxgad.data.features.categories import fit_levels
from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import Graph

MOST_EDGE_LEVELS = 12


@dataclass(frozen=True)
class EdgeCategory:
    """A text column of the edges, such as their relation, and its commonest levels."""

    name: str
    levels: Sequence[str]

    @classmethod
    def all_of(cls, graph: Graph) -> list["EdgeCategory"]:
        levels = {name: fit_levels(each) for name, each in graph.edge_categories.items()}
        return [cls(name, own[:MOST_EDGE_LEVELS]) for name, own in levels.items() if own]

    @property
    def titles(self) -> list[str]:
        return [*self.levels, "(other)"]

    def codes(self, graph: Graph) -> Int[np.ndarray, " edges"]:
        """Each edge's position in `titles`."""
        if self.name not in graph.edge_categories:
            raise InputError(f"The model needs the edge column {self.name!r}; the graph lacks it.")
        other = len(self.levels)
        return graph.edge_categories[self.name].recoded(self.levels, empty=other, other=other)


def flow_columns(
    graph: Graph, amounts: Sequence[str], categories: Sequence[EdgeCategory] = ()
) -> Columns:
    """In and out, a node's edges in all and of each level, and each amount's total and mean."""
    size = graph.num_nodes
    flows: dict[str, np.ndarray] = {"counterparties": graph.degrees.astype(np.float64)}
    for direction, ends in [("out", graph.src), ("in", graph.dst)]:
        flows[f"{direction} count"] = np.bincount(ends, minlength=size)
        for name, values in edge_amounts(graph, amounts).items():
            given = np.isfinite(values)
            total = np.bincount(ends, np.where(given, values, 0), size)
            flows[f"{direction} {name} total"] = total
            flows[f"{direction} {name} mean"] = total / np.bincount(ends, given, size).clip(1)
        for category in categories:
            cells = category.codes(graph).astype(np.int64) * size + ends
            counts = np.bincount(cells, minlength=len(category.titles) * size).reshape(-1, size)
            for title, count in zip(category.titles, counts, strict=True):
                flows[f"{direction} count of {category.name} = {title}"] = count
    return Columns.named(flows, size)
