"""Columns that are the label in another coding. A detector that read one would only seem good."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from jaxgad.base.errors import examples
from jaxgad.data.features.amounts import edge_amounts
from jaxgad.data.features.label_codings import MOST_CODES, TELLING_NAME, could_repeat, repeats_label
from jaxgad.data.graph.columns import Columns, to_dense
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph, Labels

SCREENED_ROWS, SCREENED_EDGES = 100, 1000


@dataclass(frozen=True)
class LabelCopies:
    """Columns of the nodes, by name or else by position, and columns of the edges."""

    of_nodes: Sequence[str] = ()
    of_edges: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.of_nodes or self.of_edges)

    def __str__(self) -> str:
        return examples([*self.of_nodes, *(f"edges' {name}" for name in self.of_edges)], 8)

    @classmethod
    def of(cls, graph: Graph, given: Labels | None = None) -> "LabelCopies":
        """Those that repeat the labels given or the graph's own."""
        of_nodes, of_edges = dict[str, None](), dict[str, None]()
        for labels in (graph.labels, _with_presumed_normals(graph, given)):
            if labels is not None and (labels == NORMAL).any() and (labels == ANOMALOUS).any():
                # A match among a few labels is chance if the graph's own show otherwise.
                if graph.labels is not None:
                    labels = np.where(labels == UNKNOWN, graph.labels, labels)
                of_nodes |= dict.fromkeys(_node_copies(graph, labels))
                of_edges |= dict.fromkeys(_edge_copies(graph, labels))
        return cls(*(tuple(n for n in of if n not in graph.kept) for of in (of_nodes, of_edges)))

    def removed_from(self, graph: Graph) -> Graph:
        """The graph without those of these columns that it has, and with a note of them."""
        if not self:
            return graph
        amounts = graph.amounts and _without(graph.amounts, self.of_edges)
        note = (
            f"Left out as the label in another coding: {self}. If such a column is known before "
            "the label is, name it with --keep."
        )
        return replace(
            graph,
            columns=_without(graph.columns, self.of_nodes),
            amounts=amounts if amounts and amounts.width else None,
            edge_categories={
                k: v for k, v in graph.edge_categories.items() if k not in self.of_edges
            },
            notes=tuple(dict.fromkeys([*graph.notes, note])),
        )


def _with_presumed_normals(graph: Graph, labels: Labels | None) -> Labels | None:
    """A file of chargebacks lists only anomalies. Training takes their time's others as normal."""
    if graph.events is None or labels is None or NORMAL in labels or ANOMALOUS not in labels:
        return labels
    ticks = graph.events.ticks
    return np.where(
        (labels == UNKNOWN) & (ticks <= ticks[labels == ANOMALOUS].max()), NORMAL, labels
    )


def _node_copies(graph: Graph, labels: Labels) -> Iterator[str]:
    columns, known = graph.columns, np.flatnonzero(labels != UNKNOWN)
    anomalous = labels[known] == ANOMALOUS
    named = [index for index, name in enumerate(columns.names or ()) if TELLING_NAME.search(name)]
    for index in sorted({*named, *_screened(columns, labels)}):
        name = columns.names[index] if columns.names else str(index)
        values = to_dense(columns.numbers[:, [index]])[known, 0]
        if repeats_label(name, values, anomalous, columns.width):
            yield name
    for name, (codes, _) in columns.categories.items():
        values = np.where(codes[known] < 0, np.nan, codes[known])
        if repeats_label(name, values, anomalous, columns.width, is_text=True):
            yield name


def _screened(columns: Columns, labels: Labels) -> Iterator[int]:
    """The numeric columns that could be copies, to judge by a few rows of each class."""
    normals, anomalies = (
        columns.numbers[_spaced(np.flatnonzero(labels == label), SCREENED_ROWS)]
        for label in (NORMAL, ANOMALOUS)
    )
    filled = np.maximum(*((rows != 0).mean(axis=0) for rows in (normals, anomalies)))
    candidates = np.flatnonzero(filled > 0.25)
    sample = np.concatenate([to_dense(rows[:, candidates]) for rows in (normals, anomalies)])
    anomalous = np.arange(len(sample)) >= normals.shape[0]
    for index, values in zip(candidates.tolist(), sample.T, strict=True):
        if could_repeat(values, anomalous):
            yield index


def _edge_copies(graph: Graph, labels: Labels) -> Iterator[str]:
    """Columns with one value on normal nodes' edges, and another on some of each anomaly's."""
    codes = {name: each.codes for name, each in graph.edge_categories.items()}
    for name, values in (edge_amounts(graph) | codes).items():
        sample = _spaced(values, SCREENED_EDGES)
        counts = np.unique(sample, return_counts=True)[1]
        if len(counts) > MOST_CODES and counts.max() < 0.25 * len(sample):
            continue
        node_labels = np.full(graph.num_nodes, UNKNOWN)
        np.maximum.at(node_labels, graph.nodes_of(np.arange(graph.num_rows)), labels)
        known = node_labels != UNKNOWN
        for marks in _marked_nodes(graph, node_labels, values):
            rows = known & ~np.isnan(marks)
            if repeats_label(name, marks[rows], node_labels[rows] == ANOMALOUS, rivals=10):
                yield name
                break


def _marked_nodes(
    graph: Graph, labels: Int[np.ndarray, " nodes"], values: Float[np.ndarray, " edges"]
) -> Iterator[Float[np.ndarray, " nodes"]]:
    """Whether a node has an edge with another value than normal nodes' usual one; NaN if none.

    First for the edges that it sends, then those that it receives, and then for both, less those
    between a normal node and one that may not be.
    """
    ends = np.r_[graph.src, graph.dst]
    own, other = labels[ends], labels[np.r_[graph.dst, graph.src]]
    sent, codes = np.arange(len(ends)) < graph.num_edges, np.unique(values, return_inverse=True)[1]
    codes = np.tile(codes, 2)
    for counted in (sent, ~sent, (own == ANOMALOUS) | (other == NORMAL)):
        usual = np.bincount(codes[counted & (own == NORMAL)], minlength=1).argmax()
        marked = np.bincount(ends[counted & (codes != usual)], minlength=graph.num_nodes) > 0
        yield np.where(np.bincount(ends[counted], minlength=graph.num_nodes), marked, np.nan)


def _spaced(values: np.ndarray, most: int) -> np.ndarray:
    return values[:: len(values) // most + 1]


def _without(columns: Columns, names: Sequence[str]) -> Columns:
    """A column that is known only by its position keeps it, and turns to zeros."""
    titles = columns.names or tuple(map(str, range(columns.numbers.shape[1])))
    kept = ~np.isin(titles, names)
    if kept.all():
        numbers = columns.numbers
    elif columns.names is not None:
        numbers = columns.numbers[:, np.flatnonzero(kept)]
    elif sp.issparse(columns.numbers):
        numbers = columns.numbers @ sp.diags_array(kept, dtype=columns.numbers.dtype)
    else:
        numbers = np.where(kept, columns.numbers, 0)
    return Columns(
        numbers=numbers,
        names=columns.names and tuple(name for name in columns.names if name not in names),
        dates=columns.dates - set(names),
        categories={name: each for name, each in columns.categories.items() if name not in names},
    )
