import jax
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax

from jaxgad.nn.kernel_attention import kernel_attention
from jaxgad.nn.numerics import MASKED

RNG = np.random.default_rng(0)
QUERIES, KEYS, VALUES = RNG.standard_normal((3, 48, 4)) * np.array([0.7, 0.7, 1])[:, None, None]
BLOCK_GROUPS = np.array([0, 0, 1])


def estimate(features, offsets, scale=1):
    projection = np.random.default_rng(1).standard_normal((4, features))
    attend = jax.jit(kernel_attention, static_argnums=6)
    return attend(scale * QUERIES, scale * KEYS, VALUES, offsets, projection, BLOCK_GROUPS, 2)


def test_it_converges_to_softmax_attention_within_each_group():
    offsets = np.where(np.arange(48) % 5, RNG.gumbel(size=48), MASKED)
    group = BLOCK_GROUPS.repeat(16)
    logits = np.where(group[:, None] == group, QUERIES @ KEYS.T / 2 + offsets, -np.inf)
    exact = softmax(logits, axis=1) @ VALUES
    errors = [np.abs(estimate(features, offsets) - exact).mean() for features in (16, 512, 65536)]
    assert errors[0] > 2 * errors[1] > 4 * errors[2]
    assert errors[2] < 0.01


def test_huge_logits_and_a_group_without_keys_stay_finite():
    found = estimate(8, np.where(np.arange(48) < 32, 0, MASKED), scale=100)
    assert np.isfinite(found).all()
    assert_allclose(found[32:], 0)
