"""What pretraining learns from: a few nodes of many graphs, drawn into small labelled tasks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.random import Generator

from jaxgad.base.progress import progress_bar
from jaxgad.data.features.batches import sample_nodes
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, Graph
from jaxgad.data.graph.randomness import stream
from jaxgad.data.synthetic.curriculum import can_replant, generated_graph, replanted_graph
from jaxgad.methods.protocol import Batch
from jaxgad.methods.scout.config import ScoutConfig
from jaxgad.methods.scout.network import (
    BACKGROUND,
    KNOWN_ANOMALY,
    KNOWN_NORMAL,
    MOST_SHOWN,
    PADDING,
    NodeInputs,
    Support,
)

# The rows kept of each graph, and those in each task: unlabelled, normal and anomalous.
KEPT, SHOWN, ASKED = (160, 320, 96), (64, MOST_SHOWN, MOST_SHOWN), (0, 128, 32)
COLUMNS = 64
# People label the nodes that look odd, so in this share of tasks the known normals are such.
SUSPECTS_SHARE = 0.25

Episode = tuple[Support, NodeInputs]


class GraphSample(NamedTuple):
    """The `KEPT` rows of one graph. A class with too few nodes repeats them in order."""

    nodes: NodeInputs
    groups: Int[np.ndarray, " columns"]
    distribution: Float[np.ndarray, " 2*statistics"]
    anomalies: int


def graph_samples(
    batch: Batch, labels: np.ndarray, count: int, rng: Generator
) -> Iterator[GraphSample]:
    inputs, profiles = batch.globals.label_inputs, np.asarray(batch.nodes)
    for _ in range(count):
        pools = (None, labels == NORMAL, labels == ANOMALOUS)
        drawn = [
            sample_nodes(batch, size, rng, pool) for size, pool in zip(KEPT, pools, strict=True)
        ]
        rows = np.concatenate(
            [np.resize(each, size) for each, size in zip(drawn, KEPT, strict=True)]
        )
        columns = rng.permutation(len(inputs.groups))[:COLUMNS]
        spare = (0, COLUMNS - len(columns))
        features = np.pad(np.asarray(inputs.features)[rows][:, columns], ((0, 0), spare))
        yield GraphSample(
            nodes=NodeInputs._make(a.astype(np.float16) for a in (profiles[rows], features)),
            groups=np.pad(inputs.groups[columns], spare),
            distribution=batch.globals.distribution,
            anomalies=len(drawn[2]),
        )


def pretraining_samples(
    config: ScoutConfig,
    graphs: Sequence[tuple[Graph, np.ndarray]],
    prepare: Callable[[Graph], Batch],
) -> list[GraphSample]:
    """Samples of the generated graphs, and of the given ones with their labels."""
    samples: list[GraphSample] = []

    def add(graph: Graph, count: int, rng: Generator) -> None:
        samples.extend(graph_samples(prepare(graph), np.asarray(graph.labels), count, rng))

    with progress_bar("Profiling", config.generated + len(graphs) * config.replanted) as advance:
        for index in range(config.generated):
            rng = stream("generated graph", index)
            add(generated_graph(rng), 1, rng)
            advance("generated graphs")
        for index, (graph, labels) in enumerate(graphs):
            # Labels that a split holds out must not shape the pieces either.
            graph, rng = replace(graph, labels=labels), stream("given graph", index)
            add(graph, config.real_draws, rng)
            for _ in range(config.replanted if can_replant(graph) else 0):
                add(replanted_graph(graph, rng), 1, rng)
                advance(f"pieces of graph {index + 1}")
    return samples


def draw_episode(sample: GraphSample, rng: Generator) -> Episode:
    """A support with a random number of labels, and the `ASKED` queries, which it lacks."""
    anomalies = min(int(np.exp(rng.uniform(-0.5, np.log(SHOWN[2] + 1)))), sample.anomalies // 2)
    normals = int(rng.integers(SHOWN[1] + 1))
    background = rng.permutation(KEPT[0])[: SHOWN[0]]
    normal = KEPT[0] + rng.permutation(KEPT[1])
    if rng.random() < SUSPECTS_SHARE:
        oddness = np.square(sample.nodes.profiles[normal[: -ASKED[1]]], dtype=np.float32).sum(1)
        normal[: -ASKED[1]] = normal[np.argsort(-oddness)]
    anomalous = KEPT[0] + KEPT[1] + rng.permutation(sample.anomalies)
    shown = np.r_[background, normal[: SHOWN[1]], np.resize(anomalous, SHOWN[2])]
    asked = np.r_[normal[-ASKED[1] :], np.resize(anomalous[anomalies:], ASKED[2])]
    roles = np.repeat(
        np.array([BACKGROUND, KNOWN_NORMAL, PADDING, KNOWN_ANOMALY, PADDING], np.int32),
        [SHOWN[0], normals, SHOWN[1] - normals, anomalies, SHOWN[2] - anomalies],
    )
    support, queries = (NodeInputs._make(a[rows] for a in sample.nodes) for rows in (shown, asked))
    return Support._make([support, roles, sample.groups, sample.distribution]), queries
