"""The host's half of the training loop. It hears from the device once an epoch."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxgad.base.batching import select, stack
from jaxgad.base.errors import InputError
from jaxgad.base.programs import to_device
from jaxgad.base.progress import progress_bar
from jaxgad.data.graph.randomness import seed_of
from jaxgad.storage.digests import digest
from jaxgad.train.objective import Objective
from jaxgad.train.options import History, Trained, TrainingOptions
from jaxgad.train.snapshots import Snapshots
from jaxgad.train.steps import Job, State, TracedOptimizer, adam, initialise, run_epoch

log = logging.getLogger(__name__)

# From a random generator and an epoch's number to its steps: groups of stacked minibatches.
Sampler = Callable[[np.random.Generator, int], Sequence[Any]]


class Run(NamedTuple):
    """A run so far. A seed that has stopped early has NaN in the epochs after."""

    states: State
    losses: Float[np.ndarray, "seeds epochs"]
    auprcs: Float[np.ndarray, "seeds epochs"]

    @property
    def epochs(self) -> int:
        return self.losses.shape[1]

    @property
    def validates(self) -> bool:
        return self.states.best is not None


def train(
    objective: Objective, key: jax.Array, sampler: Sampler | None = None, **options: Any
) -> Trained:
    """Minimise the objective, with the `TrainingOptions` that are given by name.

    Args:
        sampler: gives a list of pytrees for an epoch, each with a first axis of steps. Without
            it, an epoch is one step.
    """
    return train_seeds(objective, [seed_of(key)], TrainingOptions().updated(options), sampler)[0]


def train_seeds(
    objective: Objective,
    seeds: Sequence[int],
    options: TrainingOptions,
    sampler: Sampler | None = None,
    per_seed: Sequence[Mapping[str, Any]] | None = None,
) -> list[Trained]:
    """`train` for several seeds under one `vmap`. Each stops where it would alone.

    Args:
        per_seed: for each seed, fields that replace the objective's, such as its labels. Unless
            there is an `optimizer`, they may include a "learning_rate".
    """
    rates = (float(options.learning_rate), float(options.weight_decay))
    job = Job(
        objective=objective,
        optimizer=options.optimizer or TracedOptimizer(adam, rates),
        averaging=float(options.averaging) or None,
        seeds=np.array(seeds, np.int32),  # type: ignore[arg-type]
        per_seed=stack(per_seed) if per_seed else {},
    )
    snapshots = None
    if options.snapshots is not None:
        first_steps = _draw_minibatches(sampler, seeds, epoch=0)
        snapshots = Snapshots[Run](options.snapshots, identity=digest(job, first_steps))
    job = to_device(job)
    run = Run(initialise(job), *np.empty((2, len(seeds), 0), np.float32))
    if snapshots and (restored := snapshots.restore(run)) and restored.epochs <= options.epochs:
        run = restored
        log.info("Resuming after epoch %d, from %s.", run.epochs, options.snapshots)

    with progress_bar("Training", options.epochs - run.epochs) as advance:
        while (
            run.epochs < options.epochs and (is_running := _is_running(run, options.patience)).any()
        ):
            run = _advance(run, job, _draw_minibatches(sampler, seeds, run.epochs), is_running)
            if snapshots:
                snapshots.save_if_due(run)
            advance(_status(run))
            if options.callback is not None:
                for index in np.flatnonzero(is_running).tolist():
                    options.callback(_figures(run, index, seeds[index]))
    kept = jax.device_get(run.states.best if run.validates else run.states.current)
    return [Trained(select(kept, index), _history(run, index)) for index in range(len(seeds))]


def _draw_minibatches(sampler: Sampler | None, seeds: Sequence[int], epoch: int) -> Sequence[Any]:
    """Each epoch has a generator of its own, so that a resumed run draws what it would have."""
    if sampler is None:
        return [None]
    return stack([list(sampler(np.random.default_rng([seed, epoch]), epoch)) for seed in seeds])


def _advance(
    run: Run, job: Job, minibatches: Sequence[Any], is_running: Bool[np.ndarray, " seeds"]
) -> Run:
    states, *figures = run_epoch(run.states, job, minibatches, is_running)
    losses, auprcs = jax.device_get(figures)
    auprcs = np.zeros_like(losses) if auprcs is None else auprcs
    if not np.isfinite(losses + auprcs)[is_running].all():
        raise InputError(
            f"Training diverged in epoch {run.epochs + 1}: the loss or the scores are not finite. "
            "Lower learning_rate, or check what your module gives for a node without neighbours."
        )
    return Run(
        states=states,
        losses=np.c_[run.losses, np.where(is_running, losses, np.nan)],
        auprcs=np.c_[run.auprcs, np.where(is_running, auprcs, np.nan)],
    )


def _is_running(run: Run, patience: int) -> Bool[np.ndarray, " seeds"]:
    """The seeds that have improved within the last `patience` epochs."""
    if not run.validates or not run.epochs:
        return np.ones(len(run.losses), bool)
    return run.epochs - 1 - np.nanargmax(run.auprcs, axis=1) < patience


def _status(run: Run) -> str:
    status = f"loss {np.nanmean(run.losses[:, -1]):.3f}"
    return status + f", validation AUPRC {100 * np.nanmean(run.auprcs[:, -1]):.1f}" * run.validates


def _figures(run: Run, index: int, seed: int) -> dict[str, float]:
    figures = {"epoch": run.epochs, "seed": int(seed), "loss": float(run.losses[index, -1])}
    return figures | ({"validation_auprc": float(run.auprcs[index, -1])} if run.validates else {})


def _history(run: Run, index: int) -> History:
    ran = ~np.isnan(run.losses[index])
    return History(run.losses[index, ran], run.auprcs[index, ran] if run.validates else None)
