"""Boosted trees for when labels are many: grown by scikit-learn, then kept and run as arrays."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.data.features.batches import sample_nodes
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.protocol import Batch, BatchLabels
from jaxgad.methods.scikit_trees import boosted_trees_arrays, limited_threads
from jaxgad.methods.scout.network import NodeInputs
from jaxgad.methods.scout.preparation import sample_unlabelled
from jaxgad.nn.forest import Forest

ROUNDS, DEPTH, LEAVES, BINS = 200, 6, 24, 63
# With fewer anomalies than this, trees are half as deep and half as many.
FEW = 50
# A cut lies this far above a value, so that rounding does not move its equals across.
CLEARANCE = 1e-3
MOST_ROWS, LEAST_NORMALS, UNLABELLED_WEIGHT = 100_000, 300, 0.15
MOST_WEIGHT, HALF_WEIGHT_ANOMALIES = 0.85, 10

Rows = Float[np.ndarray, "rows columns"]


class Grown(NamedTuple):
    """scikit-learn's classifier, fitted to the `bins` of the rows."""

    classifier: Any
    cuts: Float[np.ndarray, "columns cuts"]


def tree_columns(nodes: NodeInputs, prior: Any) -> list[Any]:
    """What the trees read, in blocks, on the host or on the device."""
    return [nodes.profiles, nodes.features, prior[:, None]]


def bins(rows: Rows, cuts: Float[np.ndarray, "columns cuts"]) -> Int[np.ndarray, "rows columns"]:
    """How many of its column's cuts each value exceeds."""
    return np.column_stack([np.searchsorted(*each) for each in zip(cuts, rows.T, strict=True)])


def grow(
    rows: Rows, labels: Bool[np.ndarray, " rows"], weights: Float[np.ndarray, " rows"], seed: int
) -> Grown:
    from sklearn.ensemble import HistGradientBoostingClassifier

    # With weights, scikit-learn takes ten times longer to find its own bins than to grow the trees.
    cuts = np.sort(rows, axis=0)[np.arange(1, BINS) * len(rows) // BINS].T + CLEARANCE
    halving = 2 if labels.sum() < FEW else 1
    classifier = HistGradientBoostingClassifier(
        learning_rate=0.06,
        max_iter=ROUNDS // halving,
        max_depth=DEPTH // halving,
        max_leaf_nodes=LEAVES,
        min_samples_leaf=8 // halving,
        l2_regularization=1.0,
        max_features=0.2 / halving,
        max_bins=BINS,
        early_stopping=False,
        random_state=seed,
    )
    with limited_threads(len(rows)):
        return Grown(classifier.fit(bins(rows, cuts), labels, weights), cuts)


def as_forest(grown: Grown) -> Forest:
    """The classifier's thresholds are numbers of bins. The forest's are the cuts themselves."""
    forest = boosted_trees_arrays(grown.classifier)
    return forest._replace(thresholds=grown.cuts[forest.columns, forest.thresholds.astype(int)])


def forest_rows(batch: Batch, labels: BatchLabels, seed: int) -> Int[np.ndarray, " rows"]:
    """Most nodes are normal, so unlabelled ones make up for a lack of normals."""
    rng = stream("trees", seed)
    anomalies, normals = (
        sample_nodes(batch, MOST_ROWS, rng, labels == label) for label in (ANOMALOUS, NORMAL)
    )
    lacking = max(LEAST_NORMALS, 3 * len(anomalies)) - len(normals)
    return np.r_[anomalies, normals, sample_unlabelled(batch, labels, max(lacking, 0), rng)]


def grow_forest(rows: Rows, labels: Int[np.ndarray, " rows"], seed: int) -> tuple[Forest, float]:
    """The forest, and its weight against the network's, which grows with the known anomalies."""
    anomalies = int(np.count_nonzero(labels == ANOMALOUS))
    weights = np.where(labels == UNKNOWN, UNLABELLED_WEIGHT, 1)
    forest = as_forest(grow(rows, labels == ANOMALOUS, weights, seed))
    return forest, MOST_WEIGHT * anomalies / (anomalies + HALF_WEIGHT_ANOMALIES)
