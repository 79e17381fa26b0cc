"""A graph from NumPy and SciPy arrays, with nodes numbered from 0."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int

from jaxgad.base.errors import InputError, examples
from jaxgad.base.limits import check_limit
from jaxgad.data.graph.columns import Categories, Columns, Matrix, to_dense
from jaxgad.data.graph.graph import NO_SPLIT, RELATION, TEST, WEIGHT, Graph
from jaxgad.data.graph.labels import check_labels
from jaxgad.data.graph.times import TICKS_PER_SECOND, Times


def from_arrays(
    *,
    adjacency: Any = None,
    edges: Any = None,
    features: Any = None,
    labels: Any = None,
    times: Any = None,
    amounts: Any = None,
    weights: Any = None,
    relations: Any = None,
    kinds: Any = None,
    split: Any = None,
    time_unit: str | None = None,
    node_ids: Any = None,
    num_nodes: int | None = None,
) -> Graph:
    """Build a graph from arrays, which are never modified.

    Args:
        adjacency: a square matrix, dense or sparse; each entry that is not zero is an edge.
            Entries that differ are weights.
        edges: in its place, node numbers of shape (2, edges) or (edges, 2). (2, 2) is the first.
        features: (nodes, columns), dense or sparse, with NaN for a missing value.
        labels: for each node 1 (anomalous), 0 (normal), or -1 or NaN (unknown).
        times: a number or a `datetime64` for each of `edges`.
        amounts: a number or a row of numbers for each of `edges`, or a dict of such columns.
        weights, relations: a number, and a number or a text, for each of `edges`.
        kinds: a number or a text for each node.
        split: for each node 0 (train), 1 (validation), 2 (test) or -1 (none).
        time_unit: of numeric times: "days", "s", "ms", "us" or "ns". By default they are steps.
        node_ids: integers or texts, distinct within each kind; by default the node numbers.
        num_nodes: needed only where nothing else shows that the last nodes exist.

    >>> from_arrays(edges=[[0, 1, 2], [1, 2, 0]], features=np.eye(4))
    Graph(4 nodes, 3 edges, 4 features)
    """
    if (adjacency is None) == (edges is None):
        raise InputError("Give either adjacency or edges.")
    if adjacency is None:
        src, dst = _edge_ends(edges)
    else:
        adjacency = checked_matrix(adjacency, "adjacency")
        if adjacency.shape[0] != adjacency.shape[1]:
            raise InputError(
                f"The adjacency matrix has shape {adjacency.shape}; it must be square."
            )
        (src, dst, stored), num_nodes = matrix_edges(adjacency), adjacency.shape[0]
        weights = varied_weights(src, dst, stored) if weights is None else weights
    features = None if features is None else checked_matrix(features, "features")
    if num_nodes is None:
        sizes = [np.shape(given)[0] for given in (features, node_ids, labels) if given is not None]
        num_nodes = sizes[0] if sizes else int(max(src.max(initial=-1), dst.max(initial=-1))) + 1
    check_limit("nodes", num_nodes, "The graph")
    if (kinds := _categories(kinds)) is not None:
        check_limit("kinds", len(kinds.levels), "The graph")
    return Graph(
        nodes=np.arange(num_nodes) if node_ids is None else _ids(node_ids, kinds),
        kinds=kinds,
        src=src,
        dst=dst,
        columns=Columns.named({}, num_nodes) if features is None else Columns(features),
        amounts=_amounts(amounts, weights),
        edge_categories={RELATION: found} if (found := _categories(relations)) else {},
        edge_times=None if times is None else _times(np.ravel(times), time_unit),
        split=None if split is None else _split(np.ravel(split)),
        labels=None if labels is None else check_labels(labels),
        numbered=node_ids is None,
    )


def to_scipy(graph: Graph) -> sp.csr_array:
    """The adjacency matrix: entry (i, j) sums the weights of the edges from node i to node j.

    An edge without a weight counts 1. Nothing else of the graph is in it.
    """
    weights = np.ones(graph.num_edges, np.float32) if graph.weights is None else graph.weights
    ends = (graph.src, graph.dst)
    return sp.csr_array((np.nan_to_num(weights, nan=1), ends), shape=(graph.num_nodes,) * 2)


def matrix_edges(matrix: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and values of the entries that are not zero."""
    entries = sp.coo_array(matrix)
    kept = slice(None) if entries.data.all() else entries.data != 0
    return entries.row[kept], entries.col[kept], entries.data[kept]


