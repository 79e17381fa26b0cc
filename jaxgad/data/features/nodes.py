"""One row of numbers for each node: its own columns, and the flows along its edges."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy.sparse as sp

from jaxgad.data.features.amounts import Amounts, edge_amounts
from jaxgad.data.features.dates import DateOrigin
from jaxgad.data.features.encoding import (
    ColumnEncoding,
    InputColumn,
    Scaling,
    fit_encoding,
    side_by_side,
)
from jaxgad.data.features.flows import flow_columns
from jaxgad.data.features.scaling import Scales, fit_scales
from jaxgad.data.graph.columns import Matrix
from jaxgad.data.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class NodeEncoding:
    table: ColumnEncoding
    flows: ColumnEncoding | None
    amounts: Amounts
    dates: DateOrigin

    def __call__(self, graph: Graph) -> Matrix:
        blocks = [_fill_unlisted(self.table(self.dates(graph)), graph)]
        if self.flows is not None:
            self.amounts.check(graph)
            blocks.append(self.flows(flow_columns(graph)))
        return side_by_side(blocks)

    def flow_scales(self, graph: Graph) -> Scales | None:
        """The flows' scales in a part of the fitted graph, but for any constant there."""
        if self.flows is None:
            return None
        found = fit_scales(list(flow_columns(graph).numbers.T[self.flows.scaled]))
        return np.where(found[:, 1:2] > 0, found, self.flows.scales)

    def with_flow_scales(self, scales: Scales | None) -> "NodeEncoding":
        if self.flows is None or scales is None:
            return self
        return replace(self, flows=replace(self.flows, scales=scales))

    def describe(self, graph: Graph) -> list[str]:
        notes = describe_nodes(self.table, self.dates, graph)
        if self.flows is not None:
            notes += self.amounts.describe(graph)
        return notes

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
    table, own = fit_encoding(dates(graph), scaling)
    own = _fill_unlisted(own, graph)
    # A bare pair may be a link that was stored one way. An amount or a time shows a direction.
    events = graph.amounts is not None or graph.edge_times is not None
    if edge_features == "never" or (edge_features == "auto" and own.shape[1] and not events):
        return NodeEncoding(table, None, Amounts(), dates), own
    flows, flowing = fit_encoding(flow_columns(graph))
    amounts = Amounts.of(edge_amounts(graph))
    return NodeEncoding(table, flows, amounts, dates), side_by_side([own, flowing])


def describe_nodes(encoding: ColumnEncoding, dates: DateOrigin, graph: Graph) -> list[str]:
    """What the encoding does to the node table. Nodes that it does not list are no gaps in it."""
    columns, listed = dates(graph), graph.listed
    return encoding.describe(columns if listed is None else columns.take(np.flatnonzero(listed)))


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
