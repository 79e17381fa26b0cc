"""Tables that describe an event table's entities, such as each user's country."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Int

from jaxgad.base.errors import InputError, examples
from jaxgad.data.graph.columns import ColumnRole, Columns
from jaxgad.data.graph.events import TICKS, EntityColumn
from jaxgad.data.graph.graph import NO_SPLIT, UNKNOWN, Graph
from jaxgad.data.graph.times import DAY
from jaxgad.data.readers.feature_columns import leave_out_nested, node_columns, read_categories
from jaxgad.data.readers.ids import exact_ids, find_ids, pop_ids
from jaxgad.data.readers.label_values import parse_labels, parse_split
from jaxgad.data.readers.numbers import NumberReader
from jaxgad.data.readers.other_lines import skip_among_nodes
from jaxgad.data.readers.schema import Schema, column_key
from jaxgad.data.readers.table import Table, read_table_with_any


class EntityTable(NamedTuple):
    """`rows` has, for each kind that it describes, the row of each entity or -1."""

    rows: dict[str, Int[np.ndarray, " entities"]]
    columns: Columns
    labels: Int[np.ndarray, " rows"] | None
    split: Int[np.ndarray, " rows"] | None
    roles: Sequence[ColumnRole]
    notes: Sequence[str]


def read_entity_tables(
    sources: Sequence[Any], entities: Sequence[EntityColumn], schema: Schema
) -> list[EntityTable]:
    return [_read(source, entities, schema) for source in sources]


def _read(source: Any, entities: Sequence[EntityColumn], schema: Schema) -> EntityTable:
    """Its id column is named like an entity column or a kind; or `node`, beside a `kind`."""
    kind_of = {name: e.kind for e in entities for name in (e.name, e.kind, f"{e.kind}_id")}
    table, name = read_table_with_any(source, [schema.node_column, *kind_of], [], schema, "entity")
    ids_of = {each.kind: pa.array(each.ids).cast(pa.large_string()) for each in entities}
    skip_among_nodes(table, name, list(ids_of.values()))
    for ignored in schema.ignore:
        table.pop(ignored, "left out: ignored")
    [column] = pop_ids(table, id=name)
    ids, rows = exact_ids(column).cast(pa.large_string()), {}
    stated = kind_of.get(name) or schema.node_kind or (next(iter(ids_of)) * (len(ids_of) == 1))
    for kind, is_own in _rows_by_kind(table, stated, kind_of, schema).items():
        places = np.where(is_own, find_ids(ids, ids_of[kind], schema), -1)
        listed = np.flatnonzero(places >= 0)
        rows[kind] = np.full(len(ids_of[kind]), -1)
        rows[kind][places[listed]] = listed
        is_repeat = np.append(rows[kind], -1)[places] > np.arange(table.rows)
        if is_repeat.any():
            raise column.error(is_repeat, "is listed twice. Keep one row for each.")
        if not len(listed):
            table.notes.append(f"No {kind} of the events is in {table.name}. Check its ids.")
    leave_out_nested(table)
    label, split = table.pop(schema.label_column, "label"), table.pop(schema.split_column, "split")
    return EntityTable(
        rows=rows,
        columns=node_columns(table, NumberReader(table, schema), schema, table.rows),
        labels=None if label is None else parse_labels(label, schema),
        split=None if split is None else parse_split(split),
        roles=table.roles,
        notes=table.notes,
    )


def _rows_by_kind(
    table: Table, stated: str, kind_of: dict[str, str], schema: Schema
) -> dict[str, np.ndarray]:
    if (column := table.pop(schema.kind_column, "kind")) is not None:
        texts = read_categories(column).texts
    else:
        texts = np.full(table.rows, stated, object)
    kinds = {text: kind_of.get(column_key(text)) for text in set(texts)}
    if None in kinds.values():
        raise InputError(
            f"{table.name} must say which of {examples(dict.fromkeys(kind_of.values()), 12)} its "
            "ids are. Name its id column so, or give it a 'kind' column with those words."
        )
    return {kind: texts == text for text, kind in sorted(kinds.items()) if kind}


def with_entity_columns(graph: Graph, tables: Sequence[EntityTable]) -> Graph:
    """Each event with the columns of its entities. A date becomes the days from it to the event."""
    if not tables or graph.events is None:
        return graph
    parts, times = [("", graph.columns)], graph.events.times
    for table in tables:
        for entity in graph.events.entities:
            if entity.kind in table.rows:
                taken = table.columns.take(np.append(table.rows[entity.kind], -1)[entity.codes])
                for place, name in enumerate(taken.names or ()):
                    if name in taken.dates and times is not None and times.ticks_per_second:
                        taken.numbers[:, place] *= -1
                        taken.numbers[:, place] += graph.events.ticks / (TICKS * DAY)
                parts.append((f"{entity.name}.", replace(taken, dates=frozenset())))
    return replace(graph, columns=_side_by_side(parts))


def with_nodes(graph: Graph, tables: Sequence[EntityTable]) -> Graph:
    """A graph of entities with their own columns, labels and splits."""
    parts = [("", graph.columns)]
    for table in tables:
        rows = np.full(graph.num_nodes, -1)
        for kind, own in table.rows.items():
            if (is_own := graph.is_kind(kind)).any():
                rows[is_own] = own
        prefix = f"{'+'.join(table.rows)}." * (len(tables) > 1)
        parts.append((prefix, table.columns.take(rows)))
        for field, blank in [("labels", UNKNOWN), ("split", NO_SPLIT)]:
            if (values := getattr(table, field)) is not None:
                earlier = blank if getattr(graph, field) is None else getattr(graph, field)
                joined: Any = np.where(rows < 0, earlier, values[rows])
                graph = replace(graph, **{field: joined})
    return replace(graph, columns=_side_by_side(parts))


def _side_by_side(parts: Sequence[tuple[str, Columns]]) -> Columns:
    return Columns(
        numbers=np.hstack([each.numbers for _, each in parts]),
        names=tuple(prefix + name for prefix, each in parts for name in each.names or ()),
        dates=frozenset(prefix + name for prefix, each in parts for name in each.dates),
        categories={
            prefix + name: column
            for prefix, each in parts
            for name, column in each.categories.items()
        },
    )
