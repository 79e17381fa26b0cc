import numpy as np
import pytest
import scipy.sparse as sp

import jaxgad

CLEAN = jaxgad.community_graph(200, features=4)


def test_cliques_are_complete_and_leave_features_alone():
    graph = jaxgad.inject_anomalies(CLEAN, cliques=1, clique_size=6, swaps=0)
    members = np.flatnonzero(graph.labels)
    assert graph.neighbours[members][:, members].sum() == 6 * 5
    assert np.array_equal(graph.features, CLEAN.features)


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
def test_a_swap_takes_the_farthest_candidate(store):
    clean = jaxgad.from_arrays(edges=[CLEAN.src, CLEAN.dst], features=store(CLEAN.features))
    graph = jaxgad.inject_anomalies(clean, cliques=0, swaps=5, candidates=200)
    expected = CLEAN.features.copy()
    for node in np.flatnonzero(graph.labels):
        expected[node] = CLEAN.features[np.square(CLEAN.features - expected[node]).sum(1).argmax()]
    assert graph.labels.sum() == 5
    assert np.array_equal(sp.csr_array(graph.features).toarray(), expected)
    assert np.array_equal(sp.csr_array(clean.features).toarray(), CLEAN.features)


def test_too_many_anomalies_are_refused():
    with pytest.raises(jaxgad.InputError, match="300 anomalies among 200"):
        jaxgad.inject_anomalies(CLEAN, cliques=10)
