"""Graphs of many families, without anomalies. Each draw picks its own settings too."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.random import Generator

from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.times import Times

TRAITS, PERIOD, BLEMISHED_SHARE = 8, 30.0, 0.35

Nodes = Int[np.ndarray, " chosen"]
Edges = tuple[Nodes, Nodes]
Features = Float[np.ndarray, "nodes columns"]


class Population(NamedTuple):
    """What links and features both grow from."""

    community: Int[np.ndarray, " nodes"]
    traits: Float[np.ndarray, "nodes traits"]
    activity: Float[np.ndarray, " nodes"]
    homophily: float

    def draw(self, count: int, rng: Generator, pull: np.ndarray | None = None) -> Nodes:
        weights = self.activity if pull is None else pull
        return rng.choice(len(weights), count, p=weights / weights.sum())

    def partners(self, nodes: Nodes, rng: Generator, pull: np.ndarray | None = None) -> Nodes:
        """For each node, another drawn by its pull: often from the node's own community."""
        weights = self.activity if pull is None else pull
        totals = np.r_[0, np.cumsum(weights)]
        low, high = (
            totals[self.community.searchsorted(self.community[nodes], side)]
            for side in ("left", "right")
        )
        near = totals.searchsorted(rng.uniform(low, high), "right").clip(1, len(weights)) - 1
        anywhere = self.draw(len(nodes), rng, weights)
        return np.where(rng.random(len(nodes)) < self.homophily, near, anywhere)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _senders(people: Population, degree: float, rng: Generator) -> Nodes:
    size = len(people.community)
    return np.r_[:size, people.draw(int(size * max(degree / 2 - 1, 0)), rng)]


def _communities(people: Population, degree: float, rng: Generator) -> Edges:
    src = _senders(people, degree, rng)
    return src, people.partners(src, rng)


def _hubs(people: Population, degree: float, rng: Generator) -> Edges:
    src = _senders(people, degree, rng)
    return src, people.partners(src, rng, people.activity * rng.pareto(1.2, len(people.activity)))


def _friends(people: Population, degree: float, rng: Generator) -> Edges:
    """Communities in which friends of friends meet."""
    src, dst = _communities(people, degree / 2, rng)
    for _ in range(2):
        centre, leaf = np.r_[src, dst], np.r_[dst, src]
        order = np.lexsort((rng.random(len(centre)), centre))
        meet = (np.diff(centre[order]) == 0) & (rng.random(len(order) - 1) < 0.25)
        src, dst = np.r_[src, leaf[order][:-1][meet]], np.r_[dst, leaf[order][1:][meet]]
    return src, dst


def _nearby(people: Population, degree: float, rng: Generator) -> Edges:
    """Links between nodes that are close in a few of their traits."""
    from scipy.spatial import KDTree

    places = people.traits[:, : rng.integers(2, TRAITS + 1)]
    places = places + rng.normal(0, 1.2 - people.homophily, places.shape)
    nearest = KDTree(places).query(places, min(int(1.5 * degree) + 2, len(places)))[1]
    src = _senders(people, degree, rng)
    return src, nearest[src, rng.integers(1, nearest.shape[1], len(src))]


def _bipartite(people: Population, degree: float, rng: Generator) -> Edges:
    is_item = rng.random(len(people.activity)) < log_uniform(rng, 0.05, 0.4)
    is_item[0] = True
    src = _senders(people, degree, rng)
    src = src[~is_item[src]]
    return src, people.partners(src, rng, is_item * rng.lognormal(0, 1.3, len(is_item)))


