"""Labels and splits. A value that is not listed here or in the schema is an error."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from jaxgad.base.errors import InputError
from jaxgad.data.graph.graph import (
    ANOMALOUS,
    NO_SPLIT,
    NORMAL,
    TEST,
    TRAIN,
    UNKNOWN,
    VALIDATION,
    Graph,
)
from jaxgad.data.readers.feature_columns import read_categories
from jaxgad.data.readers.ids import exact_ids, pop_ids, without_leading_zeros, without_point_zero
from jaxgad.data.readers.numbers import NumberReader
from jaxgad.data.readers.other_lines import skip_among_nodes
from jaxgad.data.readers.paths import existing_path
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column, composed, read_table
from jaxgad.data.readers.table_sources import is_frame
from jaxgad.data.readers.time_columns import read_times

log = logging.getLogger(__name__)

EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "(null)", "none", "<na>")
SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
    **dict.fromkeys(EMPTY, NO_SPLIT),
}
NOT_FOUND = -2


def parse_labels(column: Column, schema: Schema) -> Int[np.ndarray, " rows"]:
    meanings = dict.fromkeys(EMPTY, UNKNOWN)
    named: dict[str, int] = {}
    for label, names, usual in [
        (ANOMALOUS, schema.anomalous, ("1", "true")),
        (NORMAL, schema.normal, ("0", "false")),
        (UNKNOWN, schema.unknown, ()),
    ]:
        meanings |= dict.fromkeys(() if names else usual, label)
        for name in map(_spelling, names):
            if named.setdefault(name, label) != label:
                raise InputError(f"The label {name!r} is given two meanings.")
    advice = (
        "is not a label. Use 1, 0 or nothing, or name yours with --anomalous, --normal and "
        f"--unknown. If the column holds names, as Gephi's does, give --ignore {column.name!r}."
    )
    return _translate(column, meanings | named, advice)


def parse_split(column: Column) -> Int[np.ndarray, " rows"]:
    return _translate(column, SPLITS, "is not a split. Use train, val, test or nothing.")


def _spelling(text: str) -> str:
    try:
        return f"{float(text.replace(',', '.')):.15g}"
    except ValueError:
        return text.strip().casefold()


def _translate(column: Column, meanings: Mapping[str, int], advice: str) -> np.ndarray:
    codes = [meanings.get(_spelling(text), NOT_FOUND) for text in column.distinct[0].to_pylist()]
    translated = column.per_row(np.array(codes, np.int8), meanings[""])
    if (translated == NOT_FOUND).any():
        raise column.error(translated == NOT_FOUND, advice)
    return translated


def read_labels(
    source: Any, graph: Graph, schema: Schema | None = None
) -> Int[np.ndarray, " rows"]:
    """One label for each row of the graph: 1 anomalous, 0 normal, -1 unknown.

    Args:
        source: a `node,label` file or DataFrame, or a dict or Series from id to label. Where the
            graph's rows are (node, time) pairs, so are the labels' keys. An id that several kinds
            use means the graph's target, unless a `kind` column or a (kind, id) key says otherwise.
        graph: the graph that the ids belong to.
        schema: other names for the columns or the labels.
    """
    schema = schema or Schema()
    keys = [schema.node_column] + [schema.time_column] * (graph.row_times is not None)
    if is_file := isinstance(source, str | os.PathLike):
        source = existing_path(source)
    elif not is_frame(source):
        source = _as_frame(source, keys, graph, schema)
    table = read_table(source, [*keys, schema.label_column], schema, "label")
    numbers = NumberReader(table, schema)
    skip_among_nodes(table, schema.node_column, [pa.array(graph.nodes)])
    if schema.skip_incomplete:
        table.skip(table.parts(schema.node_column)[-1].empty, "the incomplete rows")
    [ids] = pop_ids(table, id=schema.node_column)
    given = parse_labels(table.parts(schema.label_column)[0], schema)
    known = given != UNKNOWN
    if is_file and not known.any():
        log.warning("%s holds no label, so nothing is learned from it.", table.name)
    rows = _find_nodes(ids, table.get(schema.kind_column), graph, schema)
    if graph.row_times is not None:
        [time] = table.parts(schema.time_column)
        rows = _find_rows(rows, read_times(time, numbers, schema).points, graph)
        if (rows < 0).any():
            raise time.error(rows < 0, "is not a time at which the node table lists that node.")
    labels = np.full(graph.num_rows, UNKNOWN, np.int8)
    labels[rows[known]] = given[known]
    if (conflict := known & (labels[rows] != given)).any():
        raise ids.error(conflict, "is labelled both normal and anomalous.")
    for note in table.notes:
        log.info(note)
    return labels


def _as_frame(labels: Any, keys: list[str], graph: Graph, schema: Schema) -> Any:
    import pandas as pd

    rows = [
        (*key, label) if isinstance(key, tuple) else (key, label) for key, label in labels.items()
    ]
    columns = [*keys, schema.label_column]
    if graph.kinds is not None:
        columns.insert(0, schema.kind_column)
        rows = [row if len(row) == len(columns) else (None, *row) for row in rows]
    if any(len(row) != len(columns) for row in rows):
        form = "(node, time) pairs" if len(keys) > 1 else "single ids"
        raise InputError(f"This graph's rows go by {form}, and so must its labels' keys.")
    return pd.DataFrame(rows, columns=columns, dtype=object)


def _find_nodes(
    column: Column, kind: Column | None, graph: Graph, schema: Schema
) -> Int[np.ndarray, " rows"]:
    nodes = pa.array(graph.nodes).cast(pa.large_string())
    ids = exact_ids(column).cast(pa.large_string())
    found = _positions(ids, nodes, schema)
    if (found < 0).any():
        raise column.error(
            found < 0, f"is not a node of the graph ({(found < 0).sum():,} such ids)."
        )
    if graph.kinds is None or not graph.shares_ids:
        return found
    levels = graph.kinds.levels.tolist()
    by_kind = np.full((len(levels), len(ids)), -1)
    for code, own in enumerate(by_kind):
        members = np.flatnonzero(graph.kinds.codes == code)
        own[:] = np.append(members, -1)[_positions(ids, nodes.take(members), schema)]
    wanted = np.full(len(ids), -1) if kind is None else read_categories(kind).recoded(levels)
    if graph.target is not None:
        wanted = np.where(wanted < 0, levels.index(graph.target), wanted)
    if (is_open := (wanted < 0) & ((by_kind >= 0).sum(0) > 1)).any():
        raise column.error(
            is_open, "is an id of several kinds. Give --target, or the labels a 'kind' column."
        )
    found = np.where(wanted < 0, found, by_kind[wanted, np.arange(len(ids))])
    if (found < 0).any():
        raise column.error(found < 0, f"is no {levels[wanted[found.argmin()]]} in the graph.")
    return found


def _positions(ids: pa.ChunkedArray, nodes: pa.Array, schema: Schema) -> Int[np.ndarray, " rows"]:
    """-1 for an id that is not among the nodes."""
    # A score file guards ids such as =1+1 with an apostrophe, and labels are often made from one.
    respellings = [
        lambda texts: pc.replace_substring_regex(texts, r"^'([=+\-@])", r"\1"),
        without_point_zero,
        composed,
        *[without_leading_zeros] * (schema.ids == "numbers"),
    ]
    found, spelled = pc.index_in(ids, nodes), ids.combine_chunks()
    for respell in respellings:
        if found.null_count:
            spelled, nodes = respell(spelled), respell(nodes)
            found = pc.coalesce(found, pc.index_in(spelled, nodes))
    return found.fill_null(-1).to_numpy()


def _find_rows(nodes: np.ndarray, times: np.ndarray, graph: Graph) -> Int[np.ndarray, " rows"]:
    import pandas as pd

    assert graph.row_times is not None
    keys = pd.MultiIndex.from_arrays([graph.row_nodes, graph.row_times.points])
    return keys.get_indexer(pd.MultiIndex.from_arrays([nodes, times]))
