"""Scores of known normal nodes, each from a fit that was not shown its label.

A detector scores the nodes that it learned from lower than it would new ones, so a threshold
that was set on their own scores would flag far more than it promises.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Float

from jaxgad.data.graph.graph import NORMAL, UNKNOWN, Graph, Labels, Scores
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.reference import map_quantiles

# Half of many normals teach about as much as all of them, so two folds then suffice.
FOLDS, MANY_NORMALS, LEAST_UNLABELLED = 5, 4000, 100


def cross_fitted_normal_scores(
    prepare: Callable[[Graph], Callable[[Sequence[Labels], Sequence[int]], Sequence[Scores]]],
    graph: Graph,
    labels: Labels,
    seed: int,
    scores: Scores,
    in_weights: Bool[np.ndarray, " rows"],
) -> Float[np.ndarray, " normals"]:
    """On the scale of the full fit's `scores`. Every fold keeps all the known anomalies.

    A normal whose label is `in_weights` cannot be held out.
    """
    normals = graph.sample(graph.num_rows, stream("folds", seed), (labels == NORMAL) & ~in_weights)
    if len(normals) < 2:
        return np.zeros(0, np.float32)
    folds = np.array_split(normals, 2 if len(normals) > MANY_NORMALS else min(FOLDS, len(normals)))
    draws = np.tile(labels, (len(folds), 1))
    for draw, fold in zip(draws, folds, strict=True):
        draw[fold] = UNKNOWN
    is_alike = graph.is_kind(graph.labelled_kind(labels))
    unlabelled, held_out = np.flatnonzero((labels == UNKNOWN) & is_alike), []
    for fold, theirs in zip(folds, prepare(graph)(list(draws), [seed] * len(folds)), strict=True):
        # With fewer normals a fit scores every node higher. Rows that both fits saw alike, best
        # the unlabelled ones, show by how much.
        others = np.setdiff1d(np.flatnonzero(is_alike), fold)
        alike = unlabelled if len(unlabelled) >= LEAST_UNLABELLED else others
        own, full = np.sort(theirs[alike]), np.sort(scores[alike])
        mapped = map_quantiles(theirs[fold], own, full, ties="highest")
        # That correction is noisy, and too many alerts cost more than too few.
        held_out.append(np.maximum(mapped, (mapped + theirs[fold]) / 2))
    return np.sort(np.concatenate(held_out))
