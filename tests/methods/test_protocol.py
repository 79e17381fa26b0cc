"""What every method promises as three functions: `jit`, `vmap`, `grad`, `export` and batching."""

from dataclasses import replace

import flax.linen as nn
import jax
import jraph
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxgad
from jaxgad.methods.registry import default_detector

EDGES, NODES = jaxgad.payment_tables(400, frauds=30)
GRAPH = jaxgad.read_graph(EDGES, NODES)
LABELS = jaxgad.Budget(train_share=0.5).draw(GRAPH, 0).shown


class Contrast(nn.Module):
    @nn.compact
    def __call__(self, graph):
        return nn.Dense(8)(graph.nodes - jaxgad.nn.neighbour_mean(graph, graph.nodes))


OWN = ("arc", "blend", "scout", "degree", "iforest", "trees")
DETECTORS = {
    **{name: (lambda name=name: default_detector(name), LABELS) for name in OWN},
    "tgtod": (lambda: jaxgad.TGTOD(jaxgad.TGTODConfig(width=8, clusters=2, epochs=3)), LABELS),
    "arc_zero": (jaxgad.ARC.pretrained, None),
    "scout without labels": (jaxgad.Scout.pretrained, None),
    "own encoder": (lambda: jaxgad.ARC(encoder=Contrast()).pretrain(GRAPH, epochs=2), None),
    "supervised": (lambda: jaxgad.Supervised(Contrast(), epochs=20), LABELS),
}
PIECEWISE_CONSTANT = ("iforest", "trees")


