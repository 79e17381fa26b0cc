"""Pretraining: many small tasks a step, under one `vmap`."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float

from jaxgad.compute.compilation import program
from jaxgad.compute.training import select
from jaxgad.errors import InputError
from jaxgad.progress import progress_bar
from jaxgad.scout.config import ScoutConfig
from jaxgad.scout.episodes import ASKED, Excerpt, draw_batch
from jaxgad.scout.model import Logits, Nodes, Params, ScoutNetwork, Support, bind

TASKS = 16


def optimiser(config: ScoutConfig) -> optax.GradientTransformation:
    steps = max(config.steps, 20)
    schedule = optax.warmup_cosine_decay_schedule(0, config.learning_rate, steps // 20, steps)
    adamw = optax.adamw(schedule, weight_decay=config.weight_decay)
    return optax.chain(optax.clip_by_global_norm(1), adamw)


def ranking_loss(logits: Logits) -> Float[Array, ""]:
    """How hard each anomaly is to pick from among a few normals, which the queries list first."""
    normal, anomalous = jnp.split(logits, [ASKED[1]])
    return jax.nn.softplus(normal - anomalous[:, None]).mean() + cross_entropy(logits)


def cross_entropy(logits: Logits) -> Float[Array, ""]:
    normal, anomalous = jnp.split(logits, [ASKED[1]])
    return (0.95 * jax.nn.softplus(normal).mean() + 0.05 * jax.nn.softplus(-anomalous).mean()) * 4


@partial(program, donate=(1, 2))
def train_step(
    config: ScoutConfig, params: Params, state: optax.OptState, tasks: tuple[Support, Nodes]
) -> tuple[Params, optax.OptState, Float[Array, ""]]:
    def loss(params: Params) -> Array:
        logits = jax.vmap(lambda task: bind(config, params)(*_widened(task)))(tasks)
        return jax.vmap(jax.vmap(ranking_loss))(logits).mean()

    value, gradient = jax.value_and_grad(loss)(params)
    updates, state = optimiser(config).update(gradient, state, params)
    return optax.apply_updates(params, updates), state, value


@program
def init_params(config: ScoutConfig, seed: int, tasks: tuple[Support, Nodes]) -> Params:
    return ScoutNetwork(config).init(jax.random.key(seed), *_widened(select(tasks, 0)))["params"]


def train(
    config: ScoutConfig, pool: Sequence[Excerpt], seed: int
) -> tuple[Params, Float[np.ndarray, " steps"]]:
    """The weights, and each step's loss."""
    if not pool:
        raise InputError("Pretraining needs labelled graphs, or generated ones.")
    rng = np.random.default_rng(seed)
    params = init_params(config, seed, draw_batch(pool, 1, rng))
    state, history = optimiser(config).init(params), np.zeros(config.steps, np.float32)
    with progress_bar("Training", config.steps) as advance:
        for step in range(config.steps):
            params, state, history[step] = train_step(
                config, params, state, draw_batch(pool, TASKS, rng)
            )
            if not np.isfinite(history[step]):
                raise InputError(f"Training diverged in step {step + 1}. Lower learning_rate.")
            advance(f"loss {history[max(step - 99, 0) : step + 1].mean():.3f}")
    return jax.device_get(params), history


def _widened(task: tuple[Support, Nodes]) -> tuple[Support, Nodes]:
    return jax.tree.map(lambda a: a.astype(jnp.float32) if a.dtype == jnp.float16 else a, task)
