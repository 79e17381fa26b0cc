"""No score sees the future, and a table scores the same however it is cut into files."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxgad

PAST, ALL = 600, 1500
SCHEMA = jaxgad.Schema(entities=["payer:account", "payee:account", "device"], event="id")
few_examples = settings(max_examples=8)


@cache
def transfers(seed):
    """Few accounts, blanks, debits, and many events in one instant."""
    rng = np.random.default_rng(seed)
    payer = rng.integers(60, size=ALL)
    hours = np.sort(np.r_[rng.integers(240, size=PAST), rng.integers(240, 1200, size=ALL - PAST)])
    table = pd.DataFrame(
        {
            "id": [f"t{row}" for row in range(ALL)],
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
            "payer": payer,
            "payee": rng.integers(60, size=ALL),
            "device": pd.Series(rng.integers(90, size=ALL), dtype=str).mask(rng.random(ALL) < 0.3),
            "channel": rng.choice(["web", "app", "7"], ALL),
            "amount": rng.choice([1, -5.5, np.nan, *rng.lognormal(3, 1, 20).round(2)], ALL),
        }
    )
    labels = pd.Series((rng.random(ALL) < np.where(payer < 6, 0.7, 0.03)).astype(int), table.id)
    return table, labels


def score(table, labels):
    return jaxgad.Scout.pretrained().score(jaxgad.read_graph(table, schema=SCHEMA), labels)


@cache
def whole(seed, taught=True):
    table, labels = transfers(seed)
    return score(table, labels[:PAST] if taught else None).scores


@cache
def fitted(seed, taught=True):
    table, labels = transfers(seed)
    return score(table[:PAST], labels[:PAST] if taught else None).detector


@few_examples
@given(st.integers(0, 1), st.integers(PAST, ALL - 1), st.booleans())
def test_appending_later_events_changes_no_earlier_score(seed, end, taught):
    table, labels = transfers(seed)
    shorter = score(table[:end], labels[:PAST] if taught else None).scores
    assert shorter.std() > 0.1
    np.testing.assert_allclose(shorter, whole(seed, taught)[:end], atol=1e-5)


@few_examples
@given(st.integers(0, 1), st.sets(st.integers(PAST + 1, ALL - 1), max_size=6), st.booleans())
def test_a_saved_model_scores_each_file_as_within_the_whole(tmp_path_factory, seed, cuts, taught):
    table, folder, model = (
        transfers(seed)[0],
        tmp_path_factory.mktemp("model"),
        fitted(seed, taught),
    )
    for rows in np.split(np.arange(PAST, ALL), [cut - PAST for cut in sorted(cuts)]):
        result = model.score(table.iloc[rows])
        np.testing.assert_allclose(result.scores, whole(seed, taught)[rows], atol=1e-5)
        result.detector.save(folder)
        model = jaxgad.load(folder)
    assert model.state.history.size < PAST  # The older events have become totals.


def test_events_one_at_a_time_score_as_within_the_whole():
    model, scores = fitted(0), []
    for event in transfers(0)[0][PAST : PAST + 300].to_dict("records"):
        result = model.score(event)
        model = result.detector
        scores.append(result.scores.item())
    np.testing.assert_allclose(scores, whole(0)[PAST : PAST + 300], atol=1e-5)


def test_the_order_of_the_rows_does_not_matter():
    table, labels = transfers(0)
    shuffled = table.sample(frac=1, random_state=0)
    found = score(shuffled, labels[:PAST]).scores
    np.testing.assert_allclose(found, whole(0)[shuffled.index], atol=1e-5)


def test_a_label_counts_only_after_it_became_known():
    table, _ = transfers(0)
    later, case = table[PAST:], table.iloc[PAST]
    known_at = case.time + pd.Timedelta("100h")
    label = pd.DataFrame({"id": [case.id], "label": 1, "known_at": known_at})
    changed = fitted(0).update(later, label).score(later).scores != fitted(0).score(later).scores
    is_its_own = later.payer.eq(case.payer).to_numpy()
    assert not changed[later.time <= known_at].any()
    assert changed[is_its_own & (later.time > known_at)].all()


@pytest.mark.parametrize("delay", [None, "3d"])
def test_a_late_label_gives_the_scores_that_an_early_one_would(delay):
    table, labels = transfers(0)
    first, second, given = table[PAST:800], table[800:900], labels[PAST:800]
    model = fitted(0)
    early = model.update(model.read(first, label_delay=delay), given).score(second).scores
    without = model.score(first).detector
    late = without.update(model.read(second, label_delay=delay), given).score(second).scores
    np.testing.assert_allclose(late, early, atol=1e-5)
    assert np.abs(late - without.score(second).scores).max() > 0.1


def test_overturned_labels_become_totals_too(tmp_path):
    table, labels = transfers(0)
    revised = pd.DataFrame({"label": 1 - labels[:50], "known_at": table.time[100]}).reset_index()
    model = fitted(0).update(table[PAST:1400], revised)
    model.save(tmp_path)
    saved = jaxgad.load(tmp_path)
    assert saved.state.history.start > model.state.history.start
    np.testing.assert_allclose(
        saved.score(table[1400:]).scores, model.rescore(table[1400:]), atol=1e-5
    )


@pytest.mark.parametrize("is_timed", [True, False])
def test_shuffled_labels_teach_nothing(is_timed):
    table = jaxgad.card_payments(6000)
    labels = (np.random.default_rng(0).random(6000) < 0.2).astype(int)
    table = table.drop(columns=["label"] + ["time"] * (not is_timed))
    graph = jaxgad.read_graph(table, schema=jaxgad.Schema(entities=["user", "card", "merchant"]))
    shown = np.where(np.arange(6000) < 3000, labels, -1)
    scores = jaxgad.Scout.pretrained().score(graph, shown).scores
    assert jaxgad.measure(scores[3000:], labels[3000:]).auroc == pytest.approx(0.5, abs=0.04)
