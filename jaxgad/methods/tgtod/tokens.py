"""The (node, slot) pairs that are worth computing.

Stationary: a token for each pair with an edge, and one *idle* token a node, weighted by the
number of its other slots. Non-stationary: a token for each pair with an edge or a row, and for a
row that falls inside a slot, a token of weight zero that sees only the slots already complete.

An *entity* is what has node features: a node if stationary, and otherwise a token.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from jaxgad.base.limits import check_limit
from jaxgad.data.graph.graph import link_matrix
from jaxgad.methods.tgtod.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Tokens:
    """Tokens in order of node and then time. An idle token's slot is `slots`, one past the last.

    Attributes:
        step: the moment up to which the token sees.
        reads: the token whose neighbours it takes: itself, or its node's last complete slot.
        links: which tokens share an edge, and therefore a slot.
        entity_rows: the graph's row that holds each entity's features; -1 if there is none yet.
        targets: for each of the graph's rows, the entity that its score comes from, or -1.
    """

    stationary: bool
    slots: int
    node: Int[np.ndarray, " tokens"]
    step: Float[np.ndarray, " tokens"]
    weight: Float[np.ndarray, " tokens"]
    reads: Int[np.ndarray, " tokens"]
    links: sp.csr_array
    entity_rows: Int[np.ndarray, " entities"]
    targets: Int[np.ndarray, " rows"]

    def entity(self, tokens: Int[np.ndarray, " chosen"]) -> Int[np.ndarray, " chosen"]:
        return self.node[tokens] if self.stationary else tokens


def make_tokens(timeline: Timeline, rows: int) -> Tokens:
    """`rows` is the number of rows in the whole graph."""
    slots, edges = timeline.slots, len(timeline.src)
    if timeline.row_steps is None:
        row_steps = [np.full(len(timeline.rows), float(slots))]
    else:
        row_steps = [timeline.row_steps, np.ceil(timeline.row_steps)]
    moments = np.union1d(np.arange(slots + 1.0), row_steps[0])
    pairs = [(ends, timeline.edge_slots) for ends in (timeline.src, timeline.dst)]
    pairs += [(timeline.row_nodes, steps) for steps in row_steps]
    keys = [nodes.astype(np.int64) * len(moments) + moments.searchsorted(at) for nodes, at in pairs]
    distinct, token = np.unique(np.concatenate(keys), return_inverse=True)
    node, step = (distinct // len(moments)).astype(np.int32), moments[distinct % len(moments)]
    links = link_matrix(token[:edges], token[edges : 2 * edges], len(node))
    of_row, everything = (
        token[2 * edges :][: len(timeline.rows)],
        np.arange(len(node), dtype=np.int32),
    )
    targets = np.full(rows, -1, np.int32)

    if timeline.stationary:
        weight = np.where(step == slots, slots + 1 - np.bincount(node)[node], 1)
        reads, entity_rows = everything, np.argsort(timeline.row_nodes)
        targets[timeline.rows] = timeline.row_nodes
    else:
        check_limit("rows for one node", np.bincount(timeline.row_nodes).max(), "The node table")
        weight = step % 1 == 0
        complete = _latest(weight, node)
        reads = np.where((complete >= 0) & (step[complete] == np.floor(step)), complete, everything)
        own_row = np.full(len(node) + 1, -1)
        own_row[of_row] = timeline.rows
        entity_rows = own_row[_latest(own_row[:-1] >= 0, node)]
        targets[timeline.rows] = of_row
    return Tokens(
        timeline.stationary,
        slots,
        node,
        step,
        weight.astype(np.float32),
        reads,
        links,
        entity_rows,
        targets,
    )


def _latest(marked: np.ndarray, node: Int[np.ndarray, " tokens"]) -> Int[np.ndarray, " tokens"]:
    """For each token, its node's last marked token up to and including itself, or -1."""
    latest = np.maximum.accumulate(np.where(marked, np.arange(len(node)), -1))
    return np.where((latest >= 0) & (node[latest] == node), latest, -1)
