"""From a host graph to ARC's aligned features (Eq. 1-2), fitted once and then reusable."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jraph
import numpy as np

from jaxgad.arc import programs
from jaxgad.arc.config import ARCConfig
from jaxgad.features.nodes import NodeEncoding, fit_node_encoding
from jaxgad.features.projection import Projection, fit_pca, fit_random_projection
from jaxgad.graph.graph import Graph
from jaxgad.graph.padding import pad_graph

# The root mean square length of a node's features, so that the MLP meets one scale in any graph.
TYPICAL_LENGTH = 2.0


@dataclass(frozen=True, eq=False)
class Alignment:
    """The column encoding, and the principal components in their order of smoothness."""

    encoding: NodeEncoding
    projection: Projection

    def __call__(self, graph: Graph) -> jraph.GraphsTuple:
        graph.check_static("ARC")
        return pad_graph(graph, self.projection(self.encoding(graph)))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Alignment":
        return cls(NodeEncoding.from_state(state["encoding"]), Projection(**state["projection"]))


def fit_alignment(config: ARCConfig, graph: Graph) -> tuple[Alignment, jraph.GraphsTuple]:
    """An alignment fitted to the graph, and the padded graph that it gives."""
    graph.check_static("ARC")
    encoding, features = fit_node_encoding(graph, config.scaling, config.edge_features)
    fit = fit_pca if config.alignment == "smoothness" else fit_random_projection
    projection = fit(
        features, config.aligned, TYPICAL_LENGTH if config.scaling == "robust" else None
    )
    padded = pad_graph(graph, projection(features))
    if config.alignment == "smoothness":
        padded, order = programs.sort_by_smoothness(config, padded)
        projection = projection.reordered(np.asarray(order))
    return Alignment(encoding, projection), padded
