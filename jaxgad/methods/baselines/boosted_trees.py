"""Boosted trees on each node's features, and on their means one and two steps away."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxgad.base.errors import InputError
from jaxgad.base.programs import HostOrDevice
from jaxgad.data.features.batches import real_rows
from jaxgad.data.graph.graph import UNKNOWN
from jaxgad.data.graph.labels import has_both_classes
from jaxgad.data.graph.randomness import seed_of
from jaxgad.methods.baselines.forests import ForestMethod
from jaxgad.methods.protocol import Batch, BatchLabels
from jaxgad.methods.scikit_trees import boosted_trees_arrays, limited_threads
from jaxgad.nn.aggregates import neighbour_mean
from jaxgad.nn.forest import Forest
from jaxgad.nn.numerics import AnyArray, namespace


@HostOrDevice
def with_neighbour_means(batch: Batch) -> Float[AnyArray, "nodes columns"]:
    near = neighbour_mean(batch, batch.nodes, isolated="own")
    farther = neighbour_mean(batch, near, isolated="own")
    return namespace(batch).concatenate([batch.nodes, near, farther], axis=1)


@dataclass(frozen=True)
class BoostedTrees(ForestMethod):
    name: ClassVar[str] = "trees"

    def fit(self, params: None, batch: Batch, labels: BatchLabels, key: Array) -> Forest:
        if not has_both_classes(labels):
            raise InputError("Trees need both normal and anomalous labels.")
        id_order = real_rows(batch, batch.globals.id_order)
        rows = id_order[labels[id_order] != UNKNOWN]
        features = np.asarray(with_neighbour_means(batch))[rows]
        with limited_threads(len(rows)):
            forest = self.grow(features, labels[rows], seed_of(key))
        # A cut may lie on a value, which another device's rounding must not move across it.
        return forest._replace(thresholds=forest.thresholds + np.float32(1e-5))

    def grow(
        self,
        features: Float[np.ndarray, "rows columns"],
        labels: Int[np.ndarray, " rows"],
        seed: int,
    ) -> Forest:
        from sklearn.ensemble import HistGradientBoostingClassifier

        classifier = HistGradientBoostingClassifier(
            # scikit-learn's 20 rows a leaf would leave 20 labels without any split.
            min_samples_leaf=int(np.clip(len(labels) // 10, 1, 20)),
            max_features=0.2,
            max_bins=63,
            early_stopping=False,
            random_state=seed,
        )
        return boosted_trees_arrays(classifier.fit(features, labels))

    def apply(self, state: Forest, batch: Batch) -> Float[Array, " nodes"]:
        return self.predict(
            state, with_neighbour_means(batch._replace(nodes=jnp.asarray(batch.nodes))), batch
        )
