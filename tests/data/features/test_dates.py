import pandas as pd
import pytest

import jaxgad
from jaxgad.data.features.dates import DateOrigin

EDGES = pd.DataFrame({"src": [1], "dst": [2]})


def graph(*opened, edges=EDGES, **schema):
    nodes = pd.DataFrame({"node": range(1, len(opened) + 1), "opened": pd.to_datetime(opened)})
    return jaxgad.read_graph(edges, nodes, schema=jaxgad.Schema(**schema))


def days(origin, graph):
    return origin(graph).numbers[:, 0].tolist()


def test_dates_count_from_the_last_edge_or_from_the_day_stated():
    january = graph("2024-01-01", "2024-01-21", edges=EDGES.assign(time="2024-01-30 23:50"))
    origin = DateOrigin.of(january)
    assert days(origin, january) == [-30, -10]
    assert days(origin, graph("2024-01-01", "2024-02-19", as_of="2024-02-29")) == [-59, -10]
    with pytest.raises(jaxgad.InputError, match="Give --as-of"):
        origin(graph("2024-01-01", "2024-02-19"))
    with pytest.raises(jaxgad.InputError, match="write it like 2024-01-31"):
        graph("2024-01-01", "2024-02-19", as_of="1/2/2024")


def test_without_either_each_connected_component_shows_how_much_time_has_passed():
    origin = DateOrigin.of(graph("1970-01-02", "1970-01-21"))
    assert days(origin, graph("1970-01-02", "1970-01-11", "1971-01-01")) == [1, 10, 20]
    assert days(origin, graph("1970-02-02", "1970-02-21", "1970-01-05")) == [1, 20, 4]
