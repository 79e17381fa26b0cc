"""The .mat and .npz files in which benchmark graphs are shared."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from jaxgad.base.errors import InputError, examples, reading
from jaxgad.base.limits import check_unpacked
from jaxgad.data.graph.graph import Graph
from jaxgad.data.readers.arrays import from_arrays

# The names under which each argument of `from_arrays` is found, in any letter case.
NAMES = {
    "adjacency": ("network", "adjacency", "adj", "adj_matrix", "a", "homo"),
    "edges": ("edge_index", "edges"),
    "features": ("attributes", "features", "node_features", "attr", "attr_matrix", "x"),
    "labels": ("label", "labels", "node_labels", "gnd", "y"),
    "times": ("edge_time", "edge_timestamp", "times", "time"),
    "amounts": ("amount", "amounts"),
    "node_ids": ("node_ids",),
}
CSR_PARTS = ("data", "indices", "indptr", "shape")
KNOWN = {name for names in NAMES.values() for name in names}
# A node costs this much to score, even if the file says nothing about it.
NODE_BYTES = 256


def read_mat(path: Path) -> Graph:
    import scipy.io

    with reading(path, "a MATLAB file of version 7 or earlier"):
        listing = scipy.io.whosmat(path)
        wanted = [entry for entry in listing if entry[0].lower() in KNOWN]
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
            arrays = {name: file[name] if name.lower() in KNOWN else None for name in file}
            for name in file:
                prefix = name.removesuffix("indptr")
                if prefix != name and (stem := prefix[:-1] or "adjacency").lower() in KNOWN:
                    arrays[stem] = _sparse_matrix(file, prefix, path)
    return _assemble(arrays, path)


def _sparse_matrix(file: Mapping[str, np.ndarray], prefix: str, path: Path) -> Any:
    """A matrix stored in parts, such as adj_data, adj_indices, adj_indptr and adj_shape."""
    *parts, shape = (file[prefix + part] for part in CSR_PARTS)
    check_unpacked(4 * int(shape.sum()), path)
    by_column = "format" in file and file["format"].item() in ("csc", b"csc")
    return (sp.csc_array if by_column else sp.csr_array)(tuple(parts), shape=tuple(shape))


def _assemble(arrays: Mapping[str, Any], path: Path) -> Graph:
    stored = {name.lower(): array for name, array in arrays.items() if array is not None}
    found = {
        argument: stored[present[0]]
        for argument, names in NAMES.items()
        if (present := [name for name in names if name in stored])
    }
    if "adjacency" in found:
        found = {k: v for k, v in found.items() if k not in ("edges", "times", "amounts")}
    elif "edges" not in found:
        raise InputError(
            f"{path} has no 'Network' or 'edge_index'; it holds {examples(arrays, 12)}."
        )
    if sp.issparse(found.get("labels")):
        found["labels"] = found["labels"].toarray()
    with reading(path, "a graph"):
        sized = found.get("adjacency", found.get("features"))
        nodes = np.max(found["edges"], initial=0) if sized is None else sized.shape[0]
        check_unpacked(int(nodes) * NODE_BYTES, path)
        try:
            return from_arrays(**found)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
