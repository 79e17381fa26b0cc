"""A graph from an edge table and, if there is one, a node table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from jaxtyping import Int

from jaxgad.base.errors import InputError, examples
from jaxgad.base.limits import check_limit
from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import NO_SPLIT, UNKNOWN, Graph
from jaxgad.data.graph.times import Times
from jaxgad.data.readers.dates import looks_dated
from jaxgad.data.readers.edge_columns import edge_columns
from jaxgad.data.readers.feature_columns import leave_out_nested, node_columns
from jaxgad.data.readers.ids import Numbering, lacking, number_ids, pop_ids, without_leading_zeros
from jaxgad.data.readers.kinds import assign_kinds
from jaxgad.data.readers.label_values import parse_labels, parse_split
from jaxgad.data.readers.numbers import NumberReader
from jaxgad.data.readers.other_lines import skip_among_edges, skip_among_nodes
from jaxgad.data.readers.schema import Schema, column_key, name_words
from jaxgad.data.readers.table import Column, Table, read_table
from jaxgad.data.readers.time_columns import pop_edge_times, read_times

# An account's number is unique only within one of these.
ISSUERS = ("bank", "bank id", "bank code", "sort code", "branch", "institution")
SIDES = (
    {"from", "src", "source", "sender", "payer", "orig", "originator", "debtor"},
    {"to", "dst", "target", "receiver", "payee", "dest", "destination", "beneficiary", "creditor"},
)


def read_tables(edge_source: Any, node_source: Any, schema: Schema) -> Graph:
    """Each source is a path or a DataFrame; `node_source` may be None."""
    edges = read_table(edge_source, [schema.src_column, schema.dst_column], schema, "edge")
    nodes = Table("the node table", 0, {})
    if node_source is not None:
        nodes = read_table(node_source, [schema.node_column], schema, "node")
    check_limit("edges", edges.rows, edges.name)
    _check_named_columns(schema, edges, nodes)
    _skip_rows(edges, nodes, schema)
    for table in (edges, nodes):
        for name in schema.ignore:
            table.pop(name, "left out: ignored")

    listed = None if node_source is None else pop_ids(nodes, id=schema.node_column)[0]
    ends = pop_ids(edges, source=schema.src_column, target=schema.dst_column)
    leave_out_nested(edges)
    leave_out_nested(nodes)
    numbering = number_ids(listed, ends, schema)
    if not len(numbering.ids):
        raise InputError(f"{edges.name} has no rows.")
    _check_issuers(edges, ends, numbering)
    (ids, (rows, src, dst)), kinds = assign_kinds(numbering, [listed, *ends], nodes, edges, schema)
    known = int(rows.max(initial=-1)) + 1
    if listed is not None and known < len(ids):
        _note_unlisted(nodes, edges, ids, known, linked=min(src.min(), dst.min()) < known)

    edge_numbers, node_numbers = NumberReader(edges, schema), NumberReader(nodes, schema)
    timed = pop_edge_times(edges, edge_numbers, schema)
    row_time = nodes.pop(schema.time_column, "time")
    row_times = None if row_time is None else read_times(row_time, node_numbers, schema)
    if listed is not None:
        _check_repeats(listed, rows, row_times)
    size = len(ids) if row_times is None else nodes.rows

    for name in (schema.label_column, schema.split_column):
        if edges.pop(name, "left out: it belongs to nodes"):
            edges.notes.append(f"Left out the edges' column {name!r}: it belongs to nodes.")
    label, split = nodes.pop(schema.label_column, "label"), nodes.pop(schema.split_column, "split")
    columns = node_columns(nodes, node_numbers, schema, size)
    amounts, categories, codes = edge_columns(edges, edge_numbers, schema)
    if timed is not None and (key := column_key(timed[0].name)) != column_key(schema.time_column):
        edges.notes.append(f"Took the column {timed[0].name!r} as the edges' time.")
        if not looks_dated(timed[0]) and (values := edge_numbers.read(timed[0])) is not None:
            codes[key] = values
    graph = Graph(
        nodes=ids,
        kinds=kinds,
        src=src,
        dst=dst,
        columns=columns,
        amounts=Columns.named(amounts, edges.rows) if amounts else None,
        edge_categories=categories,
        edge_codes=codes,
        edge_times=timed and timed[1],
        row_nodes=None if row_times is None else rows,
        row_times=row_times,
        labels=None if label is None else _extend(parse_labels(label, schema), size, UNKNOWN),
        split=None if split is None else _extend(parse_split(split), size, NO_SPLIT),
        listed=np.arange(size) < nodes.rows if 0 < nodes.rows < size else None,
        roles=(*edges.roles, *nodes.roles),
        notes=(*nodes.notes, *edges.notes),
    )
    return _latest_rows(graph) if schema.latest_rows else graph


def _skip_rows(edges: Table, nodes: Table, schema: Schema) -> None:
    """Comments, totals and, if asked, rows that lack an id or a time."""
    names = [schema.src_column, schema.dst_column]
    listed = [nodes.parts(schema.node_column)[-1].values] if nodes.rows else []
    skip_among_edges(edges, schema.src_column, schema.dst_column, listed)
    if nodes.rows:
        ends = [edges.parts(name)[-1].values for name in names]
        skip_among_nodes(nodes, schema.node_column, ends)
    for table, required in [(edges, names), (nodes, [schema.node_column])]:
        if schema.skip_incomplete and table.rows:
            needed = [part for name in required for part in table.parts(name)]
            needed += filter(None, [table.get(schema.time_column)])
            table.skip(np.any([lacking(each, schema) for each in needed], 0), "the incomplete rows")


def _check_issuers(edges: Table, ends: list[Column], numbering: Numbering) -> None:
    """Refuse account numbers that recur at different banks, which would merge those accounts."""

    def issuer(side: set[str]) -> Column | None:
        for column in edges.columns.values():
            words = name_words(column.name)
            if side & set(words) and " ".join(w for w in words if w not in side) in ISSUERS:
                return column
        return None

    first, second = map(issuer, SIDES)
    if first is None or second is None or first.empty.any() or second.empty.any():
        return
    banks = [without_leading_zeros(each.distinct[0]) for each in (first, second)]
    numbers = pa.concat_arrays(banks).dictionary_encode().indices.to_numpy()
    codes = numbers[np.r_[first.distinct[1], len(banks[0]) + second.distinct[1]]]
    accounts = np.concatenate(numbering.positions[1:])
    bank_of = np.zeros(len(numbering.ids), codes.dtype)
    bank_of[accounts] = codes
    if (differs := bank_of[accounts] != codes).any():
        raise InputError(
            f"In {edges.name}, the id {examples(numbering.ids[accounts[differs]][:1])} occurs at "
            f"several banks. If those are different accounts, give --src-column "
            f"'{first.name}+{ends[0].name}' --dst-column '{second.name}+{ends[1].name}'. "
            f"Otherwise --ignore {first.name!r}."
        )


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
    if column_key(schema.src_column) == column_key(schema.dst_column):
        raise InputError(
            f"Both ends are to be in the column {schema.src_column!r}. A second column of that "
            f"name goes by '{schema.src_column}.1'."
        )
    named = [*schema.ignore, *schema.keep, *schema.categorical, *schema.amount]
    for role in ("time", "label", "split", "kind", "relation", "weight"):
        if getattr(schema, f"{role}_column") != role:
            named.append(getattr(schema, f"{role}_column"))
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
