"""The .mat and .npz files in which benchmark graphs are shared."""

import math
import re
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxgad.base.errors import InputError, examples, reading
from jaxgad.base.limits import check_unpacked
from jaxgad.data.graph.columns import Categories
from jaxgad.data.graph.graph import Graph
from jaxgad.data.readers.arrays import checked_matrix, from_arrays, matrix_edges, varied_weights
from jaxgad.data.readers.attributes import MASKS, split_of, with_left_out

# The names under which each argument of `from_arrays` is found, in any letter case.
NAMES = {
    "adjacency": ("network", "adjacency", "adj", "adj_matrix", "a", "homo"),
    "edges": ("edge_index", "edges"),
    "features": ("attributes", "features", "node_features", "attr", "attr_matrix", "x"),
    "labels": ("label", "labels", "node_labels", "gnd", "y"),
    "times": ("edge_time", "edge_timestamp", "times", "time"),
    "amounts": ("amount", "amounts"),
    "weights": ("edge_weight", "edge_weights", "weight", "weights"),
    "relations": ("edge_type", "relation", "relations"),
    "kinds": ("node_type", "kind", "kinds"),
    "node_ids": ("node_ids",),
}
OF_EDGES = ("edges", "times", "amounts", "weights", "relations")
# A further square matrix is a relation if it is sparse, or has such a name.
RELATION_NAME = re.compile(r"(?i)net|adj|rel")
CSR_PARTS = ("data", "indices", "indptr", "shape")
KNOWN = {name for names in NAMES.values() for name in names} | MASKS.keys()
# A node costs this much to score, even if the file says nothing about it.
NODE_BYTES = 256


def read_mat(path: Path) -> Graph:
    import scipy.io

    with reading(path, "a MATLAB file of version 7 or earlier"):
        listing = scipy.io.whosmat(path)
        wanted = [
            (name, shape, kind)
            for name, shape, kind in listing
            if _is_wanted(name) or (kind in ("sparse", "logical") and shape[0] == shape[1] > 1)
        ]
        for _, shape, kind in wanted:
            # A sparse logical matrix is listed as logical, so only its sides can be judged.
            dense = kind not in ("sparse", "logical")
            check_unpacked(4 * (math.prod(shape) if dense else sum(shape)), path)
        names = [name for name, _, _ in wanted]
        arrays = scipy.io.loadmat(path, variable_names=names, spmatrix=False)
    return _assemble({name: arrays.get(name) for name, _, _ in listing}, path)


def read_npz(path: Path) -> Graph:
    with reading(path, "a NumPy .npz file without pickles"):
        with zipfile.ZipFile(path) as archive:
            check_unpacked(sum(entry.file_size for entry in archive.infolist()), path)
        with np.load(path, allow_pickle=False) as file:
            arrays = {name: file[name] if _is_wanted(name) else None for name in file}
            for name in file:
                prefix = name.removesuffix("indptr")
                if prefix != name and _is_wanted(stem := prefix[:-1] or "adjacency"):
                    arrays[stem] = _sparse_matrix(file, prefix, path)
                    for part in (*CSR_PARTS, "format", "_is_array"):
                        arrays.pop(prefix + part, None)
    return _assemble(arrays, path)


def _is_wanted(name: str) -> bool:
    return name.lower() in KNOWN or RELATION_NAME.match(name) is not None


def _sparse_matrix(file: Mapping[str, np.ndarray], prefix: str, path: Path) -> Any:
    """A matrix stored in parts, such as adj_data, adj_indices, adj_indptr and adj_shape."""
    *parts, shape = (file[prefix + part] for part in CSR_PARTS)
    check_unpacked(4 * int(shape.sum()), path)
    by_column = "format" in file and file["format"].item() in ("csc", b"csc")
    return (sp.csc_array if by_column else sp.csr_array)(tuple(parts), shape=tuple(shape))


def _assemble(arrays: Mapping[str, Any], path: Path) -> Graph:
    unused = {name.lower(): array for name, array in arrays.items()}
    found = {}
    for argument, names in NAMES.items():
        present = [name for name in names if unused.get(name) is not None]
        if present and not (argument in OF_EDGES and "adjacency" in found):
            found[argument] = unused.pop(present[0])
    if sp.issparse(found.get("labels")):
        found["labels"] = found["labels"].toarray()
    relations = {} if "edges" in found else _pop_relations(unused, found.get("adjacency"))
    if not relations and found.keys().isdisjoint(["adjacency", "edges"]):
        raise InputError(
            f"{path} has no 'Network' or 'edge_index'; it holds {examples(arrays, 12)}."
        )
    with reading(path, "a graph"):
        sized = next(iter(relations.values()), found.get("adjacency", found.get("features")))
        nodes = int(np.max(found["edges"], initial=0)) + 1 if sized is None else sized.shape[0]
        check_unpacked(nodes * NODE_BYTES, path)
        if relations:
            found |= _edges_of_relations(relations, found.pop("adjacency", None))
        masks, notes = {name: unused.pop(name) for name in MASKS if name in unused}, list[str]()
        try:
            graph = from_arrays(**found, split=split_of(masks, nodes, notes))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return with_left_out(
        replace(graph, notes=tuple(notes)), [n for n in arrays if n.lower() in unused]
    )


def _pop_relations(unused: dict[str, Any], adjacency: Any) -> dict[str, sp.csr_array]:
    def is_relation(name: str, array: Any) -> bool:
        shape = np.shape(array)
        is_square = len(shape) == 2 and shape[0] == shape[1] > 1 and array.dtype.kind in "biuf"
        fits = adjacency is None or shape == adjacency.shape
        return is_square and fits and (sp.issparse(array) or bool(RELATION_NAME.match(name)))

    names = sorted(name for name, array in unused.items() if is_relation(name, array))
    return {name: unused.pop(name) for name in names}


def _edges_of_relations(relations: Mapping[str, Any], whole: Any) -> dict[str, Any]:
    """Arguments of `from_arrays`. A link that only the whole adjacency has is in 'other'."""
    matrices = {name: checked_matrix(each, name) for name, each in relations.items()}
    if whole is not None:
        covered = sp.csr_array(sum(map(abs, matrices.values())) != 0)
        whole = sp.csr_array(checked_matrix(whole, "adjacency"))
        matrices["other"] = whole - whole.multiply(covered)
    edges = {
        name: each
        for name, each in zip(matrices, map(matrix_edges, matrices.values()), strict=True)
        if len(each[0])
    }
    src, dst, values = map(np.concatenate, zip(*edges.values(), strict=True))
    codes = np.arange(len(edges), dtype=np.int32).repeat([len(each[0]) for each in edges.values()])
    return {
        "edges": np.stack([src, dst]),
        "weights": varied_weights(src, dst, values),
        "relations": Categories(codes, np.array(list(edges), object)),
        "num_nodes": next(iter(matrices.values())).shape[0],
    }
