"""The loop on a logistic regression, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import jaxgad
from jaxgad.train import Objective, TrainingOptions, train, train_seeds

RNG, KEY = np.random.default_rng(0), jax.random.key(0)
ROWS = RNG.standard_normal((200, 4), "f")
LABELS = (ROWS[:, 0] + RNG.standard_normal(200) > 0.5).astype("i1")


class Regression(Objective):
    rows: np.ndarray = None
    labels: np.ndarray = None
    validates: bool = False

    def init(self, key):
        return {"params": {"slopes": jax.random.normal(key, (4,))}}

    def loss(self, variables, chosen, key):
        costs = optax.sigmoid_binary_cross_entropy(
            self.rows @ variables["params"]["slopes"], self.labels
        )
        return costs[slice(100) if chosen is None else chosen].mean()

    def validate(self, variables):
        scores = self.rows[100:] @ variables["params"]["slopes"]
        return jaxgad.nn.auprc(scores, self.labels[100:]) if self.validates else None


PLAIN = Regression(ROWS, LABELS)


def minibatches(rng, epoch):
    return [rng.permutation(100).reshape(5, 20)]


def test_a_schedule_counts_steps_and_the_callback_hears_of_each_epoch():
    heard, schedule = [], optax.linear_schedule(1.0, 0.1, 15)
    trained = train(
        PLAIN, KEY, minibatches, epochs=3, optimizer=optax.sgd(schedule), callback=heard.append
    )
    slopes, step = np.array(jax.random.normal(KEY, (4,))), 0
    for epoch in range(3):
        for rows in minibatches(np.random.default_rng([0, epoch]), epoch)[0]:
            slopes -= (
                float(schedule(step))
                * (expit(ROWS[rows] @ slopes) - LABELS[rows])
                @ ROWS[rows]
                / 20
            )
            step += 1
    assert_allclose(trained.variables["params"]["slopes"], slopes, atol=1e-5)
    losses = trained.history.losses.tolist()
    assert heard == [{"epoch": n + 1, "seed": 0, "loss": loss} for n, loss in enumerate(losses)]


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.lbfgs(),
        optax.chain(optax.adam(0.3), optax.contrib.reduce_on_plateau()),
        optax.MultiSteps(optax.adam(0.3), 2),
    ],
    ids=["line search", "plateau", "accumulation"],
)
def test_optimisers_with_other_needs_reach_the_minimum(optimizer):
    lowest = train(PLAIN, KEY, epochs=300, learning_rate=0.1).history.losses[-1]
    assert train(PLAIN, KEY, epochs=80, optimizer=optimizer).history.losses[-1] < lowest + 0.01


def test_each_seed_stops_early_as_it_would_alone_and_keeps_its_best_epoch():
    options = TrainingOptions(epochs=200, patience=4, learning_rate=0.2)
    objective = PLAIN.replace(validates=True)
    together = train_seeds(objective, [0, 1, 2], options)
    assert len({len(each.history.losses) for each in together}) > 1
    for seed, (variables, history) in enumerate(together):
        assert len(history.auprcs) == history.auprcs.argmax() + 5
        kept = jaxgad.measure(ROWS[100:] @ variables["params"]["slopes"], LABELS[100:]).auprc
        assert kept == pytest.approx(history.auprcs.max(), abs=1e-5)
        assert_allclose(train_seeds(objective, [seed], options)[0].history, history, atol=1e-4)


def test_a_killed_run_resumes_to_the_same_weights_but_not_on_other_data(tmp_path, monkeypatch):
    def kill(figures):
        heard.append(figures["epoch"])
        if heard == [1, 2]:
            raise KeyboardInterrupt

    def run(objective=PLAIN, **options):
        return train(objective, KEY, minibatches, epochs=4, optimizer=optax.adam(0.1), **options)

    heard, whole = [], run()
    monkeypatch.setattr("jaxgad.train.snapshots.SECONDS_BETWEEN", 0)
    with pytest.raises(KeyboardInterrupt):
        run(snapshots=tmp_path, callback=kill)
    resumed = run(snapshots=tmp_path, callback=kill)
    assert_array_equal(resumed.variables["params"]["slopes"], whole.variables["params"]["slopes"])
    run(PLAIN.replace(labels=1 - LABELS), snapshots=tmp_path, callback=kill)
    assert heard == [1, 2, 3, 4, 1, 2, 3, 4]
    noisy = optax.chain(optax.add_noise(0.01, 0.5, key=0), optax.sgd(0.1))
    for epochs in (2, 3, 1):
        assert (
            len(
                train(PLAIN, KEY, epochs=epochs, optimizer=noisy, snapshots=tmp_path).history.losses
            )
            == epochs
        )


def test_an_epoch_is_one_call_to_the_device_and_new_rates_compile_nothing(
    compilations, monkeypatch
):
    train(PLAIN, KEY, minibatches, epochs=2)
    calls, call = [], jaxgad.base.programs.Program.__call__
    monkeypatch.setattr(
        "jaxgad.base.programs.Program.__call__", lambda *a: calls.append(a[0].__name__) or call(*a)
    )
    with compilations() as compiled:
        train(PLAIN, KEY, minibatches, epochs=3, learning_rate=0.5, weight_decay=0.1, patience=9)
    assert (calls, compiled) == (["initialise", *["run_epoch"] * 3], [])


def test_divergence_and_a_schedule_in_place_of_an_optimiser_are_named():
    with pytest.raises(jaxgad.InputError, match="diverged in epoch 1"):
        train(PLAIN.replace(rows=ROWS * jnp.nan), KEY)
    with pytest.raises(jaxgad.InputError, match="must be an Optax optimiser"):
        train(PLAIN, KEY, optimizer=optax.constant_schedule(0.1))
