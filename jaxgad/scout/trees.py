"""Boosted trees for when labels are many: grown by scikit-learn, then kept and run as arrays."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

ROUNDS, DEPTH, LEAVES = 200, 6, 24
# With fewer anomalies than this, trees are half as deep and half as many.
FEW = 50


class Forest(NamedTuple):
    """A value up to a node's threshold goes to its first child. Leaves point to themselves."""

    columns: Int[np.ndarray, "trees nodes"]
    thresholds: Float[np.ndarray, "trees nodes"]
    children: Int[np.ndarray, "trees nodes 2"]
    values: Float[np.ndarray, "trees nodes"]


def grow(
    rows: Float[np.ndarray, "rows columns"],
    labels: Bool[np.ndarray, " rows"],
    weights: Float[np.ndarray, " rows"],
    seed: int,
) -> Any:
    """scikit-learn's fitted classifier."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    halving = 2 if labels.sum() < FEW else 1
    return HistGradientBoostingClassifier(
        learning_rate=0.06,
        max_iter=ROUNDS // halving,
        max_depth=DEPTH // halving,
        max_leaf_nodes=LEAVES,
        min_samples_leaf=8 // halving,
        l2_regularization=1.0,
        max_features=0.2 / halving,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    ).fit(rows, labels, weights)


def as_forest(classifier: Any) -> Forest:
    """scikit-learn has no public view of these trees. A test holds this one to its predictions."""
    nodes = np.stack([np.resize(tree.nodes, 2 * LEAVES - 1) for (tree,) in classifier._predictors])
    children = np.stack([nodes["left"], nodes["right"]], axis=2)
    own = np.arange(nodes.shape[1])[:, None]
    # Rounding a threshold down keeps every float32 on its side.
    rounded = nodes["num_threshold"].astype(np.float32)
    return Forest(
        nodes["feature_idx"].astype(np.int32),
        np.where(rounded > nodes["num_threshold"], np.nextafter(rounded, -np.inf), rounded),
        np.where(nodes["is_leaf"][..., None], own, children).astype(np.int32),
        (nodes["value"] + classifier._baseline_prediction.item() / len(nodes)).astype(np.float32),
    )


def forest_logits(forest: Forest, rows: Float[Array, "rows columns"]) -> Float[Array, " rows"]:
    def add_tree(total: Array, tree: Forest) -> tuple[Array, None]:
        def descend(_: int, node: Array) -> Array:
            values = jnp.take_along_axis(rows, tree.columns[node][:, None], axis=1)[:, 0]
            return jnp.asarray(tree.children)[node, (values > tree.thresholds[node]).astype(int)]

        leaves = jax.lax.fori_loop(0, DEPTH, descend, jnp.zeros(len(rows), jnp.int32))
        return total + tree.values[leaves], None

    return jax.lax.scan(add_tree, jnp.zeros(len(rows)), forest)[0]