@pytest.fixture(scope="module", params=DETECTORS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def result(name):
    make, labels = DETECTORS[name]
    return make().score(GRAPH, labels)


def test_the_pure_function_gives_the_scores_and_exports(result):
    apply, state, batch = result.detector.functional(GRAPH)
    assert isinstance(batch, jraph.GraphsTuple) and len(batch.nodes) > GRAPH.num_rows
    exported = jax.export.deserialize(jax.export.export(jax.jit(apply))(state, batch).serialize())
    for function in (jax.jit(apply), exported.call):
        assert_allclose(function(state, batch)[: GRAPH.num_rows], result.scores, atol=1e-4)


def test_its_gradient_equals_a_finite_difference_under_vmap(result, name):
    apply, state, batch = result.detector.functional(GRAPH)
    row, nodes = int(result.order[0]), np.asarray(batch.nodes)
    if name == "scout":  # Its trees jump, and have no gradient to tell of it.
        model = state.fitted.label_model._replace(forest=None)
        state = state._replace(fitted=state.fitted._replace(label_model=model))

    def score(nodes):
        return apply(state, batch._replace(nodes=nodes))[row]

    gradient = np.asarray(jax.jit(jax.grad(score))(nodes))
    assert gradient.any() != (name in PIECEWISE_CONSTANT)
    step = 0.003 * gradient / max(np.linalg.norm(gradient), 1e-9)
    above, below = jax.jit(jax.vmap(score))(np.stack([nodes + step, nodes - step]))
    assert above - below == pytest.approx(2 * np.vdot(gradient, step), rel=0.15)


def test_the_three_functions_alone_give_the_detectors_scores(result, name):
    (make, labels), method = DETECTORS[name], result.detector.method
    _, batch = method.prepare(replace(GRAPH, labels=None))
    padded = np.full(len(batch.nodes), -1, np.int8)
    padded[:400] = -1 if labels is None else labels
    state = method.fit(make().params, batch, padded, jax.random.key(0))
    scores = jax.jit(method.apply)(state, batch)[:400]
    if method.supervised:  # It was given every label, where the detector holds some back.
        assert np.corrcoef(scores, result.scores)[0, 1] > 0.7
    else:
        assert_allclose(scores, result.scores, atol=1e-3)


def test_many_graphs_score_as_they_do_alone(result, name):
    graphs = [jaxgad.read_graph(*jaxgad.payment_tables(n, frauds=20, seed=n)) for n in (390, 410)]
    detectors = [result.detector] + [DETECTORS[name][0]()] * (name not in ("tgtod", "trees"))
    for detector in detectors:
        for found, graph in zip(detector.score_many(graphs), graphs, strict=True):
            assert_allclose(found.scores, detector.score(graph).scores, atol=1e-4)


def test_a_saved_model_embeds_and_scores_the_same_from_a_path(result, name, tmp_path):
    EDGES.to_parquet(tmp_path / "edges.parquet"), NODES.to_parquet(tmp_path / "nodes.parquet")
    result.detector.save(tmp_path / "model")
    loaded = jaxgad.load(tmp_path / "model")
    assert type(loaded) is type(result.detector)
    assert_allclose(loaded.score(tmp_path).scores, result.scores, atol=1e-4)
    if name not in ("degree", *PIECEWISE_CONSTANT):
        embeddings = loaded.embed(tmp_path)
        assert len(embeddings) == 400 and embeddings.std(0).max() > 0


def test_scores_agree_under_tf32(result, tf32):
    with tf32():
        rounded = result.detector.rescore(GRAPH)
    assert np.abs(rounded - result.scores).max() < 0.02 * result.scores.std()


@pytest.mark.parametrize("name", ["arc", "blend", "scout", "trees"])
def test_a_large_graph_is_prepared_on_the_device_as_a_small_one_is_on_the_host(name, monkeypatch):
    expected = default_detector(name).score(GRAPH, LABELS)
    monkeypatch.setattr("jaxgad.data.features.batches.LARGE_NODES", 1)
    # Rounding can move a split as trees grow, so those are only compared frozen.
    for detector in [expected.detector] + [default_detector(name)] * (name != "trees"):
        found = detector.score(GRAPH, LABELS)
        assert (
            np.quantile(np.abs(found.scores - expected.scores), 0.98) < 0.01 * expected.scores.std()
        )


@pytest.mark.parametrize("name", [name for name in DETECTORS if name != "tgtod"])
def test_twenty_small_graphs_cost_at_most_three_compilations(name, compilations):
    make, labelled = DETECTORS[name]
    detector, sizes = make(), np.linspace(250, 1500, 20).astype(int)
    jax.clear_caches()
    with compilations() as compiled:
        for size in sizes:
            graph = jaxgad.inject_anomalies(jaxgad.community_graph(size, seed=size), cliques=1)
            labels = jaxgad.Budget(normals=20, anomalies=10).draw(graph, 0).shown
            detector.score(graph, None if labelled is None else labels)
    assert 1 <= len(compiled) <= 3, compiled


@pytest.mark.parametrize("name", ["supervised", "tgtod", "arc", "scout"])
def test_another_learning_rate_compiles_nothing(name, compilations):
    def train(rate):
        if name == "arc":
            return jaxgad.ARC(jaxgad.ARCConfig(width=8, epochs=2, learning_rate=rate)).pretrain(
                GRAPH
            )
        if name == "scout":
            config = jaxgad.ScoutConfig(
                width=8, generated=0, replanted=0, steps=2, learning_rate=rate
            )
            return jaxgad.Scout(config).pretrain(GRAPH)
        return DETECTORS[name][0]().configure(learning_rate=rate).fit(GRAPH, LABELS)

    before = train(0.01).score(GRAPH).scores
    with compilations() as compiled:
        after = train(0.03).score(GRAPH).scores
    assert compiled == [] and not np.array_equal(before, after)


def test_a_gradient_reaches_the_users_own_columns_by_name():
    nodes = NODES.assign(signal=NODES.label + np.random.default_rng(0).normal(0, 0.2, 400))
    graph = jaxgad.read_graph(EDGES[["src", "dst"]], nodes)
    fitted = jaxgad.Supervised(Contrast(), patience=200).fit(graph)
    apply, state, batch = fitted.functional(graph)
    gradient = jax.grad(lambda nodes: apply(state, batch._replace(nodes=nodes))[7])(batch.nodes)
    names = fitted.input_columns
    assert names[: len(graph.columns.names)] == list(graph.columns.names)
    assert names[gradient[7].argmax()] == "signal"
    assert np.corrcoef(batch.nodes[:400, names.index("signal")], nodes.signal)[0, 1] > 0.95
    assert set(np.flatnonzero(gradient.any(1))) == {7, *graph.neighbours[[7]].indices}


def test_another_period_has_no_single_batch(arc):
    with pytest.raises(jaxgad.InputError, match="scored in windows"):
        arc.fit(GRAPH).functional(jaxgad.read_graph(EDGES[EDGES.time < "2024-01-08"], NODES))
