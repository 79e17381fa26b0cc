"""A graph as DataFrames, and through those to and from NetworkX."""

from typing import TYPE_CHECKING, Any

import numpy as np

from jaxgad.data.graph.columns import Columns, to_dense
from jaxgad.data.graph.graph import UNKNOWN, Graph
from jaxgad.data.graph.times import TICKS_PER_SECOND
from jaxgad.data.readers.attributes import check_one_row_a_node
from jaxgad.data.readers.schema import Schema

if TYPE_CHECKING:
    import pandas as pd


def to_frames(graph: Graph) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """The edge table and the node table, which `read_graph` reads back."""
    import pandas as pd

    edges: dict[str, Any] = {"src": graph.nodes[graph.src], "dst": graph.nodes[graph.dst]}
    nodes: dict[str, Any] = {"node": graph.node_ids}
    for table, times in [(edges, graph.edge_times), (nodes, graph.row_times)]:
        if times is not None:
            # As bare numbers, days would be read back as steps.
            in_days = times.ticks_per_second == TICKS_PER_SECOND["days"]
            table["time"] = pd.to_datetime(times.values, unit="D") if in_days else times.values
    if graph.labels is not None:
        nodes["label"] = pd.arrays.IntegerArray(graph.labels, graph.labels == UNKNOWN, copy=True)
    if graph.split is not None:
        nodes["split"] = pd.Categorical.from_codes(graph.split, ["train", "val", "test"])
    amounts = graph.amounts or Columns.named({}, graph.num_edges)
    edges |= _named_columns(
        Columns(amounts.numbers, amounts.names, categories=graph.edge_categories)
    )
    nodes |= _named_columns(graph.columns)
    if graph.kinds is not None and graph.row_kinds is not None:
        nodes["kind"] = pd.Categorical.from_codes(*graph.row_kinds)
        if graph.shares_ids or graph.listed is not None or graph.row_nodes is not None:
            for end in ("src", "dst"):
                edges[f"{end}_kind"] = pd.Categorical.from_codes(
                    *graph.kinds.take(getattr(graph, end))
                )
    node_table = pd.DataFrame(nodes)
    return pd.DataFrame(edges), node_table if graph.listed is None else node_table[graph.listed]


def _named_columns(columns: Columns) -> dict[str, Any]:
    import pandas as pd

    names = columns.names or [f"x{index}" for index in range(columns.numbers.shape[1])]
    named = dict(zip(names, to_dense(columns.numbers).T, strict=True))
    named |= {name: pd.to_datetime(named[name], unit="D").round("us") for name in columns.dates}
    return named | {name: pd.Categorical.from_codes(*c) for name, c in columns.categories.items()}


def to_networkx(graph: Graph) -> Any:
    """A `MultiDiGraph` with every column as an attribute. Shared ids become (kind, id)."""
    import networkx

    check_one_row_a_node(graph)
    edges, nodes = to_frames(graph)

    def key(row: dict[str, Any], id: str, kind: str) -> Any:
        return (row[kind], row.pop(id)) if graph.shares_ids else row.pop(id)

    result = networkx.MultiDiGraph()
    result.add_nodes_from((key(row, "node", "kind"), row) for row in nodes.to_dict("records"))
    result.add_edges_from(
        (key(row, "src", "src_kind"), key(row, "dst", "dst_kind"), row)
        for row in edges.to_dict("records")
    )
    return result


def from_networkx(source: Any, schema: Schema) -> Graph:
    import pandas as pd

    from jaxgad.data.readers.tables import read_tables

    links = list(source.edges(data=True))
    if not source.is_directed():
        links += [(dst, src, data) for src, dst, data in links if src != dst]
    src, dst, data = ([link[part] for link in links] for part in range(3))
    kinds = {
        *(each.get("kind") for each in source.nodes.values()),
        *(each.get(f"{end}_kind") for each in data for end in ("src", "dst")),
    }

    def id_of(node: Any) -> Any:
        is_pair = isinstance(node, tuple) and len(node) == 2 and node[0] in kinds - {None}
        id = node[1] if is_pair else node
        return id if isinstance(id, int | np.integer) else str(id)

    def table(keys: dict[str, list[Any]], attributes: list[dict[str, Any]]) -> pd.DataFrame:
        ids = {name: pd.Series(map(id_of, nodes), dtype=object) for name, nodes in keys.items()}
        return pd.DataFrame(map(_spread_vectors, attributes), range(len(attributes))).assign(**ids)

    edges = table({schema.src_column: src, schema.dst_column: dst}, data)
    nodes = table({schema.node_column: list(source)}, list(source.nodes.values()))
    if "kind" in nodes and nodes[schema.node_column].duplicated().any():
        for end, ends in [("src", src), ("dst", dst)]:
            edges[f"{end}_kind"] = [source.nodes[node].get("kind") for node in ends]
    return read_tables(edges, nodes, schema)


def _spread_vectors(attributes: dict[str, Any]) -> dict[str, Any]:
    """An attribute x that holds a vector becomes the columns x0, x1 and so on."""
    spread: dict[str, Any] = {}
    for name, value in attributes.items():
        if np.ndim(value) == 1:
            spread |= {f"{name}{index}": item for index, item in enumerate(value)}
        else:
            spread[name] = value
    return spread
