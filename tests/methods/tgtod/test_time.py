"""Time matters, and does not leak."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxgad

pytestmark = pytest.mark.slow

START, DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)


def test_a_pattern_that_only_order_reveals_needs_tformer():
    """Each node pays a private partner on four days. Anomalies swap the middle two amounts."""
    rng, count = np.random.default_rng(0), 600
    labels = np.arange(count) % 3 == 0
    amounts = np.where(labels[:, None], [10, 100, 1, 10], [10, 1, 100, 10])
    payers = np.arange(count).repeat(4)
    graph = jaxgad.from_arrays(
        edges=[payers, payers + count],
        times=(rng.integers(8, size=(count, 1)) + np.arange(4)).ravel(),
        amounts=amounts.ravel() * rng.lognormal(0, 0.1, 4 * count),
        labels=np.r_[labels, np.full(count, -1)],
    )
    config = jaxgad.TGTODConfig(width=16, clusters=4, epochs=40, patience=40, learning_rate=1e-2)
    assert jaxgad.TGTOD(config).score(graph).metrics.auroc > 0.95
    assert jaxgad.TGTOD(replace(config, tformer=False)).score(graph).metrics.auroc < 0.7


def history():
    """Sixty days in which accounts keep arriving. A row is anomalous after a large payment."""
    rng, count = np.random.default_rng(0), 2400
    days = np.sort(rng.uniform(0, 60, count))
    src, dst = (rng.integers(30 + 2 * days).astype(str).astype(object) for _ in range(2))
    large = rng.random(count) < 0.03
    amounts = rng.lognormal(3 + 5 * large, 0.5).round(2)
    times = (START + pd.Series(days) * DAY).astype("datetime64[s]")
    edges = pd.DataFrame({"src": "a" + src, "dst": "a" + dst, "time": times, "amount": amounts})
    chosen = large | (rng.random(count) < 0.2)
    # Some rows fall on a slot's end, and the others inside one.
    at = times.where(rng.random(count) < 0.7, START + pd.Series(days // 5 + 1) * 5 * DAY)
    nodes = pd.DataFrame({"node": edges.src, "time": at, "label": large.astype(int)})[chosen]
    first = pd.DataFrame({"node": ["a0"], "time": [START], "label": [0]})
    nodes = pd.concat([first, nodes]).drop_duplicates(["node", "time"])
    nodes["balance"] = rng.lognormal(5, 1, len(nodes))
    nodes["opened"] = nodes.time - rng.integers(400, size=len(nodes)) * DAY
    period = np.digitize((nodes.time - START) / DAY, [30, 40])
    return edges, nodes.assign(split=np.array(["train", "val", "test"])[period])


def read_until(day, folder):
    for name, table in zip(("edges", "nodes"), history(), strict=True):
        table[table.time <= START + day * DAY].to_csv(folder / f"{name}.csv", index=False)
    return jaxgad.read_graph(folder)


def by_key(result):
    return result.to_frame().set_index(["node", "time"]).score


DETECTOR = jaxgad.TGTOD(jaxgad.TGTODConfig(slot="5d", clusters=3, width=16, epochs=40, layers=2))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return DETECTOR.score(read_until(99, tmp_path_factory.mktemp("whole")))


def test_rows_are_scored_by_what_came_before(whole):
    assert whole.metrics.auroc > 0.85
    assert list(whole.to_frame().columns) == ["node", "score", "rank", "time"]


@pytest.mark.parametrize("day", [12.3, 47.6])
def test_later_edges_and_nodes_change_no_earlier_score(whole, day, tmp_path):
    earlier = by_key(whole.detector.score(read_until(day, tmp_path)))
    assert 50 < len(earlier) < len(whole.scores)
    assert_allclose(earlier, by_key(whole)[earlier.index], atol=1e-4)


def test_nor_do_they_change_training(whole, tmp_path):
    earlier = by_key(DETECTOR.score(read_until(47.6, tmp_path)))
    assert_allclose(earlier, by_key(whole)[earlier.index], atol=1e-4)


def test_without_the_causal_mask_they_do(whole, tmp_path):
    leaky = whole.detector._with(method=DETECTOR.method.configure(causal=False))
    earlier, later = by_key(leaky.score(read_until(47.6, tmp_path))), leaky.score(whole.graph)
    assert np.abs(earlier - by_key(later)[earlier.index]).max() > 1e-2
    assert "depends on later slots" in " ".join(later.notes)


def test_a_saved_model_scores_new_nodes_in_new_slots(whole, tmp_path):
    whole.detector.save(tmp_path / "model")
    edges, nodes = history()
    edges = edges.assign(src="new" + edges.src, dst="new" + edges.dst, time=edges.time + 9000 * DAY)
    nodes = nodes.assign(node="new" + nodes.node, time=nodes.time + 9000 * DAY)
    nodes["opened"] += 9000 * DAY
    assert (
        jaxgad.load(tmp_path / "model").score(jaxgad.read_graph(edges, nodes)).metrics.auroc > 0.85
    )


def test_without_a_split_column_rows_are_split_by_time(whole):
    from jaxgad.train.splits import make_split

    split, times = (
        make_split(replace(whole.graph, split=None), None, "TGTOD"),
        whole.graph.row_times.points,
    )
    test = ~(split.train | split.validation)
    assert times[split.train].max() < times[split.validation].min()
    assert times[split.validation].max() < times[test].min()
    assert "70/15/15 by time" in split.note
