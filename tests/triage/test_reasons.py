"""With one cause planted at each of some nodes, the first reason names it."""

import numpy as np
import pandas as pd
import pytest

import jaxgad

EDGES, NODES = jaxgad.payment_tables(1200, frauds=0)
NODES = NODES.drop(columns="label")
START = EDGES.time.min().floor("D")


def plant(cause, seed, count=12):
    """The tables with the cause at some nodes, and what a reason must say of each."""
    rng = np.random.default_rng(seed)
    rows = rng.choice(len(NODES), count, replace=False)
    ids, nodes, new = NODES.node.to_numpy()[rows], NODES.copy(), []
    if cause == "column":
        names = rng.choice(["balance", "logins"], count)
        for row, name in zip(rows, names, strict=True):
            nodes.loc[row, name] = 8 * NODES[name].max()
        return EDGES, nodes, dict(zip(ids, names, strict=True))
    if cause == "ring":
        new = [(a, b, rng.uniform(0, 28)) for i, a in enumerate(ids) for b in ids[:i]]
        facts = {node: set(ids) - {node} for node in ids}
    else:
        facts = dict(zip(ids, rng.uniform(1, 26, count), strict=True))
        for node, day in facts.items():
            new += [(node, other, day + rng.random() / 50) for other in rng.choice(NODES.node, 14)]
    added = pd.DataFrame(new, columns=["src", "dst", "time"])
    added["time"] = START + pd.to_timedelta(added.time, "D").dt.floor("s")
    added["amount"] = rng.choice(EDGES.amount, len(added))
    return pd.concat([EDGES, added], ignore_index=True), nodes, facts


def names_it(reason, cause, fact):
    if reason.kind != cause:
        return False
    if cause == "burst":
        start, end = reason.period
        return start <= START + pd.Timedelta(days=fact + 0.01) <= end
    return reason.columns == (fact,) if cause == "column" else set(reason.counterparties) == fact


def undo(reason, node, edges, nodes):
    """As a user would, from what the reason says."""
    if reason.kind == "column":
        mended = nodes[reason.columns[0]].mask(nodes.node == node, reason.usual)
        return edges, nodes.assign(**{reason.columns[0]: mended})
    named = edges.src.isin(reason.counterparties) | edges.dst.isin(reason.counterparties)
    return edges[~(named & ((edges.src == node) | (edges.dst == node)))], nodes


@pytest.fixture(scope="module")
def tgtod():
    """Trained on all three causes, at other nodes."""
    (_, nodes, odd), (ringed, _, ring), (rushed, _, burst) = (
        plant(cause, seed, count)
        for cause, seed, count in [("column", 1, 40), ("ring", 2, 14), ("burst", 3, 40)]
    )
    labelled = nodes.assign(label=nodes.node.isin([*odd, *ring, *burst]))
    graph = jaxgad.read_graph(pd.concat([ringed, rushed[len(EDGES) :]]), labelled)
    return jaxgad.TGTOD(jaxgad.TGTODConfig(width=8, clusters=1, epochs=60, slot="2d")).fit(graph)


@pytest.mark.parametrize("cause", ["column", "ring", "burst"])
@pytest.mark.parametrize("method", ["scout", "arc", "tgtod"])
def test_the_first_reason_names_the_cause_and_undoing_it_lowers_the_score(method, cause, request):
    edges, nodes, facts = plant(cause, seed=0)
    result = request.getfixturevalue(method).score(jaxgad.read_graph(edges, nodes))
    explained = jaxgad.explain(result, 40)
    firsts = {
        (node, row): reasons[0]
        for row, reasons in zip(result.order, explained.reasons, strict=False)
        if (node := result.graph.node_ids[row]) in facts
    }
    assert len(firsts) >= 6
    right = [key for key, reason in firsts.items() if names_it(reason, cause, facts[key[0]])]
    assert len(right) >= 0.9 * len(firsts), firsts
    for node, row in right[:3]:
        mended = jaxgad.read_graph(*undo(firsts[node, row], node, edges, nodes))
        assert result.detector.score(mended).scores[row] < result.scores[row]


def test_the_surroundings_of_a_large_graph_give_the_same_reasons(scout, monkeypatch):
    result = scout.score(jaxgad.read_graph(*plant("burst", seed=0)[:2]))
    whole = jaxgad.explain(result, 8).reasons
    monkeypatch.setattr("jaxgad.triage.surroundings.BUDGET", 9000)
    assert [r[0].text for r in jaxgad.explain(result, 8).reasons] == [r[0].text for r in whole]


@pytest.mark.slow
def test_tgtods_effects_exceed_what_an_irrelevant_edge_moves_as_clusters_change():
    edges, nodes = jaxgad.payment_tables(400, frauds=20)
    config = jaxgad.TGTODConfig(width=8, clusters=4, epochs=15, cross_edges=False)
    result = jaxgad.TGTOD(config).score(graph := jaxgad.read_graph(edges, nodes))
    top = result.order[:30]
    far = np.flatnonzero(~np.isin(graph.src, top) & ~np.isin(graph.dst, top))[5::200]
    without = [graph.with_edges(np.delete(np.arange(graph.num_edges), edge)) for edge in far]
    noise, pinned = (
        np.abs([detector.score(each).scores - result.scores for each in without])[:, top]
        for detector in (result.detector, result.detector.pinned(graph))
    )
    assert np.median(pinned) < np.median(noise) / 10
    reasons = jaxgad.explain(result, 30).reasons
    assert sum(each[0].kind != "none" for each in reasons) >= 15
    for each, moved in zip(reasons, np.median(noise, axis=0), strict=True):
        assert not each[-1].effect <= moved


def test_connected_alerts_form_groups(scout):
    edges, nodes, ring = plant("ring", seed=0)
    result = scout.score(jaxgad.read_graph(edges, nodes)).with_alerts(14)
    assert set(ring) <= set(result.groups()[0])
    frame = jaxgad.explain(result).to_frame()
    assert set(frame.node[frame.group == 1]) == set(result.groups()[0])
    assert (frame.reason != "").tolist() == frame.flag.astype(bool).tolist()


@pytest.mark.slow
def test_a_row_with_a_time_is_explained_by_nothing_later():
    edges, _, facts = plant("burst", seed=0, count=60)
    ends = START + pd.to_timedelta([7, 14, 21, 28], "D")
    rows = pd.MultiIndex.from_product([NODES.node, ends], names=["node", "time"]).to_frame(False)
    since = (rows.time - START).dt.days - rows.node.map(facts)
    graph = jaxgad.read_graph(edges, rows.assign(label=since.between(0, 7)))
    config = jaxgad.TGTODConfig(width=8, clusters=1, epochs=30, slot="7d")
    result = jaxgad.explain(jaxgad.TGTOD(config).score(graph), 20)
    times = graph.row_times.values[result.order[:20]]
    periods = [(time, each[0].period) for time, each in zip(times, result.reasons, strict=True)]
    assert sum(period is not None and period[1] == time for time, period in periods) >= 18


def test_a_stray_time_hides_no_burst(scout):
    edges, nodes, facts = plant("burst", seed=0)
    edges.loc[0, "time"] = pd.Timestamp("1970-01-01")
    result = jaxgad.explain(scout.score(jaxgad.read_graph(edges, nodes)), len(facts))
    assert sum(reasons[0].kind == "burst" for reasons in result.reasons) >= 10
