from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxgad

CONFIG = jaxgad.ARCConfig(width=16, aligned=8, epochs=150, learning_rate=1e-2, context_size=10)


def quiet_anomalies(seed):
    """Anomalies that differ in one column, by no more than normal nodes vary in the others."""
    rng = np.random.default_rng(seed)
    labels = np.arange(600) < 90
    features = rng.standard_normal((600, 6)) * [0.02, 1, 1, 1, 1, 1]
    features[:, 0] += labels
    edges = [np.arange(9000) % 600, rng.integers(600, size=9000)]
    return jaxgad.from_arrays(edges=edges, features=features, labels=labels)


def auroc(detector, graph):
    return detector.score(graph, dict.fromkeys(range(100, 110), 0)).metrics.auroc


def test_training_helps_on_a_new_graph():
    config = replace(CONFIG, scaling="none", epochs=200)
    graphs, unseen = [quiet_anomalies(0), quiet_anomalies(1)], quiet_anomalies(2)
    trained = jaxgad.ARC(config).pretrain(graphs)
    untrained = jaxgad.ARC(replace(config, epochs=0)).pretrain(graphs)
    assert trained.losses[-10:].mean() < trained.losses[:10].mean() - 0.2
    assert auroc(untrained, unseen) < 0.7
    assert auroc(trained, unseen) > 0.95


def test_seeds_under_vmap_equal_seeds_alone(small):
    detector = jaxgad.ARC(replace(CONFIG, epochs=3, learning_rate=1e-3))
    together, alone = detector.pretrain_seeds([small], [0, 1]), detector.pretrain([small], seed=1)
    assert_allclose(together[1].losses, alone.losses, atol=1e-4)
    assert_allclose(together[1].embed(small), alone.embed(small), atol=1e-3)
    assert not np.allclose(together[0].losses, alone.losses, atol=1e-3)


@pytest.mark.parametrize("ablation", [{"encoder": "gcn"}, {"head": "classifier"}], ids=str)
def test_ablations_learn_and_survive_saving(ablation, small, tmp_path):
    trained = jaxgad.ARC(replace(CONFIG, **ablation)).pretrain([small])
    assert trained.losses[-10:].mean() < trained.losses[:10].mean() - 0.1
    result = trained.score(small)
    result.detector.save(tmp_path / "model")
    assert_allclose(jaxgad.load(tmp_path / "model").score(small).scores, result.scores, atol=1e-5)


def test_held_out_labels_do_not_train(small):
    split = np.where(np.arange(400) % 3, 0, 2).astype(np.int8)
    flipped = np.where(split == 2, 1 - small.labels, small.labels)
    detector = jaxgad.ARC(replace(CONFIG, epochs=3, learning_rate=1e-3))
    first, second = (
        detector.pretrain([replace(small, split=split, labels=labels)]).params
        for labels in (small.labels, flipped)
    )
    assert jax.tree.all(jax.tree.map(np.array_equal, first, second))


def test_a_graph_without_anomalies_is_named(small):
    with pytest.raises(jaxgad.InputError, match="Graph 2 labels 400 nodes normal and 0 anomalous"):
        jaxgad.ARC().pretrain([small, replace(small, labels=np.zeros(400, np.int8))])
