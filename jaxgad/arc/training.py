"""Pretraining on labelled graphs: one step a graph, with every seed under one `vmap`."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jraph
import numpy as np
import optax
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.arc import programs
from jaxgad.arc.config import ARCConfig
from jaxgad.arc.model import Params, bind, init_params
from jaxgad.arc.preparation import fit_alignment
from jaxgad.compute.compilation import program
from jaxgad.compute.training import adam, over_seeds, select
from jaxgad.errors import InputError
from jaxgad.graph.graph import ANOMALOUS, NORMAL, Graph
from jaxgad.graph.padding import bucket, pad_rows
from jaxgad.progress import progress_bar

LEAST_PAIRS = 32


class TrainingGraph(NamedTuple):
    """A graph with the config that prepared it, which may differ from graph to graph."""

    config: ARCConfig
    aligned: jraph.GraphsTuple
    normals: Int[np.ndarray, " normals"]
    anomalies: Int[np.ndarray, " anomalies"]


class State(NamedTuple):
    params: Params
    optimiser: optax.OptState


def training_graph(
    config: ARCConfig, graph: Graph, labels: Int[np.ndarray, " nodes"]
) -> TrainingGraph:
    """The graph, aligned, with its labelled nodes in order of id."""
    rows = graph.id_order
    normals, anomalies = (rows[labels[rows] == label] for label in (NORMAL, ANOMALOUS))
    return TrainingGraph(config, fit_alignment(config, graph)[1], normals, anomalies)


@program
def init_states(config: ARCConfig, seeds: Int[Array, " seeds"]) -> State:
    def init(seed: Array) -> State:
        params = init_params(config, jax.random.key(seed))
        return State(params, adam(config).init(params))

    return jax.vmap(init)(seeds)


@partial(program, donate=(1,))
def train_step(
    config: ARCConfig,
    states: State,
    samples: Array,
    real: Bool[Array, "2 pairs"],
    graph: jraph.GraphsTuple | None = None,
) -> tuple[State, Float[Array, " seeds"]]:
    """One update for each seed.

    `samples` holds each seed's tokens. An encoder whose propagation has weights is given the
    `graph` too, and `samples` then holds the positions of those tokens.
    """

    def loss(params: Params, sample: Array) -> Array:
        network = bind(config, params)
        return network.loss(sample if graph is None else network.propagate(graph)[sample], real)

    def step(state: State, sample: Array) -> tuple[State, Array]:
        value, gradient = jax.value_and_grad(loss)(state.params, sample)
        updates, optimiser = adam(config).update(gradient, state.optimiser, state.params)
        return State(optax.apply_updates(state.params, updates), optimiser), value

    return over_seeds(step, states, samples)


def draw_rows(
    config: ARCConfig, graph: TrainingGraph, rng: np.random.Generator
) -> tuple[Int[np.ndarray, " rows"], Bool[np.ndarray, "2 pairs"]]:
    """A step's nodes, in the layout of `ARCNetwork.loss`, and which queries are not padding."""
    shots = min(config.context_size, len(graph.normals) - 1)
    pairs = min(len(graph.anomalies), len(graph.normals) - shots, config.max_pairs)
    normals = rng.choice(graph.normals, pairs + shots, replace=False)
    anomalies = rng.choice(graph.anomalies, pairs, replace=False)
    size = bucket(pairs, LEAST_PAIRS)
    rows = [pad_rows(normals[:pairs], size), pad_rows(anomalies, size), normals[pairs:]]
    return np.concatenate(rows), np.tile(np.arange(size) < pairs, (2, 1))


def train(
    config: ARCConfig, graphs: Sequence[TrainingGraph], seeds: Sequence[int]
) -> list[tuple[Params, Float[np.ndarray, " epochs"]]]:
    """For each seed, the weights and the mean loss of each epoch."""
    if not graphs or not len(seeds):
        raise InputError("Training needs at least one graph and one seed.")
    states = init_states(config, np.array(seeds))
    rngs = [np.random.default_rng(seed) for seed in seeds]
    # Residual propagation has no weights, so it runs once, and a step sees only its own rows.
    tokens = [
        np.asarray(programs.propagate(graph.config, {}, graph.aligned))
        for graph in (graphs if config.encoder == "residual" else ())
    ]
    history = np.zeros((len(seeds), config.epochs), np.float32)
    with progress_bar("Training", config.epochs) as advance:
        for epoch in range(config.epochs):
            losses = []
            for index, graph in enumerate(graphs):
                drawn, reals = zip(*(draw_rows(config, graph, rng) for rng in rngs), strict=True)
                rows = np.stack(drawn)
                if tokens:
                    states, loss = train_step(config, states, tokens[index][rows], reals[0])
                else:
                    states, loss = train_step(config, states, rows, reals[0], graph.aligned)
                losses.append(loss)
            history[:, epoch] = np.mean(jax.device_get(losses), axis=0)
            if not np.isfinite(history[:, epoch]).all():
                raise InputError(f"Training diverged in epoch {epoch + 1}. Lower learning_rate.")
            advance(f"loss {history[:, epoch].mean():.3f}")
    params = jax.device_get(states.params)
    return [select((params, history), index) for index in range(len(seeds))]
