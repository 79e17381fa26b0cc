"""A graph as Scout sees it before any label, and what labels then teach it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from jaxgad.compute.training import select
from jaxgad.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph, Labels, Scores
from jaxgad.graph.padding import pad_rows
from jaxgad.graph.randomness import stream
from jaxgad.scout import programs
from jaxgad.scout.config import ScoutConfig
from jaxgad.scout.model import (
    BACKGROUND,
    KNOWN_ANOMALY,
    KNOWN_NORMAL,
    Adaptation,
    Nodes,
    Params,
    Support,
)
from jaxgad.scout.preparation import Profiled, Profiling, Standardiser
from jaxgad.scout.trees import Forest, as_forest, grow, tree_columns

CONTEXT_NODES = 2048
# Rows go to the device this many at a time, so a graph need not fit there, and all share a program.
CHUNK_ROWS = 2**15
# The most nodes of each kind that the adapter sees.
SUPPORT = {BACKGROUND: 192, KNOWN_NORMAL: 96, KNOWN_ANOMALY: 96}
ROLE_LABELS = {BACKGROUND: UNKNOWN, KNOWN_NORMAL: NORMAL, KNOWN_ANOMALY: ANOMALOUS}
MOST_TREE_ROWS, LEAST_NORMALS, PRESUMED_WEIGHT = 100_000, 300, 0.15
MOST_TREE_SHARE, HALF_SHARE_ANOMALIES = 0.85, 10


@dataclass(frozen=True, eq=False)
class Lesson:
    """What labels taught. `tree_share` is the forest's weight against the network's."""

    standardiser: Standardiser
    adaptation: Adaptation
    forest: Forest | None
    tree_share: float
    normals: int
    anomalies: int

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Lesson":
        return cls(
            Standardiser(**state["standardiser"]),
            Adaptation(*state["adaptation"]),
            state["forest"] and Forest(*state["forest"]),
            state["tree_share"],
            state["normals"],
            state["anomalies"],
        )


@dataclass(frozen=True, eq=False)
class Survey:
    """One graph's profiles. Any number of sets of labels can be tried on them."""

    config: ScoutConfig
    params: Params
    profiling: Profiling
    context: Float[np.ndarray, "2 width"]
    profiled: Profiled
    frozen: Standardiser | None = None

    @classmethod
    def of(
        cls, config: ScoutConfig, params: Params, profiling: Profiling, profiled: Profiled
    ) -> "Survey":
        rows = profiled.graph.sample(CONTEXT_NODES, stream("context"))
        profiles = pad_rows(profiled.profiles[rows], CONTEXT_NODES)
        sample = profiles, np.arange(CONTEXT_NODES) < len(rows), profiling.landscape
        context = np.asarray(programs.read_context(config, params, *sample))
        return cls(config, params, profiling, context, profiled)

    @property
    def graph(self) -> Graph:
        return self.profiled.graph

    @property
    def ranks(self) -> Float[np.ndarray, "nodes statistics"]:
        return np.hsplit(self.profiled.profiles, 2)[0]

    @cached_property
    def prior(self) -> Scores:
        score = partial(programs.score_prior, self.config, self.params, self.context)
        return _in_chunks(score, self.profiled.profiles)

    @cached_property
    def _standardised(self) -> tuple[Standardiser, Nodes]:
        features = self.profiling.features(self.profiled)
        standardiser, profiles = self.frozen or Standardiser.of(features), self.profiled.profiles
        return standardiser, Nodes._make([profiles, standardiser(features)])

    def learn(self, labels: Sequence[Labels], seeds: Sequence[int]) -> list[Lesson | None]:
        """A lesson from each set of labels, if they hold any. The network fits under one `vmap`."""
        if all((each == UNKNOWN).all() for each in labels):
            return [None] * len(seeds)
        drawn = [self._support(*each) for each in zip(labels, seeds, strict=True)]
        stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *drawn)
        fits = jax.device_get(programs.adapt(self.config, self.params, *stacked))
        lessons: list[Lesson | None] = []
        for index, (each, seed) in enumerate(zip(labels, seeds, strict=True)):
            normals, anomalies = (int(np.sum(each == label)) for label in (NORMAL, ANOMALOUS))
            taught = self._standardised[0], select(fits, index), *self._forest(each, seed)
            lessons.append(Lesson(*taught, normals, anomalies) if normals or anomalies else None)
        return lessons

    def scores(self, lesson: Lesson | None) -> Scores:
        if lesson is None:
            return self.prior
        rows = self._standardised[1], self.prior
        logits = _in_chunks(partial(programs.score_adapted, self.config, lesson.adaptation), *rows)
        if lesson.forest is None:
            return logits
        trees = _in_chunks(partial(programs.score_forest, self.config, lesson.forest), *rows)
        return logits + lesson.tree_share * (trees - logits)

    def _support(self, labels: Labels, seed: int) -> tuple[Support, np.ndarray]:
        standardiser, nodes = self._standardised
        rng, rows, roles = stream("support", seed), [], []
        for role, most in SUPPORT.items():
            chosen = self.graph.sample(most, rng, labels == ROLE_LABELS[role])
            rows.append(pad_rows(chosen, most))
            roles.append(pad_rows(np.full(len(chosen), role, np.int32), most))
        chosen, described = np.concatenate(rows), (standardiser.groups, self.profiling.landscape)
        support = Support._make([select(nodes, chosen), np.concatenate(roles), *described])
        return support, self.prior[chosen]

    def _forest(self, labels: Labels, seed: int) -> tuple[Forest | None, float]:
        rng = stream("trees", seed)
        anomalies, normals = (
            self.graph.sample(MOST_TREE_ROWS, rng, labels == label) for label in (ANOMALOUS, NORMAL)
        )
        # Most nodes are normal, so unlabelled ones make up for a lack of normals, at a low weight.
        lacking = max(LEAST_NORMALS, 3 * len(anomalies)) - len(normals)
        presumed = self.graph.sample(max(lacking, 0), rng, labels == UNKNOWN)
        if not 0 < self.config.trees_from <= len(anomalies) < self.graph.num_nodes:
            return None, 0.0
        rows = np.r_[anomalies, normals, presumed]
        columns = np.hstack(tree_columns(select(self._standardised[1], rows), self.prior[rows]))
        weights = np.where(labels[rows] == UNKNOWN, PRESUMED_WEIGHT, 1)
        forest = as_forest(grow(columns, labels[rows] == ANOMALOUS, weights, seed))
        return forest, MOST_TREE_SHARE * len(anomalies) / (len(anomalies) + HALF_SHARE_ANOMALIES)


def _in_chunks(score: Callable[..., Any], *rows: Any) -> Scores:
    total, parts = len(jax.tree.leaves(rows)[0]), []
    for start in range(0, total, CHUNK_ROWS):
        chunk, count = (
            select(rows, slice(start, start + CHUNK_ROWS)),
            min(CHUNK_ROWS, total - start),
        )
        padded = jax.tree.map(partial(pad_rows, size=CHUNK_ROWS), chunk)
        parts.append(np.asarray(score(*padded, count))[:count])
    return np.concatenate(parts)
