"""What detectors make of kinds, weights and relations."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxgad
from jaxgad.data.features.column_inputs import prepare_columns
from jaxgad.data.features.nodes import fit_node_encoding

SCHEMA = {"src_column": "customer", "dst_column": "merchant"}


def shop(seed=0, days=28):
    """Ids are shared. Merchants are far richer than customers, except for customer 0."""
    rng = np.random.default_rng(seed)
    edges = pd.DataFrame(
        {"customer": rng.integers(300, size=3000), "merchant": rng.integers(30, size=3000)}
    )
    edges["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        rng.uniform(0, days, 3000), "D"
    ).floor("s")
    nodes = pd.DataFrame({"node": np.r_[:300, :30], "kind": ["customer"] * 300 + ["merchant"] * 30})
    nodes["balance"] = np.r_[50_000, rng.normal(100, 20, 299), rng.normal(50_000, 9000, 30)].round()
    return edges, nodes


@pytest.fixture(scope="module")
def graph():
    return jaxgad.read_graph(*shop(), schema=jaxgad.Schema(**SCHEMA))


def test_a_kinds_unit_changes_nothing(graph):
    numbers = graph.features * np.where(graph.is_kind("merchant"), 0.001, 1)[:, None]
    graphs = graph, replace(graph, columns=replace(graph.columns, numbers=numbers))
    balances = [
        features[:, [column.name for column in encoding.input_columns()].index("balance")]
        for encoding, features in (fit_node_encoding(each, "robust", "auto") for each in graphs)
    ]
    np.testing.assert_allclose(*balances, atol=1e-5)


@pytest.mark.parametrize("method", ["Scout", "Blend"])
def test_a_node_is_ranked_and_explained_against_its_kind(graph, method):
    result = getattr(jaxgad, method).pretrained().score(graph).with_alerts(15)
    table = jaxgad.explain(result).to_frame()
    assert table.loc[0, ["kind", "node"]].tolist() == ["customer", 0]
    usual = re.search(r"balance is 50,000, against (\S+) for the usual customer", table.reason[0])[
        1
    ]
    assert float(usual) == np.median(graph.features[:300])
    assert table[table.kind == "merchant"]["rank"].tolist() == list(range(1, 31))
    assert table[table.kind == "merchant"].flag.sum() < 6


def test_alerts_and_suggestions_fall_on_the_labelled_kind(graph, scout):
    labels = {("merchant", 3): 1, ("merchant", 4): 0}
    result = scout.score(graph, labels).with_alerts(10).with_suggestions(5)
    assert graph.kinds.texts[result.flags].tolist() == ["merchant"] * 10
    assert {kind for kind, _ in result.suggestions} == {"merchant"}
    assert not result.detector.score(graph).flags[:300].any()


def test_a_saved_model_remembers_its_target_and_scores_a_shorter_period(command):
    for name, tables in [("month", shop()), ("week", shop(1))]:
        Path(name).mkdir()
        edges = tables[0] if name == "month" else tables[0][tables[0].time < "2024-01-08"]
        edges.to_csv(f"{name}/edges.csv", index=False)
        tables[1].to_csv(f"{name}/nodes.csv", index=False)
    options = ["--src-column", "customer", "--dst-column", "merchant", "--out", "out.csv"]
    assert not command(
        "score", "month", *options, "--target", "customer", "--save-model", "m"
    ).status
    assert not command("score", "week", *options, "--model", "m").status
    scores = pd.read_csv("out.csv")
    assert (len(scores), scores.node[0], "kind" in scores) == (300, 0, False)
    printed = command("inspect", "month", *options[:4]).out
    for line in ["Kinds: 300 customer, 30 merchant", "Time: from 2024-01-01", "number: 'balance'"]:
        assert line in printed


@pytest.mark.parametrize("column", ["weight", "relation"])
def test_scout_finds_what_only_this_column_shows(scout, column):
    plain, rng = jaxgad.community_graph(600, features=8), np.random.default_rng(0)
    edges, nodes = jaxgad.to_frames(plain)
    culprits = rng.choice(
        edges.src.value_counts().loc[lambda sent: sent >= 4].index, 8, replace=False
    )
    is_theirs = edges.src.isin(culprits)
    nodes["label"] = nodes.node.isin(culprits)
    values = {
        "weight": rng.lognormal(0, 0.3, len(edges)) * np.where(is_theirs, 30, 1),
        "relation": np.where(is_theirs | (rng.random(len(edges)) < 0.01), "refund", "payment"),
    }
    blind, seeing = (
        scout.score(jaxgad.read_graph(each, nodes)).metrics
        for each in (edges, edges.assign(**{column: values[column]}))
    )
    assert blind.auprc < 0.1 and seeing.auroc > 0.97 and seeing.auprc > 0.4, seeing


def test_a_network_gets_the_weights_and_relations():
    graph = jaxgad.from_arrays(
        edges=[[0, 0, 1, 2, 2], [1, 1, 0, 0, 2]],
        weights=[2, 4, 2, 1, 2],
        relations=["a", "b", "a", "a", "b"],
        features=np.eye(3),
    )
    batch = prepare_columns(graph, None)[1]

    def dense(links):
        return jaxgad.nn.neighbour_sum(links, np.eye(len(batch.nodes), 3, dtype=np.float32))[:3]

    of_a, of_b, of_others = map(dense, jaxgad.nn.by_relation(batch))
    assert (dense(batch)[0].tolist(), of_a[0].tolist()) == ([0, 3, 0.5], [0, 1, 0.5])
    assert of_b.tolist() == [[0, 2, 0], [2, 0, 0], [0, 0, 0]] and not of_others.any()


def test_a_category_that_repeats_the_label_is_left_out(scout):
    edges, nodes = jaxgad.payment_tables(400, frauds=20)
    edges["status"] = np.where(edges.src.isin(nodes.node[nodes.label == 1]), "disputed", "fine")
    assert 'another coding: "edges\' status"' in " ".join(
        scout.score(jaxgad.read_graph(edges, nodes)).notes
    )
