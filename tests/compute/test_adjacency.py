import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxgad.compute.adjacency import sum_messages


@pytest.mark.parametrize("edges", [0, 100, 1024, 1300])
def test_sums_and_their_gradients_equal_a_dense_product(edges):
    rng = np.random.default_rng(0)
    senders, receivers = rng.integers(30, size=edges), rng.integers(20, size=edges)
    values, weights, dense = rng.random((30, 3)), rng.random((20, 3)), np.zeros((20, 30))
    np.add.at(dense, (receivers, senders), 1)
    total, pull_back = jax.vjp(jax.jit(lambda x: sum_messages(x, senders, receivers, 20)), values)
    assert_allclose(total, dense @ values, rtol=1e-5)
    assert_allclose(pull_back(weights.astype("f4"))[0], dense.T @ weights, rtol=1e-5)
