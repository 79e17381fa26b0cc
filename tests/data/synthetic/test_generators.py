import numpy as np
import pytest

import jaxgad
from jaxgad.data.synthetic.curriculum import replanted_graph
from jaxgad.data.synthetic.families import FEATURES, LINKS, family_graph
from jaxgad.data.synthetic.kinds import KINDS, plant


def ends(graph):
    return np.bincount(np.r_[graph.src, graph.dst], minlength=graph.num_nodes)


@pytest.mark.parametrize("links", LINKS)
def test_every_family_links_most_of_its_nodes(links):
    for seed, features in enumerate(FEATURES):
        graph = family_graph(500, links, features, seed == 0, np.random.default_rng(seed))
        assert (graph.degrees > 0).mean() > 0.5
        assert np.isfinite(graph.features).all()


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_changes_its_own_nodes_and_not_its_input(kind):
    clean = family_graph(500, "communities", "embeddings", True, np.random.default_rng(0))
    before = clean.features.copy(), clean.src.copy(), clean.amounts.numbers.copy()
    planted = plant(clean, [[kind]], 0.05, np.random.default_rng(1))
    relinked = (planted.neighbours != clean.neighbours).sum(axis=1) > 0
    changed = relinked | (planted.features != clean.features).any(1)
    assert planted.labels.sum() == 25
    assert changed[planted.labels == 1].mean() > 0.7
    assert all(map(np.array_equal, before, (clean.features, clean.src, clean.amounts.numbers)))
    if kind == "rewiring":
        assert np.array_equal(ends(planted), ends(clean))


def test_a_replanted_piece_holds_none_of_the_known_anomalies():
    graph = jaxgad.read_graph("demo")
    graph.features[graph.labels == 1] = 1e6
    for seed in range(3):
        assert replanted_graph(graph, np.random.default_rng(seed)).features.max() < 1e4
