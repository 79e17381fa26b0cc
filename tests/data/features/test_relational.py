"""The relational profile against pandas and NetworkX."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxgad
from jaxgad.data.features import relational

EDGES = jaxgad.payment_tables(200, frauds=5)[0].query("src != dst")
EDGES = pd.concat(
    [EDGES, EDGES[:40].rename(columns={"src": "dst", "dst": "src"})], ignore_index=True
)


@pytest.fixture(scope="module")
def profile():
    graph = jaxgad.with_relational_profile(jaxgad.read_graph(EDGES))
    return pd.DataFrame(graph.features, graph.nodes, graph.columns.names)


def assert_column(profile, name, expected):
    assert_allclose(profile[name], pd.Series(expected).reindex(profile.index), rtol=1e-4, atol=1e-4)


def test_amounts(profile):
    logs = np.arcsinh(EDGES.amount / EDGES.amount.median() / relational.LEAST_AMOUNT)
    assert_column(profile, "edges: out amount spread", logs.groupby(EDGES.src).std(ddof=0))
    assert_column(profile, "edges: most in amount", logs.groupby(EDGES.dst).max())
    gaps = logs - logs.groupby(EDGES.dst).transform("mean")
    assert_column(
        profile, "edges: out amount over the counterparty's", gaps.groupby(EDGES.src).mean()
    )


def test_times(profile):
    phases = ((EDGES.time - EDGES.time.min()) / np.ptp(EDGES.time)).sort_values()
    by_source = phases.groupby(EDGES.src)
    assert_column(profile, "edges: last out", by_source.max())
    assert_column(
        profile,
        "edges: least out gap",
        np.arcsinh(by_source.diff().groupby(EDGES.src).min() / relational.SHORTEST_TIME),
    )


def test_directions_and_means(profile):
    graph = nx.from_pandas_edgelist(EDGES, "src", "dst", create_using=nx.DiGraph)
    both = {
        n: len(set(graph.pred[n]) & set(graph.succ[n])) / len({*graph.pred[n], *graph.succ[n]})
        for n in graph
    }
    assert_column(profile, "edges: reciprocity", both)
    links = graph.to_undirected()
    assert_column(
        profile,
        "reciprocity, one step away",
        {n: np.mean([both[m] for m in links[n]]) for n in graph},
    )
    ranks = pd.Series(nx.pagerank(graph))[profile.index]
    assert np.corrcoef(np.exp(profile["edges: out PageRank"]), ranks)[0, 1] > 0.99
