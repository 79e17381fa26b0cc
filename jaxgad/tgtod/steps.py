"""TGTOD's compiled programs. States and weights have a leading axis of seeds."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, Int

from jaxgad.compute.compilation import program
from jaxgad.compute.training import adam, over_seeds, select
from jaxgad.tgtod.config import TGTODConfig
from jaxgad.tgtod.model import Patched, Variables, empty_table, network_for, predict
from jaxgad.tgtod.sequences import Sequences
from jaxgad.tgtod.spatial import PatchTable, feature_use


class State(NamedTuple):
    """`averaged` is the running average of `variables` that validation and scoring use."""

    variables: Variables
    averaged: Variables
    optimiser: optax.OptState
    table: PatchTable
    steps: Int[Array, ""]


class Supervision(NamedTuple):
    """The training rows of every cluster, with their labels and weights in the loss."""

    sequences: Sequences
    labels: Float[np.ndarray, "clusters outputs"]
    weights: Float[np.ndarray, "clusters outputs"]


@program
def init_states(
    config: TGTODConfig, seeds: Int[Array, " seeds"], patched: Patched, sequences: Sequences
) -> State:
    """Fresh weights. The table is empty until `predict_seeds` builds it."""

    def init(seed: Array) -> State:
        first, table = select((patched.clusters, sequences), 0), empty_table(config, patched)
        variables = network_for(config, patched).init(
            jax.random.key(seed), patched.inputs, *first, table, 0
        )
        return State(
            variables, variables, adam(config).init(variables["params"]), table, jnp.int32(0)
        )

    return over_seeds(init, seeds)


@program
def train_epoch(
    config: TGTODConfig,
    states: State,
    seeds: Int[Array, " seeds"],
    orders: Int[Array, "seeds steps"],
    patched: Patched,
    supervision: Supervision,
) -> tuple[State, Float[Array, " seeds"]]:
    """One step for each cluster in `orders`, and the mean loss."""
    network = network_for(config, patched)

    def loss(params: Any, state: State, index: Array, key: Array) -> tuple[Array, Any]:
        cluster, (sequences, labels, weights) = select((patched.clusters, supervision), index)
        logits, table = network.apply(
            {**state.variables, "params": params},
            *(patched.inputs, cluster, sequences, state.table, index),
            rngs={"noise": key},
        )
        # As a prior does, the penalty fades as labels grow.
        penalty = config.sparsity * feature_use(params["pformer"]) / (supervision.weights > 0).sum()
        return weights @ optax.sigmoid_binary_cross_entropy(logits, labels) + penalty, table

    def step(seed: Array, state: State, index: Array) -> tuple[State, Array]:
        params, key = (
            state.variables["params"],
            jax.random.fold_in(jax.random.key(seed), state.steps),
        )
        (value, table), gradient = jax.value_and_grad(loss, has_aux=True)(params, state, index, key)
        updates, optimiser = adam(config).update(gradient, state.optimiser, params)
        variables = {**state.variables, "params": optax.apply_updates(params, updates)}
        # The average starts short, so that it soon forgets the initial weights.
        decay = jnp.minimum(config.averaging, state.steps / (state.steps + 4))
        averaged = optax.incremental_update(variables, state.averaged, 1 - decay)
        return State(variables, averaged, optimiser, table, state.steps + 1), value

    def epoch(state: State, seed: Array, order: Array) -> tuple[State, Array]:
        state, losses = jax.lax.scan(partial(step, seed), state, order)
        return state, losses.mean()

    return over_seeds(epoch, states, seeds, orders)


@program
def predict_seeds(
    config: TGTODConfig, variables: Variables, patched: Patched, sequences: Sequences
) -> tuple[Float[Array, "seeds clusters outputs"], PatchTable]:
    return over_seeds(lambda each: predict(config, each, patched, sequences), variables)
