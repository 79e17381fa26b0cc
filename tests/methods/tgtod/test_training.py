from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxgad
from jaxgad import InputError
from jaxgad.data.graph.slots import fit_slots
from jaxgad.methods.tgtod.metis import run_metis

pytestmark = pytest.mark.slow

CONFIG = jaxgad.TGTODConfig(width=8, clusters=3, epochs=12, learning_rate=1e-2)


@pytest.fixture(scope="module")
def graph():
    """Anomalies have a shifted feature. Only the first of two components has labels."""
    rng = np.random.default_rng(0)
    labels = np.where(np.arange(300) < 200, np.arange(300) % 5 == 0, -1)
    edges = np.c_[rng.integers(200, size=(2, 400)), rng.integers(200, 300, size=(2, 200))]
    features = np.c_[rng.standard_normal(300) + 3 * (labels == 1), np.ones(300)]
    times = rng.choice([0, 1, 2, 5], 600)  # Slots 3 and 4 are empty.
    graph = jaxgad.from_arrays(edges=edges, features=features, labels=labels, times=times)
    return replace(graph, split=(np.arange(300) % 4 % 3).astype(np.int8))


@pytest.fixture(scope="module")
def result(graph):
    return jaxgad.TGTOD(CONFIG).score(graph)


def test_the_best_epoch_is_kept_and_scoring_has_no_dropout(graph, result):
    validation = np.where(graph.split == 1, graph.labels, -1)
    best = result.detector.history.auprcs.max()
    assert jaxgad.measure(result.scores, validation).auprc == pytest.approx(best)
    assert_array_equal(result.detector.score(graph).scores, result.scores)
    assert_array_equal(result.judged[graph.labels >= 0], graph.split[graph.labels >= 0] == 2)
    assert result.metrics.auroc > 0.8


def test_test_labels_touch_nothing(graph, result):
    labels = np.where(graph.split == 2, np.arange(300) % 2, graph.labels)
    other = jaxgad.TGTOD(CONFIG).score(replace(graph, labels=labels))
    assert_array_equal(other.scores, result.scores)
    assert_array_equal(*(each.detector.reference.normal_scores.value for each in (other, result)))


def test_scaling_sees_only_training_nodes(graph, result):
    features = np.where((graph.split == 0)[:, None], graph.features, 1e6)
    moved = replace(graph, columns=replace(graph.columns, numbers=features))
    scales = jaxgad.TGTOD(replace(CONFIG, epochs=0)).fit(moved).frozen.encoding.table.scales
    assert_array_equal(scales, result.detector.frozen.encoding.table.scales)


def test_seeds_under_vmap_stop_early_as_they_would_alone(graph):
    detector = jaxgad.TGTOD(replace(CONFIG, epochs=60, patience=2))
    together, alone = detector.fit_seeds(graph, seeds=[0, 1]), detector.fit(graph, seed=1)
    assert len(alone.history.auprcs) == alone.history.auprcs.argmax() + 3
    assert_allclose(together[1].score(graph).scores, alone.score(graph).scores, atol=1e-2)
    assert not np.allclose(together[0].history.losses[:3], alone.history.losses[:3])


def test_training_resumes_where_it_was_killed(graph, result, tmp_path, monkeypatch):
    epochs = []

    def dying(figures):
        epochs.append(figures["epoch"])
        if len(epochs) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr("jaxgad.train.snapshots.SECONDS_BETWEEN", 0)
    detector = jaxgad.TGTOD(CONFIG, snapshots=tmp_path / "run", callback=dying)
    with pytest.raises(KeyboardInterrupt):
        detector.fit(graph)
    assert_array_equal(detector.score(graph).scores, result.scores)
    assert epochs == list(range(1, 13))
    detector.configure(epochs=1).fit(graph, seed=1)
    assert epochs[-2:] == [12, 1]


@pytest.mark.parametrize(
    "settings",
    [{"pformer": False, "cformer": False}, {"gnn": False, "tformer": False, "gumbel": True}],
    ids=str,
)
def test_ablations_drop_their_weights_and_still_learn(graph, settings):
    result = jaxgad.TGTOD(replace(CONFIG, edge_features=False, **settings)).score(graph)
    params = result.detector.params["params"]
    parts = {"tformer": "tformer", "cformer": "cformer", "gnn": "gcn_0", "pformer": "attention_0"}
    for setting, part in parts.items():
        assert (part in {*params, *params["pformer"]}) == settings.get(setting, True)
    assert result.metrics.auroc > 0.85


def test_dropping_the_gnn_drops_nothing_else(graph):
    full, ablated = (
        jaxgad.TGTOD(replace(CONFIG, gnn=gnn, epochs=2, sparsity=0, weight_decay=0)).fit(graph)
        for gnn in (True, False)
    )
    theirs, own = (each.params["params"]["pformer"] for each in (full, ablated))
    assert theirs.keys() - own.keys() == {"gcn_0"}
    before = ablated.score(graph).scores
    own["slot_input"]["kernel"] = 0 * own["slot_input"]["kernel"]
    assert np.abs(ablated.score(graph).scores - before).max() > 1e-3


def test_concatenation_refuses_another_slot_count(graph):
    detector = jaxgad.TGTOD(replace(CONFIG, pooling="concat", epochs=0)).fit(graph)
    longer = replace(
        graph, edge_times=replace(graph.edge_times, values=2 * graph.edge_times.values)
    )
    with pytest.raises(InputError, match="exactly 6 slots, and this graph has 11"):
        detector.score(longer)


def test_more_clusters_than_nodes_are_reduced_and_said():
    graph = jaxgad.from_arrays(edges=[[0, 1], [1, 2]], times=[5, 5], labels=[0, 1, 0, 1])
    result = jaxgad.TGTOD(replace(CONFIG, clusters=64, epochs=1)).score(graph)
    assert "4 clusters (the graph fills no more of the 64)" in " ".join(result.notes)


def test_a_crash_of_metis_is_an_error():
    with pytest.raises(OSError, match="METIS failed"):
        run_metis(np.array([0, 1, 2]), np.array([2**30, 2**30]), np.ones(2, int), 2)


@pytest.mark.parametrize(
    ("changes", "slot", "message"),
    [
        ({"edge_times": None}, None, "needs edges with times"),
        ({"labels": None}, None, "learns from labels"),
        ({"labels": np.zeros(300, np.int8)}, None, "0 anomalous and 150 normal"),
        ({}, 1e-6, "5,000,001 slots; the limit is"),
        ({}, "7d", "numbers of no known unit"),
        ({}, "7m", "must be a positive number, or a duration"),
        ({}, 0, "must be a positive number"),
    ],
)
def test_mistakes_are_named(graph, changes, slot, message):
    with pytest.raises(InputError, match=message):
        jaxgad.TGTOD(replace(CONFIG, slot=slot)).fit(replace(graph, **changes))


@pytest.mark.parametrize(
    ("times", "slot", "width"),
    [
        (np.arange(1, 50), None, "1"),
        (np.arange(1, 822), None, "50"),
        (pd.date_range("2024-01-01", "2024-01-31", freq="min"), None, "1d"),
        (pd.date_range("2024-01-01", "2024-06-30", freq="h"), None, "7d"),
        (1_700_000_000_000 + np.arange(9), "2 weeks", "14d"),
        (1_700_000_000_000 + np.arange(9), 3_600_000, "1h"),
    ],
)
def test_slot_widths(times, slot, width):
    graph = jaxgad.read_graph(pd.DataFrame({"src": 0, "dst": 1, "time": times}))
    assert str(fit_slots(slot, graph, np.inf)) == width
