"""Which cluster each node belongs to."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxgad.data.graph.graph import link_matrix
from jaxgad.data.graph.hashes import hash_ids
from jaxgad.methods.tgtod.metis import run_metis
from jaxgad.methods.tgtod.timeline import Timeline
from jaxgad.methods.tgtod.tokens import Tokens

CLUSTER_COST, MOST_CLUSTERS = 8192, 64

Clusters = Int[np.ndarray, " nodes"]


def partition(timeline: Timeline, tokens: Tokens, wanted: int) -> Clusters:
    """Clusters of about equal work, numbered from 0 with none empty; -1 for a node with no token.

    With `wanted` 0, their number follows the graph's size.
    """
    size = len(timeline.ids)
    cost = np.bincount(tokens.node, 1 + np.diff(tokens.links.indptr), size).astype(np.int64)
    present = np.flatnonzero(cost)
    # Clusters are padded to the largest, so none should be much smaller than one hub makes its own.
    count = wanted or int(np.clip(cost.sum() // max(CLUSTER_COST, cost.max()), 1, MOST_CLUSTERS))
    count = min(count, len(present))
    clusters = np.full(size, -1, np.int32)
    clusters[present] = np.arange(len(present)) % count
    links = link_matrix(timeline.src, timeline.dst, size)
    linked = np.flatnonzero(np.diff(links.indptr))
    if count > 1 and len(linked) >= 2 * count:
        links = links[linked][:, linked]
        clusters[linked] = run_metis(links.indptr, links.indices, cost[linked], count)
    clusters[present] = np.unique(clusters[present], return_inverse=True)[1]
    return clusters


@dataclass(frozen=True, eq=False)
class FrozenPartition:
    """Clusters by hashed id: the training period's, or those of a graph that is being explained."""

    hashes: Int[np.ndarray, " known"]
    clusters: Int[np.ndarray, " known"]

    @classmethod
    def of(cls, timeline: Timeline, clusters: Clusters) -> "FrozenPartition":
        hashes, first = np.unique(hash_ids(timeline.ids[clusters >= 0]), return_index=True)
        return cls(hashes, clusters[clusters >= 0][first])

    def __call__(self, timeline: Timeline) -> Clusters:
        """A later node joins a known node that it meets on arrival; otherwise its hash decides."""
        hashes, count = hash_ids(timeline.ids), self.clusters.max() + 1
        places = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        known = np.where(self.hashes[places] == hashes, self.clusters[places], count)
        if timeline.row_steps is None:
            return np.where(known < count, known, hashes % count)
        node, other = np.r_[timeline.src, timeline.dst], np.r_[timeline.dst, timeline.src]
        steps, arrival = np.tile(timeline.steps, 2), np.full(len(hashes), np.inf)
        np.minimum.at(arrival, np.r_[node, timeline.row_nodes], np.r_[steps, timeline.row_steps])
        meets = (known[node] == count) & (steps == arrival[node])
        joined = known.copy()
        np.minimum.at(joined, node[meets], known[other[meets]])
        return np.where(joined < count, joined, hashes % count)
