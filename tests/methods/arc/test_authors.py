"""The authors' preset, against their preparation written with scikit-learn and dense matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.random_projection import GaussianRandomProjection

import jaxgad
from jaxgad.nn.arc import hop_features


@pytest.mark.filterwarnings("ignore:The number of components is higher")
def test_it_keeps_stored_edges_and_takes_scikit_learns_components():
    rng = np.random.default_rng(0)
    adjacency = np.triu(rng.integers(1, 4, (200, 200)) * (rng.random((200, 200)) < 0.05))
    adjacency = np.maximum(adjacency, adjacency.T)
    assert adjacency.diagonal().any()
    graph = jaxgad.from_arrays(adjacency=adjacency, features=rng.random((200, 6), "f"))
    frozen, batch = jaxgad.ARC(jaxgad.ARCConfig.authors()).method.prepare(graph)

    lifted = GaussianRandomProjection(256, random_state=0).fit_transform(frozen.encoding(graph))
    components = PCA(64, random_state=0).fit_transform(lifted)
    unit, (src, dst) = components / np.ptp(components, axis=0), adjacency.nonzero()
    roughness = adjacency[src, dst] @ np.square(unit[src] - unit[dst])
    aligned = components[:, np.argsort(roughness)]
    assert_allclose(batch.nodes[:200], aligned, atol=1e-4)

    looped = adjacency + np.eye(200)
    scale = looped.sum(1) ** -0.5
    expected = (scale[:, None] * looped * scale) @ aligned
    assert_allclose(hop_features(batch, 1, True)[1][:200], expected, atol=1e-4)
