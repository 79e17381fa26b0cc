"""Features and reasons of events, against plain counts in the table."""

import re

import numpy as np
import pandas as pd
import pytest

import jaxgad
from jaxgad.data.graph.events import TICKS

COLUMNS = ["payer", "payee", "device"]
SCHEMA = jaxgad.Schema(entities=["payer:account", "payee:account", "device"], label_delay="2d")
COUNT = 500


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    payer, minutes = rng.integers(25, size=COUNT), np.sort(rng.integers(600, size=COUNT)) * 61
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"),
            "payer": payer,
            "payee": rng.integers(25, size=COUNT),
            "device": pd.Series(rng.integers(60, size=COUNT)).mask(rng.random(COUNT) < 0.2),
            "channel": rng.choice(["web", "app"], COUNT),
            "amount": rng.lognormal(4, 1, COUNT).round(2),
            "label": (rng.random(COUNT) < np.where(payer < 4, 0.8, 0.05)).astype(int),
        }
    )


@pytest.fixture(scope="module")
def result(table, scout):
    shown = np.where(np.arange(COUNT) < 300, table.label, -1)
    return scout.score(jaxgad.read_graph(table.drop(columns="label"), schema=SCHEMA), shown)


def earlier(table, row, column, entity):
    return table[(table.time < table.time[row]) & (table[column] == entity)]


def known(table, row, column, entity):
    """An account has its labels whichever side it was on."""
    sides = ["device"] if column == "device" else ["payer", "payee"]
    is_known = (table.time + pd.Timedelta("2D") < table.time[row]) & (table.index < 300)
    return table.label[is_known & table[sides].eq(entity).any(axis=1)]


def geometric_mean(amounts):
    return np.exp(np.log(amounts).mean())


def test_the_facts_are_counts_of_earlier_rows(table, result):
    features, rows = result.detector.features(result.graph), np.arange(0, COUNT, 13)
    windows = [pd.Timedelta(seconds=each / TICKS) for each in features.history.layout.windows]
    assert windows == list(map(pd.Timedelta, ["10min", "1D", "3D"]))
    topics = set()
    for group in features.groups(rows):
        for place, row in enumerate(rows if group.facts and group.entity >= 0 else ()):
            column, facts = (
                COLUMNS[group.entity],
                {k: v[..., place] for k, v in group.facts.items()},
            )
            event = table.loc[row]
            own = earlier(table, row, column, event[column])
            if group.topic == "pace":
                recent = [(own.time >= event.time - window).sum() for window in windows]
                assert facts["counts"].tolist() == [len(own), *recent]
            elif group.topic == "amount" and len(own):
                usual = np.exp(facts["usual"]) / 200
                assert usual == pytest.approx(geometric_mean(own.amount), rel=1e-3)
            elif group.topic == "partners":
                other = COLUMNS[group.other]
                assert facts["together"] == (own[other] == event[other]).sum()
                assert facts["partners"][0] == own[other].nunique()
            elif group.topic == "cases":
                labels = known(table, row, column, event[column])
                assert (facts["cases"], facts["cleared"]) == (labels.sum(), (1 - labels).sum())
            elif group.topic == "flow":
                assert facts["counts"][0] == len(
                    earlier(table, row, COLUMNS[group.other], event[column])
                )
                back = earlier(table, row, "payer", event.payee)
                assert facts["returns"] == (back.payee == event.payer).sum()
            topics.add(group.topic)
    assert topics >= {"pace", "amount", "partners", "cases", "flow"}


