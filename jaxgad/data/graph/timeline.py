"""When each row of a graph first appears, and the graph as it stood at some moment."""

from dataclasses import replace

import numpy as np
from jaxtyping import Int

from jaxgad.base.errors import InputError
from jaxgad.data.graph.events import FOREVER, NEVER, TICKS, Ticks, ticks_of
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.times import DAY


def has_event_times(graph: Graph) -> bool:
    return graph.events is not None and graph.events.times is not None


def first_seen(graph: Graph) -> Ticks:
    """An event's time, or that of a node's first edge. A node without edges was always there."""
    if graph.events is not None and graph.events.times is not None:
        return graph.events.ticks
    if graph.edge_times is None or graph.row_nodes is not None:
        raise InputError("A split by time needs events or edges with times, and one row a node.")
    ticks, first = ticks_of(graph.edge_times), np.full(graph.num_nodes, FOREVER)
    for ends in (graph.src, graph.dst):
        np.minimum.at(first, ends, ticks)
    return np.where(first == FOREVER, NEVER, first)


def day_numbers(graph: Graph) -> Int[np.ndarray, " rows"]:
    """The day on which each row first appears. Where times are steps, the step."""
    times = graph.edge_times if graph.events is None else graph.events.times
    return first_seen(graph) // (TICKS * (DAY if times and times.ticks_per_second else 1))


def as_it_stood(graph: Graph, moment: int) -> tuple[Graph, Int[np.ndarray, " nodes"]]:
    """Without later edges and the nodes that only they have; and the places of those that stay."""
    assert graph.edge_times is not None
    nodes = np.flatnonzero(first_seen(graph) <= moment)
    part = graph.part(nodes, np.flatnonzero(ticks_of(graph.edge_times) <= moment))
    return replace(part, target=graph.target), nodes
