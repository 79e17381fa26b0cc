"""The edges' weights and relations, on the links that a network reads."""

from dataclasses import dataclass

import jraph
import numpy as np

from jaxgad.data.features.amounts import edge_amounts
from jaxgad.data.features.flows import EdgeCategory
from jaxgad.data.features.scaling import typical_size
from jaxgad.data.graph.graph import RELATION, WEIGHT, Graph
from jaxgad.nn.graphs import Links, merge_edges

HEAVIEST = 1e12


@dataclass(frozen=True)
class LinkEncoding:
    """`unit` is the typical weight, which becomes 1. Without it, every link weighs 1."""

    unit: float | None = None
    relation: EdgeCategory | None = None

    @classmethod
    def of(cls, graph: Graph) -> "LinkEncoding":
        relations = [each for each in EdgeCategory.all_of(graph) if each.name == RELATION]
        return cls(
            unit=None if graph.weights is None else typical_size(graph.weights),
            relation=relations[0] if relations else None,
        )

    def __call__(self, graph: Graph, links: jraph.GraphsTuple) -> Links:
        """For these links of the graph. A weight's sign is dropped, and a missing one is 1."""
        weights = np.ones(graph.num_edges, np.float32)
        if self.unit is not None:
            sizes = np.abs(edge_amounts(graph, [WEIGHT])[WEIGHT]) / self.unit
            weights = np.nan_to_num(sizes, nan=1).clip(max=HEAVIEST).astype(np.float32)

        def on_links(chosen: np.ndarray | slice) -> np.ndarray:
            if not len(links.senders):
                return np.zeros(0, np.float32)
            ends = graph.src[chosen], graph.dst[chosen]
            merged = merge_edges(weights[chosen], *ends, graph.num_nodes)
            found = merged[links.receivers, links.senders]
            return found if self.unit is not None else np.sign(found)

        whole = links.edges.weights if self.unit is None else on_links(slice(None))
        if self.relation is None:
            return Links(whole)
        codes = self.relation.codes(graph)
        by_relation = [on_links(codes == code) for code in range(len(self.relation.titles))]
        return Links(whole, np.stack(by_relation, axis=1))
