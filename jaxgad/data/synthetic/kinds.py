"""Kinds of anomaly. Each turns some nodes of a graph with dense features into anomalies."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import Graph
from jaxgad.data.synthetic.families import Nodes, log_uniform
from jaxgad.data.synthetic.injection import add_edges, swap_features

Kind = Callable[[Graph, Nodes, Generator], Graph]


def _groups(nodes: Nodes, size: float) -> list[Nodes]:
    return np.array_split(nodes, max(round(len(nodes) / size), 1))


def _rings(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """Groups that are fully or densely linked."""
    groups = _groups(nodes, rng.uniform(7, 22))
    src, dst = np.concatenate([g[np.stack(np.triu_indices(len(g), 1))] for g in groups], axis=1)
    kept = rng.random(len(src)) < min(rng.uniform(0.4, 1.8), 1)
    return add_edges(graph, src[kept], dst[kept], rng)


def _camouflage(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """Groups that boost the same few targets, and hide among the followers of popular nodes."""
    for group in _groups(nodes, rng.uniform(10, 40)):
        targets = rng.integers(graph.num_nodes, size=rng.integers(4, 16))
        src = group.repeat(len(targets))
        boosts = rng.random(len(src)) < 0.7
        dst = np.where(boosts, np.tile(targets, len(group)), rng.choice(graph.dst, len(src)))
        graph = add_edges(graph, src, dst, rng)
    return graph


def _spam(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """Many edges to or from strangers."""
    usual = 2 * graph.num_edges / graph.num_nodes
    own = nodes.repeat(rng.poisson(3 + usual * log_uniform(rng, 0.3, 3), len(nodes)))
    others = rng.integers(graph.num_nodes, size=len(own))
    src, dst = (own, others) if rng.random() < 0.6 else (others, own)
    return add_edges(graph, src, dst, rng)


def _rewiring(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """The nodes trade neighbours among themselves, and every degree stays as it was."""
    ends = np.r_[graph.src, graph.dst]
    moved = np.isin(ends, nodes) & (rng.random(len(ends)) < rng.uniform(0.6, 1.3))
    ends[moved] = rng.permutation(ends[moved])
    return replace(graph, src=ends[: graph.num_edges], dst=ends[graph.num_edges :])


def _without_their_edges(graph: Graph, nodes: Nodes, spared: np.ndarray) -> Graph:
    theirs = np.isin(graph.src, nodes) | np.isin(graph.dst, nodes)
    return graph.with_edges(np.flatnonzero(~theirs | spared))


def _low_activity(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """Throwaway accounts: a few edges, to whoever is there."""
    src = nodes.repeat(rng.geometric(rng.uniform(0.2, 0.9), len(nodes)))
    linked = add_edges(graph, src, rng.choice(graph.dst, len(src)), rng)
    return _without_their_edges(linked, nodes, np.arange(linked.num_edges) >= graph.num_edges)


def _isolation(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """Accounts with odd features that deal with hardly anyone."""
    spared = rng.random(graph.num_edges) < rng.uniform(0, 0.2)
    return _shift(_without_their_edges(graph, nodes, spared), nodes, rng)


def _some_columns(graph: Graph, share: float, rng: Generator) -> np.ndarray:
    width = graph.columns.width
    return rng.permutation(width)[: max(round(share * width), 1)]


def _shift(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """A cluster that shares a tail of some columns, within the values that occur."""
    values, depth = graph.features.copy(), log_uniform(rng, 0.01, 0.3)
    for column in _some_columns(graph, log_uniform(rng, 0.08, 0.6), rng):
        ordered = np.sort(values[:, column])[:: -1 if rng.random() < 0.7 else 1]
        places = (rng.exponential(depth, len(nodes)) % 1 * len(ordered)).astype(int)
        values[nodes, column] = ordered[places]
    return replace(graph, columns=Columns(values))


def _outliers(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """Each node is far out in a few columns of its own."""
    values, spread = graph.features.copy(), graph.features.std(0)
    share, size = log_uniform(rng, 0.03, 0.5), log_uniform(rng, 2.5, 10)
    for node in nodes:
        columns = _some_columns(graph, share, rng)
        values[node, columns] += size * spread[columns] * rng.lognormal(0, 0.4, len(columns))
    return replace(graph, columns=Columns(values))


def _swaps(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    return swap_features(graph, nodes, int(rng.choice([3, 20, 50, 50])), rng)


def _bursts(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """A rush of large payments within a short time."""
    rushed = _spam(graph, nodes, rng)
    assert rushed.edge_times is not None and rushed.amounts is not None
    new, times = slice(graph.num_edges, None), rushed.edge_times.values
    own = np.where(np.isin(rushed.src[new], nodes), rushed.src[new], rushed.dst[new])
    starts = rng.choice(times, graph.num_nodes)
    times[new] = starts[own] + rng.uniform(
        0, np.ptp(times) * log_uniform(rng, 1e-3, 0.05), len(own)
    )
    rushed.amounts.numbers[new] *= log_uniform(rng, 1, 30)
    return rushed


def _structuring(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """Small groups that pass money around in a cycle or through one member, again and again."""
    groups, fan = _groups(nodes, rng.uniform(3, 12)), rng.random() < 0.5
    src = np.concatenate(groups)
    dst = np.concatenate([np.full(len(g), g[0]) if fan else np.roll(g, 1) for g in groups])
    times = 1 + rng.poisson(log_uniform(rng, 1, 15), len(src))
    return add_edges(graph, src.repeat(times), dst.repeat(times), rng)


def _clones(graph: Graph, nodes: Nodes, rng: Generator) -> Graph:
    """Accounts made from one template."""
    donors = np.arange(graph.num_nodes)
    for group in _groups(nodes, rng.uniform(4, 30)):
        donors[group] = group[0]
    return replace(graph, columns=graph.columns.take(donors))


KINDS: dict[str, Kind] = {
    "rings": _rings,
    "camouflage": _camouflage,
    "spam": _spam,
    "rewiring": _rewiring,
    "low activity": _low_activity,
    "isolation": _isolation,
    "shift": _shift,
    "outliers": _outliers,
    "swaps": _swaps,
    "clones": _clones,
    "bursts": _bursts,
    "structuring": _structuring,
}


def possible_kinds(graph: Graph) -> list[str]:
    """The kinds that would leave a trace in this graph."""
    impossible = set()
    if not graph.columns.width:
        impossible |= {"rewiring", "shift", "outliers", "swaps", "clones"}
    if graph.edge_times is None or graph.amounts is None:
        impossible |= {"bursts", "structuring"}
    return [kind for kind in KINDS if kind not in impossible]


def plant(graph: Graph, groups: Sequence[Sequence[str]], rate: float, rng: Generator) -> Graph:
    """The graph with the share `rate` of its nodes anomalous. Each group takes all its kinds."""
    chosen = rng.permutation(graph.num_nodes)[: max(int(rate * graph.num_nodes), 8 * len(groups))]
    for kinds, nodes in zip(groups, np.array_split(chosen, len(groups)), strict=True):
        for kind in kinds:
            graph = KINDS[kind](graph, nodes, rng)
    return replace(graph, labels=np.isin(np.arange(graph.num_nodes), chosen).astype(np.int8))


def label_by_rule(graph: Graph, rate: float, rng: Generator) -> Graph:
    """Anomalies that are not unusual: a noisy rule on features and degrees picks them.

    Real fraud is often like this, and only labels can reveal it.
    """
    from scipy.stats import rankdata

    own = np.c_[graph.features, graph.degrees, graph.degrees]
    picked = own[:, rng.integers(own.shape[1], size=int(log_uniform(rng, 2, 24)))]
    if rng.random() < 0.5:
        picked = np.c_[picked, graph.neighbours @ picked / graph.degrees.clip(1)[:, None]]
    ranks = rankdata(picked, axis=0) / graph.num_nodes - 0.5
    if rng.random() < 0.5:
        risk = ranks @ rng.laplace(size=ranks.shape[1])
    else:
        modes = ranks[rng.integers(graph.num_nodes, size=rng.integers(1, 4))]
        risk = -np.linalg.norm(ranks[:, None] - modes, axis=2).min(1)
    risk += rng.logistic(0, log_uniform(rng, 0.05, 1) * risk.std() + 1e-9, len(risk))
    return replace(graph, labels=(risk > np.quantile(risk, 1 - rate)).astype(np.int8))
