"""Scores of labelled nodes, each from a fit that was not shown its label.

A detector scores the nodes that it learned from lower than it would new ones, so a threshold
that was set on their own scores would flag far more than it promises.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxgad.data.graph.graph import NORMAL, UNKNOWN, Graph, Labels, Scores
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.reference import Ties, map_quantiles

# Half of many labels teach about as much as all of them, so fewer folds then suffice.
FOLDS, MANY_LABELS, LEAST_UNLABELLED = 5, 4000, 100
# With this many of each class, the latest timed events alone are held out.
ENOUGH_LATEST = 50

# From several draws of labels, each with its seed, to the scores of each.
Scorer = Callable[[Sequence[Any], Sequence[int]], Sequence[Scores]]


def cross_fitted_normal_scores(
    prepare: Callable[[Graph], Scorer],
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
    folds = np.array_split(normals, 2 if len(normals) > MANY_LABELS else min(FOLDS, len(normals)))
    # The correction is noisy, and too many alerts cost more than too few.
    held_out = [
        np.maximum(mapped, (mapped + raw) / 2)
        for raw, mapped in _score_folds(
            prepare(graph), graph, labels, folds, seed, scores, "highest"
        )
    ]
    return np.sort(np.concatenate(held_out))


def cross_fitted_scores(
    prepare: Callable[[Graph], Scorer],
    graph: Graph,
    labels: Labels,
    chosen: Bool[np.ndarray, " rows"],
    scores: Scores | None = None,
) -> Scores:
    """The chosen rows of both classes, on the scale of any `scores`. The others are NaN.

    So are the earlier of many timed events.
    """
    folds, found = _folds(graph, labels, chosen), np.full(graph.num_rows, np.nan, np.float32)
    for fold, (_, mapped) in zip(
        folds, _score_folds(prepare(graph), graph, labels, folds, 0, scores, "middle"), strict=True
    ):
        found[fold] = mapped
    return found


def _folds(graph: Graph, labels: Labels, chosen: Bool[np.ndarray, " rows"]) -> list[np.ndarray]:
    rows = graph.sample(graph.num_rows, stream("folds"), chosen)
    has_many = len(rows) > MANY_LABELS
    count = min(3 if has_many else FOLDS, len(rows))
    if graph.events is None or graph.events.times is None:
        rows = rows[np.argsort(labels[rows], kind="stable")]
        return [rows[start::count] for start in range(count)]
    # A stretch of time lacks fresh labels, as the future will.
    stretches = np.array_split(rows[np.argsort(graph.events.ticks[rows], kind="stable")], count)
    is_enough = has_many and np.bincount(labels[stretches[-1]], minlength=2).min() >= ENOUGH_LATEST
    return stretches[-1:] if is_enough else stretches


def _score_folds(
    scorer: Scorer,
    graph: Graph,
    labels: Labels,
    folds: Sequence[np.ndarray],
    seed: int,
    scores: Scores | None,
    ties: Ties,
) -> Iterator[tuple[Scores, Scores]]:
    """Each fold's scores from a fit without its labels: raw, and on the scale of `scores`."""
    draws = np.tile(labels, (len(folds), 1))
    for draw, fold in zip(draws, folds, strict=True):
        draw[fold] = UNKNOWN
    is_alike = graph.is_kind(graph.labelled_kind(labels))
    unlabelled, fits = (
        np.flatnonzero((labels == UNKNOWN) & is_alike),
        scorer(list(draws), [seed] * len(folds)),
    )
    for fold, theirs in zip(folds, fits, strict=True):
        # With fewer labels a fit scores every node otherwise. Rows that both fits saw alike, best
        # the unlabelled ones, show by how much.
        alike = (
            unlabelled
            if len(unlabelled) >= LEAST_UNLABELLED
            else np.setdiff1d(np.flatnonzero(is_alike), fold)
        )
        own, full = np.sort(theirs[alike]), np.sort((fits[0] if scores is None else scores)[alike])
        yield theirs[fold], map_quantiles(theirs[fold], own, full, ties)
