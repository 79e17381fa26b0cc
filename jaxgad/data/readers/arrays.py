"""A graph from NumPy and SciPy arrays, with nodes numbered from 0."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from jaxtyping import Int

from jaxgad.base.errors import InputError, examples
from jaxgad.base.limits import check_limit
from jaxgad.data.graph.columns import Columns, Matrix
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.labels import check_labels
from jaxgad.data.graph.times import Times


def from_arrays(
    *,
    adjacency: Any = None,
    edges: Any = None,
    features: Any = None,
    labels: Any = None,
    times: Any = None,
    amounts: Any = None,
    node_ids: Any = None,
    num_nodes: int | None = None,
) -> Graph:
    """Build a graph from arrays, which are never modified.

    Args:
        adjacency: a square matrix, dense or sparse; each entry that is not zero is an edge.
        edges: in its place, node numbers of shape (2, edges) or (edges, 2). (2, 2) is the first.
        features: (nodes, columns), dense or sparse, with NaN for a missing value.
        labels: for each node 1 (anomalous), 0 (normal), or -1 or NaN (unknown).
        times: a number or a `datetime64` for each of `edges`.
        amounts: a number, or a row of numbers, for each of `edges`.
        node_ids: distinct integers or texts; by default the node numbers.
        num_nodes: needed only where nothing else shows that the last nodes exist.

    >>> from_arrays(edges=[[0, 1, 2], [1, 2, 0]], features=np.eye(4))
    Graph(4 nodes, 3 edges, 4 features)
    """
    if (adjacency is None) == (edges is None):
        raise InputError("Give either adjacency or edges.")
    if adjacency is None:
        src, dst = _edge_ends(edges)
    else:
        adjacency = _matrix(adjacency, "adjacency")
        if adjacency.shape[0] != adjacency.shape[1]:
            raise InputError(
                f"The adjacency matrix has shape {adjacency.shape}; it must be square."
            )
        (src, dst), num_nodes = adjacency.nonzero(), adjacency.shape[0]
    features = None if features is None else _matrix(features, "features")
    if num_nodes is None:
        sizes = [np.shape(given)[0] for given in (features, node_ids, labels) if given is not None]
        num_nodes = sizes[0] if sizes else int(max(src.max(initial=-1), dst.max(initial=-1))) + 1
    check_limit("nodes", num_nodes, "The graph")
    return Graph(
        nodes=np.arange(num_nodes) if node_ids is None else _ids(node_ids),
        src=src,
        dst=dst,
        columns=Columns.named({}, num_nodes) if features is None else Columns(features),
        amounts=None if amounts is None else _amounts(amounts),
        edge_times=None if times is None else _times(np.ravel(times)),
        labels=None if labels is None else check_labels(labels),
        numbered=node_ids is None,
    )


def _matrix(values: Any, name: str) -> Matrix:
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


def _ids(given: Any) -> np.ndarray:
    ids = np.asarray(given)
    if ids.dtype.kind != "i":
        ids = np.array([str(name) for name in given], object)
    distinct, counts = np.unique(ids, return_counts=True)
    if len(distinct) < len(ids):
        raise InputError(f"node_ids repeats {examples(distinct[counts > 1])}.")
    return ids


def _amounts(given: Any) -> Columns:
    amounts = _matrix(given, "amounts")
    count = amounts.shape[1]
    return Columns(
        amounts, ("amount",) if count == 1 else tuple(f"amount{i}" for i in range(count))
    )


def _times(values: np.ndarray) -> Times:
    if values.dtype.kind not in "iufM" or not np.isfinite(values).all():
        raise InputError("times must hold a number or a datetime64 for every edge.")
    return (
        Times(values.astype("datetime64[us]"), 1.0) if values.dtype.kind == "M" else Times(values)
    )
