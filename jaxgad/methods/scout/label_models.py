"""What labels teach Scout: the adapter's fit on the device, and the trees' on the host."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxgad.base.batching import map_calls
from jaxgad.data.features.batches import node_count, sample_nodes
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN
from jaxgad.data.graph.padding import pad_rows
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.protocol import Task
from jaxgad.methods.scout.network import (
    BACKGROUND,
    KNOWN_ANOMALY,
    KNOWN_NORMAL,
    Adaptation,
    NodeInputs,
    Support,
)
from jaxgad.methods.scout.preparation import sample_unlabelled
from jaxgad.methods.scout.scoring import LabelModel, bind
from jaxgad.methods.scout.standardiser import Standardiser, fit_standardiser
from jaxgad.methods.scout.trees import forest_rows, grow_forest, tree_columns
from jaxgad.train.options import Params

# For each role in the support: its nodes' label, and the most of them that the adapter sees.
SUPPORT = {BACKGROUND: (UNKNOWN, 192), KNOWN_NORMAL: (NORMAL, 96), KNOWN_ANOMALY: (ANOMALOUS, 96)}


def fit_label_models(
    params: Params, tasks: Sequence[Task], prior: Float[np.ndarray, " nodes"], trees_from: int
) -> tuple[Standardiser, list[LabelModel]]:
    """For draws of labels on one graph. The adapter fits them all under one `vmap`."""
    batch = tasks[0].batch
    (standardiser, own, near), profiles = fit_standardiser(batch), np.asarray(batch.nodes)

    def inputs(rows: np.ndarray) -> NodeInputs:
        return NodeInputs._make([profiles[rows], standardiser(own[rows], near[rows])])

    def support(task: Task) -> tuple[Support, np.ndarray]:
        rows, roles = _draw_support(task)
        described = (standardiser.groups, batch.globals.distribution)
        return Support._make([inputs(rows), roles, *described]), prior[rows]

    def label_model(task: Task, adaptation: Adaptation) -> LabelModel:
        counts = np.array([np.sum(task.labels == label) for label in (NORMAL, ANOMALOUS)], np.int32)
        forest, forest_weight = None, 0.0
        if 0 < trees_from <= counts[1] < node_count(batch):
            rows = forest_rows(batch, task.labels, task.seed)
            columns = np.hstack(tree_columns(inputs(rows), prior[rows]))
            forest, forest_weight = grow_forest(columns, task.labels[rows], task.seed)
        return LabelModel(
            adaptation=adaptation, forest=forest, forest_weight=forest_weight, counts=counts
        )

    adaptations = map_calls(_adapt, params, [(None, support(task)) for task in tasks])
    return standardiser, list(map(label_model, tasks, adaptations))


def _draw_support(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Its rows, and their roles."""
    rng, rows, roles = stream("support", task.seed), [], []
    for role, (label, most) in SUPPORT.items():
        if label == UNKNOWN:
            chosen = sample_unlabelled(task.batch, task.labels, most, rng)
        else:
            chosen = sample_nodes(task.batch, most, rng, task.labels == label)
        rows.append(pad_rows(chosen, most))
        roles.append(pad_rows(np.full(len(chosen), role, np.int32), most))
    return np.concatenate(rows), np.concatenate(roles)


def _adapt(params: Params, _: None, support_and_prior: tuple[Support, Any]) -> Adaptation:
    return bind(params).adapter(*support_and_prior)
