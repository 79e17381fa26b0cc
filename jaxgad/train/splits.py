"""Which labelled rows train, and which decide when to stop."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxgad.base.errors import InputError
from jaxgad.data.graph.graph import ANOMALOUS, NO_SPLIT, NORMAL, TRAIN, UNKNOWN, VALIDATION, Graph
from jaxgad.data.graph.labels import has_both_classes, random_positions

Mask = Bool[np.ndarray, " rows"]

# In a split, a row that trains and validates too.
BOTH = 3


class Split(NamedTuple):
    """`labels` are unknown outside the two masks, so that test labels can touch nothing."""

    train: Mask
    validation: Mask
    labels: Int[np.ndarray, " rows"]
    note: str

    def labels_of(self, rows: Mask) -> Int[np.ndarray, " rows"]:
        return np.where(rows, self.labels, UNKNOWN).astype(np.int8)

    @property
    def parts(self) -> Int[np.ndarray, " rows"]:
        """In the form of `Graph.split`, for `training_and_validation`."""
        masks = [self.train & self.validation, self.train, self.validation]
        return np.select(masks, [BOTH, TRAIN, VALIDATION], NO_SPLIT).astype(np.int8)


def training_and_validation(graph: Graph) -> tuple[Mask, Mask]:
    """The rows that the graph's split marks so. Without one, every row does both."""
    parts = np.full(graph.num_rows, BOTH) if graph.split is None else graph.split
    train, validation = (np.isin(parts, (part, BOTH)) for part in (TRAIN, VALIDATION))
    return train, validation if validation.any() else train


def make_split(
    graph: Graph,
    given: Int[np.ndarray, " rows"] | None,
    method: str,
    held_back: Int[np.ndarray, " rows"] | None = None,
) -> Split:
    """The graph's own split, or else one by time or at random.

    Of the graph's own labels, 15% are kept back to test on. Labels that are `given` are all used.
    Any that are `held_back` validate.
    """
    labels = graph.labels if given is None else given
    if labels is None:
        raise InputError(
            f"{method} learns from labels. Add a 'label' column to the node table, or give "
            "--labels."
        )
    known = labels != UNKNOWN
    how = "at random" if graph.row_times is None else "by time"
    if held_back is not None:
        train, validation, note = known, held_back != UNKNOWN, "Used the validation labels"
        labels = np.maximum(labels, held_back)
    elif graph.split is not None and (known & (graph.split == TRAIN)).any():
        train, validation = (known & (graph.split == part) for part in (TRAIN, VALIDATION))
        note = "Used the graph's own split"
        if not validation.any():
            train, validation = _cut(graph, labels, train, 0.8, 1)
            note += f", validating on 20% of its training rows, chosen {how}"
        if given is not None and (unused := np.count_nonzero(known & ~(train | validation))):
            note += f", which holds back {unused:,} of the labels given"
    elif graph.split is not None and given is None:
        raise InputError(
            "The split column marks no labelled row as train. Mend it, or --ignore it."
        )
    else:
        ends, shares = ((0.7, 0.85), "70/15/15") if given is None else ((0.8, 1), "80/20")
        train, validation = _cut(graph, labels, known, *ends)
        note = f"Split the labels about {shares} {how}"
    if not has_both_classes(labels[train]):
        counts = [np.count_nonzero(labels[train] == label) for label in (ANOMALOUS, NORMAL)]
        raise InputError(
            "Training needs both classes, but the training rows are {:,} anomalous and {:,} "
            "normal. Label some of each; an empty label is unknown, not normal.".format(*counts)
        )
    note += f": {train.sum():,} rows train and {validation.sum():,} validate."
    if not has_both_classes(labels[validation]):
        validation = train | validation
        note += " Those lack a class, so the training rows validate too."
    return Split(train, validation, np.where(train | validation, labels, UNKNOWN), note)


def _cut(
    graph: Graph, labels: np.ndarray, pool: Mask, first: float, second: float
) -> tuple[Mask, Mask]:
    """The pool's rows up to the share `first`, and from there up to `second`."""
    position = np.full(graph.num_rows, np.inf)
    if graph.row_times is None:
        position[pool] = random_positions(graph, labels, pool)[pool]
    else:
        times = graph.row_times.points[pool]
        position[pool] = np.sort(times).searchsorted(times) / len(times)
        # Few distinct times can skip the second part. The last time before it then takes its place.
        last = position[position < first].max(initial=0)
        first = first if not last or ((position >= first) & (position < second)).any() else last
    return position < first, (position >= first) & (position < second)
