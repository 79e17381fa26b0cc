"""What was understood of a graph, as text."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from jaxgad.base.errors import examples
from jaxgad.data.features.categories import fit_levels
from jaxgad.data.features.label_copies import LabelCopies
from jaxgad.data.graph.columns import Categories, ColumnRole
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph, Labels
from jaxgad.data.graph.times import Times
from jaxgad.data.readers.schema import column_key

MOST_NAMED = 12


def summarise(graph: Graph, given: Labels | None = None) -> str:
    return "\n".join(_lines(graph, given))


def _structure(graph: Graph) -> Iterator[str]:
    if graph.events is not None:
        yield f"Events: {graph.num_rows:,}"
        for name, kind, _, codes in graph.events.entities:
            blanks = np.count_nonzero(codes < 0)
            distinct = f"{np.count_nonzero(np.bincount(codes[codes >= 0])):,} of the kind {kind}"
            yield f"Entities in {name}: {distinct}" + f"; {blanks:,} blank" * bool(blanks)
        yield f"Time: {_span(graph.events.times)}"
        return
    unlinked = np.count_nonzero(graph.degrees == 0)
    yield f"Nodes: {graph.num_nodes:,}" + f", {unlinked:,} of them without links" * bool(unlinked)
    if graph.kinds is not None:
        yield f"Kinds: {_counts(graph.kinds)}" + f"; the target is {graph.target}" * bool(
            graph.target
        )
    pairs, loops = graph.neighbours.nnz // 2, np.count_nonzero(graph.src == graph.dst)
    yield f"Edges: {graph.num_edges:,}, between {pairs:,} pairs" + f"; {loops:,} loops" * bool(
        loops
    )
    if graph.relations is not None:
        yield f"Relations: {_counts(graph.relations)}"
    yield f"Time: {_span(graph.edge_times)}"
    if graph.row_times is not None:
        yield f"Rows: {graph.num_rows:,} (node, time) pairs, {_span(graph.row_times)}"


def _lines(graph: Graph, given: Labels | None) -> Iterator[str]:
    yield from _structure(graph)
    yield f"Labels: {_labels(graph, graph.labels)}"
    if given is not None:
        yield f"Labels given: {_labels(graph, given)}"
    if graph.split is not None:
        yield f"Split: {_counts(Categories(graph.split, np.array(['train', 'val', 'test'])))}"
    copies = LabelCopies.of(graph, given)
    roles = [_as_encoded(role, graph, copies) for role in graph.roles]
    for table, own in groupby(roles, lambda role: role.table):
        yield f"Columns of {table}:"
        by_role: dict[str, list[str]] = {}
        for _, column, role in own:
            by_role.setdefault(role, []).append(column)
        for role, columns in by_role.items():
            count = f" ({len(columns):,})" * (len(columns) > MOST_NAMED)
            yield f"  {role}: {examples(columns, MOST_NAMED)}{count}"
    if not roles:
        yield f"Features: {graph.columns.width:,}"
        yield f"Amounts: {examples(graph.amounts.names or ()) if graph.amounts else 'none'}"
    yield from (f"Note: {note}" for note in copies.removed_from(graph).notes)


def _as_encoded(role: ColumnRole, graph: Graph, copies: LabelCopies) -> ColumnRole:
    """Some columns are read, and then left out by every method."""
    key = column_key(role.column)
    if key in (*copies.of_nodes, *copies.of_edges) and role.role != "label":
        return role._replace(role="left out: a copy of the label")
    texts = None if key in graph.edge_categories else graph.columns.categories.get(key)
    if role.role == "category" and texts is not None and not fit_levels(texts):
        return role._replace(role="left out: constant or free text")
    return role


def _counts(column: Categories) -> str:
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shown = [f"{counts[code]:,} {column.levels[code]}" for code in order[:MOST_NAMED]]
    return ", ".join(shown + ["..."] * (len(order) > MOST_NAMED))


def _span(times: Times | None) -> str:
    if times is None or not len(times.values):
        return "none"
    first, last = times.points.min(), times.points.max()
    if times.ticks_per_second is None:
        return f"from step {first:,.15g} to step {last:,.15g}"
    return "from {} to {} UTC".format(*(np.datetime64(round(each), "s") for each in (first, last)))


def _labels(graph: Graph, labels: Labels | None) -> str:
    if labels is None:
        return "none"
    counts = (np.count_nonzero(labels == label) for label in (ANOMALOUS, NORMAL, UNKNOWN))
    kind = graph.labelled_kind(labels)
    return "{:,} anomalous, {:,} normal, {:,} unknown".format(
        *counts
    ) + f"; all on the kind {kind}" * bool(kind)
