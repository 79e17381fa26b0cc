"""`read_graph`: one way in, for every kind of source."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeGuard

import scipy.sparse as sp

from jaxgad.base.errors import InputError
from jaxgad.data.graph.graph import Graph
from jaxgad.data.readers.arrays import from_arrays
from jaxgad.data.readers.catalogue import DATASETS
from jaxgad.data.readers.downloads import fetch
from jaxgad.data.readers.formats import DGL_ADVICE, WORKBOOK_SUFFIXES, check_format, true_suffix
from jaxgad.data.readers.frames import from_networkx
from jaxgad.data.readers.graphs_tuples import from_jraph
from jaxgad.data.readers.matrix_files import read_mat, read_npz
from jaxgad.data.readers.paths import existing_path, find_table, is_part_folder
from jaxgad.data.readers.pyg import from_pyg
from jaxgad.data.readers.schema import Schema, column_key
from jaxgad.data.readers.temporal_benchmarks import read_benchmark

MATRIX_READERS = {".mat": read_mat, ".npz": read_npz}


def read_graph(source: Any, nodes: Any = None, *, schema: Schema | None = None) -> Graph:
    """Read a graph. The sources are never modified.

    Args:
        source: an edge table (CSV, TSV, Parquet, JSON Lines, a workbook or a DataFrame), a folder
            with `edges.*` and perhaps `nodes.*`, a `.mat` or `.npz` file, the raw files of
            Elliptic, DGraph-Fin or FiGraph, a name that `jaxgad datasets` lists, "demo", a sparse
            adjacency matrix, a NetworkX graph, a PyG graph or a `jraph.GraphsTuple`.
            With `Schema(entities=...)` it is an event table, or one event as a dict.
        nodes: the node table that goes with an edge table, or a list of tables of entities.
        schema: other names for columns and labels, and how to read ambiguous values.

    >>> read_graph("demo")
    Graph(2,000 nodes, 8,315 edges, 32 features, 90 labelled anomalous)
    """
    return _with_options(source, nodes, schema or Schema())


def read_like(options: Mapping[str, Any], source: Any, nodes: Any = None, **given: Any) -> Graph:
    """`read_graph` with an earlier graph's `options`, and any fields of `Schema` over them."""
    earlier = Schema(**options)
    optional = [*earlier.ignore, *earlier.keep, *earlier.categorical, *earlier.amount]
    return _with_options(source, nodes, Schema(**{**options, **given}), optional)


def _with_options(source: Any, nodes: Any, schema: Schema, optional: Collection[str] = ()) -> Graph:
    tables = list(nodes) if isinstance(nodes, list | tuple) else [nodes] * (nodes is not None)
    if schema.entities and not isinstance(source, Graph):
        from jaxgad.data.readers.event_tables import read_event_table

        source, *tables = (
            existing_path(each) if isinstance(each, str | os.PathLike) else each
            for each in (source, *tables)
        )
        graph = read_event_table(source, tables, schema, optional)
    elif len(tables) > 1:
        raise InputError("An edge table goes with one node table. Several are for event tables.")
    else:
        graph = _read(source, tables[0] if tables else None, schema)
    if schema.target is not None and not schema.entities:
        graph = graph.with_target(schema.target)
    if schema.as_of is not None:
        graph = replace(graph, stated_as_of=schema.as_of_seconds())
    return replace(graph, kept=tuple(map(column_key, schema.keep))) if schema.keep else graph


def _read(source: Any, nodes: Any, schema: Schema) -> Graph:
    if isinstance(source, str | os.PathLike):
        source = fetch(source) if _is_dataset(source) else Path(source).expanduser()
    if isinstance(nodes, str | os.PathLike):
        nodes = existing_path(nodes)
    if isinstance(source, Path) and source.is_dir() and (edges := find_table(source, "edges")):
        source, nodes = edges, find_table(source, "nodes") if nodes is None else nodes
    if (graph := _read_whole(source, schema)) is None:
        # Arrow is imported only for tables.
        from jaxgad.data.readers.tables import read_tables

        return read_tables(source, _own_nodes(source, schema) if nodes is None else nodes, schema)
    if nodes is not None:
        raise InputError("A node table goes only with an edge table; this graph has its own nodes.")
    return graph


def _own_nodes(source: Any, schema: Schema) -> Path | None:
    """A workbook may hold the node table too."""
    if not isinstance(source, Path) or true_suffix(source) not in WORKBOOK_SUFFIXES:
        return None
    from jaxgad.data.readers.workbooks import sheets_with

    of_edges = sheets_with(source, [schema.src_column, schema.dst_column])
    return source if set(sheets_with(source, [schema.node_column])) - set(of_edges) else None


def check_source(source: Any) -> None:
    """Refuse a path that leads nowhere, before a long job starts."""
    if isinstance(source, str | os.PathLike) and str(source) != "demo" and not _is_dataset(source):
        path = Path(source).expanduser()
        if not path.exists():
            raise InputError(f"{path} does not exist, and `jaxgad datasets` has no such name.")


def _is_dataset(source: Any) -> TypeGuard[str]:
    """A file or folder of that name comes first."""
    return isinstance(source, str) and source.lower() in DATASETS and not Path(source).exists()


def _read_whole(source: Any, schema: Schema) -> Graph | None:
    """The graph, unless the source is an edge table."""
    if isinstance(source, Path):
        if str(source) == "demo" and not source.exists():
            from jaxgad.data.synthetic.communities import demo_graph

            return demo_graph()
        if (benchmark := read_benchmark(source, schema)) is not None:
            return benchmark
        if existing_path(source).is_dir() and not is_part_folder(source):
            raise InputError(f"{source} holds no edges.csv, edges.parquet or the like.")
        check_format(source)
        reader = MATRIX_READERS.get(true_suffix(source))
        return reader(source) if reader else None
    if isinstance(source, Graph):
        return source
    if sp.issparse(source):
        return from_arrays(adjacency=source)
    return None if hasattr(type(source), "columns") else _from_object(source, schema)


def _from_object(source: Any, schema: Schema) -> Graph:
    """Another library's graph. That library is not imported."""
    if hasattr(source, "senders"):
        return from_jraph(source)
    if hasattr(source, "ndata"):
        raise InputError(f"This is a graph of DGL's, which is not read. {DGL_ADVICE}")
    if hasattr(source, "is_multigraph"):
        return from_networkx(source, schema)
    if hasattr(source, "stores") or hasattr(source, "edge_index"):
        return from_pyg(source)
    raise InputError(
        f"Cannot read a graph from a {type(source).__name__}. Give a path, a DataFrame, or a "
        "NetworkX, PyG or jraph graph; for NumPy arrays, call jaxgad.from_arrays."
    )
