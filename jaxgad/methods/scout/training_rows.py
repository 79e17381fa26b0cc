"""The rows that the regression and the trees learn from."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.data.features.batches import sample_nodes
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.protocol import Task
from jaxgad.methods.scout.known_cases import SIGNS
from jaxgad.methods.scout.preparation import sample_unlabelled
from jaxgad.methods.scout.scoring import Evidence, learner_columns

# Most nodes are normal, so unlabelled ones make up for a lack of normals, at this weight.
MOST_ROWS, LEAST_NORMALS, UNLABELLED_WEIGHT = 100_000, 300, 0.07
# On the profile's ranks, on a node's own features, and on the prior. Means over neighbours have 1.
RANK_EMPHASIS, OWN_EMPHASIS, PRIOR_EMPHASIS = 0.7, 1.5, 0.5


class TrainingRows(NamedTuple):
    """`values` are the `learner_columns`.

    Attributes:
        emphasis: for the regression, the size of each column's slope before any label.
        signs: whether a column can only raise a score, or only lower it. Spread labels have one.
    """

    values: Float[np.ndarray, "rows columns"]
    anomalous: Bool[np.ndarray, " rows"]
    weights: Float[np.ndarray, " rows"]
    emphasis: Float[np.ndarray, " columns"]
    signs: Int[np.ndarray, " columns"]

    @classmethod
    def of(
        cls, task: Task, prior: Float[np.ndarray, " nodes"], evidence: Evidence
    ) -> "TrainingRows":
        batch, rng = task.batch, stream("trees", task.seed)
        anomalies, normals = (
            sample_nodes(batch, MOST_ROWS, rng, task.labels == label)
            for label in (ANOMALOUS, NORMAL)
        )
        lacking = max(LEAST_NORMALS, 3 * len(anomalies), len(normals)) - len(normals)
        rows = np.r_[anomalies, normals, sample_unlabelled(batch, task.labels, lacking, rng)]
        inputs, spreads = batch.globals.label_inputs, evidence.shape[1] // len(SIGNS)
        arrays = (batch.nodes, inputs.features, prior, evidence)
        # The profile's distances add nothing to its ranks, nor the labels' weights to their odds.
        emphasis = np.r_[
            np.repeat([RANK_EMPHASIS, 0], batch.nodes.shape[1] // 2),
            np.where(inputs.is_own, OWN_EMPHASIS, 1),
            PRIOR_EMPHASIS,
            np.tile([1, 0, 0], spreads),
        ]
        return cls(
            values=np.hstack(learner_columns(*(np.asarray(each)[rows] for each in arrays))),
            anomalous=task.labels[rows] == ANOMALOUS,
            weights=np.where(task.labels[rows] == UNKNOWN, UNLABELLED_WEIGHT, 1),
            emphasis=emphasis,
            signs=np.r_[np.zeros(len(emphasis) - evidence.shape[1], int), np.tile(SIGNS, spreads)],
        )

    @property
    def prior_column(self) -> int:
        """The spread labels come after it, the walk's odds first."""
        return int(np.argmax(self.signs != 0)) - 1

    def take(self, rows: np.ndarray) -> "TrainingRows":
        return self._replace(
            values=self.values[rows], anomalous=self.anomalous[rows], weights=self.weights[rows]
        )
