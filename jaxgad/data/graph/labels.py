"""Labels as arrays: checking them, and drawing splits of them."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.base.errors import InputError, examples
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph, Labels
from jaxgad.data.graph.randomness import stream


def check_labels(given: Any) -> Int[np.ndarray, " rows"]:
    """A vector of 1, 0 and -1, from a row or column that may also hold NaN or None."""
    try:
        values = np.atleast_1d(np.squeeze(np.asarray(given, np.float64)))
    except (TypeError, ValueError) as error:
        raise InputError(f"Labels must be 1, 0, or -1 or NaN for unknown: {error}.") from None
    if values.ndim != 1:
        raise InputError(f"The labels have shape {values.shape}; there must be one a node.")
    values = np.where(np.isnan(values), UNKNOWN, values)
    if len(other := np.setdiff1d(values, [UNKNOWN, NORMAL, ANOMALOUS])):
        raise InputError(
            f"The labels hold {examples(f'{value:g}' for value in other)}. Use 1 for anomalous, "
            "0 for normal, and -1 or NaN for unknown."
        )
    return values.astype(np.int8)


def has_both_classes(labels: Labels) -> bool:
    return bool((labels == ANOMALOUS).any() and (labels == NORMAL).any())


def or_unknown(labels: Labels | None, graph: Graph) -> Labels:
    return np.full(graph.num_rows, UNKNOWN, np.int8) if labels is None else labels


def random_positions(
    graph: Graph, labels: Int[np.ndarray, " rows"], pool: Bool[np.ndarray, " rows"]
) -> Float[np.ndarray, " rows"]:
    """Each class spread evenly over [0, 1) in one fixed order, whatever the table's or the seed."""
    position, rng = np.zeros(graph.num_rows), stream("split")
    for label in (NORMAL, ANOMALOUS):
        rows = graph.sample(graph.num_rows, rng, pool & (labels == label))
        position[rows] = np.arange(len(rows)) / max(len(rows), 1)
    return position
