"""Graphs of communities whose members resemble each other and mostly link to each other."""

import numpy as np

from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import Graph
from jaxgad.data.synthetic.injection import inject_anomalies

WITHIN_COMMUNITY, NOISE = 0.95, 0.5


def community_graph(
    nodes: int = 2000,
    *,
    features: int = 32,
    communities: int = 8,
    degree: int = 8,
    seed: int = 0,
    population: int = 0,
) -> Graph:
    """A graph without anomalies. Graphs of one `population` share their communities' traits."""
    traits = np.random.default_rng([population, 1]).standard_normal((communities, features))
    rng = np.random.default_rng(seed)
    community = np.sort(rng.integers(communities, size=nodes))
    first, size = np.searchsorted(community, community), np.bincount(community)[community]
    src = rng.permutation(np.arange(nodes * degree // 2) % nodes)
    dst = np.where(
        rng.random(len(src)) < WITHIN_COMMUNITY,
        first[src] + rng.integers(size[src]),
        rng.integers(nodes, size=len(src)),
    )
    values = traits[community] + NOISE * rng.standard_normal((nodes, features))
    return Graph(
        nodes=np.arange(nodes),
        src=src,
        dst=dst,
        columns=Columns(values.astype(np.float32)),
        numbered=True,
    )


def demo_graph() -> Graph:
    """The graph that the name "demo" stands for."""
    return inject_anomalies(community_graph(), cliques=3)
