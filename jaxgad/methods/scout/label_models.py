"""What labels teach Scout, and how much each of its parts then counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.base.batching import map_calls
from jaxgad.data.features.batches import real_rows, sample_nodes
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN
from jaxgad.data.graph.padding import pad_rows
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.protocol import Task
from jaxgad.methods.scikit_trees import limited_threads
from jaxgad.methods.scout.known_cases import SIGNS, KnownCases
from jaxgad.methods.scout.network import (
    BACKGROUND,
    KNOWN_ANOMALY,
    KNOWN_NORMAL,
    Adaptation,
    NodeInputs,
    Support,
)
from jaxgad.methods.scout.preparation import sample_unlabelled
from jaxgad.methods.scout.regression import fit_regression
from jaxgad.methods.scout.scoring import (
    Evidence,
    LabelModel,
    Regression,
    bind,
    evidence_of,
    learner_columns,
)
from jaxgad.methods.scout.trees import as_forest, grow
from jaxgad.train.options import Params

# For each role in the support: its nodes' label, and the most of them that the adapter sees.
SUPPORT = {BACKGROUND: (UNKNOWN, 192), KNOWN_NORMAL: (NORMAL, 96), KNOWN_ANOMALY: (ANOMALOUS, 96)}
# Most nodes are normal, so unlabelled ones make up for a lack of normals, at this weight.
MOST_ROWS, LEAST_NORMALS, UNLABELLED_WEIGHT = 100_000, 300, 0.07
# The regression's emphasis on the profile's ranks, and on a node's own features beside their means.
RANK_EMPHASIS, OWN_EMPHASIS = 0.7, 1.5
# Known anomalies lift their surroundings even while they are too few to show that they should.
WALK_LIFT = 0.2
# The adapter's weight, by how much likelier anomalies are than normals to be in the prior's top.
TOP_SHARE, AGREEMENTS, ADAPTER_WEIGHTS = 0.05, (0.25, 0.65), (0.0, 5.0)


class Learned(NamedTuple):
    """`evidence` has no columns where no anomaly is known."""

    model: LabelModel
    cases: KnownCases
    evidence: Evidence


class Weights(NamedTuple):
    """They sum to 1, and each changes gradually with the labels."""

    adaptation: float
    regression: float
    forest: float

    @classmethod
    def of(
        cls, labels: np.ndarray, prior: Float[np.ndarray, " nodes"], trees_from: int
    ) -> "Weights":
        is_anomaly, is_normal = labels == ANOMALOUS, labels == NORMAL
        if not (anomalies := int(is_anomaly.sum())) or is_anomaly.all():
            return cls(adaptation=1.0, regression=0.0, forest=0.0)
        is_top = prior > np.quantile(prior, 1 - TOP_SHARE)
        agreement = is_top[is_anomaly].sum() / (anomalies + 1) - is_top[is_normal].sum() / (
            is_normal.sum() + 1
        )
        forest = np.interp(anomalies, [trees_from - 1, 2 * trees_from, 200], [0, 0.35, 0.9])
        weights = np.array(
            [
                np.interp(agreement, AGREEMENTS, ADAPTER_WEIGHTS)
                * np.interp(anomalies, [20, 100, 400], [1, 0.2, 0]),
                1,
                forest * (0 < trees_from <= anomalies),
            ]
        )
        return cls(*(weights / weights.sum()).tolist())


def fit_label_models(
    params: Params, tasks: Sequence[Task], prior: Float[np.ndarray, " nodes"], trees_from: int
) -> list[Learned]:
    """For draws of labels on one graph. The adapter fits them all under one `vmap`."""
    batch = tasks[0].batch
    weights = [Weights.of(*real_rows(batch, (task.labels, prior)), trees_from) for task in tasks]
    supports = [
        (None, _support(task, prior))
        for task, own in zip(tasks, weights, strict=True)
        if own.adaptation
    ]
    adaptations = iter(map_calls(_adapt, params, supports))
    return [
        _learn(task, prior, own, next(adaptations) if own.adaptation else None)
        for task, own in zip(tasks, weights, strict=True)
    ]


def _learn(
    task: Task, prior: np.ndarray, weights: Weights, adaptation: Adaptation | None
) -> Learned:
    batch, inputs = task.batch, task.batch.globals.label_inputs
    counts = np.array([np.sum(task.labels == label) for label in (NORMAL, ANOMALOUS)], np.int32)
    cases = KnownCases.of(np.asarray(batch.globals.keys), task.labels)
    model = LabelModel(counts=counts, adaptation=adaptation, adaptation_weight=weights.adaptation)
    if not weights.regression:
        return Learned(model, cases, np.zeros((len(prior), 0), np.float32))

    evidence, rows = evidence_of(batch, cases, counts), _training_rows(task)
    blocks = learner_columns(
        *(np.asarray(each)[rows] for each in (batch.nodes, inputs.features, prior, evidence))
    )
    columns, labels = np.hstack(blocks), task.labels[rows]
    anomalous, row_weights = labels == ANOMALOUS, np.where(labels == UNKNOWN, UNLABELLED_WEIGHT, 1)
    # The profile's distances add nothing to its ranks here, nor the weights to their odds.
    statistics, spreads = batch.nodes.shape[1] // 2, evidence.shape[1] // len(SIGNS)
    emphasis = np.r_[
        np.repeat([RANK_EMPHASIS, 0], statistics),
        np.where(inputs.is_own, OWN_EMPHASIS, 1),
        0.5,
        np.tile([1, 0, 0], spreads),
    ]
    first_evidence = len(emphasis) - evidence.shape[1]
    with limited_threads(len(rows)):
        fitted = fit_regression(
            columns,
            anomalous,
            row_weights,
            emphasis,
            has_sizes=np.arange(len(emphasis)) < first_evidence - 1,
        )
        if weights.forest:
            signs = np.r_[np.zeros(first_evidence, int), np.tile(SIGNS, spreads)]
            used = np.flatnonzero((emphasis > 0) | (signs != 0))
            forest = as_forest(
                grow(columns[:, used], anomalous, row_weights, signs[used], task.seed)
            )
            forest = forest._replace(columns=used[forest.columns].astype(np.int32))
            model = model._replace(forest=forest, forest_weight=weights.forest)
    slopes = weights.regression * fitted.slopes
    slopes[first_evidence] += weights.regression * WALK_LIFT * min(1, 50 / counts[1])
    regression = Regression(
        slopes, weights.regression * fitted.size_slopes, weights.regression * fitted.offset
    )
    return Learned(model._replace(regression=regression), cases, evidence)


def _training_rows(task: Task) -> Int[np.ndarray, " rows"]:
    batch, rng = task.batch, stream("trees", task.seed)
    anomalies, normals = (
        sample_nodes(batch, MOST_ROWS, rng, task.labels == label) for label in (ANOMALOUS, NORMAL)
    )
    lacking = max(LEAST_NORMALS, 3 * len(anomalies)) - len(normals)
    return np.r_[anomalies, normals, sample_unlabelled(batch, task.labels, max(lacking, 0), rng)]


def _support(task: Task, prior: np.ndarray) -> tuple[Support, np.ndarray]:
    batch, rng, chosen, roles = task.batch, stream("support", task.seed), [], []
    for role, (label, most) in SUPPORT.items():
        if label == UNKNOWN:
            own = sample_unlabelled(batch, task.labels, most, rng)
        else:
            own = sample_nodes(batch, most, rng, task.labels == label)
        chosen.append(pad_rows(own, most))
        roles.append(pad_rows(np.full(len(own), role, np.int32), most))
    rows, inputs = np.concatenate(chosen), batch.globals.label_inputs
    features = np.asarray(inputs.features)[rows, : len(inputs.groups)]
    nodes = NodeInputs._make([np.asarray(batch.nodes)[rows], features])
    described = (inputs.groups, batch.globals.distribution)
    return Support._make([nodes, np.concatenate(roles), *described]), prior[rows]


def _adapt(params: Params, _: None, support_and_prior: tuple[Support, Any]) -> Adaptation:
    return bind(params).adapter(*support_and_prior)
