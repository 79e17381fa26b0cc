from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgad
from jaxgad import InputError, Schema

MOMENT = datetime(2024, 3, 15, 18, 30, tzinfo=UTC)


def seconds(*times, **schema):
    edges = pd.DataFrame({"src": 0, "dst": 1, "time": list(times)})
    return jaxgad.read_graph(edges, schema=Schema(**schema)).edge_times.points.tolist()


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-15 18:30",
        "2024-03-15T18:30:00.000Z",
        "2024-03-15 18:30:00 UTC",
        "2024-03-16T00:00:00+05:30",
        "2024/3/15 13:30 -0500",
        "15.03.2024 18:30",
        "15/03/24 18:30:00",
        "3/15/2024 6:30 PM",
        "March 15, 2024 6:30pm",
        "15-Mar-2024 18:30",
        "Fri, 15 Mar 2024 18:30:00 GMT",
        "Fri Mar 15 18:30:00 2024",
        "20240315T183000Z",
        20240315183000,
        45366.7708333333,
        1710527400,
        "1710527400000",
        MOMENT,
        MOMENT.astimezone(timezone(timedelta(hours=9))),
    ],
    ids=str,
)
def test_spellings_of_one_moment(time):
    assert seconds(time) == [MOMENT.timestamp()]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "03/04/2024"], "day or the month first.*--date-order"),
        (["13/02/2024", "02/13/2024"], "'02/13/2024' is not a date"),
        (["2024-13-02"], "is not a date"),
        (["2024-03-15 18:30 IST"], "time zone as an offset"),
        (["2024-03-15 18:30+01:00", "2024-03-15 18:30"], "has no time zone"),
        ([1710527400, 1710527401, 1710527400000], "is not in epoch s"),
        (["soon", "later"], "neither a date nor a number"),
    ],
)
def test_doubtful_times_are_refused(times, message):
    with pytest.raises(InputError, match=message):
        seconds(*times)


def test_day_order_comes_from_other_rows_or_an_option():
    february = datetime(2024, 2, 1, tzinfo=UTC).timestamp()
    assert seconds("01/02/2024", "13/02/2024")[0] == february
    assert seconds("02/01/2024", date_order="mdy") == [february]


def test_small_numbers_are_steps_unless_given_a_unit():
    assert seconds(1, 49) == [1, 49]
    assert seconds(1, 49, time_unit="days") == pytest.approx([86400, 49 * 86400])


@given(
    st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2200, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]),
    st.integers(-11 * 4, 13 * 4),
)
def test_any_moment_in_any_zone_comes_back(moments, layout, quarters):
    zone = timezone(timedelta(minutes=15 * quarters))
    moments = [moment.replace(microsecond=0, tzinfo=zone) for moment in moments]
    texts = [moment.strftime(layout + " %z") for moment in moments]
    assert seconds(*texts, date_order="dmy") == [moment.timestamp() for moment in moments]
