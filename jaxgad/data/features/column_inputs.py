"""A batch whose nodes are the user's columns, encoded and perhaps projected."""

from dataclasses import dataclass

import jraph
import numpy as np

from jaxgad.base.limits import check_limit
from jaxgad.data.features.batches import as_graphs_tuple, padded, placed_like, projected
from jaxgad.data.features.links import LinkEncoding
from jaxgad.data.features.nodes import NodeEncoding, fit_node_encoding
from jaxgad.data.features.projection import fit_pca
from jaxgad.data.graph.columns import to_dense
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.padding import pad_rows
from jaxgad.nn.projection import Projection

# Past these sizes a network reads the leading components.
MOST_COLUMNS, MOST_VALUES, COMPONENTS = 2048, 2**30, 128


@dataclass(frozen=True, eq=False)
class ColumnInputs:
    """The fitted rules from a graph's columns to `batch.nodes`."""

    encoding: NodeEncoding
    projection: Projection | None
    links: LinkEncoding = LinkEncoding()

    def describe(self, graph: Graph) -> list[str]:
        return self.encoding.describe(graph)

    @property
    def names(self) -> list[str]:
        """Of the encoded columns, in the order of the user's table."""
        return [column.name for column in sorted(self.encoding.input_columns())]

    def unprojected(self, graph: Graph, size: int) -> tuple[np.ndarray, Projection]:
        """The columns in `names`, padded to `size` rows, and the map from them to `batch.nodes`."""
        order = np.argsort([column.position for column in self.encoding.input_columns()])
        check_limit("encoded values", size * len(order), "As one dense array, the graph")
        projection = self.projection or Projection(
            np.eye(len(order), dtype=np.float32), np.zeros(len(order), np.float32)
        )
        columns = to_dense(self.encoding(graph)[:, order]).astype(np.float32, copy=False)
        return pad_rows(columns, size), projection._replace(basis=projection.basis[order])


def prepare_columns(
    graph: Graph,
    frozen: ColumnInputs | None,
    most_columns: int = MOST_COLUMNS,
    components: int = COMPONENTS,
) -> tuple[ColumnInputs, jraph.GraphsTuple]:
    if frozen is None:
        encoding, features = fit_node_encoding(graph, "robust", "auto")
    else:
        encoding, features = frozen.encoding, frozen.encoding(graph)
    links = LinkEncoding.of(graph) if frozen is None else frozen.links
    encoded, (rows, columns) = as_graphs_tuple(graph, features, links), features.shape
    if frozen is None:
        is_plain = 0 < columns <= max(min(most_columns, MOST_VALUES // rows), components)
        projection = None if is_plain else fit_pca(encoded.nodes, components, count=rows)
        frozen = ColumnInputs(encoding, projection, links)
    if frozen.projection is not None:
        return frozen, padded(projected(encoded, frozen.projection))
    return frozen, padded(encoded._replace(nodes=placed_like(encoded, to_dense(encoded.nodes))))
