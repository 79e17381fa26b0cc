"""A graph from an edge table and, if there is one, a node table."""

from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxgad.base.errors import InputError, examples
from jaxgad.base.limits import check_limit
from jaxgad.data.graph.graph import NO_SPLIT, UNKNOWN, Graph
from jaxgad.data.graph.times import Times
from jaxgad.data.readers.dates import read_times
from jaxgad.data.readers.feature_columns import edge_amounts, node_columns
from jaxgad.data.readers.ids import number_ids
from jaxgad.data.readers.labels import parse_labels, parse_split
from jaxgad.data.readers.numbers import NumberReader
from jaxgad.data.readers.schema import Schema, column_key
from jaxgad.data.readers.table import Column, Table, read_table


def read_tables(edge_source: Any, node_source: Any, schema: Schema) -> Graph:
    """Each source is a path or a DataFrame; `node_source` may be None."""
    edges = read_table(edge_source, [schema.src_column, schema.dst_column], schema, "edge")
    nodes = Table("the node table", 0, {})
    if node_source is not None:
        nodes = read_table(node_source, [schema.node_column], schema, "node")
    check_limit("edges", edges.rows, edges.name)
    _check_named_columns(schema, edges, nodes)
    for name in schema.ignore:
        edges.pop(name)
        nodes.pop(name)

    listed = None if node_source is None else nodes.require(schema.node_column)
    ids, (rows, src, dst) = number_ids(
        listed, [edges.require(schema.src_column), edges.require(schema.dst_column)]
    )
    if not len(ids):
        raise InputError(f"{edges.name} has no rows.")
    known = int(rows.max(initial=-1)) + 1
    if listed is not None and known < len(ids):
        _note_unlisted(nodes, edges, ids, known, linked=min(src.min(), dst.min()) < known)

    edge_numbers, node_numbers = NumberReader(edges, schema), NumberReader(nodes, schema)
    edge_time, row_time = edges.pop(schema.time_column), nodes.pop(schema.time_column)
    edge_times = None if edge_time is None else read_times(edge_time, edge_numbers, schema)
    row_times = None if row_time is None else read_times(row_time, node_numbers, schema)
    if listed is not None:
        _check_repeats(listed, rows, row_times)
    size = len(ids) if row_times is None else nodes.rows

    for name in (schema.label_column, schema.split_column):
        if edges.pop(name):
            edges.notes.append(f"Left out the edges' column {name!r}: it belongs to nodes.")
    label, split = nodes.pop(schema.label_column), nodes.pop(schema.split_column)
    columns = node_columns(nodes, node_numbers, schema, size)
    amounts = edge_amounts(edges, edge_numbers, schema)
    graph = Graph(
        nodes=ids,
        src=src,
        dst=dst,
        columns=columns,
        amounts=amounts,
        edge_times=edge_times,
        row_nodes=None if row_times is None else rows,
        row_times=row_times,
        labels=None if label is None else _extend(parse_labels(label, schema), size, UNKNOWN),
        split=None if split is None else _extend(parse_split(split), size, NO_SPLIT),
        listed=np.arange(size) < nodes.rows if 0 < nodes.rows < size else None,
        notes=(*nodes.notes, *edges.notes),
    )
    return _latest_rows(graph) if schema.latest_rows else graph


def _latest_rows(graph: Graph) -> Graph:
    """The stationary graph in which each node has the features and the label of its last row."""
    if graph.row_nodes is None:
        return graph
    last = np.full(graph.num_nodes, -1)
    last[graph.row_nodes[graph.id_order]] = graph.id_order
    listed = last >= 0
    return replace(
        graph,
        columns=graph.columns.take(last),
        row_nodes=None,
        row_times=None,
        labels=None if graph.labels is None else np.where(listed, graph.labels[last], UNKNOWN),
        split=None if graph.split is None else np.where(listed, graph.split[last], NO_SPLIT),
        listed=None if listed.all() else listed,
    )


def _extend(values: Int[np.ndarray, " listed"], size: int, fill: int) -> Int[np.ndarray, " size"]:
    return np.pad(values, (0, size - len(values)), constant_values=fill)


def _check_named_columns(schema: Schema, edges: Table, nodes: Table) -> None:
    """A mistyped option would otherwise leave, say, the labels among the features."""
    named = [*schema.ignore, *schema.keep, *schema.categorical]
    for option in ("time_column", "label_column", "split_column"):
        if getattr(schema, option) != getattr(Schema, option):
            named.append(getattr(schema, option))
    present = {**edges.columns, **nodes.columns}
    if absent := [name for name in named if column_key(name) not in present]:
        raise InputError(
            f"No table has a column {examples(absent)}. They have {examples(present, 20)}."
        )


def _note_unlisted(nodes: Table, edges: Table, ids: np.ndarray, known: int, linked: bool) -> None:
    if known and not linked:
        raise InputError(
            f"No id in {edges.name} is in {nodes.name}: the edges have {examples(ids[known:], 3)} "
            f"and the nodes have {examples(ids[:known], 3)}. Write the ids the same way in both."
        )
    nodes.notes.append(
        f"Added {len(ids) - known:,} nodes that only the edges name: {examples(ids[known:], 3)}."
    )


def _check_repeats(ids: Column, rows: Int[np.ndarray, " rows"], times: Times | None) -> None:
    keys = rows.astype(np.int64)
    if times is not None:
        keys = keys * len(keys) + np.unique(times.values, return_inverse=True)[1]
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    if repeated.any():
        when = "" if times is None else f" at time {times.values[repeated.argmax()]}"
        raise ids.error(
            repeated, f"is listed twice{when} ({repeated.sum():,} repeats). Keep one row for each."
        )
