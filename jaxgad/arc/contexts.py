"""Choosing the nodes that ARC compares all others with, and scoring against them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import jraph
import numpy as np
from jaxtyping import Float, Int

from jaxgad.arc import programs
from jaxgad.arc.config import ARCConfig
from jaxgad.arc.model import Params, Tokens
from jaxgad.graph.graph import ANOMALOUS, NORMAL, Graph
from jaxgad.graph.padding import bucket, pad_rows, real_nodes
from jaxgad.graph.randomness import stream

LEAST_SHOTS = 16

Scores = Float[np.ndarray, " nodes"]


@dataclass(frozen=True, eq=False)
class FrozenContext:
    """The context nodes of each round. Known normals make one round, and a classifier none."""

    kind: Literal["known", "pseudo", "none"]
    ids: list[list[int | str]]
    embeddings: Float[np.ndarray, "rounds shots width"]


class Encoded(NamedTuple):
    """A graph on the device, ready for the row-wise half of the network."""

    config: ARCConfig
    params: Params
    tokens: Tokens
    real: np.ndarray


def encode(config: ARCConfig, params: Params, aligned: jraph.GraphsTuple) -> Encoded:
    return Encoded(config, params, programs.propagate(config, params, aligned), real_nodes(aligned))


def fit_context(
    encoded: Encoded,
    aligned: jraph.GraphsTuple,
    graph: Graph,
    labels: Int[np.ndarray, " nodes"],
    seed: int,
) -> tuple[FrozenContext, Scores]:
    """The known normals if there are any, otherwise ARC_zero's choice; and the scores it gives."""
    config, rng = encoded.config, stream("context", seed)
    if config.head == "classifier":
        context = FrozenContext("none", [], np.zeros((0, 0, 0), np.float32))
    elif (labels == NORMAL).any():
        rows = graph.sample(config.max_context, rng, labels == NORMAL)
        padded = pad_rows(rows, bucket(len(rows), LEAST_SHOTS))
        embeddings = np.asarray(programs.embed_rows(*encoded[:3], padded))[: len(rows)]
        context = FrozenContext("known", [graph.nodes[rows].tolist()], embeddings[None])
    else:
        eligible = (labels != ANOMALOUS) | (labels == ANOMALOUS).all()
        start = _start(encoded, aligned, graph, eligible, rng)
        scores, rows, embeddings = map(
            np.asarray,
            programs.fit_zero_shot(*encoded, pad_rows(eligible, len(encoded.real)), start),
        )
        context = FrozenContext("pseudo", graph.nodes[rows].tolist(), embeddings)
        return context, scores[: graph.num_nodes].copy()
    return context, score_against(encoded, context)


def score_against(encoded: Encoded, context: FrozenContext) -> Scores:
    if context.kind == "none":
        scores = programs.classify(*encoded)
    elif context.kind == "pseudo":
        scores = programs.score_zero_shot(*encoded, context.embeddings)
    else:
        shots = len(context.embeddings[0])
        size = bucket(shots, LEAST_SHOTS)
        padded = pad_rows(context.embeddings[0], size)
        scores = programs.score_few_shot(*encoded, padded, np.arange(size) < shots)
    return np.asarray(scores)[encoded.real]


def context_signs(context: FrozenContext, scores: Scores) -> dict[str, float]:
    """The two signs that section V-A gives for choosing the context's size without labels.

    context_shift is how far the context's mean moved in the last round, in median scores: small
    means converged. tail_separation is how far the 99th percentile lies above the median, in
    interquartile ranges: large means that a few nodes stand clear of the rest.
    """
    low, median, high, tail = np.quantile(scores, [0.25, 0.5, 0.75, 0.99]).tolist()
    signs = {"tail_separation": (tail - median) / (high - low) if high > low else 0.0}
    if len(context.embeddings) > 1:
        before, last = context.embeddings[-2:].mean(1)
        signs["context_shift"] = float(np.linalg.norm(last - before)) / median if median else 0.0
    return signs


def _start(
    encoded: Encoded,
    aligned: jraph.GraphsTuple,
    graph: Graph,
    eligible: np.ndarray,
    rng: np.random.Generator,
) -> Int[np.ndarray, " shots"]:
    config = encoded.config
    shots = min(config.context_size, max(int(eligible.sum()) // 2, 1))
    if config.start in ("random", "degree"):
        rows = graph.sample(graph.num_rows, rng, eligible)
        if config.start == "degree":
            gaps = np.abs(graph.degrees[rows] - graph.degrees.mean())
            rows = rows[np.argsort(gaps, kind="stable")]
        return rows[:shots]
    points = aligned.nodes if config.start == "features" else programs.embed(*encoded)
    directions = rng.standard_normal((shots, points.shape[1]), np.float32)
    padded = pad_rows(eligible, len(points))
    return np.asarray(programs.cluster_start(config, points, encoded.tokens, padded, directions))
