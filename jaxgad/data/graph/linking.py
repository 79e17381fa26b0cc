"""An event table as nodes and edges, for all that scores nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxgad.base.errors import InputError
from jaxgad.data.graph.columns import Categories, Columns
from jaxgad.data.graph.events import EVENT, EntityColumn
from jaxgad.data.graph.graph import NO_SPLIT, RELATION, UNKNOWN, Graph


class Linked(NamedTuple):
    """A graph without columns, and the event that each of its edges comes from."""

    graph: Graph
    events: Int[np.ndarray, " edges"]


def link_events(graph: Graph) -> Graph:
    """An event table as a graph that any method takes: each event is linked to its entities.

    The events come first, and are its target. A score on it sees later events too.
    """
    if graph.events is None:
        raise InputError("This graph is no event table. Read one with Schema(entities=...).")
    own = _as_column(graph)
    linked, _ = _linked(graph, [(own, each) for each in graph.events.entities])
    rows = np.arange(linked.num_nodes)
    rows[graph.num_rows :] = -1
    return replace(
        linked,
        columns=graph.columns.take(rows),
        labels=None if graph.labels is None else np.append(graph.labels, np.int8(UNKNOWN))[rows],
        split=None if graph.split is None else np.append(graph.split, np.int8(NO_SPLIT))[rows],
        options={},
    )


def link_entities(graph: Graph, target: str) -> Graph:
    """Each event is an edge from its entity of the kind `target` to each of its others."""
    assert graph.events is not None
    ordered = sorted(graph.events.entities, key=lambda each: each.kind != target)
    pairs = [
        (first, second)
        for place, first in enumerate(ordered)
        for second in ordered[place + 1 :]
        if first.kind == target
    ]
    linked, events = _linked(graph, pairs or [(ordered[0], _as_column(graph))])
    columns = graph.columns.take(events)
    return replace(
        linked,
        amounts=Columns(columns.numbers, columns.names) if columns.names else None,
        edge_categories={**columns.categories, **linked.edge_categories},
    )


def _as_column(graph: Graph) -> EntityColumn:
    return EntityColumn(EVENT, EVENT, graph.nodes, np.arange(graph.num_rows, dtype=np.int32))


def _linked(graph: Graph, pairs: Sequence[tuple[EntityColumn, EntityColumn]]) -> Linked:
    """The first column's kind is the target, and its nodes come first."""
    assert graph.events is not None
    ids = {each.kind: each.ids for pair in pairs for each in pair}
    sizes = [len(each) for each in ids.values()]
    starts = dict(zip(ids, np.cumsum([0, *sizes[:-1]]).tolist(), strict=True))
    rows = [np.flatnonzero((first.codes >= 0) & (second.codes >= 0)) for first, second in pairs]
    src, dst = (
        np.concatenate([each.codes[own] + starts[each.kind] for each, own in zip(ends, rows)])  # noqa: B905
        for ends in zip(*pairs, strict=True)
    )
    names = [f"{first.name} to {second.name}" for first, second in pairs]
    relations = _repeated(names, [len(own) for own in rows])
    events, times = np.concatenate(rows), graph.events.times
    linked = Graph(
        nodes=_of_one_type(ids),
        kinds=_repeated(list(ids), sizes),
        target=pairs[0][0].kind,
        src=src,
        dst=dst,
        columns=Columns.named({}, sum(sizes)),
        edge_categories={RELATION: relations} if len(pairs) > 1 else {},
        edge_times=times and times.take(events),
        roles=graph.roles,
        notes=graph.notes,
        options=graph.options,
    )
    return Linked(linked, events)


def _repeated(names: Sequence[str], counts: Sequence[int]) -> Categories:
    return Categories.of(np.array(names)).take(np.repeat(np.arange(len(names)), counts))


def _of_one_type(ids: Mapping[str, np.ndarray]) -> np.ndarray:
    if all(each.dtype.kind == "i" for each in ids.values()):
        return np.concatenate(list(ids.values()))
    return np.array([str(id) for each in ids.values() for id in each.tolist()], object)
