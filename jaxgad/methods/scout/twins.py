"""How many nodes have the very same features as each one."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, UInt64

from jaxgad.data.graph.graph import Graph

Hashes = UInt64[np.ndarray, " nodes"]


@dataclass(frozen=True, eq=False)
class SharedFeatures:
    """The hashes of the features that several nodes of the fitted graph have, and how many do."""

    hashes: UInt64[np.ndarray, " shared"]
    counts: Int[np.ndarray, " shared"]

    @classmethod
    def of(cls, hashes: Hashes) -> "SharedFeatures":
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[counts > 1], counts[counts > 1])

    def twin_counts(self, graph: Graph, hashes: Hashes) -> Int[np.ndarray, " nodes"]:
        """In the fitted graph or, if that is more, in the node's connected component.

        A count over the whole of a later graph would let unconnected rows move a score.
        """
        places = self.hashes.searchsorted(hashes)
        is_shared = np.append(self.hashes, np.uint64(0))[places] == hashes
        fitted = np.where(is_shared, np.append(self.counts, 1)[places], 1)
        if (equal_counts(hashes) <= fitted).all():
            return fitted
        return np.maximum(fitted, equal_counts(hashes + graph.components.astype(np.uint64)))


def equal_counts(hashes: Hashes) -> Int[np.ndarray, " nodes"]:
    _, which, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[which]
