"""Training TGTOD: one step a cluster, against a table of every cluster's latest patches."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, Int

from jaxgad.base.batching import select
from jaxgad.data.graph.graph import UNKNOWN
from jaxgad.methods.protocol import Task
from jaxgad.methods.tgtod.config import TGTODConfig
from jaxgad.methods.tgtod.network import Parts, TGTODNetwork, build_network, predict
from jaxgad.methods.tgtod.preparation import TrainingPatches
from jaxgad.nn.losses import class_weights
from jaxgad.nn.pformer import feature_use
from jaxgad.train.loop import train_seeds
from jaxgad.train.objective import Objective, Scalar, Updates, apply_in_training, validation_auprc
from jaxgad.train.options import Trained, TrainingOptions, Variables

# The collection that holds the table while training. Scoring builds its own.
TABLE = "patch_table"


class ClusterClassification(Objective):
    """It holds no test label. `penalty` is on using an input feature."""

    network: TGTODNetwork
    patches: TrainingPatches
    labels: Float[np.ndarray, "clusters outputs"]
    weights: Float[np.ndarray, "clusters outputs"]
    validation_labels: Int[np.ndarray, "clusters judged"]
    penalty: float
    start: Variables | None

    def init(self, key: Array) -> Variables:
        patched, _, validation = self.patches
        empty = jnp.zeros((len(self.labels), patched.slots, self.network.pformer.width + 1))
        first = select((patched.clusters, validation), 0)
        variables = self.start or self.network.init(key, patched.inputs, *first, empty, 0)
        return {**variables, TABLE: predict(self.network, variables, patched, validation)[1]}

    def loss(
        self, variables: Variables, index: Int[Array, ""], key: Array
    ) -> tuple[Scalar, Updates]:
        patched, training, _ = self.patches
        cluster, sequences, labels, weights = select(
            (patched.clusters, training, self.labels, self.weights), index
        )
        (logits, table), updates = apply_in_training(
            self.network,
            _without_table(variables),
            key,
            patched.inputs,
            cluster,
            sequences,
            variables[TABLE],
            index,
        )
        cost = (weights * optax.sigmoid_binary_cross_entropy(logits, labels)).sum()
        return cost + self.penalty * feature_use(variables["params"]["pformer"]), {
            **updates,
            TABLE: table,
        }

    def validate(self, variables: Variables) -> tuple[Scalar, Updates]:
        patched, _, validation = self.patches
        logits, table = predict(self.network, _without_table(variables), patched, validation)
        return validation_auprc(logits.ravel(), jnp.ravel(self.validation_labels)), {TABLE: table}


def train_tgtod(
    config: TGTODConfig,
    parts: Parts,
    task: Task,
    seeds: Sequence[int],
    options: TrainingOptions,
    start: Variables | None,
) -> list[Trained]:
    patches: TrainingPatches = task.batch.globals.training
    # The padding is row -1, whose label is unknown.
    labels = task.labels[patches.training.rows]
    labelled = np.flatnonzero((labels != UNKNOWN).any(1))
    judging = task.labels if task.validation is None else task.validation
    objective = ClusterClassification(
        network=build_network(config, parts, patches.patched),
        patches=patches,
        labels=labels.clip(0).astype(np.float32),
        # They sum to 1 in the average step, so a row counts the same in a cluster with few labels.
        weights=np.asarray(class_weights(labels, config.balance)) * len(labelled),
        validation_labels=judging[patches.validation.rows],
        # As a prior does, the penalty fades as labels grow.
        penalty=config.sparsity / np.count_nonzero(labels != UNKNOWN),
        start=start,
    )
    trained = train_seeds(objective, seeds, options, lambda rng, _: [rng.permutation(labelled)])
    return [each._replace(variables=_without_table(each.variables)) for each in trained]


def _without_table(variables: Variables) -> dict[str, Any]:
    return {name: collection for name, collection in variables.items() if name != TABLE}
