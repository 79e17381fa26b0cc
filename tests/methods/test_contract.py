"""What every detector promises about a user's tables, alerts and saved models."""

import subprocess
import sys
from dataclasses import FrozenInstanceError
from pathlib import Path

import flax.linen as nn
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxgad
from jaxgad import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures"
EDGES, NODES = jaxgad.payment_tables(1500, frauds=30)
NORMALS = dict.fromkeys(NODES.node[NODES.label == 0][::7], 0)
FRAUDS = dict.fromkeys(NODES.node[NODES.label == 1][:8], 1)


class GraphSAGE(nn.Module):
    @nn.compact
    def __call__(self, graph):
        near = jaxgad.nn.neighbour_mean(graph, graph.nodes)
        return nn.relu(nn.Dense(16)(graph.nodes) + nn.Dense(16)(near))


DETECTORS = {
    "scout": lambda: (jaxgad.Scout.pretrained(), None),
    "scout labelled": lambda: (jaxgad.Scout.pretrained(), NORMALS | FRAUDS),
    "blend": lambda: (jaxgad.Blend.pretrained(), None),
    "arc": lambda: (jaxgad.ARC.pretrained(), NORMALS),
    "arc_zero": lambda: (jaxgad.ARC.pretrained(), None),
    "tgtod": lambda: (jaxgad.TGTOD(jaxgad.TGTODConfig(width=8, clusters=1, epochs=60)), None),
    "supervised": lambda: (jaxgad.Supervised(GraphSAGE()), None),
}


@pytest.fixture(scope="module", params=DETECTORS)
def method(request):
    return request.param


@pytest.fixture(scope="module")
def run(method):
    """Fit to two tables and score them."""
    detector, labels = DETECTORS[method]()
    return lambda edges, nodes: detector.score(jaxgad.read_graph(edges, nodes), labels)


@pytest.fixture(scope="module")
def january(run):
    return run(EDGES, NODES).with_alerts(45)


def by_id(result):
    return pd.Series(result.scores, result.graph.node_ids).sort_index()


def assert_same_ranking(found, expected):
    assert by_id(found).corr(by_id(expected), method="spearman") > 0.9999


def test_the_result_ranks_every_node_and_finds_the_fraud(january, method):
    frame = january.to_frame()
    assert january.method == method.split()[0]
    assert list(frame.columns[:5]) == ["node", "score", "rank", "flag", "group"]
    assert sorted(frame.node) == sorted(NODES.node)
    assert frame.score.is_monotonic_decreasing
    assert frame["rank"].tolist() == list(range(1, 1501))
    is_open = frame.known.isna() if january.labels is not None else frame.score.notna()
    assert frame.flag[is_open].tolist() == [1] * 45 + [0] * (is_open.sum() - 45)
    assert not frame.flag[~is_open].any()
    assert jaxgad.measure(january.scores, NODES.label).auroc > 0.95


def test_fitting_changes_neither_the_detector_nor_its_input(january, method):
    detector, labels = DETECTORS[method]()
    graph = jaxgad.read_graph(EDGES, NODES)
    before = graph.features.copy()
    fitted = detector.fit(graph, labels)
    assert fitted.fitted and not detector.fitted
    assert_array_equal(graph.features, before)
    assert_allclose(fitted.score(graph).scores, january.scores, atol=1e-5)
    with pytest.raises(FrozenInstanceError):
        fitted.params = None


def test_the_order_of_rows_and_columns_does_not_matter(run, january):
    edges, nodes = (table.sample(frac=1, random_state=0).iloc[:, ::-1] for table in (EDGES, NODES))
    assert_allclose(by_id(run(edges, nodes)), by_id(january), atol=1e-3, rtol=1e-3)


def test_the_names_of_columns_do_not_matter(run):
    edges = EDGES.assign(items=np.random.default_rng(0).integers(2, 6, len(EDGES)))
    nodes = NODES.assign(plan=np.where(NODES.index % 3, "basic", "gold"))
    names = {"items": "a", "balance": "z", "verified": "b", "plan": "aa", "opened": "c"}
    renamed = run(edges.rename(columns=names), nodes.rename(columns=names))
    assert_allclose(renamed.scores, run(edges, nodes).scores, atol=1e-3, rtol=1e-3)


def test_units_do_not_matter(run, january):
    nodes = NODES.assign(balance=NODES.balance * 1e-3, logins=NODES.logins * 60 + 5)
    assert_same_ranking(run(EDGES.assign(amount=EDGES.amount * 100), nodes), january)


def test_useless_columns_do_not_matter(run, january):
    useless = {"bank": "ours", "one": 1, "copy": NODES.balance, "note": "met " + NODES.node}
    result = run(EDGES, NODES.assign(**useless, customer_id=range(1500)))
    assert_same_ranking(result, january)
    assert all(f"'{name}'" in " ".join(result.notes) for name in useless)


