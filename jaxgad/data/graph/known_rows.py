"""Some rows of one graph, kept so that they can be found again in another."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Int, UInt64

from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.hashes import hash_features, hash_rows

MOST_COMPARED = 256


@dataclass(frozen=True, eq=False)
class KnownRows:
    """Hashes of the rows' ids, and what tells whether another graph's ids mean the same nodes.

    Attributes:
        numbered: whether those ids were only row numbers.
        contents: for the first few `ids`, a hash of the features and one of the neighbours.
        rows: how many the graph had.
    """

    ids: Int[np.ndarray, " known"]
    numbered: bool
    contents: UInt64[np.ndarray, "2 compared"]
    rows: int

    @classmethod
    def of(cls, graph: Graph, chosen: Bool[np.ndarray, " rows"]) -> "KnownRows":
        ids, first = np.unique(hash_rows(graph, chosen), return_index=True)
        compared = np.flatnonzero(chosen)[first[:MOST_COMPARED]]
        return cls(ids, graph.numbered, _contents(graph, compared), graph.num_rows)

    def joined(self, other: "KnownRows") -> "KnownRows":
        """With more rows, which are matched as these are."""
        if not len(self.ids):
            return other
        compared = self.ids[: self.contents.shape[1]]
        return replace(
            self, ids=np.r_[compared, np.setdiff1d(np.r_[self.ids, other.ids], compared)]
        )

    def find(self, graph: Graph) -> Bool[np.ndarray, " rows"]:
        """By id. Row numbers count as ids only if their rows show that it is the same graph."""
        if not len(self.ids):
            return np.zeros(graph.num_rows, bool)
        ids = hash_rows(graph)
        if (self.numbered or graph.numbered) and not self._is_same_graph(graph, ids):
            return np.zeros(graph.num_rows, bool)
        return np.isin(ids, self.ids)

    def _is_same_graph(self, graph: Graph, ids: Int[np.ndarray, " rows"]) -> bool:
        """Most of the rows have kept their features, or most have kept their neighbours."""
        _, theirs, rows = np.intersect1d(
            self.ids[: self.contents.shape[1]], ids, return_indices=True
        )
        verdicts = []
        for then, now in zip(self.contents[:, theirs], _contents(graph, rows), strict=True):
            # What many rows share, such as having no features, they would share in any graph.
            _, which, counts = np.unique(then, return_inverse=True, return_counts=True)
            if (telling := (then != 0) & (counts[which] <= max(len(then) / 10, 1))).any():
                verdicts.append((then == now)[telling].mean() > 0.5)
        return any(verdicts) if verdicts else graph.num_rows == self.rows


def _contents(graph: Graph, rows: Int[np.ndarray, " chosen"]) -> UInt64[np.ndarray, "2 chosen"]:
    if not len(rows):
        return np.zeros((2, 0), np.uint64)
    with np.errstate(over="ignore"):  # A file may store the same features in either precision.
        features = graph.features[rows].astype(np.float32)
    return np.stack(
        [hash_features(features), hash_features(graph.neighbours[graph.nodes_of(rows)])]
    )
