"""The compiled half of the training loop. Every state has a first axis of seeds."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.base.batching import map_stacked, select
from jaxgad.base.programs import Program
from jaxgad.train.objective import Objective, Scalar, Updates
from jaxgad.train.options import Params, Variables


class TracedOptimizer(NamedTuple):
    """An optimiser that is built inside the program, so that new rates cost no compilation."""

    build: Callable[..., optax.GradientTransformation]
    settings: tuple[Any, ...]

    def init(self, params: Params) -> optax.OptState:
        return self.build(*self.settings).init(params)

    def update(self, gradient: Params, state: optax.OptState, params: Params) -> Any:
        return self.build(*self.settings).update(gradient, state, params)


def adam(learning_rate: float, weight_decay: float) -> optax.GradientTransformation:
    """The decay enters before Adam's scaling, as in both papers' code. AdamW would differ."""
    return optax.chain(optax.add_decayed_weights(weight_decay), optax.adam(learning_rate))


class Job(NamedTuple):
    """All that decides a run, but for when it stops.

    Attributes:
        averaging: None if no average of the weights is kept.
        per_seed: fields of the objective that differ from seed to seed, stacked. It may also hold
            the "learning_rate" of the default optimiser.
    """

    objective: Objective
    optimizer: Any
    averaging: float | None
    seeds: Int[Array, " seeds"]
    per_seed: Mapping[str, Any]

    def for_seed(self, own: Mapping[str, Any]) -> "Job":
        fields, optimizer = dict(own), self.optimizer
        if (rate := fields.pop("learning_rate", None)) is not None:
            optimizer = optimizer._replace(settings=(rate, *optimizer.settings[1:]))
        return self._replace(objective=self.objective.replace(**fields), optimizer=optimizer)


class State(NamedTuple):
    """`best` is None without a validation set."""

    variables: Variables
    averaged: Params | None
    optimizer: optax.OptState
    steps: Int[Array, ""]
    best: Variables | None
    best_auprc: Scalar

    @property
    def current(self) -> Variables:
        return (
            self.variables if self.averaged is None else {**self.variables, "params": self.averaged}
        )


@Program
def initialise(job: Job) -> State:
    def for_seed(seed: Array, own: Mapping[str, Any]) -> State:
        objective = job.for_seed(own).objective
        variables = dict(objective.init(jax.random.key(seed)))
        validates = jax.eval_shape(objective.validate, variables) is not None
        return State(
            variables=variables,
            averaged=None if job.averaging is None else variables["params"],
            optimizer=job.optimizer.init(variables["params"]),
            steps=jnp.int32(0),
            best=variables if validates else None,
            best_auprc=jnp.float32(0),
        )

    return _strongly_typed(map_stacked(for_seed, job.seeds, job.per_seed))


@partial(Program, donate_first=True)
def run_epoch(
    states: State, job: Job, minibatches: Sequence[Any], is_running: Bool[Array, " seeds"]
) -> tuple[State, Float[Array, " seeds"], Float[Array, " seeds"] | None]:
    """All steps and the validation: the new states, the mean losses and the AUPRCs.

    `minibatches` holds groups of steps. Those of one group have one shape, and are stacked.
    """

    def for_seed(state: State, seed: Array, own: Any, groups: Sequence[Any], running: Array) -> Any:
        own_job, losses = job.for_seed(own), []
        step = partial(_step, own_job, jax.random.key(seed))
        for group in groups:
            if all(len(leaf) == 1 for leaf in jax.tree.leaves(group)):
                state, loss = step(state, select(group, 0))
            else:
                state, loss = jax.lax.scan(step, state, group)
            losses.append(jnp.atleast_1d(loss))
        state, auprc = _validate(own_job.objective, state, running)
        return state, jnp.concatenate(losses).mean(), auprc

    return _strongly_typed(
        map_stacked(for_seed, states, job.seeds, job.per_seed, minibatches, is_running)
    )


def _step(job: Job, key: Array, state: State, minibatch: Any) -> tuple[State, Scalar]:
    params, key = state.variables["params"], jax.random.fold_in(key, state.steps)

    def loss(params: Params) -> tuple[Scalar, Updates]:
        return _with_updates(
            job.objective.loss({**state.variables, "params": params}, minibatch, key)
        )

    (value, updates), gradient = jax.value_and_grad(loss, has_aux=True)(params)
    # Line searches and schedules that watch the loss need more than the gradient.
    changes, optimizer = optax.with_extra_args_support(job.optimizer).update(
        gradient, state.optimizer, params, value=value, grad=gradient, value_fn=lambda p: loss(p)[0]
    )
    params, averaged = optax.apply_updates(params, changes), None
    if job.averaging is not None:
        # The average starts short, so that it soon forgets the initial weights.
        decay = jnp.minimum(job.averaging, state.steps / (state.steps + 4))
        averaged = optax.incremental_update(params, state.averaged, 1 - decay)
    variables = {**state.variables, **updates, "params": params}
    stepped = state._replace(
        variables=variables, averaged=averaged, optimizer=optimizer, steps=state.steps + 1
    )
    return stepped, value


def _validate(objective: Objective, state: State, is_running: Array) -> tuple[State, Scalar | None]:
    if state.best is None:
        return state, None
    auprc, updates = _with_updates(objective.validate(state.current))
    state = state._replace(variables={**state.variables, **updates})
    # On a tie the later weights win: a small validation set is perfect long before the model is.
    is_better = is_running & (auprc >= state.best_auprc)
    best, best_auprc = jax.tree.map(
        partial(jnp.where, is_better), (state.current, auprc), (state.best, state.best_auprc)
    )
    return state._replace(best=best, best_auprc=best_auprc), auprc


def _with_updates(returned: Any) -> tuple[Scalar, Updates]:
    return returned if isinstance(returned, tuple) else (returned, {})


def _strongly_typed(tree: Any) -> Any:
    """A weak type that turned strong after the first epoch would cost a second compilation."""
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype) if leaf.weak_type else leaf, tree)
