"""One row of numbers for each node: its own columns, and the flows along its edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy.sparse as sp

from jaxgad.base.errors import examples
from jaxgad.data.features.amounts import Amounts, edge_amounts
from jaxgad.data.features.dates import DateOrigin
from jaxgad.data.features.encoding import (
    ColumnEncoding,
    InputColumn,
    Scaling,
    fit_encoding,
    side_by_side,
)
from jaxgad.data.features.flows import EdgeCategory, flow_columns
from jaxgad.data.features.scaling import Scales
from jaxgad.data.graph.columns import Columns, Matrix
from jaxgad.data.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class NodeEncoding:
    table: ColumnEncoding
    flows: ColumnEncoding | None
    amounts: Amounts
    dates: DateOrigin
    categories: Sequence[EdgeCategory] = ()

    def __call__(self, graph: Graph) -> Matrix:
        own = self.table(_with_kinds(self.dates(graph), graph), graph.kinds)
        blocks = [_fill_unlisted(own, graph)]
        if self.flows is not None:
            blocks.append(self.flows(self._flow_columns(graph), graph.kinds))
        return side_by_side(blocks)

    def flow_scales(self, graph: Graph) -> tuple[Scales | None, Sequence[Scales]]:
        """The flows' scales in a part of the fitted graph: over all nodes, and for each kind."""
        if self.flows is None:
            return None, ()
        rescaled = self.flows.rescaled(self._flow_columns(graph), graph.kinds)
        return rescaled.scales, rescaled.kind_scales

    def with_flow_scales(self, scales: Scales | None, by_kind: Sequence[Scales]) -> "NodeEncoding":
        if self.flows is None or scales is None:
            return self
        return replace(self, flows=replace(self.flows, scales=scales, kind_scales=by_kind))

    def describe(self, graph: Graph) -> list[str]:
        notes = describe_nodes(self.table, self.dates, graph)
        if self.flows is not None:
            notes += self.amounts.describe(graph)
        if self.categories:
            notes.append(
                f"Counted each node's edges by {examples(c.name for c in self.categories)}."
            )
        if self.table.kinds:
            notes.append(f"Scaled columns within each kind: {examples(self.table.kinds)}.")
        return notes

    def _flow_columns(self, graph: Graph) -> Columns:
        return flow_columns(graph, self.amounts.names, self.categories)

    def input_columns(self) -> list[InputColumn]:
        """What each encoded column stands for. The flows come after the node table's own."""
        own = self.table.input_columns()
        flows = [] if self.flows is None else self.flows.input_columns()
        after = max((column.position for column in own), default=0) + 1
        return own + [InputColumn(after + position, f"edges: {name}") for position, name in flows]


def fit_node_encoding(
    graph: Graph, scaling: Scaling, edge_features: Literal["auto", "always", "never"]
) -> tuple[NodeEncoding, Matrix]:
    """An encoding fitted to the graph, and the graph's nodes encoded by it."""
    dates = DateOrigin.of(graph)
    table, own = fit_encoding(_with_kinds(dates(graph), graph), scaling, graph.kinds)
    own, categories = _fill_unlisted(own, graph), EdgeCategory.all_of(graph)
    # A bare pair may be a link that was stored one way. Anything more on it shows a direction.
    is_bare = (
        graph.amounts is None and graph.edge_times is None and not categories and not table.kinds
    )
    if edge_features == "never" or (edge_features == "auto" and own.shape[1] and is_bare):
        return NodeEncoding(table, None, Amounts(), dates), own
    amounts = Amounts.of(edge_amounts(graph))
    flows, flowing = fit_encoding(flow_columns(graph, amounts.names, categories), kinds=graph.kinds)
    return NodeEncoding(table, flows, amounts, dates, categories), side_by_side([own, flowing])


def describe_nodes(encoding: ColumnEncoding, dates: DateOrigin, graph: Graph) -> list[str]:
    """What the encoding does to the node table. Nodes that it does not list are no gaps in it."""
    columns, kinds = dates(graph), graph.row_kinds
    columns = _with_kinds(columns, graph) if "kind" in encoding.texts else columns
    if graph.listed is None:
        return encoding.describe(columns, kinds)
    rows = np.flatnonzero(graph.listed)
    return encoding.describe(columns.take(rows), kinds and kinds.take(rows))


def _with_kinds(columns: Columns, graph: Graph) -> Columns:
    """A node's kind is a feature, even where no column gave it."""
    if graph.row_kinds is None or "kind" in (*columns.categories, *(columns.names or ())):
        return columns
    return replace(columns, categories={**columns.categories, "kind": graph.row_kinds})


def _fill_unlisted(encoded: Matrix, graph: Graph) -> Matrix:
    """Give a node without features those of the nodes two steps away.

    The overall median would make it stand out from its community. A copy of its direct
    neighbours would hide how odd they are.
    """
    if graph.listed is None:
        return encoded
    to_listed = graph.neighbours.astype(np.float32) @ sp.diags_array(graph.listed, dtype=np.float32)
    mean = sp.diags_array(1 / to_listed.sum(axis=1).clip(1)) @ to_listed
    return encoded + sp.diags_array(~graph.listed, dtype=np.float32) @ mean @ (mean @ encoded)
