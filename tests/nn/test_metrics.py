import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import jaxgad


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-1, 1)), max_size=40))
def test_metrics_equal_scikit_learns_with_ties_and_unknowns(rows):
    scores, labels = np.array([(2, 0), (3, 1), *rows]).T
    found, known = jaxgad.measure(scores, labels), labels >= 0
    assert found.auroc == pytest.approx(roc_auc_score(labels[known], scores[known]))
    assert found.auprc == pytest.approx(average_precision_score(labels[known], scores[known]))


def test_recall_at_k_shares_a_tie():
    assert jaxgad.measure([5, 4, 3, 2], [1, 0, 1, 0]).recall_at_k == 0.5
    assert jaxgad.measure([5, 3, 3, 2], [1, 0, 1, 0]).recall_at_k == 0.75


def test_one_class_is_refused():
    with pytest.raises(jaxgad.InputError, match="one anomalous and one normal"):
        jaxgad.measure([1, 2], [0, -1])


def test_the_same_metrics_run_under_jit_and_vmap():
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(9, size=(3, 200)).astype("f"), rng.integers(-1, 2, (3, 200))
    functions = (jaxgad.nn.auroc, jaxgad.nn.auprc, jaxgad.nn.recall_at_k)
    found = np.transpose([jax.jit(jax.vmap(function))(scores, labels) for function in functions])
    np.testing.assert_allclose(found, list(map(jaxgad.measure, scores, labels)), rtol=1e-5)
