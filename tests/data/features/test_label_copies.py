"""A column that is the label in another coding is left out and named; a good feature is not."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import jaxgad
from jaxgad.data.features.label_copies import LabelCopies

RNG = np.random.default_rng(0)
EDGES, NODES = jaxgad.payment_tables(1000, frauds=0)
NODES["label"] = FRAUD = (RNG.random(1000) < 0.15).astype(int)
SENT, RECEIVED = (NODES.set_index("node").label[EDGES[end]].to_numpy() for end in ("src", "dst"))
KNOWN = dict(NODES.groupby("label").head(20)[["node", "label"]].to_numpy())

NODE_CODINGS = {
    "the same": FRAUD,
    "inverted": 1 - FRAUD,
    "1 and 2": FRAUD + 1,
    "words": np.where(FRAUD, "Bad", "ok"),
    "blank if normal": np.where(FRAUD, "x", None),
    "several of each": np.where(FRAUD, RNG.choice(["a", "b"], 1000), RNG.choice(["c", "d"], 1000)),
    "a loss": FRAUD * RNG.lognormal(5, 1, 1000),
    "a date": pd.Series(NODES.opened).where(FRAUD == 1),
    "with gaps": np.where(RNG.random(1000) < 0.3, np.nan, FRAUD),
    "closed if fraud": (1 - FRAUD) * RNG.lognormal(5, 1, 1000),
    "one of many codes": np.where(FRAUD, "x", RNG.choice(list("abcdefghijklmno"), 1000)),
    "a little stale": np.where(np.arange(1000) == np.flatnonzero(FRAUD == 0)[-1], 1, FRAUD),
}
EDGE_CODINGS = {
    "of the sender": SENT + 1,
    "of the receiver": 2 * RECEIVED - 1,
    "of either": 100 * (SENT | RECEIVED),
    "on some edges": 5 + SENT * ((RNG.random(len(EDGES)) < 0.3) | ~EDGES.src.duplicated()),
}


@pytest.fixture(scope="module")
def clean(scout):
    return scout.score(jaxgad.read_graph(EDGES, NODES), KNOWN)


@pytest.mark.parametrize("coding", NODE_CODINGS)
def test_a_node_column_is_left_out_and_named(scout, clean, coding):
    result = scout.score(jaxgad.read_graph(EDGES, NODES.assign(x=NODE_CODINGS[coding])), KNOWN)
    assert_allclose(result.scores, clean.scores, atol=1e-4)
    assert "the label in another coding: 'x'" in " ".join(result.notes)


@pytest.mark.parametrize("coding", EDGE_CODINGS)
def test_an_edge_column_is_left_out_and_named(scout, clean, coding):
    result = scout.score(jaxgad.read_graph(EDGES.assign(x=EDGE_CODINGS[coding]), NODES), KNOWN)
    assert_allclose(result.scores, clean.scores, atol=1e-4)
    assert 'the label in another coding: "edges\' x"' in " ".join(result.notes)


def test_the_labels_given_are_enough_to_show_it(scout, clean):
    nodes = NODES.drop(columns="label").assign(x=FRAUD)
    graph = jaxgad.read_graph(EDGES.assign(y=SENT + 1), nodes)
    assert_allclose(scout.score(graph, KNOWN).scores, clean.scores, atol=1e-4)
    assert_allclose(scout.prepare(graph)([KNOWN], [0])[0], clean.scores, atol=1e-4)


@pytest.mark.parametrize("stored", [np.asarray, sp.csr_array])
def test_a_matrix_column_stays_out_of_a_saved_model_and_of_every_method(scout, stored, tmp_path):
    features = stored(np.c_[RNG.standard_normal((1000, 3)), FRAUD])
    graph = jaxgad.from_arrays(
        edges=RNG.integers(1000, size=(2, 4000)), features=features, labels=FRAUD
    )
    budget = jaxgad.Budget(normals=20, anomalies=20)
    assert jaxgad.evaluate(graph, ["trees", "iforest"], budget, 1).to_frame().auroc.max() < 0.6
    result = scout.score(graph, budget.draw(graph, 0).shown)
    result.detector.save(tmp_path)
    assert result.metrics.auroc < 0.6
    assert_allclose(jaxgad.load(tmp_path).score(graph).scores, result.scores, atol=1e-4)


def test_strong_features_and_chance_matches_stay():
    strong = {
        "far apart": 10 * FRAUD + RNG.random(1000),
        "mostly right": np.where(RNG.random(1000) < 0.05, 1 - FRAUD, FRAUD),
    }
    graph = jaxgad.read_graph(
        EDGES.assign(x=10 * SENT + RNG.random(len(EDGES))), NODES.assign(**strong)
    )
    assert not LabelCopies.of(graph)
    few = np.where(NODES.groupby("label").cumcount() < 5, FRAUD, -1)
    for name, is_copy in [("x", False), ("is_fraud", True)]:
        graph = jaxgad.read_graph(EDGES, NODES.drop(columns="label").assign(**{name: FRAUD}))
        assert bool(LabelCopies.of(graph, few)) == is_copy


def test_a_telling_name_gives_away_a_score_or_a_part_of_the_labels():
    some = SENT * (RNG.random(len(EDGES)) < 0.2) * EDGES.amount
    nodes = NODES.assign(
        fraud_score=0.9 * FRAUD + RNG.random(1000) / 10, label_age=RNG.random(1000)
    )
    copies = LabelCopies.of(jaxgad.read_graph(EDGES.assign(chargeback_amount=some), nodes))
    assert copies == LabelCopies(("fraud_score",), ("chargeback_amount",))


def test_a_column_can_be_kept(scout):
    graph = jaxgad.read_graph(EDGES, NODES.assign(X=FRAUD), schema=jaxgad.Schema(keep="X"))
    assert scout.score(graph, KNOWN).metrics.auroc > 0.99
