"""The labelled nodes that a model keeps, and how their labels spread along the graph.

On a walk, a label comes back to its own node through the neighbours. So the cases fall into
folds, and each is shown only the labels of the other folds.
"""

from typing import Any, NamedTuple

import jraph
import numpy as np
from jaxtyping import Float, Int, UInt32

from jaxgad.base.programs import HostOrDevice
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN
from jaxgad.data.graph.padding import pad_rows
from jaxgad.nn.aggregates import degrees, neighbour_sum
from jaxgad.nn.numerics import AnyArray, namespace

FOLDS, WALK_STEPS, DAMPING, LEAST_SLOTS = 8, 6, 0.8, 512
# This much weight of labels counts as much as the usual share: at one step, at two, and on a walk.
ONE_STEP, TWO_STEPS, WALK = 0.5, 0.05, 0.002
# Each way of spreading gives three columns. These are their effects on a score.
SIGNS = (1, 1, -1)

Keys = UInt32[AnyArray, "nodes 2"]


class KnownCases(NamedTuple):
    """Sorted hashes of ids, and their labels. Padding comes last, with the label -1."""

    keys: UInt32[AnyArray, "cases 2"]
    labels: Int[AnyArray, " cases"]

    @classmethod
    def of(cls, keys: np.ndarray, labels: np.ndarray) -> "KnownCases":
        """Of a key that comes twice, the first label holds."""
        known = labels != UNKNOWN
        whole = keys[known, 0].astype(np.uint64) << 32 | keys[known, 1]
        chosen = np.flatnonzero(known)[np.unique(whole, return_index=True)[1]]
        size = max(LEAST_SLOTS, 1 << (len(chosen) + 1).bit_length())
        return cls(
            keys=pad_rows(keys[chosen], size, 2**32 - 1),
            labels=pad_rows(labels[chosen].astype(np.int8), size, UNKNOWN),
        )

    def updated(self, keys: np.ndarray, labels: np.ndarray) -> "KnownCases":
        return self.of(np.concatenate([keys, self.keys]), np.concatenate([labels, self.labels]))

    def labels_of(self, keys: Keys) -> Int[AnyArray, " nodes"]:
        xp = namespace(self, keys)
        own_keys, own_labels = xp.asarray(self.keys), xp.asarray(self.labels)
        first, labels = xp.searchsorted(own_keys[:, 0], keys[:, 0]), UNKNOWN
        for place in (first, xp.minimum(first + 1, len(own_keys) - 1)):  # Two may share a word.
            labels = xp.where((own_keys[place] == keys).all(1), own_labels[place], labels)
        return xp.asarray(labels)


@HostOrDevice
def spread_labels(
    links: jraph.GraphsTuple, cases: KnownCases, usual_share: float
) -> Float[AnyArray, "nodes evidence"]:
    """For a walk, one step and two steps, and then one and two steps along each channel:
    the log-odds of the anomalies' share over the usual one, and the logarithms of both weights.

    `links.nodes` are the keys, and `links.globals` the channels.
    """
    xp, labels = namespace(links, cases), cases.labels_of(links.nodes)
    in_fold = (links.nodes[:, 1:] % FOLDS == np.arange(FOLDS)) & (labels != UNKNOWN)[:, None]
    seeds = xp.concatenate([in_fold & (labels == each)[:, None] for each in (NORMAL, ANOMALOUS)], 1)
    # A node without a label sees every fold, scaled to the amount that the others see.
    visible = xp.where((labels == UNKNOWN)[:, None], np.float32(1 - 1 / FOLDS), ~in_fold)
    inverse_degrees = 1 / degrees(links).clip(1)[:, None]

    def evidence(reached: Any, smoothing: float) -> list[Any]:
        normal, anomalous = (reached.reshape(-1, 2, FOLDS) * visible[:, None]).sum(2).T
        for_anomalous = xp.log1p(anomalous / (smoothing * usual_share))
        for_normal = xp.log1p(normal / (smoothing * (1 - usual_share)))
        return [
            for_anomalous - for_normal,
            xp.log1p(anomalous / smoothing),
            xp.log1p(normal / smoothing),
        ]

    def two_steps(weights: Any = None) -> tuple[Any, Any]:
        first = neighbour_sum(links, seeds, weights)
        # A counterparty that many share says little of each.
        return first, neighbour_sum(links, first * inverse_degrees, weights)

    first, second = two_steps()
    step = second * inverse_degrees
    walk = DAMPING * first * inverse_degrees + DAMPING**2 * step
    for length in range(3, WALK_STEPS + 1):
        step = neighbour_sum(links, step) * inverse_degrees
        walk += DAMPING**length * step
    columns = evidence(walk, WALK)
    for one, two in [(first, second), *map(two_steps, links.globals.T)]:
        columns += evidence(one, ONE_STEP) + evidence(two, TWO_STEPS)
    return xp.stack(columns, axis=1).astype(np.float32)
