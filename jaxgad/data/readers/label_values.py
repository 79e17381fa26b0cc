"""Labels and splits. A value that is not listed here or in the schema is an error."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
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
from jaxgad.data.readers.paths import existing_path
from jaxgad.data.readers.schema import Schema
from jaxgad.data.readers.table import Column
from jaxgad.data.readers.table_sources import is_frame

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


def as_label_frame(labels: Any, keys: list[str], graph: Graph, schema: Schema) -> Any:
    """A path or a DataFrame, also for a dict or Series from id to label."""
    if isinstance(labels, str | os.PathLike):
        return existing_path(labels)
    if is_frame(labels):
        return labels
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
