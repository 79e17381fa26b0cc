from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

import jaxgad
from jaxgad.methods.blend.surprisal import Surprisal


@pytest.fixture(scope="module")
def blend():
    return jaxgad.Blend.pretrained()


def test_surprisal_is_minus_the_log_of_the_share_that_scores_higher():
    scores = np.random.default_rng(0).standard_normal(5000)
    scores[:2000] = -1
    expected = -np.log(rankdata(-scores) / 5000)
    common = (expected < 6) & ((scores == -1) | (np.abs(scores + 1) > 0.2))
    assert_allclose(Surprisal.of(scores)(scores)[common], expected[common], atol=0.2)
    assert np.all(np.diff(Surprisal.of(scores)(np.linspace(0, 20, 99))) > 0)


@pytest.mark.parametrize("linked", [False, True], ids=["alone", "with each other"])
def test_absurd_accounts_rank_among_the_first(blend, linked):
    edges, nodes = jaxgad.payment_tables(1000, frauds=20)
    odd = nodes[:3].assign(node=["odd 0", "odd 1", "odd 2"], balance=[1e12, -1e9, 5e10])
    among = edges[: 3 * linked].assign(
        src=odd.node[: 3 * linked], dst=odd.node[::-1].array[: 3 * linked]
    )
    graph = jaxgad.read_graph(pd.concat([edges, among]), pd.concat([nodes, odd]))
    for detector in (blend, blend.fit(jaxgad.read_graph(edges, nodes))):
        assert set(detector.score(graph).to_frame().node[:10]) >= set(odd.node)


def test_it_keeps_scouts_rings(blend, scout, arc):
    rings = jaxgad.read_graph("demo")
    assert blend.score(rings).metrics.auprc > scout.score(rings).metrics.auprc - 0.03
    assert blend.score(rings).metrics.auprc > arc.score(rings).metrics.auprc + 0.1


def test_it_beats_its_parts_on_a_real_graph(blend, scout, arc, data):
    graph = jaxgad.read_graph(data / "real" / "weibo_hashtags")
    own, *parts = (each.score(graph).metrics.auprc for each in (blend, scout, arc))
    assert own > max(parts)


def test_a_ranking_below_chance_is_called_so(blend, small):
    assert "chance" not in " ".join(blend.score(small).notes)
    notes = " ".join(blend.score(replace(small, labels=1 - small.labels)).notes)
    assert "worse than chance" in notes and "means unusual" not in notes