def varied_weights(src: np.ndarray, dst: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """None if all links weigh the same. A self loop often counts twice."""
    of_links = values[src != dst]
    return values if (of_links != of_links[:1]).any() else None


def checked_matrix(values: Any, name: str) -> Matrix:
    values = values if sp.issparse(values) else np.asarray(values)
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2):
        raise InputError(
            f"{name} must be a matrix of real numbers, not {values.dtype} of shape {values.shape}."
        )
    check_limit("nodes" if name != "amounts" else "edges", values.shape[0], name)
    values = values[:, None] if values.ndim == 1 else values
    dtype = np.result_type(values.dtype, np.float32)
    if not sp.issparse(values):
        return values.astype(dtype, copy=False)
    if hasattr(values, "check_format"):
        values = values.copy()
        values.check_format()  # SciPy trusts stored indices, and bad ones crash it.
    matrix = sp.csr_array(values, dtype=dtype)
    matrix.sum_duplicates()
    return matrix


def _edge_ends(edges: Any) -> tuple[Int[np.ndarray, " edges"], Int[np.ndarray, " edges"]]:
    edges = np.asarray(edges)
    edges = edges if edges.size else np.empty((2, 0), int)
    if edges.ndim != 2 or 2 not in edges.shape:
        raise InputError(f"edges has shape {edges.shape}; it must be (2, edges) or (edges, 2).")
    if edges.dtype.kind not in "iuf" or (edges.dtype.kind == "f" and (edges % 1 != 0).any()):
        raise InputError("edges must hold node numbers. Edges between named nodes go in a table.")
    kind = np.int32 if edges.dtype == np.int32 else np.int64
    src, dst = (edges if len(edges) == 2 else edges.T).astype(kind, copy=False)
    return src, dst


def _ids(given: Any, kinds: Categories | None) -> np.ndarray:
    ids = np.asarray(given)
    if ids.dtype.kind != "i":
        ids = np.array([str(name) for name in given], object)
    is_kinded = kinds is not None and len(kinds.codes) == len(ids)
    for own in (
        [ids[kinds.codes == code] for code in np.unique(kinds.codes)]
        if kinds and is_kinded
        else [ids]
    ):
        distinct, counts = np.unique(own, return_counts=True)
        if len(distinct) < len(own):
            raise InputError(f"node_ids repeats {examples(distinct[counts > 1])}.")
    return ids


def _categories(given: Any) -> Categories | None:
    return (
        given if given is None or isinstance(given, Categories) else Categories.of(np.ravel(given))
    )


def _amounts(given: Any, weights: Any) -> Columns | None:
    named = dict(given) if isinstance(given, Mapping) else {}
    if given is not None and not isinstance(given, Mapping):
        columns = to_dense(checked_matrix(given, "amounts")).T
        named = {
            f"amount{index if len(columns) > 1 else ''}": each for index, each in enumerate(columns)
        }
    named |= {} if weights is None else {WEIGHT: weights}
    named = {
        name: to_dense(checked_matrix(each, "amounts")).ravel() for name, each in named.items()
    }
    if len(lengths := set(map(len, named.values()))) > 1:
        raise InputError(f"The amounts and weights have different lengths: {examples(lengths)}.")
    return Columns.named(named, 0) if named else None


def _split(parts: np.ndarray) -> np.ndarray:
    if not np.isin(parts, range(NO_SPLIT, TEST + 1)).all():
        raise InputError(
            "split must hold 0 (train), 1 (validation), 2 (test) or -1 for every node."
        )
    return parts.astype(np.int8)


def _times(values: np.ndarray, unit: str | None) -> Times:
    if values.dtype.kind not in "iufM" or not np.isfinite(values).all():
        raise InputError("times must hold a number or a datetime64 for every edge.")
    if unit is not None and unit not in TICKS_PER_SECOND:
        raise InputError(f"time_unit is {unit!r}; choose from {examples(TICKS_PER_SECOND)}.")
    if values.dtype.kind == "M":
        return Times(values.astype("datetime64[us]"), 1.0)
    return Times(values, TICKS_PER_SECOND.get(unit or ""))
