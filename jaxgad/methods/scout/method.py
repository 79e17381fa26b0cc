"""Scout as a method."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxgad.base.batching import grouped, map_calls
from jaxgad.data.features.batches import node_count, real_rows, sample_nodes
from jaxgad.data.features.nodes import fit_node_encoding
from jaxgad.data.features.scaling import Scales
from jaxgad.data.graph.graph import UNKNOWN, Graph, Scores
from jaxgad.data.graph.padding import pad_rows
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.pretrained import LabelledGraphs, PretrainedMethod
from jaxgad.methods.protocol import Batch, BatchLabels, Description, Fit, Task
from jaxgad.methods.scout import scoring
from jaxgad.methods.scout.config import EPOCH_STEPS, SCORING_SETTINGS, ScoutConfig
from jaxgad.methods.scout.label_models import fit_label_models
from jaxgad.methods.scout.preparation import (
    EncodedGraph,
    Preprocessing,
    fit_preprocessing,
    preprocess,
)
from jaxgad.methods.scout.quantiles import Quantiles
from jaxgad.methods.scout.scoring import Context, ContextInputs, ScoutState
from jaxgad.train.options import Params, Trained, TrainingOptions

CONTEXT_NODES, FINETUNING_SAMPLES = 2048, 60
FINETUNING = TrainingOptions(epochs=10, learning_rate=3e-4)


class PeriodScales(NamedTuple):
    """Taken anew for a shorter period: by a longer one's, every node would look too quiet."""

    flows: Scales | None
    quantiles: Quantiles
    context: Context
    kind_flows: Sequence[Scales] = ()
    kind_quantiles: Sequence[Quantiles] = ()