def _teams(people: Population, degree: float, rng: Generator) -> Edges:
    """Cliques that are normal, as among co-authors or the reviewers of one product."""
    size, pairs = len(people.activity), list[np.ndarray]()
    while sum(pair.shape[1] for pair in pairs) < size * degree / 2:
        members = int(np.clip(rng.lognormal(np.log(1.5 + degree**0.5), 0.5), 2, 40))
        leaders = people.draw(max(size // (10 * members), 1), rng)
        teams = people.partners(leaders.repeat(members), rng).reshape(-1, members)
        pairs.append(np.stack([teams[:, end].ravel() for end in np.triu_indices(members, 1)]))
    return tuple(np.concatenate(pairs, axis=1))


def _chains(people: Population, degree: float, rng: Generator) -> Edges:
    """Long thin trees, as coins make when they pass from one transaction to the next."""
    size = len(people.activity)
    src = _senders(people, min(degree, 3), rng)
    onward = (src + rng.geometric(log_uniform(rng, 0.05, 0.9), len(src))) % size
    return src, np.where(rng.random(len(src)) < 0.7, onward, people.partners(src, rng))


def _small_world(people: Population, degree: float, rng: Generator) -> Edges:
    size, reach = len(people.activity), max(int(degree / 2), 2)
    src = np.arange(size).repeat(reach)
    along = (src + np.tile(np.arange(1, reach + 1), size)) % size
    return src, np.where(
        rng.random(len(src)) < rng.uniform(0, 0.3), people.draw(len(src), rng), along
    )


def _layers(people: Population, degree: float, rng: Generator) -> Edges:
    """Each community sends to the next, so that neighbours differ as a rule."""
    src = _senders(people, degree, rng)
    following = (people.community[src] + 1) % (people.community.max() + 1)
    return src, people.partners(people.community.searchsorted(following), rng)


def _signals(people: Population, columns: int, rng: Generator) -> Features:
    """Standardised mixtures of the traits and the activity, with noise."""
    causes = np.c_[people.traits, rng.uniform(0, 2) * np.log(people.activity)]
    mixing = rng.standard_normal((TRAITS + 1, columns)) * (rng.random((TRAITS + 1, columns)) < 0.5)
    noise = log_uniform(rng, 0.3, 4) * rng.standard_normal((len(causes), columns))
    signals = causes @ mixing + noise
    return (signals - signals.mean(0)) / signals.std(0)


def _embeddings(people: Population, rng: Generator) -> Features:
    signals = _signals(people, int(log_uniform(rng, 4, 96)), rng)
    return signals * rng.lognormal(0, rng.uniform(0, 0.3), (len(signals), 1))


def _table(people: Population, rng: Generator) -> Features:
    """Measures, amounts, counts, flags and shares."""
    shapes: list[Callable[[np.ndarray], np.ndarray]] = [
        lambda z: z,
        lambda z: np.exp(rng.uniform(0.3, 1.5) * z),
        lambda z: rng.poisson(np.exp(rng.uniform(-2, 2) + rng.uniform(0.5, 1.3) * z.clip(max=5))),
        lambda z: z > rng.uniform(-1, 2),
        lambda z: (0.5 + rng.uniform(0.2, 0.7) * z).clip(0, 1),
    ]
    signals = _signals(people, int(log_uniform(rng, 2, 48)), rng)
    chosen = rng.choice(
        np.arange(len(shapes)), len(signals.T), p=rng.dirichlet(np.ones(len(shapes)))
    )
    return np.stack([shapes[i](z) for i, z in zip(chosen, signals.T, strict=True)], axis=1)


def _words(people: Population, rng: Generator) -> Features:
    words = int(rng.integers(250, 400))
    topics = _signals(people, words, rng) * rng.uniform(0.7, 2)
    rates = np.exp(topics) * rng.lognormal(0, 1, words)
    lengths = log_uniform(rng, 6, 60) * rng.lognormal(0, rng.uniform(0.1, 0.9), (len(rates), 1))
    counts = rng.poisson(lengths * rates / rates.sum(1, keepdims=True))
    scaling = rng.random()
    if scaling < 0.15:
        return counts / counts.sum(1, keepdims=True).clip(1)
    return counts if scaling < 0.35 else counts > 0


LINKS = {
    "communities": _communities,
    "hubs": _hubs,
    "friends": _friends,
    "nearby": _nearby,
    "bipartite": _bipartite,
    "teams": _teams,
    "chains": _chains,
    "small world": _small_world,
    "layers": _layers,
}
FEATURES: dict[str, Callable[[Population, Generator], Features]] = {
    "embeddings": _embeddings,
    "table": _table,
    "words": _words,
    "none": lambda people, rng: np.empty((len(people.activity), 0)),
}


def family_graph(nodes: int, links: str, features: str, payments: bool, rng: Generator) -> Graph:
    """A graph by the names of its `LINKS` and `FEATURES`. Payments have amounts and times."""
    shares = rng.dirichlet(np.full(int(log_uniform(rng, 2, 40)), 3.0))
    community = np.unique(np.sort(rng.choice(len(shares), nodes, p=shares)), return_inverse=True)[1]
    centres = rng.uniform(0.3, 2.5) * rng.standard_normal((len(shares), TRAITS))
    people = Population(
        community,
        centres[community] + rng.standard_normal((nodes, TRAITS)),
        rng.lognormal(0, rng.uniform(0.1, 1.4), nodes),
        rng.beta(2, 0.9),
    )
    src, dst = LINKS[links](people, log_uniform(rng, 2.5, 70), rng)
    values = _with_blemishes(FEATURES[features](people, rng).astype(np.float32), rng)
    graph = Graph(nodes=np.arange(nodes), src=src, dst=dst, columns=Columns(values))
    return _as_payments(graph, people, rng) if payments else graph


def _with_blemishes(values: Features, rng: Generator) -> Features:
    """Real tables have rows entered twice and rows left blank, and neither is fraud."""
    for blank in (False, True):
        if rng.random() < BLEMISHED_SHARE:
            rows = rng.integers(len(values), size=(2, int(log_uniform(rng, 1, len(values) / 10))))
            values[rows[0]] = np.median(values, axis=0) if blank else values[rows[1]]
    return values


def _as_payments(graph: Graph, people: Population, rng: Generator) -> Graph:
    edges = np.arange(graph.num_edges).repeat(rng.geometric(rng.uniform(0.5, 1), graph.num_edges))
    src, dst = graph.src[edges], graph.dst[edges]
    amounts = rng.lognormal(rng.uniform(0, 0.5) * people.traits[src, 0], rng.uniform(0.3, 1.5))
    lives = PERIOD * rng.beta(log_uniform(rng, 0.5, 20), 1, graph.num_nodes)
    times = rng.uniform(0, PERIOD - lives)[src] + rng.uniform(0, lives[src])
    columns = Columns.named({"amount": amounts}, len(src))
    return replace(graph, src=src, dst=dst, amounts=columns, edge_times=Times(times))