def check(table, row, reason):
    event, text = table.loc[row], reason.text
    column, entity = (*reason.columns, None)[0], (*reason.counterparties, None)[0]
    if reason.kind == "burst":
        times = earlier(table, row, column, entity).time
        if window := re.search(r" within (\d+ \w+) ", text):
            times = times[times >= event.time - pd.Timedelta(window[1])]
        assert reason.value == len(times)
        assert re.match(rf"the ({len(times) + 1}\w\w|first) event of {column} {entity}\b", text)
    elif reason.kind == "amounts":
        whose = re.search(r"of (\w+) \d+$", text)
        own = earlier(table, row, whose[1], entity) if whose else table[table.time < event.time]
        assert reason.value == pytest.approx(event.amount)
        assert reason.usual == pytest.approx(geometric_mean(own.amount), rel=1e-3)
    elif reason.kind == "counterparties":
        others = earlier(table, row, column, entity)[reason.columns[1]].dropna()
        assert reason.value == others.nunique()
        own = event[reason.columns[1]]
        assert ("is new" in text) == (pd.notna(own) and own not in set(others))
    elif reason.kind == "case":
        if link := re.search(r"shares an event with (\w+) (\d+)", text):
            assert int(link[2]) in set(earlier(table, row, column, entity)[link[1]])
            column, entity = link[1], int(link[2])
        assert reason.value == known(table, row, column, entity).sum() > 0
        assert f"{reason.value} confirmed case" in text
    elif reason.kind == "flow":
        own = earlier(table, row, re.search(r"was the (\w+)", text)[1], entity)
        if reason.value is None:
            last = own.amount[own.time == own.time.max()]
            assert np.abs(np.log(last / event.amount)).min() < 0.051
        else:
            assert reason.value == len(own)
    elif reason.kind == "ring":
        past, reached = table[table.time < event.time], {event.payee}
        for _ in range(reason.value - 1):
            reached = set(past.payee[past.payer.isin(reached)])
        assert event.payer in reached
    elif reason.kind == "hour":
        assert reason.value == event.time.hour
    elif text.endswith("is blank"):
        assert pd.isna(event[column])
    elif reason.kind == "category":
        assert reason.value == str(event[column])
    elif reason.kind != "none":
        assert reason.value == pytest.approx(event[column])


def test_every_figure_in_a_reason_is_true_of_the_table(table, result, monkeypatch):
    monkeypatch.setattr("jaxgad.triage.explanation.MOST_REASONS", 99)
    monkeypatch.setattr("jaxgad.triage.explanation.WORTH_TELLING", 0)
    monkeypatch.setattr("jaxgad.triage.explanation.LEAST_EFFECT", 0)
    explained, kinds = jaxgad.explain(result, 60), set()
    for row, reasons in zip(explained.queue, explained.reasons, strict=False):
        for reason in reasons:
            check(table, row, reason)
            kinds.add(reason.kind)
    assert kinds >= {"burst", "amounts", "counterparties", "case", "flow", "ring", "hour", "column"}


def test_money_that_passes_through_and_returns_tops_the_list(scout):
    rng, count = np.random.default_rng(0), 3000
    table = pd.DataFrame(
        {
            "time": np.arange(count) * 10,
            "payer": rng.integers(300, size=count),
            "payee": rng.integers(300, size=count),
            "amount": rng.lognormal(4, 0.7, count).round(2),
        }
    )
    table.loc[2000:2002, ["payer", "payee"]] = [[1, 2], [2, 3], [3, 1]]
    table.loc[2000:2002, "amount"] = [90, 89.5, 89]
    graph = jaxgad.read_graph(table, schema=jaxgad.Schema(entities=SCHEMA.entities[:2]))
    result = jaxgad.explain(scout.score(graph), 15)
    reasons = result.reasons[result.queue.tolist().index(2002)]
    assert "closes a circle of 3 events through payer 3" in map(str, reasons)


def test_alerts_that_share_an_entity_form_a_group(table, result):
    flagged = result.with_alerts(8)
    groups, rows = flagged.groups(), np.flatnonzero(flagged.flags)
    group_of = {row: place for place, group in enumerate(groups) for row in group}
    entities = {
        row: {table.payer[row], table.payee[row], *(-1 - table.device[[row]].dropna())}
        for row in rows
    }
    shared = [(a, b) for a in rows for b in rows if a < b and entities[a] & entities[b]]
    assert shared and all(group_of[a] == group_of[b] for a, b in shared)
    assert set(group_of) == {row for pair in shared for row in pair}
