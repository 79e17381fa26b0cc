"""To and from PyTorch Geometric. It is imported only to make a graph of its own."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxgad.base.errors import InputError, examples
from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import UNKNOWN, Graph
from jaxgad.data.readers.attributes import (
    MASKS,
    SYNONYMS,
    Arrays,
    Attributes,
    from_attributes,
    split_of,
    to_attributes,
    warn_of_left_out,
    with_left_out,
)


def to_pyg(graph: Graph) -> Any:
    """A `Data` with x and edge_index, and whichever of these the graph has.

    y, train_mask, val_mask, test_mask, node_type, edge_attr, edge_weight, edge_type and edge_time
    are tensors. node_ids, node_type_names and edge_type_names are lists.
    """
    import torch
    from torch_geometric.data import Data

    (nodes, edges, names), left_out = to_attributes(graph)
    warn_of_left_out("to_pyg", left_out, "to_frames holds text too.")
    arrays = nodes | edges | {"edge_index": np.stack([graph.src, graph.dst]).astype(np.int64)}
    for name in arrays.keys() & {"x", "edge_attr", "edge_weight"}:
        arrays[name] = arrays[name].astype(np.float32)
    return Data(**{name: torch.tensor(array) for name, array in arrays.items()}, **names)


def from_pyg(source: Any) -> Graph:
    """From a `Data`, a `HeteroData` or a `TemporalData`."""
    if hasattr(type(source), "edge_types"):
        return _from_hetero(source)
    stored = _arrays(source)
    is_temporal = "src" in stored and "dst" in stored
    ends, count = _pop_ends(stored), int(source.num_nodes)
    attributes = Attributes({}, {}, {})
    for name, value in stored.items():
        rows = len(value) if isinstance(value, np.ndarray) and value.ndim else None
        is_of_nodes = name in ("x", "y", "node_type") or SYNONYMS.get(name, name) in MASKS
        if rows == ends.shape[1] and (not is_of_nodes or (is_temporal and name != "x")):
            attributes.edges[name] = value
        elif rows is not None and (is_of_nodes or rows == count) and name != "node_ids":
            attributes.nodes[name] = value
        else:
            attributes.names[name] = value
    return from_attributes(ends, count, attributes)


def _from_hetero(source: Any) -> Graph:
    """Each kind keeps its own numbers as ids, and has columns of its own."""
    kinds, relations = list(source.node_types), list(source.edge_types)
    if absent := {kind for src, _, dst in relations for kind in (src, dst)} - set(kinds):
        raise InputError(f"Only edges name the node types {examples(absent)}. Set their num_nodes.")
    nodes, edges = ([_renamed(_arrays(source[key])) for key in keys] for keys in (kinds, relations))
    counts = [int(source[kind].num_nodes) for kind in kinds]
    starts = dict(zip(kinds, np.cumsum([0, *counts]).tolist(), strict=False))
    ends = [
        _pop_ends(stored) + np.array([[starts[src]], [starts[dst]]])
        for stored, (src, _, dst) in zip(edges, relations, strict=True)
    ]
    sizes, notes = [each.shape[1] for each in ends], list[str]()

    def joined(stores: list[Arrays], lengths: list[int], name: str, fill: float) -> Arrays:
        if not any(name in stored for stored in stores):
            return {}
        parts = zip(stores, lengths, strict=True)
        return {
            name: np.concatenate([np.ravel(each.pop(name, np.full(n, fill))) for each, n in parts])
        }

    of_nodes = joined(nodes, counts, "y", UNKNOWN) | {
        "node_type": np.arange(len(kinds)).repeat(counts)
    }
    splits = [
        split_of({name: stored.pop(name) for name in MASKS if name in stored}, count, notes)
        for stored, count in zip(nodes, counts, strict=True)
    ]
    if any(split is not None for split in splits):
        whole = np.concatenate(
            [np.full(n, -1) if s is None else s for s, n in zip(splits, counts, strict=True)]
        )
        of_nodes |= {name: whole == part for name, part in MASKS.items()}
    of_edges = joined(edges, sizes, "edge_weight", np.nan)
    of_edges["edge_type"] = np.arange(len(relations)).repeat(sizes)
    for name in ("time", "edge_time"):  # Times are of use only if every edge has one.
        of_edges |= joined(edges, sizes, name, 0) if all(name in stored for stored in edges) else {}
    middles = [relation[1] for relation in relations]
    titles = middles if len(set(middles)) == len(middles) else list(map(" ".join, relations))
    names = {
        "node_type_names": kinds,
        "edge_type_names": titles,
        "node_ids": np.concatenate([np.arange(count) for count in counts]),
    }
    features, amounts = (
        _own_columns(nodes, kinds, counts, "x"),
        _own_columns(edges, titles, sizes, "edge_attr"),
    )
    of_edges |= {"edge_attr": amounts} if amounts else {}
    every_end = np.concatenate([np.zeros((2, 0), int), *ends], axis=1)
    graph = from_attributes(every_end, sum(counts), Attributes(of_nodes, of_edges, names))
    owners = zip([*kinds, *titles], [*nodes, *edges], strict=True)
    return with_left_out(
        replace(
            graph,
            columns=Columns.named(features, sum(counts)),
            numbered=True,
            notes=(*graph.notes, *notes),
        ),
        [f"{owner}.{name}" for owner, stored in owners for name in stored],
    )


def _renamed(stored: Arrays) -> Arrays:
    """Under the usual names, unless those are taken."""
    return {n if SYNONYMS.get(n, n) in stored else SYNONYMS[n]: v for n, v in stored.items()}


def _own_columns(stores: list[Arrays], owners: list[str], lengths: list[int], name: str) -> Arrays:
    """Each store's columns, which are missing in the other stores' rows."""
    columns, bounds = {}, np.cumsum([0, *lengths])
    for stored, owner, start, stop in zip(stores, owners, bounds, bounds[1:], strict=False):
        if name in stored and stop > start:
            for index, values in enumerate(stored.pop(name).reshape(stop - start, -1).T):
                columns[f"{owner} {name}{index}"] = whole = np.full(bounds[-1], np.nan, np.float32)
                whole[start:stop] = values
    return columns


def _arrays(store: Any) -> Arrays:
    """A store's attributes, with NumPy arrays for tensors."""

    def plain(name: str, value: Any) -> Any:
        if name in ("adj", "adj_t") and hasattr(value, "to_sparse_coo"):
            entries = value.detach().cpu().to_sparse_coo().coalesce()
            return sp.coo_array((entries.values().numpy(), tuple(entries.indices().numpy())))
        if not hasattr(value, "detach"):
            return value
        if str(getattr(value, "dtype", "")) == "torch.bfloat16":  # NumPy lacks that type.
            value = value.float()
        return value.detach().cpu().to_dense().numpy()

    stored = store.to_dict() if hasattr(store, "to_dict") else vars(store)
    return {name: plain(name, value) for name, value in stored.items() if name != "num_nodes"}


def _pop_ends(stored: Arrays) -> np.ndarray:
    if "edge_index" in stored:
        return np.asarray(stored.pop("edge_index"))
    if "src" in stored and "dst" in stored:
        return np.stack([stored.pop("src"), stored.pop("dst")])
    for name in stored.keys() & {"adj", "adj_t"}:
        if sp.issparse(matrix := stored.pop(name)):
            stored |= {"edge_weight": matrix.data} if (matrix.data != 1).any() else {}
            return np.stack(matrix.coords[:: -1 if name == "adj_t" else 1])
    raise InputError("This PyG graph has no edge_index.")
