"""An isolation forest (Liu, Ting and Zhou) on each node's own features. It uses no labels."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxgad.data.features.batches import real_rows
from jaxgad.data.graph.randomness import seed_of
from jaxgad.methods.baselines.forests import ForestMethod
from jaxgad.methods.protocol import Batch, BatchLabels, Description
from jaxgad.methods.scikit_trees import isolation_forest_arrays
from jaxgad.nn.forest import Forest


@dataclass(frozen=True)
class IsolationForest(ForestMethod):
    name: ClassVar[str] = "iforest"

    def fit(self, params: None, batch: Batch, labels: BatchLabels, key: Array) -> Forest:
        from sklearn import ensemble

        features, id_order = real_rows(batch, (batch.nodes, batch.globals.id_order))
        grown = ensemble.IsolationForest(random_state=seed_of(key)).fit(features[id_order])
        return isolation_forest_arrays(grown)

    def apply(self, state: Forest, batch: Batch) -> Float[Array, " nodes"]:
        return jnp.exp2(-self.predict(state, jnp.asarray(batch.nodes), batch))

    def describe(self, *arguments: Any) -> Description:
        return replace(super().describe(*arguments), ranks_the_unusual=True)
