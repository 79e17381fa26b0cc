"""To and from other libraries' graphs. NetworkX and PyG are imported only to make theirs."""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from jaxgad.base.errors import InputError
from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import UNKNOWN, Graph
from jaxgad.data.readers.arrays import from_arrays
from jaxgad.data.readers.schema import Schema

if TYPE_CHECKING:
    import jraph
    import pandas as pd


def from_object(source: Any, schema: Schema) -> Graph:
    if hasattr(source, "senders"):
        return _from_jraph(source)
    if hasattr(source, "edge_index"):
        return _from_pyg(source)
    if hasattr(source, "is_multigraph"):
        return _from_networkx(source, schema)
    raise InputError(
        f"Cannot read a graph from a {type(source).__name__}. Give a path, a DataFrame, or a "
        "NetworkX, PyG or jraph graph; for NumPy arrays, call jaxgad.from_arrays."
    )


def _from_jraph(source: "jraph.GraphsTuple") -> Graph:
    if np.size(source.n_node) != 1:
        raise InputError(
            f"This GraphsTuple holds {np.size(source.n_node)} graphs. Pass one, from "
            "jraph.unbatch or jraph.unpad_with_graphs."
        )
    return from_arrays(
        edges=None if source.senders is None else [source.senders, source.receivers],
        features=source.nodes,
        amounts=source.edges,
        num_nodes=int(np.sum(source.n_node)),
    )


def _from_pyg(source: Any) -> Graph:
    def array(name: str) -> np.ndarray | None:
        tensor = getattr(source, name, None)
        return None if tensor is None else tensor.detach().cpu().to_dense().numpy()

    return from_arrays(
        edges=array("edge_index"),
        features=array("x"),
        labels=array("y"),
        times=array("edge_time"),
        amounts=array("edge_attr"),
        num_nodes=source.num_nodes,
    )


def _from_networkx(source: Any, schema: Schema) -> Graph:
    import pandas as pd

    from jaxgad.data.readers.tables import read_tables

    def table(keys: dict[str, list[Any]], attributes: list[dict[str, Any]]) -> pd.DataFrame:
        ids = {
            name: pd.Series(
                [v if isinstance(v, int | np.integer) else str(v) for v in values], dtype=object
            )
            for name, values in keys.items()
        }
        return pd.DataFrame(map(_spread_vectors, attributes), range(len(attributes))).assign(**ids)

    links = list(source.edges(data=True))
    if not source.is_directed():
        links += [(dst, src, data) for src, dst, data in links if src != dst]
    src, dst, data = ([link[part] for link in links] for part in range(3))
    edges = table({schema.src_column: src, schema.dst_column: dst}, data)
    nodes = table({schema.node_column: list(source)}, list(source.nodes.values()))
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


def to_frames(graph: Graph) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """The edge table and the node table, which `read_graph` reads back."""
    import pandas as pd

    edges: dict[str, Any] = {"src": graph.nodes[graph.src], "dst": graph.nodes[graph.dst]}
    nodes: dict[str, Any] = {"node": graph.node_ids}
    for table, times in [(edges, graph.edge_times), (nodes, graph.row_times)]:
        if times is not None:
            table["time"] = times.values
    if graph.labels is not None:
        nodes["label"] = pd.arrays.IntegerArray(graph.labels, graph.labels == UNKNOWN, copy=True)
    if graph.split is not None:
        nodes["split"] = pd.Categorical.from_codes(graph.split, ["train", "val", "test"])
    if graph.amounts is not None:
        edges |= _named_columns(graph.amounts)
    node_table = pd.DataFrame(nodes | _named_columns(graph.columns))
    return pd.DataFrame(edges), node_table if graph.listed is None else node_table[graph.listed]


def _named_columns(columns: Columns) -> dict[str, Any]:
    import pandas as pd

    names = columns.names or [f"x{index}" for index in range(columns.numbers.shape[1])]
    named = dict(zip(names, _dense(columns.numbers).T, strict=True))
    named |= {name: pd.to_datetime(named[name], unit="D").round("us") for name in columns.dates}
    return named | {name: pd.Categorical.from_codes(*c) for name, c in columns.categories.items()}


def to_scipy(graph: Graph) -> sp.csr_array:
    """The adjacency matrix: entry (i, j) counts the edges from node i to node j."""
    counts = np.ones(graph.num_edges, np.float32)
    return sp.csr_array((counts, (graph.src, graph.dst)), shape=(graph.num_nodes,) * 2)


def to_jraph(graph: Graph) -> "jraph.GraphsTuple":
    """The numeric features, the edges as given and their amounts."""
    import jraph

    _check_one_row_a_node(graph)
    return jraph.GraphsTuple(
        nodes=_dense(graph.features),
        edges=graph.amounts and _dense(graph.amounts.numbers),
        senders=graph.src.copy(),
        receivers=graph.dst.copy(),
        globals=None,
        n_node=np.array([graph.num_nodes]),
        n_edge=np.array([graph.num_edges]),
    )


def to_networkx(graph: Graph) -> Any:
    """A `MultiDiGraph` with every column as an attribute."""
    import networkx

    _check_one_row_a_node(graph)
    edges, nodes = to_frames(graph)
    result = networkx.MultiDiGraph()
    result.add_nodes_from((row.pop("node"), row) for row in nodes.to_dict("records"))
    result.add_edges_from((row.pop("src"), row.pop("dst"), row) for row in edges.to_dict("records"))
    return result


def to_pyg(graph: Graph) -> Any:
    """A `Data` with x, edge_index and, where the graph has them, y, edge_attr and edge_time."""
    import torch
    from torch_geometric.data import Data

    _check_one_row_a_node(graph)
    arrays = {
        "x": _dense(graph.features).astype(np.float32),
        "edge_index": np.stack([graph.src, graph.dst]).astype(np.int64),
        "y": None if graph.labels is None else graph.labels.astype(np.int64),
        "edge_attr": graph.amounts and _dense(graph.amounts.numbers).astype(np.float32),
        "edge_time": graph.edge_times and graph.edge_times.points,
    }
    return Data(**{name: torch.tensor(a) for name, a in arrays.items() if a is not None})


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sp.issparse(matrix) else matrix.copy()


def _check_one_row_a_node(graph: Graph) -> None:
    if graph.row_nodes is not None:
        raise InputError("This graph has a row for each (node, time); only to_frames can hold it.")
