from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgad
from jaxgad.methods.reference import quantiles_of
from jaxgad.triage.alerts import threshold_for_count, threshold_for_rate


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=20), st.integers(0, 25))
def test_as_many_alerts_as_fit_without_splitting_a_tie(values, count):
    scores = np.array(values, np.float32)
    possible = [0] + [(scores >= value).sum() for value in values]
    flagged = (scores > threshold_for_count(scores, count)).sum()
    assert flagged == max(size for size in possible if size <= count)


@pytest.mark.parametrize(("normals", "rate"), [(100, 0.01), (40, 0.05), (300, 0.1)])
def test_new_normals_exceed_a_threshold_at_the_rate_asked(normals, rate):
    rng = np.random.default_rng(0)
    rates = [
        1 - threshold_for_rate(rng.random(2000), rng.random(normals), rate) for _ in range(500)
    ]
    assert 0.85 * rate < np.mean(rates) < 1.1 * rate


@given(st.lists(st.integers(-3, 3), min_size=10, max_size=40), st.floats(0.1, 1))
def test_ties_never_flag_more_known_normals_than_the_rate_allows(values, rate):
    scores = np.array(values, np.float32)
    assert (scores > np.float64(threshold_for_rate(scores, scores, rate))).mean() <= rate + 1e-9


def test_drift_is_the_kolmogorov_smirnov_distance(scout, small):
    rng = np.random.default_rng(0)
    reference = replace(
        scout.fit(small).reference, quantiles=quantiles_of(rng.random(5000)), rows=5000
    )
    assert not reference.drift(rng.random(5000))[1]
    distance, notable = reference.drift(rng.random(5000) + 0.3)
    assert notable
    assert abs(distance - 0.3) < 0.03


# Labels that the features hardly tell, so that a fit can only learn them by heart.
RNG = np.random.default_rng(0)
NOISY = replace(
    jaxgad.community_graph(4000, features=8), labels=(RNG.random(4000) < 0.1).astype(np.int8)
)


@pytest.mark.parametrize("method", ["scout", "arc"])
def test_the_rate_holds_on_normals_that_were_not_shown(method, request):
    budget, rates = jaxgad.Budget(normals=200, anomalies=100), []
    for seed in range(6):
        shown, judged = budget.draw(NOISY, seed)
        result = request.getfixturevalue(method).score(NOISY, shown, seed)
        rates.append(result.with_alerts(false_positive_rate=0.05).flags[judged == 0].mean())
    # One draw's rate varies by 0.015, and thresholds lean to too few alerts.
    assert 0.02 < np.mean(rates) < 0.065


def test_a_large_tie_at_the_cut_is_not_flagged(scout):
    # Two in five nodes have no edge and no feature, and are the likeliest to be anomalous.
    linked = jaxgad.community_graph(1200)
    labels = np.random.default_rng(0).random(2000) < np.where(np.arange(2000) < 1200, 0.03, 0.3)
    graph = jaxgad.from_arrays(edges=[linked.src, linked.dst], labels=labels)
    for share in (0.3, 0.98):
        shown, judged = jaxgad.Budget(train_share=share).draw(graph, 0)
        flags = scout.score(graph, shown).with_alerts(false_positive_rate=0.1).flags
        assert flags[judged == 0].mean() < 0.2


def test_a_saved_model_keeps_the_rate_and_does_not_trust_the_labels_that_it_learned(
    scout, tmp_path
):
    shown, judged = jaxgad.Budget(normals=200, anomalies=100).draw(NOISY, 0)
    fresh = scout.score(NOISY, shown).with_alerts(false_positive_rate=0.05)
    scout.fit(NOISY, shown).save(tmp_path)
    for labels in (None, shown):
        later = jaxgad.load(tmp_path).score(NOISY, labels).with_alerts(false_positive_rate=0.05)
        assert later.flags[shown < 0].tolist() == fresh.flags[shown < 0].tolist()
    later = jaxgad.load(tmp_path).score(NOISY, judged).with_alerts(false_positive_rate=0.05)
    assert (later.scores[judged == 0] > later.detector.threshold).sum() == int(
        0.05 * (judged == 0).sum()
    )


def test_the_same_labels_set_a_new_threshold_when_all_scores_have_risen(scout):
    edges, nodes = jaxgad.payment_tables(1500, frauds=30)
    graph = jaxgad.read_graph(edges, nodes)
    shown, judged = jaxgad.Budget(normals=500, anomalies=10).draw(graph, 0)
    dearer = jaxgad.read_graph(edges.assign(amount=4 * edges.amount), nodes)
    result = scout.fit(graph, shown).score(dearer, shown).with_alerts(false_positive_rate=0.04)
    assert 0.02 < result.flags[judged == 0].mean() < 0.08


def test_tgtod_sets_a_rate_on_its_validation_normals_alone():
    edges, nodes = jaxgad.payment_tables(300, frauds=15)
    config = jaxgad.TGTODConfig(width=8, clusters=1, epochs=2)
    result = jaxgad.TGTOD(config).score(jaxgad.read_graph(edges, nodes), nodes.label.to_numpy())
    with pytest.raises(jaxgad.InputError, match=r"at least 100 known .* there are 57"):
        result.with_alerts(false_positive_rate=0.01)


def test_a_format_1_model_promises_no_rate_from_the_normals_that_it_learned():
    folder = Path(__file__).parents[1] / "fixtures" / "format-1"
    result = jaxgad.load(folder / "scout-labelled").score(jaxgad.read_graph(folder))
    with pytest.raises(jaxgad.InputError, match="with held-out scores, and there are 0"):
        result.with_alerts(false_positive_rate=0.1)


def test_the_rate_holds_on_a_real_graph(scout, data):
    graph = jaxgad.read_graph(data / "train" / "yelpchi.mat")
    shown, judged = jaxgad.Budget(normals=500, anomalies=100).draw(graph, 0)
    flags = scout.score(graph, shown).with_alerts(false_positive_rate=0.05).flags
    assert 0.03 < flags[judged == 0].mean() < 0.075
