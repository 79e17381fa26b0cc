"""What pretraining learns from: a few nodes of many graphs, drawn into small labelled tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from numpy.random import Generator

from jaxgad.graph.graph import ANOMALOUS, NORMAL, Graph
from jaxgad.graph.randomness import stream
from jaxgad.progress import progress_bar
from jaxgad.scout.config import ScoutConfig
from jaxgad.scout.model import (
    BACKGROUND,
    KNOWN_ANOMALY,
    KNOWN_NORMAL,
    MOST_SHOWN,
    PADDING,
    Nodes,
    Support,
)
from jaxgad.scout.preparation import Standardiser, fit_profiling
from jaxgad.synthetic.curriculum import can_replant, generated_graph, replanted_graph

# The rows kept of each graph, and those in each task: unlabelled, normal and anomalous.
KEPT, SHOWN, ASKED = (160, 320, 96), (64, MOST_SHOWN, MOST_SHOWN), (0, 128, 32)
COLUMNS = 64
# People label the nodes that look odd, so in this share of tasks the known normals are such.
SUSPECTS_SHARE = 0.25


class Excerpt(NamedTuple):
    """The `KEPT` rows of one graph. A class with too few nodes repeats them in order."""

    nodes: Nodes
    groups: Int[np.ndarray, " columns"]
    landscape: Float[np.ndarray, " 2*statistics"]
    anomalies: int


def excerpts(graph: Graph, labels: np.ndarray, count: int, rng: Generator) -> Iterator[Excerpt]:
    profiling, profiled = fit_profiling(graph)
    features = profiling.features(profiled)
    standardiser = Standardiser.of(features)
    features = standardiser(features)
    for _ in range(count):
        pools = (None, labels == NORMAL, labels == ANOMALOUS)
        drawn = [graph.sample(size, rng, pool) for size, pool in zip(KEPT, pools, strict=True)]
        rows = np.concatenate(
            [np.resize(each, size) for each, size in zip(drawn, KEPT, strict=True)]
        )
        columns = rng.permutation(features.shape[1])[:COLUMNS]
        spare = (0, COLUMNS - len(columns))
        nodes = profiled.profiles[rows], np.pad(features[rows][:, columns], ((0, 0), spare))
        groups = np.pad(standardiser.groups[columns], spare)
        yield Excerpt(
            Nodes._make(a.astype(np.float16) for a in nodes),
            groups,
            profiling.landscape,
            len(drawn[2]),
        )


def library(config: ScoutConfig, graphs: Sequence[tuple[Graph, np.ndarray]]) -> list[Excerpt]:
    """Excerpts of the generated graphs, and of the given ones with their labels."""
    pool: list[Excerpt] = []
    with progress_bar("Profiling", config.generated + len(graphs) * config.replanted) as advance:
        for index in range(config.generated):
            rng = stream("generated graph", index)
            graph = generated_graph(rng)
            pool += excerpts(graph, np.asarray(graph.labels), 1, rng)
            advance("generated graphs")
        for index, (graph, labels) in enumerate(graphs):
            # Labels that a split holds out must not shape the pieces either.
            graph, rng = replace(graph, labels=labels), stream("given graph", index)
            pool += excerpts(graph, labels, config.real_draws, rng)
            for _ in range(config.replanted if can_replant(graph) else 0):
                piece = replanted_graph(graph, rng)
                pool += excerpts(piece, np.asarray(piece.labels), 1, rng)
                advance(f"pieces of graph {index + 1}")
    return pool


def draw_task(excerpt: Excerpt, rng: Generator) -> tuple[Support, Nodes]:
    """A support with a random number of labels, and the `ASKED` queries, which it lacks."""
    anomalies = min(int(np.exp(rng.uniform(-0.5, np.log(SHOWN[2] + 1)))), excerpt.anomalies // 2)
    normals = int(rng.integers(SHOWN[1] + 1))
    background = rng.permutation(KEPT[0])[: SHOWN[0]]
    normal = KEPT[0] + rng.permutation(KEPT[1])
    if rng.random() < SUSPECTS_SHARE:
        oddness = np.square(excerpt.nodes.profiles[normal[: -ASKED[1]]], dtype=np.float32).sum(1)
        normal[: -ASKED[1]] = normal[np.argsort(-oddness)]
    anomalous = KEPT[0] + KEPT[1] + rng.permutation(excerpt.anomalies)
    shown = np.r_[background, normal[: SHOWN[1]], np.resize(anomalous, SHOWN[2])]
    asked = np.r_[normal[-ASKED[1] :], np.resize(anomalous[anomalies:], ASKED[2])]
    roles = np.repeat(
        np.array([BACKGROUND, KNOWN_NORMAL, PADDING, KNOWN_ANOMALY, PADDING], np.int32),
        [SHOWN[0], normals, SHOWN[1] - normals, anomalies, SHOWN[2] - anomalies],
    )
    support, queries = (Nodes._make(a[rows] for a in excerpt.nodes) for rows in (shown, asked))
    return Support._make([support, roles, excerpt.groups, excerpt.landscape]), queries


def draw_batch(pool: Sequence[Excerpt], size: int, rng: Generator) -> tuple[Support, Nodes]:
    tasks = [draw_task(pool[index], rng) for index in rng.integers(len(pool), size=size)]
    return jax.tree.map(lambda *arrays: np.stack(arrays), *tasks)
