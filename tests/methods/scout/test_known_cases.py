"""Labels travel along the graph, and never back to their own node."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxgad
from jaxgad.data.features.batches import links_of
from jaxgad.data.graph.hashes import node_keys
from jaxgad.methods.scout import known_cases, preparation
from jaxgad.methods.scout.known_cases import FOLDS, KnownCases, spread_labels


def devices(first=0):
    """Five users share each device. Those of the first 20 are frauds, and look like any other."""
    users = np.arange(first, first + 1000)
    edges = pd.DataFrame({"user": users, "device": users // 5})
    graph = jaxgad.read_graph(
        edges, schema=jaxgad.Schema(src_column="user", dst_column="device", target="user")
    )
    return graph, {user: int(user - first < 100) for user in users.tolist()}


GRAPH, TRUTH = devices()
SHOWN = {user: label for user, label in TRUTH.items() if user % 5 < 3 and not 90 <= user < 100}


@pytest.fixture(scope="module")
def taught(scout):
    return scout.score(GRAPH, SHOWN).with_alerts(36)


def test_spreading_equals_dense_numpy_without_a_nodes_own_fold(small):
    labels, keys = np.random.default_rng(0).integers(-1, 2, small.num_nodes), node_keys(small)
    links = links_of(small.neighbours)._replace(
        nodes=keys, globals=np.zeros((small.neighbours.nnz, 0))
    )
    found = spread_labels(links, KnownCases.of(keys, labels), 0.5)

    walk = small.neighbours.toarray() / small.degrees.clip(1)[:, None]
    steps = range(1, known_cases.WALK_STEPS + 1)
    reach = sum(np.linalg.matrix_power(known_cases.DAMPING * walk, step) for step in steps)
    folds = keys[:, 1] % FOLDS
    visible = np.where(labels[:, None] < 0, 1 - 1 / FOLDS, folds[:, None] != folds)
    assert_allclose(
        found[:, 1], np.log1p((reach * visible) @ (labels == 1) / known_cases.WALK), atol=1e-4
    )
    assert np.bincount(folds).min() > small.num_nodes / FOLDS / 2

    labels[0] = 0
    before = spread_labels(links, KnownCases.of(keys, labels), 0.5)
    labels[0] = 1
    after = spread_labels(links, KnownCases.of(keys, labels), 0.5)
    assert after[0].tolist() == before[0].tolist() and after[:, 0].sum() > before[:, 0].sum()


def test_those_who_share_a_device_with_a_case_fill_the_queue_and_are_told_so(taught):
    table = jaxgad.explain(taught).to_frame().set_index("node")
    assert set(table.index[table.flag == 1]) == {user for user in range(90) if user % 5 >= 3}
    assert table.known.dropna().to_dict() == SHOWN
    assert table.reason[8].startswith(
        "shares device 1, which has 5 counterparties, with 3 confirmed cases"
    )


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_labels_teach_nothing_about_the_others(scout, seed):
    graph, rng = jaxgad.community_graph(3000, features=4), np.random.default_rng(seed)
    labels = (rng.random(3000) < 0.3).astype(np.int8)
    result = scout.score(
        replace(graph, labels=labels), np.where(rng.random(3000) < 0.5, labels, -1)
    )
    assert abs(result.metrics.auroc - 0.5) < 0.05


def test_a_saved_model_keeps_its_cases_and_only_update_adds_to_them(taught, tmp_path):
    taught.detector.save(tmp_path)
    model, new = jaxgad.load(tmp_path), {90: 1, 91: 1, 92: 1, 0: 0, 1: 0, 2: 0}
    assert_allclose(model.score(GRAPH, new).scores, taught.scores, atol=1e-5)
    updated = model.update(GRAPH, new)
    flags = updated.score(GRAPH).to_frame().set_index("node").flag
    assert flags[[93, 94, 3, 4, 8]].tolist() == [1, 1, 0, 0, 1]
    assert (updated.threshold, updated.learned_rows(GRAPH).sum()) == (
        model.threshold,
        len(SHOWN) + 3,
    )
    assert_allclose(model.score(GRAPH).scores, taught.scores, atol=1e-5)
    assert "cases, 0 are in this graph" in " ".join(model.score(devices(5000)[0]).notes)


def test_a_model_that_knew_no_anomaly_learns_from_an_update(scout, taught):
    assert_allclose(
        scout.fit(GRAPH).update(GRAPH, SHOWN).score(GRAPH).scores, taught.scores, atol=1e-5
    )


def test_row_numbers_of_another_matrix_are_no_known_cases(scout, small):
    fitted = scout.fit(small, jaxgad.Budget(normals=10, anomalies=10).draw(small, 0).shown)
    other = jaxgad.from_arrays(edges=[small.src, small.dst], features=small.features[::-1])
    assert (fitted.known_cases(small) >= 0).sum() == 20 and (fitted.known_cases(other) < 0).all()


def test_rounds_of_verdicts_share_one_preparation_unless_the_graph_was_edited(scout, monkeypatch):
    calls, profile = [], preparation.profile
    monkeypatch.setattr(preparation, "profile", lambda *given: calls.append(1) or profile(*given))
    graph = jaxgad.community_graph(300, features=4)
    for labels in (None, {1: 0}, {1: 0, 2: 1}):
        scout.score(graph, labels)
    assert len(calls) == 1
    graph.features[7] += 1
    scout.score(graph)
    assert len(calls) == 2


def test_the_command_updates_a_model_in_place(command, taught):
    taught.detector.save("model")
    pd.DataFrame({"user": range(1000), "device": np.arange(1000) // 5}).to_csv(
        "logins.csv", index=False
    )
    pd.DataFrame({"node": [90, 91, 92], "label": 1}).to_csv("new.csv", index=False)
    options = ["logins.csv", "--src-column", "user", "--dst-column", "device", "--model", "model"]
    assert command("score", *options, "--update").status == 2
    assert command("score", *options, "--update", "--labels", "new.csv", "--reasons", 0).status == 0
    assert "\n93," in "".join(
        f"\n{line}" for line in command("score", *options, "--reasons", 0).out.split()[:110]
    )
