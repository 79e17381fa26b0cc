import jax
import numpy as np
from numpy.testing import assert_allclose

from jaxgad.nn.numerics import smallest

RNG = np.random.default_rng(0)


def test_the_smallest_values_keep_their_ties():
    values = RNG.random((50, 256), "f").round(2)
    found = jax.jit(smallest, static_argnums=1)(values, 9)
    assert_allclose(found, np.sort(values)[:, :9], rtol=1e-4)
