import jax
import jraph
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jaxtyping import TypeCheckError
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from jaxgad import InputError, nn


def random_graph(seed, nodes=12, edges=25):
    rng = np.random.default_rng(seed)
    ends = rng.integers(nodes - 1, size=(2, edges))  # The last node has no neighbour.
    features = rng.standard_normal((nodes, 3), "f")
    return jraph.GraphsTuple(features, None, *ends, None, np.array([nodes]), np.array([edges]))


def dense(graph, weights, directed):
    matrix = np.zeros((len(graph.nodes),) * 2)
    np.add.at(matrix, (graph.receivers, graph.senders), 1 if weights is None else weights)
    np.fill_diagonal(matrix, 0)
    matrix = matrix if directed else np.maximum(matrix, matrix.T)
    return np.sign(matrix) if weights is None else matrix


@jax.jit
def aggregates(graph):
    functions = (nn.neighbour_sum, nn.neighbour_mean, nn.neighbour_max, nn.gcn_propagate)
    gradient = jax.grad(lambda x: (nn.neighbour_sum(graph, x) * graph.nodes).sum())(graph.nodes)
    return [*(function(graph, graph.nodes) for function in functions), gradient]


@settings(max_examples=20)
@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_a_padded_batch_equals_dense_numpy(seed, weighted, directed):
    graphs = [random_graph(seed), random_graph(seed + 1, nodes=7)]
    weights = np.random.default_rng(seed).random(25) if weighted else None
    batch = jraph.batch_np([nn.prepare(graph, weights, directed) for graph in graphs])
    padded = jraph.pad_with_graphs(batch, 32, 128, 4)
    a, x = block_diag(*(dense(graph, weights, directed) for graph in graphs)), batch.nodes
    degree, scale = a.sum(1, keepdims=True), (a.sum(1) + 1) ** -0.5
    expected = [
        a @ x,
        a @ x / np.where(degree > 0, degree, 1),
        np.where(degree > 0, np.where(a[..., None] > 0, x, -9).max(1), 0),
        scale[:, None] * (a + np.eye(19)) * scale @ x,
        a.T @ x,
    ]
    assert nn.node_mask(padded).tolist() == [True] * 19 + [False] * 13
    for found, right in zip(aggregates(padded), expected, strict=True):
        assert_allclose(found[:19], right, atol=1e-5)
        assert not found[19:].any()


def test_preparing_a_batch_equals_batching_prepared_graphs():
    graphs = [random_graph(0), random_graph(1, nodes=7)]
    np.testing.assert_equal(
        nn.prepare(jraph.batch_np(graphs)), jraph.batch_np(list(map(nn.prepare, graphs)))
    )


def test_weights_for_each_edge_have_their_gradient_and_need_no_symmetry():
    graph = nn.prepare(random_graph(0))
    weights, matrix = np.arange(len(graph.senders), dtype="f"), np.zeros((12, 12))
    matrix[graph.receivers, graph.senders] = weights
    gradient = jax.grad(lambda x: nn.neighbour_sum(graph, x, weights).sum())(graph.nodes)
    assert_allclose(gradient, matrix.T @ np.ones((12, 3)))


@pytest.mark.parametrize(
    "function", [nn.neighbour_sum, nn.neighbour_mean, nn.neighbour_max, nn.gcn_propagate]
)
def test_a_graph_that_was_not_prepared_is_refused(function):
    graph = random_graph(0)
    with pytest.raises(InputError, match="not prepared"):
        function(graph, graph.nodes)


def test_other_mistakes_are_named():
    graph = random_graph(0)
    with pytest.raises(InputError, match="12 nodes, padding included, but 5 values"):
        nn.neighbour_mean(nn.prepare(graph), graph.nodes[:5])
    with pytest.raises(InputError, match="not negative"):
        nn.prepare(graph, -np.ones(25))
    with pytest.raises(InputError, match="outside the 12"):
        nn.prepare(graph._replace(senders=graph.senders + 5))


def test_these_tests_check_the_annotated_shapes():
    with pytest.raises(TypeCheckError):
        nn.cosine(np.ones((2, 3)), np.ones((1, 3)))
