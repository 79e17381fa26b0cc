"""TGTOD as a detector."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxgad.compute.training import select
from jaxgad.detector import Detector, Labels, Memo, Scorer, Scoring, resolve_labels
from jaxgad.errors import InputError
from jaxgad.features.nodes import describe_nodes
from jaxgad.graph.graph import TEST, UNKNOWN, Graph
from jaxgad.settings import check_seed
from jaxgad.tgtod.config import TGTODConfig
from jaxgad.tgtod.model import Variables
from jaxgad.tgtod.preparation import Patching, Prepared, fit_patching
from jaxgad.tgtod.splits import make_split
from jaxgad.tgtod.steps import predict_seeds
from jaxgad.tgtod.timeline import hash_ids
from jaxgad.tgtod.training import make_task, steady, train


@dataclass(frozen=True, eq=False)
class Trained:
    """What training leaves.

    Attributes:
        variables: the weights of `jaxgad.tgtod.model.TGTODNetwork` at the best epoch.
        slot_count: the slots of the training graph, which concat pooling depends on.
        learned: hashes of the rows that trained or validated, to keep them out of metrics.
        losses, auprcs: each epoch's training loss and validation AUPRC.
    """

    variables: Variables
    slot_count: int
    learned: Int[np.ndarray, " rows"]
    losses: Float[np.ndarray, " epochs"]
    auprcs: Float[np.ndarray, " epochs"]


@dataclass(frozen=True, eq=False, repr=False)
class TGTOD(Detector):
    """A supervised detector for graphs whose edges have times. Its scores are log-odds.

    `fit` trains on the labels given, or else on the graph's own. If the node table has a time
    column, each (node, time) row gets a score that depends on nothing later.

    Attributes:
        snapshots: a folder in which `fit` keeps its progress, and from which it resumes.
    """

    name: ClassVar[str] = "tgtod"
    config: TGTODConfig = field(default_factory=TGTODConfig)
    snapshots: str | os.PathLike[str] | None = None
    patching: Patching | None = None
    trained: Trained | None = None

    def fit_seeds(
        self, graph: Graph, labels: Any = None, seeds: Sequence[int] = (0,)
    ) -> list[Self]:
        """`fit` for several seeds at once, under one `vmap` and on one split."""
        for seed in seeds:
            check_seed(seed)
        fits = self._fit_seeds(graph, resolve_labels(labels, graph), seeds)
        return [fitted._with_reference(scoring, None) for fitted, scoring in fits]

    def _fit(self, graph: Graph, labels: Labels | None, seed: int) -> tuple[Self, Scoring]:
        return self._fit_seeds(graph, labels, [seed])[0]

    def _prepare(self, graph: Graph, memo: Memo) -> Scorer:
        def score(draws: Sequence[Labels], seeds: Sequence[int]) -> Sequence[np.ndarray]:
            # Scaling and patches follow the training rows, so only equal draws can share them.
            if any((draw != draws[0]).any() for draw in draws):
                return Detector._prepare(self, graph, memo)(draws, seeds)
            return [scoring.scores for _, scoring in self._fit_seeds(graph, draws[0], seeds)]

        return score

    def _fit_seeds(
        self, graph: Graph, labels: Labels | None, seeds: Sequence[int]
    ) -> list[tuple[Self, Scoring]]:
        split = make_split(graph, labels)
        patching, prepared = fit_patching(self.config, graph, split)
        folder = None if self.snapshots is None else Path(self.snapshots)
        run = train(self.config, make_task(self.config, prepared, split), seeds, folder)
        if patching.partition is not None:
            prepared = patching(self.config, graph)
        learned = split.train | split.validation
        hashes = np.unique(_row_hashes(graph, np.flatnonzero(learned)))
        fits = []
        for variables, losses, auprcs in (select(run[1:], i) for i in range(len(seeds))):
            ran = ~np.isnan(auprcs)
            trained = Trained(variables, prepared.tokens.slots, hashes, losses[ran], auprcs[ran])
            fitted = replace(self, snapshots=None, patching=patching, trained=trained)
            scoring = fitted._scoring(graph, prepared)
            kept = [
                f"Kept the best of {ran.sum()} epochs: validation AUPRC {100 * a:.1f}."
                for a in np.sort(trained.auprcs)[-1:]
            ]
            scoring = replace(
                scoring,
                notes=(*scoring.notes, split.note, *kept),
                calibration=np.where(split.validation, split.labels, UNKNOWN),
            )
            fits.append((fitted, scoring))
        return fits

    def _score(self, graph: Graph) -> Scoring:
        assert self.patching is not None
        return self._scoring(graph, self.patching(self.config, graph))

    def _scoring(self, graph: Graph, prepared: Prepared) -> Scoring:
        assert self.patching is not None and self.trained is not None
        slots, stationary = prepared.tokens.slots, prepared.tokens.stationary
        if stationary and self.config.pooling == "concat" and slots != self.trained.slot_count:
            raise InputError(
                f"The model concatenates exactly {self.trained.slot_count} slots, and this graph "
                f"has {slots}. Train with mean pooling to score other spans of time."
            )
        sequences = prepared.sequences(np.ones(graph.num_rows, bool))
        variables = jax.tree.map(lambda leaf: leaf[None], self.trained.variables)
        logits = np.asarray(
            predict_seeds(steady(self.config), variables, prepared.patched, sequences)[0]
        )[0]
        scores, real = np.empty(graph.num_rows, np.float32), sequences.rows >= 0
        scores[sequences.rows[real]] = logits[real]
        return Scoring(scores, "tgtod", self._notes(graph, prepared), learned=self._learned(graph))

    def _notes(self, graph: Graph, prepared: Prepared) -> tuple[str, ...]:
        assert self.patching is not None
        config, tokens, clusters = self.config, prepared.tokens, len(prepared.members)
        notes = describe_nodes(self.patching.encoding.table, graph)
        if config.edge_features:
            notes += self.patching.encoding.amounts.describe(graph)
        asked = f" (the graph fills no more of the {config.clusters})" * (
            clusters < config.clusters
        )
        notes.append(
            f"Patched into {tokens.slots:,} slots of {self.patching.slots} and {clusters} "
            f"clusters{asked}."
        )
        if not tokens.stationary and config.tformer and not config.causal:
            notes.append("Without the causal mask, a row's score depends on later slots.")
        return tuple(notes)

    def _learned(self, graph: Graph) -> np.ndarray | None:
        assert self.trained is not None
        if graph.labels is None:
            return None
        if graph.split is not None and (graph.split == TEST).any():
            return graph.split != TEST
        return np.isin(_row_hashes(graph, np.arange(graph.num_rows)), self.trained.learned)

    def _state(self) -> dict[str, Any]:
        if self.patching is None or self.trained is None:
            raise InputError("This TGTOD is not trained. Call fit first.")
        return {name: getattr(self, name) for name in ("config", "patching", "trained")}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        config, patching = TGTODConfig(**state["config"]), Patching.from_state(state["patching"])
        return cls(config, None, patching, Trained(**state["trained"]))

    def __repr__(self) -> str:
        if self.patching is None:
            return f"TGTOD(width {self.config.width}, not trained)"
        setting = "non-stationary" if self.patching.partition else "stationary"
        return f"TGTOD(width {self.config.width}, slots of {self.patching.slots}, {setting})"


def _row_hashes(graph: Graph, rows: Int[np.ndarray, " chosen"]) -> Int[np.ndarray, " chosen"]:
    hashes = hash_ids(graph.node_ids[rows])
    return (
        hashes if graph.row_times is None else hashes << 31 ^ hash_ids(graph.row_times.points[rows])
    )
