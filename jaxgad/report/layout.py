"""A node's neighbourhood as places in a circle, for Matplotlib and the page to draw alike."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.triage.result import Result

MOST_DRAWN = 20
# From calm to alarming. They stay apart for the colour-blind.
CALM, HIGH, ALARM, ACCENT = "#9db4c9", "#f0b050", "#c8372d", "#24557f"


class Neighbourhood(NamedTuple):
    """The node itself comes first, at the centre. `named` are those in its reasons."""

    ids: list[int | str]
    places: Float[np.ndarray, "nodes 2"]
    colours: list[str]
    named: Bool[np.ndarray, " nodes"]
    links: Int[np.ndarray, "links 2"]
    hidden: int


class Layouts:
    def __init__(self, result: Result) -> None:
        self.result, graph = result, result.graph
        # Where a node has several rows, its highest counts.
        self.ranks = np.full(graph.num_nodes, graph.num_rows)
        np.minimum.at(self.ranks, graph.nodes_of(result.queue), np.arange(len(result.queue)))
        self.alarms = len(result.reasons or ()) if result.flags is None else result.flags.sum()
        self.reasons = dict(zip(result.queue, result.reasons or (), strict=False))

    def __call__(self, row: int) -> Neighbourhood:
        """Named and high-scoring neighbours come first."""
        graph = self.result.graph
        node, links = graph.nodes_of(row), graph.neighbours
        others = links.indices[links.indptr[node] : links.indptr[node + 1]]
        told = {id for reason in self.reasons.get(row, ()) for id in reason.counterparties}
        named = np.array([each in told for each in graph.nodes[others].tolist()], bool)
        drawn = np.lexsort((self.ranks[others], ~named))[:MOST_DRAWN]
        nodes = np.r_[node, others[drawn]]
        angles = 2 * np.pi * (np.arange(len(drawn)) + 0.25) / max(len(drawn), 1)
        return Neighbourhood(
            ids=graph.node_names(nodes),
            places=np.r_[[[0, 0]], np.c_[np.cos(angles), np.sin(angles)]],
            colours=[self._colour(each) for each in self.ranks[nodes]],
            named=np.r_[False, named[drawn]],
            links=np.argwhere(np.triu(links[nodes][:, nodes].toarray())),
            hidden=len(others) - len(drawn),
        )

    def _colour(self, rank: int) -> str:
        return ALARM if rank < self.alarms else HIGH if rank < len(self.result.queue) / 10 else CALM
