"""XGB-Graph and RF-Graph: Tang et al., "GADBench", 2023.

Trees read [X, P X, P² X], where P takes the mean over a node's neighbours. Anomalies are weighted
by the class ratio.

Departure: XGB-Graph grows scikit-learn's boosted trees, with XGBoost's default settings.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jaxtyping import Float, Int

from jaxgad.base.settings import check_settings, setting
from jaxgad.data.graph.graph import ANOMALOUS
from jaxgad.methods.baselines.boosted_trees import BoostedTrees
from jaxgad.methods.scikit_trees import boosted_trees_arrays, random_forest_arrays
from jaxgad.nn.forest import Forest

Features = Float[np.ndarray, "rows columns"]
Labels = Int[np.ndarray, " rows"]


@dataclass(frozen=True)
class XGBGraph(BoostedTrees):
    name: ClassVar[str] = "xgb_graph"
    host_settings: ClassVar[tuple[str, ...]] = ("learning_rate",)

    trees: int = setting(100, "Rounds of boosting.", 1, 10_000)
    depth: int = setting(6, "Of each tree.", 1, 12)
    learning_rate: float = setting(0.3, "The weight of each tree.", 1e-6, 1)

    def __post_init__(self) -> None:
        check_settings(self)

    def grow(self, features: Features, labels: Labels, seed: int) -> Forest:
        from sklearn.ensemble import HistGradientBoostingClassifier

        classifier = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_iter=self.trees,
            max_depth=self.depth,
            max_leaf_nodes=2**self.depth,
            min_samples_leaf=4,  # XGBoost's least weight, 1, is that of four undecided rows.
            l2_regularization=1.0,
            early_stopping=False,
            random_state=seed,
        )
        return boosted_trees_arrays(classifier.fit(features, labels, _weights(labels)))


@dataclass(frozen=True)
class RFGraph(BoostedTrees):
    name: ClassVar[str] = "rf_graph"

    trees: int = setting(100, "In the forest.", 1, 10_000)

    def __post_init__(self) -> None:
        check_settings(self)

    def grow(self, features: Features, labels: Labels, seed: int) -> Forest:
        from sklearn.ensemble import RandomForestClassifier

        classifier = RandomForestClassifier(self.trees, n_jobs=-1, random_state=seed)
        return random_forest_arrays(classifier.fit(features, labels, _weights(labels)))


def _weights(labels: Labels) -> Float[np.ndarray, " rows"]:
    normals, anomalies = np.bincount(labels)
    return np.where(labels == ANOMALOUS, normals / anomalies, 1)
