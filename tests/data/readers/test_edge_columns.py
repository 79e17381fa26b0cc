"""Each edge column gets its role: an amount, a category, the time or none."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import jaxgad
from jaxgad import InputError, Schema

EPOCH = [1715348640, 1715435040, 1715521440]


def read(columns, **schema):
    edges = pd.DataFrame({"src": [1, 2, 3], "dst": [2, 3, 1], **columns})
    return jaxgad.read_graph(edges, schema=Schema(**schema))


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["12.5 SEK", "SEK 1,030.25", "7 SEK"], [12.5, 1030.25, 7]),
        (["R$ 12,50", "R$ 3,00", "(R$ 7,25)"], [12.5, 3, -7.25]),
        (["12.5 DR", "30.25 CR", "1,000.00Dr"], [-12.5, 30.25, -1000]),
        (["12.5 sek DR", "DR 3 SEK", "(4 SEK)"], [-12.5, -3, -4]),
        (["12,-", "3,50", "4,- €"], [12, 3.5, 4]),
        (["12000 IDR", "-IDR 300", "40 IDR"], [12000, -300, 40]),
        (["€2", "3 EUR", "(null)"], [2, 3, np.nan]),
    ],
)
def test_amounts_as_banks_write_them(texts, values):
    np.testing.assert_equal(read({"amount": texts}).amounts.numbers[:, 0], values)


def test_an_amount_that_cannot_be_read_is_never_dropped():
    with pytest.raises(InputError, match="'12 apples' is not a number"):
        read({"amount": ["12 apples", "3 pears", "1 plum"]})


@pytest.mark.parametrize(
    "columns",
    [
        {"amount": ["€2", "¥500", "€3"]},
        {"betrag": [2, 500, 3], "währung": ["EUR", "¥", "EUR"]},
        {"amount": ["€2", "¥500", "€3"], "currency": ["EUR", "¥", "EUR"]},
        {"amount": [2, 500, 3], "currency": ["EUR", "¥", "eur"]},
    ],
)
def test_currencies_are_converted_or_refused(columns):
    with pytest.raises(InputError, match=r"several currencies.*--rate"):
        read(columns)
    assert read(columns, rate={"EUR": 1, "¥": 0.01}).amounts.numbers[:, 0].tolist() == [2, 5, 3]


def test_each_amount_has_its_own_currency_column():
    columns = {"paid": [2, 500, 3], "paid_currency": ["a", "b", "a"]}
    columns |= {"received": [20, 5, 30], "received_currency": ["c", "a", "c"]}
    amounts = read(columns, rate=["a=1", "b=0.01", "c=0.1"]).amounts.numbers
    np.testing.assert_allclose(amounts, [[2, 2], [5, 5], [3, 3]])
    grouped = {name: columns[name] for name in sorted(columns, key=lambda name: "_" in name)}
    np.testing.assert_allclose(
        read(grouped, rate=["a=1", "b=.01", "c=.1"]).amounts.numbers, amounts
    )


def test_amounts_that_look_like_codes_times_or_flags():
    graph = read({"card_payment": [12, 305, 7], "amount_idr": EPOCH, "weight": [1, 0, 1]})
    assert graph.amounts.names == ("amount_idr", "card_payment", "weight")


def test_a_duration_is_no_time_of_day():
    graph = read({"time": ["1970-01-02"] * 3, "call_length": ["03:12", "45:00", "01:00"]})
    assert graph.edge_times.points.tolist() == [86400] * 3


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("From Bank", [17, 17, 17]),
        ("sorting", ["017", "027", "037"]),
        ("cc", [4000123412341234, 5100123412341234, 4000123412349999]),
        ("cc", [378282246310005, 5100123412341234, 4000123412349999]),
        ("sortcode", [120, 3050, 77]),
        ("fee_code", [3, 4, 5]),
        ("mcc", [5411, 5812, 4111]),
        ("value_date", [20240131, 20240201, 20240202]),
        ("seen", EPOCH),
    ],
)
def test_codes_and_times_are_no_amounts_unless_said(name, values):
    columns = {name: values, "time": [1, 2, 3], "card_limit": [500, 900, 700]}
    graph = read(columns)
    assert graph.amounts.names == ("card_limit",) and repr(name) in graph.notes[0]
    assert read(columns, amount=name).amounts.width == 2


@pytest.mark.parametrize(
    "columns",
    [
        {"timestamp": EPOCH, "card_expiry_date": ["2030-01-31"] * 3},
        {"eventtime": EPOCH},
        {"date": [20240510, 20240511, 20240512], "time": [134400] * 3},
        {"time": [f"2024-05-{day}T15:44:00+02:00[Europe/Berlin]" for day in (10, 11, 12)]},
        {"createdAt": np.multiply(EPOCH, 1000)},
        {"Date": ["2024-05-10", "2024-05-11", "2024-05-12"], "Time": ["13:44:00"] * 3},
        {"date": pd.to_datetime(EPOCH, unit="s").date, "clock": ["1:44 PM"] * 3},
        {"time": [f"2024-05-{day} 15:44:00 CEST" for day in (10, 11, 12)]},
        {"time": [f"2024-05-{day} 09:44 America/New_York" for day in (10, 11, 12)]},
    ],
)
def test_the_time_is_found(columns):
    graph = read(columns)
    assert datetime.fromtimestamp(EPOCH[0], UTC).strftime("%d %H:%M") == "10 13:44"
    assert (graph.edge_times.points.tolist(), graph.amounts) == (EPOCH, None)


def test_of_two_likely_times_none_is_guessed():
    graph = read({"sent_at": EPOCH, "received_at": EPOCH})
    assert graph.edge_times is None and graph.amounts is None
    assert "--time-column" in graph.notes[0]


def test_weights_relations_and_categories():
    columns = {"n": [3, 1, 2], "how": [7, 8, 7], "channel": ["Web", "web", "app"]}
    graph = read(columns | {"fraud": ["ok", "ok", "bad"]}, weight_column="n", relation_column="how")
    assert (graph.weights.tolist(), graph.relations.texts.tolist()) == ([3, 1, 2], ["7", "8", "7"])
    assert graph.edge_categories.keys() == {"relation", "channel"}