def test_gaps_and_wild_values_spoil_no_other_score(run):
    nodes = NODES.copy()
    nodes.loc[:3, "balance"] = [np.nan, np.inf, -np.inf, 1e30]
    nodes.loc[4, ["country", "opened"]] = None
    result = run(EDGES, nodes)
    assert jaxgad.measure(result.scores, NODES.label).auroc > 0.95
    assert "Filled 4 missing" in " ".join(result.notes)


def test_unlisted_endpoints_are_scored_but_do_not_fill_the_top(run):
    unlisted = NODES.node[(NODES.label == 0) & ~NODES.node.isin(NORMALS)][::5]
    ranked = run(EDGES, NODES.drop(unlisted.index)).to_frame().node
    assert len(ranked) == 1500
    assert ranked[:100].isin(unlisted).mean() <= len(unlisted) / 1500


def test_edges_alone_are_enough(method):
    labels = NODES.set_index("node").label
    detector, given = DETECTORS[method]()
    result = detector.score(
        jaxgad.read_graph(EDGES), labels if detector.method.supervised else given
    )
    assert jaxgad.measure(result.scores, labels[result.graph.node_ids]).auroc > 0.95


def test_alerts_change_without_refitting(january):
    assert [january.with_alerts(k).flags.sum() for k in (0, 7, 9999)] == [0, 7, len(january.queue)]
    new_normals = (NODES.label == 0) & january.judged
    normals = january.detector.score(january.graph, np.where(new_normals, 0, -1))
    threshold = normals.with_alerts(false_positive_rate=0.02).detector.threshold
    assert (normals.scores[new_normals] > threshold).sum() == int(0.02 * new_normals.sum())
    with pytest.raises(InputError, match="needs at least 10,000 known normal"):
        january.with_alerts(false_positive_rate=1e-4)


def test_next_month_alerts_at_the_same_rate_unless_fraud_grows(january):
    def score(month, frauds):
        tables = jaxgad.payment_tables(1500, frauds=frauds, month=month)
        return january.detector.score(jaxgad.read_graph(*tables))

    # One month's count moves by about 5 by chance alone.
    steady = [score(month, 30) for month in (2, 3, 4)]
    assert 30 <= np.mean([month.flags.sum() for month in steady]) <= 60
    assert score(2, 90).flags.sum() > 1.5 * steady[0].flags.sum()
    assert not any("Drift" in note for month in steady for note in month.notes)


def test_unconnected_rows_change_no_frozen_score(january, method):
    if method == "tgtod":
        pytest.skip("it attends to every node")
    edges, nodes = jaxgad.payment_tables(1500, frauds=30, month=2)
    # A hub among neighbours of equal degree, and two accounts that nothing tells apart.
    edges = pd.concat([edges, edges[:80].assign(src=nodes.node[0], dst=nodes.node[1:81].array)])
    nodes = pd.concat([nodes, nodes[:2].assign(node=["lone 1", "lone 2"])])
    new_edges, new_nodes = jaxgad.payment_tables(900, frauds=200, month=2, seed=1)
    new_edges[["src", "dst"]] = "a new " + new_edges[["src", "dst"]]
    new_nodes = new_nodes.assign(node="a new " + new_nodes.node, opened=pd.Timestamp("2024-02-20"))
    copies = nodes[-2:].assign(node=["lone 3", "lone 4"])
    alone = by_id(january.detector.score(jaxgad.read_graph(edges, nodes)))
    more = jaxgad.read_graph(pd.concat([new_edges, edges]), pd.concat([new_nodes, nodes, copies]))
    assert_allclose(by_id(january.detector.score(more))[alone.index], alone, atol=1e-3)


def test_a_month_later_the_same_accounts_score_the_same(january):
    later = pd.Timedelta(days=31)
    tables = EDGES.assign(time=EDGES.time + later), NODES.assign(opened=NODES.opened + later)
    assert_allclose(
        january.detector.score(jaxgad.read_graph(*tables)).scores, january.scores, atol=1e-3
    )


def test_a_longer_or_shorter_period_does_not_flood_the_queue(january):
    edges, nodes = jaxgad.payment_tables(1500, frauds=30, month=2)
    calm = jaxgad.payment_tables(1500, frauds=0, month=2)[0]
    twice = pd.concat([edges, calm.assign(time=calm.time + pd.Timedelta(days=28))])
    result = january.detector.score(jaxgad.read_graph(twice, nodes))
    assert 15 <= result.flags.sum() <= 135
    assert jaxgad.measure(result.scores, nodes.label).auroc > 0.95
    gap = twice.assign(
        time=twice.time.mask(twice.time > "2024-02-29", twice.time + pd.Timedelta(days=42))
    )
    stray = pd.concat([edges, edges[:1].assign(time=pd.Timestamp("2024-03-22"))])
    for changed in (gap, stray):
        assert 15 <= january.detector.score(jaxgad.read_graph(changed, nodes)).flags.sum() <= 135
    for days in (19, 7):
        early = edges[edges.time < pd.Timestamp(2024, 2, 1 + days)]
        result = january.detector.score(jaxgad.read_graph(early, nodes))
        has_burst = nodes.node.map(early.src[early.amount > 400].value_counts()) >= 4
        assert 15 <= result.flags.sum() <= 135
        assert result.flags[has_burst].mean() > 0.8


