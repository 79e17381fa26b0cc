"""The baselines' arrays against scikit-learn's own predictions."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier

from jaxgad.methods.scikit_trees import (
    boosted_trees_arrays,
    isolation_forest_arrays,
    random_forest_arrays,
)
from jaxgad.nn import forest_sum

ROWS = np.random.default_rng(0).standard_normal((1200, 5), "f") * [1, 1, 1e4, 1e-3, 1]
ROWS = np.c_[ROWS, ROWS[:, 0].round()].astype("f")


@pytest.mark.parametrize("count", [3, 100, 600])
def test_the_isolation_forest(count):
    grown = IsolationForest(random_state=0).fit(ROWS[:count])
    found = np.exp2(-jax.jit(forest_sum)(isolation_forest_arrays(grown), ROWS))
    assert_allclose(found, -grown.score_samples(ROWS), atol=1e-5)


def test_the_random_forest():
    grown = RandomForestClassifier(10).fit(ROWS[:600], ROWS[:600, 0] * ROWS[:600, 1] > 0.3)
    found = jax.jit(forest_sum)(random_forest_arrays(grown), ROWS)
    assert_allclose(found, grown.predict_proba(ROWS)[:, 1], atol=1e-5)


def test_the_boosted_trees():
    grown = HistGradientBoostingClassifier(min_samples_leaf=2).fit(
        ROWS[:600], ROWS[:600, 0] * ROWS[:600, 1] > 0.3
    )
    found = jax.jit(forest_sum)(boosted_trees_arrays(grown), ROWS)
    assert_allclose(found, grown.decision_function(ROWS), atol=1e-4)
