"""The network against the authors' outputs and against dense NumPy."""

from dataclasses import replace
from pathlib import Path

import jax
import jraph
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxgad
from jaxgad.data.features.batches import as_graphs_tuple, padded
from jaxgad.methods.arc.method import ARCMethod, ARCState
from jaxgad.methods.arc.network import build_network, init_variables
from jaxgad.methods.arc.training import Episode, Reconstruction
from jaxgad.nn.arc import hop_features
from jaxgad.nn.smoothness import smoothness, sort_by_smoothness

EXPECTED = dict(np.load(Path(__file__).parents[2] / "fixtures" / "arc_expected.npz"))
CONFIG = jaxgad.ARCConfig(layers=3, width=16, precision="highest")
METHOD, NETWORK = ARCMethod(CONFIG), build_network(CONFIG)
GRAPH = jaxgad.from_arrays(edges=[EXPECTED["src"], EXPECTED["dst"]], num_nodes=120)
PADDED = padded(as_graphs_tuple(GRAPH, EXPECTED["aligned"].astype(np.float32)))


def layer(name):
    return {part: EXPECTED[f"{name}_{part}"].astype(np.float32) for part in ("kernel", "bias")}


PARAMS = {
    "encoder": {f"layers_{i}": layer(f"mlp{i}") for i in range(3)},
    "query": layer("query"),
    "key": layer("key"),
}


@pytest.fixture(autouse=True)
def full_precision():
    with jax.default_matmul_precision("highest"):
        yield


def loss(params, propagated, queries, is_real, context):
    objective = Reconstruction(
        NETWORK, 64, [[hop[None] for hop in propagated]], None, jaxgad.nn.marginal_cosine_loss, None
    )
    return objective.loss(
        {"params": params}, Episode(0, 0, queries, is_real, context), jax.random.key(0)
    )[0]


def test_embeddings_match_the_authors():
    embeddings = jax.jit(METHOD.embed)(ARCState(PARAMS), PADDED)
    assert_allclose(embeddings[:120], EXPECTED["embeddings"], atol=1e-4, rtol=0)


def test_scores_match_the_authors():
    labels = np.full(len(PADDED.nodes), -1)
    labels[EXPECTED["context"]] = 0
    scores = jax.jit(METHOD.apply)(METHOD.fit(PARAMS, PADDED, labels, jax.random.key(0)), PADDED)
    assert_allclose(scores[EXPECTED["queries"]], EXPECTED["scores"], atol=1e-4, rtol=0)


def test_loss_matches_the_authors_with_and_without_padding():
    for padding in (0, 5):
        queries = [np.pad(EXPECTED[f"loss_{k}"], (0, padding)) for k in ("normals", "anomalies")]
        episode = (
            np.concatenate(queries),
            np.tile(np.arange(15 + padding) < 15, 2),
            EXPECTED["context"],
        )
        found = jax.jit(loss)(PARAMS, hop_features(PADDED, 2, True), *episode)
        assert_allclose(found, EXPECTED["loss"], atol=1e-4, rtol=0)


def test_the_module_takes_any_padding_and_edge_order():
    order = np.random.default_rng(0).permutation(len(EXPECTED["src"]))
    shuffled = jaxgad.to_jraph(GRAPH.with_edges(order))._replace(nodes=PADDED.nodes[:120])
    bare, apply = jaxgad.nn.prepare(shuffled), jax.jit(NETWORK.apply)
    for graph in (bare, jraph.pad_with_graphs(bare, 131, 1500)):
        scores = apply({"params": PARAMS}, graph, EXPECTED["context"])
        assert_allclose(scores[EXPECTED["queries"]], EXPECTED["scores"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("self_loops", [True, False])
def test_propagation_and_the_gcn_match_dense_numpy(self_loops):
    adjacency = GRAPH.neighbours.toarray() + self_loops * np.eye(120)
    scale = np.maximum(adjacency.sum(1), 1) ** -0.5
    operator, x = scale[:, None] * adjacency * scale, EXPECTED["aligned"]
    config = replace(CONFIG, self_loops=self_loops)
    hops = np.stack([x, operator @ x, operator @ operator @ x], axis=1)
    assert_allclose(np.stack(hop_features(PADDED, 2, self_loops), 1)[:120], hops, atol=1e-5)

    first, second = layer("mlp0"), layer("mlp1")
    hidden = operator @ x @ first["kernel"] + first["bias"]
    expected = operator @ np.where(hidden > 0, hidden, np.expm1(hidden)) @ second["kernel"]
    found = ARCMethod(replace(config, encoder="gcn")).embed(ARCState(PARAMS), PADDED)
    assert_allclose(found[:120], expected + second["bias"], atol=1e-5)


def test_smoothness_follows_equation_2_and_sorts_null_columns_last():
    x = EXPECTED["aligned"][:, :8].astype(np.float32)
    x -= x.mean(0)
    unit = (x - x.min(0)) / np.ptp(x, axis=0)
    expected = -np.square(unit[EXPECTED["src"]] - unit[EXPECTED["dst"]]).mean(0)
    graph = padded(as_graphs_tuple(GRAPH, np.c_[np.zeros(120, np.float32), x]))
    assert_allclose(jax.jit(smoothness)(graph)[1:], expected, rtol=1e-4)
    assert list(jax.jit(sort_by_smoothness)(graph)[1]) == [*(np.argsort(-expected) + 1), 0]


def test_gradients_are_finite_where_residuals_vanish():
    episode = np.arange(6), np.ones(6, bool), np.arange(6, 9)
    gradient = jax.jit(jax.grad(loss))(PARAMS, list(np.ones((3, 9, 64), np.float32)), *episode)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


def test_the_gradient_of_the_scores_is_finite_with_one_known_normal():
    def total(params, nodes):
        graph = PADDED._replace(nodes=nodes)
        return NETWORK.apply({"params": params}, graph, np.array([7])).sum()

    gradients = jax.tree.leaves(jax.jit(jax.grad(total, (0, 1)))(PARAMS, PADDED.nodes))
    assert all(np.isfinite(leaf).all() for leaf in gradients)
    assert np.abs(gradients[-1]).max() > 0


def test_layers_start_as_pytorchs_do():
    first = init_variables(NETWORK, 64, jax.random.key(0))["params"]["encoder"]["layers_0"]
    assert 0.12 < np.abs(first["kernel"]).max() <= 64**-0.5
    assert 0.05 < np.abs(first["bias"]).max() <= 64**-0.5
