"""Random labelled graphs to pretrain on: a family, or a piece of a real graph, with anomalies."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.sparse.csgraph import breadth_first_order

from jaxgad.data.graph.columns import Columns, to_dense
from jaxgad.data.graph.graph import ANOMALOUS, Graph
from jaxgad.data.synthetic.families import LINKS, family_graph, log_uniform
from jaxgad.data.synthetic.kinds import label_by_rule, plant, possible_kinds

# Pretraining never meets these, so they can tell whether a design carries over.
HELD_OUT_LINKS = ("small world", "layers")
TRAINING_LINKS = tuple(name for name in LINKS if name not in HELD_OUT_LINKS)
FEATURE_SHARES = {"table": 0.42, "words": 0.28, "embeddings": 0.22, "none": 0.08}
PAYMENT_SHARE, RULE_SHARE, MIXED_SHARE = 0.25, 0.2, 0.35
# Kinds that only payments can have are drawn more often there.
ODDS = {"bursts": 2, "structuring": 2, "outliers": 2.5, "shift": 1.5, "clones": 0.5}
PIECE_COLUMNS, LEAST_PIECE = 600, 200


def generated_graph(rng: Generator, links: Sequence[str] = TRAINING_LINKS) -> Graph:
    features = rng.choice(list(FEATURE_SHARES), p=list(FEATURE_SHARES.values()))
    payments = features != "words" and rng.random() < PAYMENT_SHARE
    return _with_anomalies(
        family_graph(_size(rng), rng.choice(links), features, payments, rng), rng
    )


def can_replant(graph: Graph) -> bool:
    """Whether the graph is large enough to hide new anomalies in."""
    return min(graph.num_edges, int(np.sum(graph.labels != ANOMALOUS))) >= LEAST_PIECE


def replanted_graph(graph: Graph, rng: Generator) -> Graph:
    """A piece of a real graph, without its known anomalies and with new ones."""
    usable = np.asarray(graph.labels) != ANOMALOUS
    start = rng.choice(graph.src)
    near = breadth_first_order(graph.neighbours, start, return_predecessors=False)
    order = np.r_[near, np.setdiff1d(np.arange(graph.num_nodes), near)]
    nodes = order[usable[order]][: 2 * _size(rng)]
    values = graph.features[nodes]
    use = np.asarray((values != 0).sum(0)) * rng.lognormal(0, 0.5, values.shape[1])
    values = np.nan_to_num(to_dense(values[:, np.argsort(-use)[:PIECE_COLUMNS]]))
    # Its first node's loop keeps a piece from having no edge at all.
    src, dst = (np.r_[0, ends] for ends in graph.neighbours[nodes][:, nodes].nonzero())
    piece = Graph(nodes=np.arange(len(nodes)), src=src, dst=dst, columns=Columns(values))
    return _with_anomalies(piece.with_edges(np.flatnonzero(src <= dst)), rng, usual_share=0.5)


def _size(rng: Generator) -> int:
    return int(log_uniform(rng, 700, 2500))


def _with_anomalies(graph: Graph, rng: Generator, usual_share: float = 0.1) -> Graph:
    """`usual_share` of the graphs take the two kinds that the benchmarks inject."""
    if rng.random() < RULE_SHARE:
        return label_by_rule(graph, log_uniform(rng, 0.03, 0.2), rng)
    kinds = possible_kinds(graph)
    if "swaps" in kinds and rng.random() < usual_share:
        return plant(graph, [["rings"], ["swaps"]], log_uniform(rng, 0.03, 0.07), rng)
    odds = np.array([ODDS.get(kind, 1) for kind in kinds])
    groups = [
        rng.choice(kinds, 1 + (rng.random() < MIXED_SHARE), False, odds / odds.sum()).tolist()
        for _ in range(rng.integers(1, 4))
    ]
    return plant(graph, groups, log_uniform(rng, 0.02, 0.1), rng)
