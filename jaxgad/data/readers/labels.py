"""Labels and splits. A value that is not listed here or in the schema is an error."""

import os
from collections.abc import Mapping
from pathlib import Path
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
from jaxgad.data.readers.dates import read_times
from jaxgad.data.readers.ids import exact_ids
from jaxgad.data.readers.numbers import NumberReader, per_row
from jaxgad.data.readers.paths import existing_file
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column, read_table

EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "<na>")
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
        "--unknown."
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
    translated = per_row(np.array(codes, np.int8), column, meanings[""])
    if (translated == NOT_FOUND).any():
        raise column.error(translated == NOT_FOUND, advice)
    return translated


def read_labels(
    source: Any, graph: Graph, schema: Schema | None = None
) -> Int[np.ndarray, " rows"]:
    """One label for each row of the graph: 1 anomalous, 0 normal, -1 unknown.

    Args:
        source: a `node,label` file or DataFrame, or a dict or Series from id to label. Where the
            graph's rows are (node, time) pairs, so are the labels' keys.
        graph: the graph that the ids belong to.
        schema: other names for the columns or the labels.
    """
    schema = schema or Schema()
    keys = [schema.node_column] + [schema.time_column] * (graph.row_times is not None)
    if isinstance(source, str | os.PathLike):
        source = existing_file(Path(source))
    elif not hasattr(source, "columns"):
        source = _as_frame(source, keys, schema.label_column)
    table = read_table(source, [*keys, schema.label_column], schema, "label")
    numbers = NumberReader(table, schema)
    ids, given = table.require(keys[0]), parse_labels(table.require(schema.label_column), schema)
    rows = _find_nodes(ids, graph)
    if graph.row_times is not None:
        time = table.require(schema.time_column)
        rows = _find_rows(rows, read_times(time, numbers, schema).points, graph)
        if (rows < 0).any():
            raise time.error(rows < 0, "is not a time at which the node table lists that node.")
    labels = np.full(graph.num_rows, UNKNOWN, np.int8)
    known = given != UNKNOWN
    labels[rows[known]] = given[known]
    if (conflict := known & (labels[rows] != given)).any():
        raise ids.error(conflict, "is labelled both normal and anomalous.")
    return labels


def _as_frame(labels: Any, keys: list[str], label_column: str) -> Any:
    import pandas as pd

    rows = [
        (*key, label) if len(keys) > 1 and isinstance(key, tuple) else (key, label)
        for key, label in labels.items()
    ]
    if any(len(row) != len(keys) + 1 for row in rows):
        raise InputError("This graph's rows are (node, time) pairs, and so are its labels' keys.")
    return pd.DataFrame(rows, columns=[*keys, label_column], dtype=object)


def _find_nodes(column: Column, graph: Graph) -> Int[np.ndarray, " rows"]:
    nodes = pa.array(graph.nodes).cast(pa.large_string())
    ids = exact_ids(column).cast(pa.large_string())
    # A score file guards ids such as =1+1 with an apostrophe, and labels are often made from one.
    unguarded = pc.replace_substring_regex(ids, r"^'([=+\-@])", r"\1")
    found = pc.coalesce(pc.index_in(ids, nodes), pc.index_in(unguarded, nodes))
    if found.null_count:
        unknown = found.is_null().to_numpy()
        raise column.error(unknown, f"is not a node of the graph ({unknown.sum():,} such ids).")
    return found.to_numpy()


def _find_rows(nodes: np.ndarray, times: np.ndarray, graph: Graph) -> Int[np.ndarray, " rows"]:
    import pandas as pd

    assert graph.row_times is not None
    keys = pd.MultiIndex.from_arrays([graph.row_nodes, graph.row_times.points])
    return keys.get_indexer(pd.MultiIndex.from_arrays([nodes, times]))
