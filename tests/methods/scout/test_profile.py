import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm, rankdata

import jaxgad
from jaxgad.data.features.nodes import fit_node_encoding
from jaxgad.methods.scout.circles import CIRCLE, circles
from jaxgad.methods.scout.feature_statistics import fit_space
from jaxgad.methods.scout.preparation import EncodedGraph, fit_preprocessing
from jaxgad.methods.scout.profile import profile
from jaxgad.methods.scout.quantiles import Quantiles, profiles_of


@pytest.fixture(params=["host", "device"], autouse=True)
def where(request, monkeypatch):
    if request.param == "device":
        monkeypatch.setattr("jaxgad.data.features.batches.LARGE_NODES", 1)


def statistics(graph):
    encoding, features = fit_node_encoding(graph, "robust", "auto")
    source = EncodedGraph.of(graph, encoding, features)
    settings = fit_preprocessing(source, for_labels=False)[0].settings
    _, components = fit_space(source.encoded)
    return profile(graph, source.encoded, components, source.hashes, settings), features


def test_structure_equals_networkx_and_likeness_equals_dense_numpy(small):
    found, features = statistics(small)
    links = small.neighbours.toarray()
    reference, degrees = nx.from_numpy_array(links), links.sum(1)
    assert degrees.max() <= CIRCLE
    assert_allclose(np.expm1(found["triangles"]), list(nx.triangles(reference).values()), atol=1e-3)
    assert_allclose(found["clustering"], list(nx.clustering(reference).values()), atol=1e-5)
    assert_allclose(found["neighbours' degree"], links @ np.log1p(degrees) / degrees, rtol=1e-4)
    units = features / np.linalg.norm(features, axis=1, keepdims=True)
    cosines = units @ units.T
    assert_allclose(found["whole likeness"], (links * cosines).sum(1) / degrees, atol=1e-4)
    pairs = np.einsum("ij,jk,ik->i", links, cosines, links, optimize=True) - degrees
    among = pairs / np.maximum(degrees * (degrees - 1), 1)
    assert_allclose(found["likeness among neighbours"], among, atol=1e-4)


def test_twins_are_nodes_with_the_very_same_features():
    features = [[1, 2], [3, 1], [1, 2], [0, 5], [1, 2]]
    found, _ = statistics(jaxgad.from_arrays(edges=[[0, 1, 2], [1, 2, 3]], features=features))
    assert np.exp(found["twins"]).round().tolist() == [3, 1, 3, 1, 3]


def test_a_hub_keeps_only_its_least_connected_neighbours():
    leaves = np.arange(1, 5001)
    busy = leaves[CIRCLE:]
    graph = jaxgad.from_arrays(edges=[np.r_[0 * leaves, busy], np.r_[leaves, np.roll(busy, 1)]])
    assert sorted(circles(graph)[[0]].indices) == leaves[:CIRCLE].tolist()


def test_amounts_directions_and_times_show_in_the_profile():
    edges, nodes = jaxgad.payment_tables(400, frauds=12)
    found, _ = statistics(jaxgad.read_graph(edges, nodes))
    for name in ("amount", "net amount", "outward", "rush"):
        assert jaxgad.measure(found[name], nodes.label).auroc > 0.85, name


@pytest.mark.parametrize("seed", range(3))
def test_ranks_are_normal_scores_in_which_ties_share_a_rank(seed):
    values = np.random.default_rng(seed).poisson(3, 4000).astype(np.float32)
    placed = profiles_of([values], Quantiles.of([values]))
    expected = norm.ppf((rankdata(values) - 0.5) / 4000)
    assert_allclose(placed[values < 8, 0], expected[values < 8], atol=1e-3)
