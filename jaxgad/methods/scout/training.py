"""Training Scout: many small tasks a step, under one `vmap`."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxgad.base.batching import stack
from jaxgad.base.errors import InputError
from jaxgad.methods.scout.config import EPOCH_STEPS
from jaxgad.methods.scout.episodes import ASKED, Episode, GraphSample, draw_episode
from jaxgad.methods.scout.network import Logits, ScoutNetwork
from jaxgad.nn.losses import pairwise_ranking_loss
from jaxgad.train.loop import train_seeds
from jaxgad.train.objective import Objective, Scalar
from jaxgad.train.options import Params, Trained, TrainingOptions, Variables
from jaxgad.train.steps import TracedOptimizer

TASKS = 16


def warm_adamw(
    learning_rate: float, weight_decay: float, steps: int
) -> optax.GradientTransformation:
    shape = optax.warmup_cosine_decay_schedule(0, 1, steps // 20, steps)
    adamw = optax.adamw(lambda step: learning_rate * shape(step), weight_decay=weight_decay)
    return optax.chain(optax.clip_by_global_norm(1), adamw)


def episode_loss(logits: Logits) -> Scalar:
    """Ranking, and a cross-entropy for one anomaly in twenty. The normals come first."""
    normal, anomalous = jnp.split(logits, [ASKED[1]])
    cross_entropy = (
        0.95 * jax.nn.softplus(normal).mean() + 0.05 * jax.nn.softplus(-anomalous).mean()
    )
    return pairwise_ranking_loss(normal, anomalous) + 4 * cross_entropy


class FewShotRanking(Objective):
    network: ScoutNetwork
    example: Episode
    start: Params | None

    def init(self, key: Array) -> Variables:
        return (
            {"params": self.start}
            if self.start
            else self.network.init(key, *_widened(self.example))
        )

    def loss(self, variables: Variables, episodes: Episode, key: Array) -> Scalar:
        logits = jax.vmap(lambda episode: self.network.apply(variables, *_widened(episode)))(
            episodes
        )
        return jax.vmap(jax.vmap(episode_loss))(logits).mean()  # type: ignore[arg-type]


def train_scout(
    width: int,
    samples: Sequence[GraphSample],
    seeds: Sequence[int],
    options: TrainingOptions,
    steps: int,
    start: Params | None = None,
) -> list[Trained]:
    if not samples:
        raise InputError("Pretraining needs labelled graphs, or generated ones.")

    def draw_step(rng: np.random.Generator) -> Episode:
        return stack(
            [draw_episode(samples[index], rng) for index in rng.integers(len(samples), size=TASKS)]
        )

    def draw_epoch(rng: np.random.Generator, epoch: int) -> list[Episode]:
        count = int(np.clip(steps - epoch * EPOCH_STEPS, 1, EPOCH_STEPS))
        return [stack([draw_step(rng) for _ in range(count)])]

    if options.optimizer is None:
        settings = (float(options.learning_rate), float(options.weight_decay), max(steps, 20))
        options = replace(options, optimizer=TracedOptimizer(warm_adamw, settings))
    example = draw_episode(samples[0], np.random.default_rng(0))
    trained = train_seeds(
        FewShotRanking(ScoutNetwork(width), example, start), seeds, options, draw_epoch
    )
    return [each._replace(variables=each.variables["params"]) for each in trained]


def _widened(episode: Episode) -> Episode:
    return jax.tree.map(lambda a: a.astype(jnp.float32) if a.dtype == jnp.float16 else a, episode)
