"""Simple methods, which a model must beat to earn its place."""

from collections.abc import Callable
from functools import cache

import numpy as np
from jaxtyping import Float, Int

from jaxgad.compute.metrics import has_both_classes
from jaxgad.detector import Memo, Scorer
from jaxgad.errors import InputError
from jaxgad.features.neighbours import neighbour_means
from jaxgad.features.nodes import fit_node_encoding
from jaxgad.features.projection import fit_pca
from jaxgad.graph.columns import to_dense
from jaxgad.graph.graph import UNKNOWN, Graph, Labels, Scores

# Trees are slow on more columns than this, so there they take the leading components.
MOST_COLUMNS, COMPONENTS = 400, 64

Features = Float[np.ndarray, "nodes columns"]


def degree(graph: Graph, memo: Memo) -> Scorer:
    """The more neighbours, the higher the score."""
    degrees = graph.degrees[graph.nodes_of(np.arange(graph.num_rows))]
    return lambda draws, seeds: [degrees] * len(seeds)


def isolation_forest(graph: Graph, memo: Memo) -> Scorer:
    """On each node's own features. It uses no labels."""
    features = own_features(graph, memo)
    score = cache(lambda seed: isolation_scores(features[graph.id_order], features, seed))
    return lambda draws, seeds: list(map(score, seeds))


def boosted_trees(graph: Graph, memo: Memo) -> Scorer:
    """On each node's features, and their means one and two steps away."""
    features = tree_features(graph, memo)

    def score(labels: Labels, seed: int) -> Scores:
        rows = graph.id_order[labels[graph.id_order] != UNKNOWN]
        return tree_scores(features[rows], labels[rows], features, seed)

    return lambda draws, seeds: list(map(score, draws, seeds))


BASELINES: dict[str, Callable[[Graph, Memo], Scorer]] = {
    "degree": degree,
    "iforest": isolation_forest,
    "trees": boosted_trees,
}


def own_features(graph: Graph, memo: Memo) -> Features:
    def encode() -> Features:
        graph.check_static("This baseline")
        encoded = fit_node_encoding(graph, "robust", "auto")[1]
        if not 0 < encoded.shape[1] <= MOST_COLUMNS:
            return fit_pca(encoded, COMPONENTS)(encoded)
        return to_dense(encoded)

    return memo.once("plain features", encode)


def tree_features(graph: Graph, memo: Memo) -> Features:
    near = neighbour_means(graph, own := own_features(graph, memo))
    return np.concatenate([own, near, neighbour_means(graph, near)], axis=1)


def isolation_scores(fitted: Features, scored: Features, seed: int) -> Scores:
    from sklearn.ensemble import IsolationForest

    return -IsolationForest(random_state=seed).fit(fitted).score_samples(scored)


def tree_scores(
    fitted: Features, labels: Int[np.ndarray, " nodes"], scored: Features, seed: int
) -> Scores:
    from sklearn.ensemble import HistGradientBoostingClassifier

    if not has_both_classes(labels):
        raise InputError("Trees need both normal and anomalous labels.")
    trees = HistGradientBoostingClassifier(
        # scikit-learn's 20 rows a leaf would leave 20 labels without any split.
        min_samples_leaf=int(np.clip(len(labels) // 10, 1, 20)),
        max_features=0.2,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )
    return trees.fit(fitted, labels).decision_function(scored)
