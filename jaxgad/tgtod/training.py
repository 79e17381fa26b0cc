"""The training loop: epochs on the device, early stopping on the host."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.compute.metrics import measure
from jaxgad.errors import InputError
from jaxgad.graph.graph import ANOMALOUS, UNKNOWN
from jaxgad.progress import progress_bar
from jaxgad.storage.digests import digest
from jaxgad.tgtod.config import TGTODConfig
from jaxgad.tgtod.model import Patched, Variables
from jaxgad.tgtod.preparation import Prepared
from jaxgad.tgtod.resume import Snapshots
from jaxgad.tgtod.sequences import Sequences
from jaxgad.tgtod.splits import Split
from jaxgad.tgtod.steps import State, Supervision, init_states, predict_seeds, train_epoch

log = logging.getLogger(__name__)


class Task(NamedTuple):
    """All that training sees. It holds no test label."""

    patched: Patched
    supervision: Supervision
    validation: Sequences
    validation_labels: Int[np.ndarray, "clusters outputs"]


class Run(NamedTuple):
    """A run so far. A seed that has stopped early has NaN in the epochs after."""

    states: State
    best: Variables
    losses: Float[np.ndarray, "seeds epochs"]
    auprcs: Float[np.ndarray, "seeds epochs"]


def make_task(config: TGTODConfig, prepared: Prepared, split: Split) -> Task:
    training, validation = prepared.sequences(split.train), prepared.sequences(split.validation)
    labels = np.append(split.labels, np.int8(UNKNOWN))  # For the padding, which is row -1.
    real, anomalous = training.rows >= 0, labels[training.rows] == ANOMALOUS
    ratio = (real.sum() - anomalous.sum()) / anomalous.sum()
    weights = real * np.where(anomalous, ratio**config.balance, 1)
    # They sum to 1 in the average step, so a row counts the same in a cluster with few labels.
    weights *= real.any(1).sum() / weights.sum()
    supervision = Supervision(training, anomalous.astype(np.float32), weights.astype(np.float32))
    judged = labels[validation.rows]
    return Task(prepared.patched, jax.device_put(supervision), jax.device_put(validation), judged)


def steady(config: TGTODConfig) -> TGTODConfig:
    """The config without its stopping rule, which should cost no compilation and no snapshot."""
    return replace(config, epochs=0, patience=1)


def start_run(config: TGTODConfig, task: Task, seeds: Sequence[int]) -> Run:
    states = init_states(config, np.array(seeds), task.patched, task.validation)
    _, table = predict_seeds(config, states.averaged, task.patched, task.validation)
    none = np.empty((len(seeds), 0))
    return Run(states._replace(table=table), jax.device_get(states.averaged), none, none)


def advance_run(
    config: TGTODConfig,
    task: Task,
    seeds: Sequence[int],
    run: Run,
    going: Bool[np.ndarray, " seeds"],
) -> Run:
    """One epoch and its validation. Only the seeds still `going` record it."""
    labelled = np.flatnonzero(np.asarray(task.supervision.weights).any(1))
    epoch = run.losses.shape[1]
    orders = np.stack([np.random.default_rng([s, epoch]).permutation(labelled) for s in seeds])
    states, loss = train_epoch(
        config, run.states, np.array(seeds), orders, task.patched, task.supervision
    )
    logits, table = predict_seeds(config, states.averaged, task.patched, task.validation)
    if not np.isfinite(scores := np.asarray(logits)).all():
        raise InputError(f"Training diverged in epoch {epoch + 1}. Lower learning_rate.")
    labels = task.validation_labels.ravel()
    auprc = np.where(going, [measure(each.ravel(), labels).auprc for each in scores], np.nan)
    # On a tie the later weights win: a small validation set is perfect long before the model is.
    better = auprc >= np.nanmax(run.auprcs, axis=1, initial=0)
    best = jax.tree.map(
        lambda new, old: np.where(better.reshape(-1, *[1] * (old.ndim - 1)), new, old),
        jax.device_get(states.averaged),
        run.best,
    )
    losses = np.c_[run.losses, np.where(going, loss, np.nan)]
    return Run(states._replace(table=table), best, losses, np.c_[run.auprcs, auprc])


def train(config: TGTODConfig, task: Task, seeds: Sequence[int], folder: Path | None) -> Run:
    """Train until every seed has stopped. With a `folder`, keep snapshots there and resume."""
    stepping = steady(config)
    run = start_run(stepping, task, seeds)
    snapshots = folder and Snapshots[Run](folder, digest(stepping, list(map(int, seeds)), task))
    if snapshots and (restored := snapshots.restore(run)):
        run = restored
        log.info("Resuming after epoch %d, from %s.", run.losses.shape[1], folder)
    with progress_bar("Training", config.epochs - run.losses.shape[1]) as advance:
        while run.losses.shape[1] < config.epochs and (going := _going(run, config.patience)).any():
            run = advance_run(stepping, task, seeds, run, going)
            if snapshots:
                snapshots.save_if_due(run)
            loss, auprc = np.nanmean(run.losses[:, -1]), np.nanmean(run.auprcs[:, -1])
            advance(f"loss {loss:.3f}, validation AUPRC {100 * auprc:.1f}")
    return run


def _going(run: Run, patience: int) -> Bool[np.ndarray, " seeds"]:
    """The seeds that have improved within the last `patience` epochs."""
    epochs = run.auprcs.shape[1]
    return (
        epochs - 1 - np.nanargmax(run.auprcs, axis=1) < patience
        if epochs
        else np.ones(len(run.auprcs), bool)
    )
