"""The sparse tokens against a dense model in NumPy, with a token for every node in every slot."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import jaxgad
from jaxgad.methods.tgtod.network import Parts, build_network, predict
from jaxgad.methods.tgtod.preparation import fit_preprocessing, patch

NODES, SLOTS = 40, 7
PAPER = replace(
    jaxgad.TGTODConfig.preset("paper"), slot=1, clusters=3, width=8, precision="highest"
)


def dense(p, x):
    return x @ p["kernel"] + p.get("bias", 0)


def relu(x):
    return np.maximum(x, 0)


def norm(p, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(centred.var(-1, keepdims=True) + 1e-6) * p["scale"] + p["bias"]


def heads_of(p, x, heads):
    return zip(
        *(np.split(dense(p[k], x), heads, -1) for k in ("query", "key", "value")), strict=True
    )


def transformer(p, x, config):
    for layer in (p[f"layer_{i}"] for i in range(config.layers)):
        parts = heads_of(layer, norm(layer["attention_norm"], x), config.heads)
        mixed = [softmax(q @ k.mT / q.shape[-1] ** 0.5, -1) @ v for q, k, v in parts]
        x = x + dense(layer["output"], np.concatenate(mixed, -1))
        x = x + dense(layer["contract"], relu(dense(layer["expand"], norm(layer["feed_norm"], x))))
    return x


def pformer(variables, x, adjacency, same_cluster, config):
    def phi(rows, w):
        rows = rows * rows.shape[1] ** -0.25
        return np.exp(rows @ w - np.square(rows).sum(1, keepdims=True) / 2)

    p = variables["params"]["pformer"]
    looped = adjacency * (same_cluster | config.cross_edges) + np.eye(NODES)
    scale = looped.sum(-1) ** -0.5
    convolved = attended = relu(dense(p["node_input"], x))
    for i in range(config.layers):
        operator = scale[..., None] * looped * scale[:, None]
        convolved = convolved + relu(dense(p[f"gcn_{i}"], operator @ convolved))
        parts = heads_of(p[f"attention_{i}"], norm(p[f"norm_{i}"], attended), config.heads)
        projections = variables["constants"]["pformer"][f"attention_{i}"]["projection"]
        mixed = []
        for (q, k, v), w in zip(parts, projections, strict=True):
            kernel = phi(q, w) @ phi(k, w).T * same_cluster
            mixed.append(kernel @ v / kernel.sum(1, keepdims=True))
        attended = attended + np.concatenate(mixed, -1)
    return config.alpha * convolved + (1 - config.alpha) * attended


@pytest.mark.parametrize(
    ("settings", "busy"),
    [
        ({"cformer": False, "cross_edges": True}, False),
        ({"cformer": False, "pooling": "concat", "layers": 2, "heads": 2}, False),
        # The cluster embedding varies by slot, so it is exact only where no node is ever idle.
        ({"layers": 2, "heads": 2}, True),
    ],
    ids=["cross edges", "concat", "cformer"],
)
def test_sparse_equals_dense(settings, busy):
    config, rng = replace(PAPER, **settings), np.random.default_rng(0)
    src, dst, slot = rng.integers([[30], [38], [SLOTS]], size=(3, 90))
    if busy:
        everyone = np.arange(NODES * SLOTS)
        src, dst = (np.r_[ends, everyone // SLOTS] for ends in (src, dst))
        slot = np.r_[slot, everyone % SLOTS]
    features, labels = rng.standard_normal((NODES, 5)), np.arange(NODES) % 2
    graph = jaxgad.from_arrays(edges=[src, dst], times=slot, features=features, labels=labels)
    everyone = np.ones(NODES, bool)
    frozen, timeline, _ = fit_preprocessing(config, graph, everyone)
    prepared = patch(config, frozen, graph, timeline)
    patched, sequences = prepared.patched, prepared.sequences(everyone)
    network, first = (
        build_network(config, Parts(), patched),
        jax.tree.map(lambda a: a[0], (patched.clusters, sequences)),
    )
    fresh = jax.jit(network.init)(
        jax.random.key(0), patched.inputs, *first, np.zeros((3, SLOTS, 9), "f"), 0
    )
    moved = jax.tree.map(lambda w: np.float32(w + 0.2 * rng.standard_normal(w.shape)), fresh)
    logits, table = jax.jit(predict, static_argnums=0)(network, moved, patched, sequences)

    variables = jax.tree.map(np.float64, moved)
    params, cluster = variables["params"], np.empty(NODES, int)
    for index, own in enumerate(prepared.members):
        cluster[prepared.tokens.node[own]] = index
    adjacency = np.zeros((SLOTS, NODES, NODES))
    adjacency[slot, src, dst] = adjacency[slot, dst, src] = src != dst
    x = np.asarray(prepared.patched.inputs.table)[:NODES]
    hidden = pformer(variables, x, adjacency, cluster[:, None] == cluster, config)
    patches = np.stack([hidden[:, cluster == index].mean(1) for index in range(3)], axis=1)
    assert_allclose(table[..., :-1], patches.swapaxes(0, 1), atol=1e-4)
    if config.cformer:
        context = transformer(params["cformer"], patches, config)
        hidden = np.concatenate([hidden, context[:, cluster]], -1)
    hidden = transformer(params["tformer"], hidden.swapaxes(0, 1), config)
    pooled = hidden.mean(1) if config.pooling == "mean" else hidden.reshape(NODES, -1)
    expected = pooled @ params["head"]["kernel"].ravel() + params["head"]["bias"]
    real = sequences.rows >= 0
    assert sorted(sequences.rows[real]) == list(range(NODES))
    assert_allclose(logits[real], expected[sequences.rows[real]], atol=2e-4)