@dataclass(frozen=True)
class ScoutMethod(PretrainedMethod):
    name: ClassVar[str] = "scout"
    scoring_settings: ClassVar[tuple[str, ...]] = SCORING_SETTINGS

    config: ScoutConfig = ScoutConfig()

    def prepare(
        self, graph: Graph, frozen: Preprocessing | None = None
    ) -> tuple[Preprocessing, Batch]:
        graph.check_static("Scout")
        if frozen is None:
            return fit_preprocessing(
                EncodedGraph.of(graph, *fit_node_encoding(graph, "robust", "auto"))
            )
        return preprocess(EncodedGraph.of(graph, frozen.encoding), frozen.settings, frozen)

    def fit(self, params: Params, batch: Batch, labels: BatchLabels, key: Array) -> ScoutState:
        return self.fit_one(params, batch, labels, key)

    def apply(self, state: ScoutState, batch: Batch) -> Float[Array, " nodes"]:
        return scoring.logits(state, batch)

    def embed(self, state: ScoutState, batch: Batch) -> Float[Array, "nodes width"]:
        return scoring.bind(state.params).prior.embed(jnp.asarray(batch.nodes))

    def fit_many(self, params: Params, tasks: Sequence[Task]) -> list[Fit]:
        """Draws of labels on one graph share its context and its prior."""
        by_graph = grouped(range(len(tasks)), lambda index: id(tasks[index].batch))
        batches = [tasks[own[0]].batch for own in by_graph]
        fits, calls = dict[int, Fit](), dict[int, tuple[Any, Any]]()
        for own, batch, (context, prior) in zip(
            by_graph, batches, read_contexts(params, batches), strict=True
        ):
            state = ScoutState(params, context)
            fits |= dict.fromkeys(own, Fit(state, prior))
            if labelled := [index for index in own if (tasks[index].labels != UNKNOWN).any()]:
                draws = [tasks[index] for index in labelled]
                standardiser, models = fit_label_models(
                    params, draws, prior, self.config.trees_from
                )
                shared = (batch, state._replace(standardiser=standardiser))
                calls |= {
                    index: (shared, model) for index, model in zip(labelled, models, strict=True)
                }
        found = map_calls(_score_with_labels, None, list(calls.values()))
        for (index, ((_, state), model)), scores in zip(calls.items(), found, strict=True):
            fits[index] = Fit(state._replace(label_model=model), scores)
        return [fits[index] for index in range(len(tasks))]

    @property
    def pretraining(self) -> TrainingOptions:
        return replace(super().pretraining, epochs=-(-self.config.steps // EPOCH_STEPS))

    def pretrain(
        self, graphs: LabelledGraphs, seeds: Sequence[int], options: TrainingOptions
    ) -> list[Trained]:
        from jaxgad.methods.scout.episodes import pretraining_samples
        from jaxgad.methods.scout.training import train_scout  # Scoring need not import Optax.

        samples = pretraining_samples(self.config, graphs, lambda graph: self.prepare(graph)[1])
        steps = (
            self.config.steps
            if options.epochs == self.pretraining.epochs
            else options.epochs * EPOCH_STEPS
        )
        return train_scout(self.config.width, samples, seeds, options, steps)

    @property
    def training_options(self) -> TrainingOptions:
        return FINETUNING

    def finetune(self, params: Params, task: Task, options: TrainingOptions) -> Fit:
        from jaxgad.methods.scout.episodes import graph_samples
        from jaxgad.methods.scout.training import train_scout

        samples = list(
            graph_samples(
                task.batch, task.labels, FINETUNING_SAMPLES, stream("finetune", task.seed)
            )
        )
        steps = options.epochs * EPOCH_STEPS
        [(params, history)] = train_scout(
            self.config.width, samples, [task.seed], options, steps, params
        )
        return self.fit_many(params, [task])[0]._replace(params=params, history=history)

    def describe(
        self, frozen: Preprocessing, state: ScoutState, graph: Graph, batch: Batch, scores: Scores
    ) -> Description:
        notes, anomalies = frozen.encoding.describe(graph), 0
        if (model := state.label_model) is not None:
            normals, anomalies = model.counts.tolist()
            trees = ", with boosted trees" * (model.forest is not None)
            notes.append(
                f"Learned from {anomalies:,} anomalous and {normals:,} normal nodes{trees}."
            )
        return Description(notes, traits=ranks_of(batch), ranks_the_unusual=not anomalies)

    def fit_scales(
        self, frozen: Preprocessing, state: ScoutState, part: Graph
    ) -> tuple[PeriodScales, Scores]:
        scales, batch, scores = self.rescaled(frozen, state, part)
        if state.label_model is not None:
            [scores] = self.apply_many(state._replace(context=scales.context), [batch])
        return scales, scores[: part.num_rows]

    def rescaled(
        self, frozen: Preprocessing, state: ScoutState, part: Graph
    ) -> tuple[PeriodScales, Batch, Scores]:
        """The part's own scales, and by them its batch and its prior."""
        flows, kind_flows = frozen.encoding.flow_scales(part)
        own, batch = preprocess(
            EncodedGraph.of(part, frozen.encoding.with_flow_scales(flows, kind_flows)),
            frozen.settings,
        )
        [(context, prior)] = read_contexts(state.params, [batch])
        return (
            PeriodScales(flows, own.quantiles, context, kind_flows, own.kind_quantiles),
            batch,
            prior,
        )

    def with_scales(
        self, frozen: Preprocessing, state: ScoutState, scales: PeriodScales
    ) -> tuple[Preprocessing, ScoutState]:
        encoding = frozen.encoding.with_flow_scales(scales.flows, scales.kind_flows)
        rescaled = Preprocessing(encoding, frozen.settings, scales.quantiles, scales.kind_quantiles)
        return rescaled, state._replace(context=scales.context)

    @property
    def preparation_key(self) -> Hashable:
        return ScoutMethod


def ranks_of(batch: Batch) -> Float[np.ndarray, "nodes statistics"]:
    return np.hsplit(real_rows(batch, batch.nodes), 2)[0]


def read_contexts(params: Params, batches: Sequence[Batch]) -> list[tuple[Any, Any]]:
    """For each graph, the network's summary of it and every node's prior."""

    def inputs(batch: Batch) -> ContextInputs:
        rows = sample_nodes(batch, CONTEXT_NODES, stream("context"))
        return ContextInputs(
            profiles=batch.nodes,
            count=np.array(node_count(batch), np.int32),
            sample=pad_rows(rows, CONTEXT_NODES),
            is_sampled=np.arange(CONTEXT_NODES) < len(rows),
            distribution=batch.globals.distribution,
        )

    return map_calls(
        scoring.context_and_prior, params, [(inputs(batch), None) for batch in batches]
    )


def _score_with_labels(_: None, shared: tuple[Batch, ScoutState], model: Any) -> Array:
    batch, state = shared
    return scoring.logits(state._replace(label_model=model), batch)