def test_a_model_of_one_snapshot_scores_each_later_one_by_itself(scout):
    first, second, calm = (
        jaxgad.payment_tables(1500, frauds=frauds, month=month)[0].assign(time=time)
        for frauds, month, time in [(30, 1, 1), (30, 2, 2), (0, 2, 3)]
    )
    fitted = scout.score(jaxgad.read_graph(first)).with_alerts(45).detector
    assert 15 <= fitted.score(jaxgad.read_graph(pd.concat([second, calm]))).flags.sum() <= 135


def test_a_frozen_model_matches_columns_by_name(january):
    def score(edges=EDGES, nodes=NODES):
        return january.detector.score(jaxgad.read_graph(edges, nodes))

    shuffled = NODES.iloc[:, ::-1].rename(columns=str.upper).assign(extra=range(1500))
    assert_allclose(score(nodes=shuffled).scores, january.scores, atol=1e-5)
    abroad = score(nodes=NODES.assign(country=NODES.country.mask(NODES.index < 5, "JP")))
    assert "unseen values of 'country': 'jp'" in " ".join(abroad.notes)
    cents = score(
        EDGES.assign(amount=EDGES.amount * 100), NODES.assign(balance=NODES.balance * 100)
    )
    drifts = " ".join(note for note in cents.notes if note.startswith("Drift"))
    assert "'balance'" in drifts and "'amount'" in drifts
    overrun = score(*jaxgad.payment_tables(1500, frauds=700))
    assert overrun.diagnostics["drift"] > 0.1
    assert "Drift: the scores differ" in " ".join(overrun.notes)
    with pytest.raises(InputError, match="needs the columns 'balance'"):
        score(nodes=NODES.drop(columns="balance"))
    with pytest.raises(InputError, match="edge columns 'amount'"):
        score(EDGES.drop(columns="amount"))


def test_a_saved_model_scores_the_same_in_a_new_process(january, method, tmp_path):
    if method == "supervised":
        pytest.skip("a new process lacks its module")
    january.detector.save(tmp_path / "model")
    EDGES.to_csv(tmp_path / "edges.csv", index=False)
    NODES.to_csv(tmp_path / "nodes.csv", index=False)
    arguments = ["score", ".", "--model", "model", "--out", "scores.csv"]
    subprocess.run([sys.executable, "-m", "jaxgad", *arguments], cwd=tmp_path, check=True)
    found, expected = pd.read_csv(tmp_path / "scores.csv"), january.to_frame()
    assert_allclose(found.set_index("node").score.sort_index(), by_id(january), atol=1e-5)
    flagged = set(found.node[found.flag == 1]) & set(january.graph.node_ids[january.queue])
    assert flagged == set(expected.node[expected.flag == 1])
    week = jaxgad.read_graph(EDGES[EDGES.time < "2024-01-08"], NODES)
    loaded = jaxgad.load(tmp_path / "model")
    assert_allclose(loaded.score(week).scores, january.detector.score(week).scores, atol=1e-5)


@pytest.mark.parametrize(
    "model",
    sorted(FIXTURES.glob("format-*/*/")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_models_of_every_released_format_still_score_as_they_did(model, tmp_path):
    """Those in format-1-roles summed bank codes and timestamps, and knew no kinds."""
    nodes = "rows.csv" if model.name == "tgtod-rows" else "nodes.csv"
    graph = jaxgad.read_graph(model.parent / "edges.csv", model.parent / nodes)
    expected = pd.read_csv(model.with_suffix(".csv"))
    jaxgad.load(model).save(tmp_path)
    for result in (jaxgad.load(each).score(graph) for each in (model, tmp_path)):
        assert_allclose(result.scores, expected.score, atol=1e-3)
        assert result.flags is None or result.flags.tolist() == expected.flag.tolist()


def test_labels_that_taught_a_frozen_model_never_judge_it(january):
    again = january.detector.score(january.graph)
    assert_array_equal(again.judged, january.judged)
    assert again.judged[again.with_suggestions(300).suggested].all()
    cells = jaxgad.evaluate(january.graph, [january.detector, "degree"], seeds=1).to_frame()
    degrees = jaxgad.measure(january.graph.degrees, np.where(again.judged, NODES.label, -1))
    assert_allclose(cells.auprc, [january.metrics.auprc, degrees.auprc])
