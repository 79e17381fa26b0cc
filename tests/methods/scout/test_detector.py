from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxgad
from jaxgad import Budget
from jaxgad.data.graph.columns import Columns
from jaxgad.data.synthetic.curriculum import HELD_OUT_LINKS, generated_graph
from jaxgad.methods.scout.config import EPOCH_STEPS


@pytest.fixture(scope="module")
def ordinary():
    """Anomalies that nothing makes unusual: they lie in the middle of two columns."""
    graph = jaxgad.community_graph(1500, features=8, communities=1)
    middle = np.abs(graph.features[:, :2] - np.median(graph.features[:, :2], axis=0)).sum(1)
    return replace(graph, labels=(middle < np.quantile(middle, 0.1)).astype(np.int8))


def test_the_shipped_weights_are_small_and_trained_as_the_defaults_say(scout):
    assert sum(file.stat().st_size for file in scout.shipped_weights().rglob("*")) < 5e6
    assert scout.config == jaxgad.ScoutConfig()
    assert len(scout.losses) == scout.config.steps // EPOCH_STEPS


def test_the_shipped_weights_beat_untrained_ones_on_families_that_they_never_saw(scout):
    untrained = jaxgad.Scout(replace(scout.config, generated=1, steps=0)).pretrain([])
    graphs = [generated_graph(np.random.default_rng(seed), HELD_OUT_LINKS) for seed in range(6)]
    shipped, start = (
        np.mean([d.score(g).metrics.auroc for g in graphs]) for d in (scout, untrained)
    )
    assert shipped > max(start + 0.15, 0.8)


def test_without_labels_it_says_that_it_ranks_the_unusual(scout, small):
    result = scout.score(small)
    assert result.metrics.auroc > 0.97
    assert "means unusual" in " ".join(result.notes)
    taught = scout.score(small, {int(small.labels.argmax()): 1})
    assert "means unusual" not in " ".join(taught.notes)


def test_labels_reveal_anomalies_that_look_ordinary(scout, ordinary):
    budgets = [Budget(), Budget(normals=10, anomalies=10), Budget(train_share=0.5)]
    cells = jaxgad.evaluate(ordinary, scout, budgets, seeds=2).to_frame()
    none, few, many = cells.groupby("budget", sort=False).auroc.mean()
    assert none < 0.6 and few > none + 0.15 and many > 0.95


def test_anomalies_alone_teach_it_too(scout, ordinary):
    assert scout.score(ordinary, Budget(anomalies=40).draw(ordinary, 0).shown).metrics.auroc > 0.7


def test_a_frozen_model_keeps_the_quantiles_of_its_first_graph(scout, small):
    wilder = replace(small, columns=Columns(small.features * np.float32(4)))
    before = scout.score(small)
    assert_allclose(scout.score(wilder).scores, before.scores, atol=1e-3)
    assert np.median(before.detector.score(wilder).scores) > np.quantile(before.scores, 0.8)


def test_renumbering_the_nodes_changes_little(scout, small):
    new = np.random.default_rng(1).permutation(small.num_nodes)
    features = small.features[np.argsort(new)]
    moved = jaxgad.from_arrays(edges=[new[small.src], new[small.dst]], features=features)
    assert np.corrcoef(scout.score(moved).scores[new], scout.score(small).scores)[0, 1] > 0.99


def test_suggestions_are_new_varied_and_rich_in_anomalies(scout):
    graph = jaxgad.read_graph("demo")
    first = scout.score(graph).with_suggestions(10)
    assert graph.labels[first.suggestions].mean() >= 0.5
    assert set(first.suggestions) != set(first.order[:10])
    assert first.with_suggestions(4).suggestions == first.suggestions[:4]
    known = {node: graph.labels[node] for node in first.suggestions}
    second = scout.score(graph, known).with_suggestions(10)
    assert len(set(second.suggestions) - set(known)) == 10
    frame = second.to_frame()
    assert frame[frame.suggested > 0].sort_values("suggested").node.tolist() == second.suggestions


@pytest.mark.slow
def test_pretraining_helps_on_families_that_it_never_saw():
    config = jaxgad.ScoutConfig(width=16, generated=40, steps=120, learning_rate=1e-2)
    trained = jaxgad.Scout(config).pretrain([])
    untrained = jaxgad.Scout(replace(config, generated=1, steps=0)).pretrain([])
    graphs = [generated_graph(np.random.default_rng(seed), HELD_OUT_LINKS) for seed in range(6)]
    after, before = (
        np.mean([d.score(g).metrics.auroc for g in graphs]) for d in (trained, untrained)
    )
    assert after > max(before + 0.1, 0.7)


@settings(max_examples=12)
@given(st.integers(2, 12), st.integers(0, 20), st.integers(0, 3), st.integers(0, 2**16))
def test_any_tiny_graph_with_any_labels_gets_finite_scores(scout, nodes, edges, columns, seed):
    rng = np.random.default_rng(seed)
    features = rng.integers(3, size=(nodes, columns))
    graph = jaxgad.from_arrays(edges=rng.integers(nodes, size=(2, edges)), features=features)
    result = scout.score(graph, rng.integers(-1, 2, nodes))
    assert np.isfinite(result.scores).all()
    assert_allclose(result.detector.score(graph).scores, result.scores, atol=1e-5)
    assert len(jaxgad.explain(result).reasons) == len(result.queue)
