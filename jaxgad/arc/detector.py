"""ARC as a detector."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Float

from jaxgad.arc import programs
from jaxgad.arc.config import SCORING_SETTINGS, ARCConfig
from jaxgad.arc.contexts import (
    Encoded,
    FrozenContext,
    context_signs,
    encode,
    fit_context,
    score_against,
)
from jaxgad.arc.model import Params
from jaxgad.arc.preparation import Alignment, fit_alignment
from jaxgad.detector import Detector, Labels, Scoring
from jaxgad.errors import InputError, examples
from jaxgad.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph
from jaxgad.settings import check_seed
from jaxgad.storage.checkpoint import load_checkpoint

SHIPPED_WEIGHTS = Path(__file__).parent / "weights"


class Attention(NamedTuple):
    """How much each node draws on each context node. Rows sum to 1."""

    weights: Float[np.ndarray, "nodes shots"]
    context_ids: list[int | str]


@dataclass(frozen=True, eq=False, repr=False)
class ARC(Detector):
    """ARC where some nodes are known to be normal, and ARC_zero where none are.

    `ARC.pretrained()` has the shipped weights, and `ARC(config).pretrain(graphs)` learns others.
    `fit` leaves the weights alone: it freezes the column encoding, the PCA and the context.

    Attributes:
        params: the weights of `jaxgad.arc.model.ARCNetwork`.
        losses: the mean loss of each epoch of pretraining.
    """

    name: ClassVar[str] = "arc"
    config: ARCConfig = field(default_factory=ARCConfig)
    params: Params | None = None
    losses: Float[np.ndarray, " epochs"] | None = None
    alignment: Alignment | None = None
    context: FrozenContext | None = None

    @classmethod
    def pretrained(cls) -> Self:
        """The detector with the shipped weights."""
        return cls.from_state(load_checkpoint(SHIPPED_WEIGHTS))

    def configure(self, **settings: Any) -> Self:
        """The same weights, not fitted, with other settings for preparing and scoring a graph."""
        if fixed := [name for name in settings if name not in SCORING_SETTINGS]:
            raise InputError(
                f"Cannot change {examples(fixed)} of trained weights; only "
                f"{', '.join(SCORING_SETTINGS)}."
            )
        return type(self)(replace(self.config, **settings), self.params, self.losses)

    def pretrain(self, graphs: Iterable[Graph], seed: int = 0) -> Self:
        """A detector with new weights, learned from these graphs' own labels."""
        return self.pretrain_seeds(graphs, [seed])[0]

    def pretrain_seeds(self, graphs: Iterable[Graph], seeds: Sequence[int]) -> list[Self]:
        """`pretrain` for several seeds at once, under one `vmap`."""
        from jaxgad.arc.training import train, training_graph  # Scoring need not import Optax.

        for seed in seeds:
            check_seed(seed)
        graphs = [graphs] if isinstance(graphs, Graph) else graphs
        prepared = [training_graph(self.config, g, f"Graph {i + 1}") for i, g in enumerate(graphs)]
        return [
            type(self)(self.config, *trained) for trained in train(self.config, prepared, seeds)
        ]

    def embed(self, graph: Graph) -> Float[np.ndarray, "nodes width"]:
        """Each node's embedding (Eq. 5), aligned with `graph.node_ids`."""
        encoded = self._encode(graph)
        return np.asarray(programs.embed(*encoded))[encoded.real]

    def attention(self, graph: Graph, labels: Any = None, seed: int = 0) -> Attention:
        """The attention weights (Eq. 6) behind `score`; for ARC_zero, those of its last round."""
        if self.config.head == "classifier":
            raise InputError("This model has a classifier in place of attention.")
        fitted = self if self.fitted else self.fit(graph, labels, seed)
        assert fitted.context is not None
        encoded = fitted._encode(graph)
        weights = programs.attention(*encoded, fitted.context.embeddings[-1])
        return Attention(np.asarray(weights)[encoded.real], fitted.context.ids[-1])

    def _weights(self) -> Params:
        if self.params is None:
            raise InputError("This ARC has no weights. Use ARC.pretrained(), or call pretrain.")
        return self.params

    def _encode(self, graph: Graph) -> Encoded:
        aligned = self.alignment(graph) if self.alignment else fit_alignment(self.config, graph)[1]
        return encode(self.config, self._weights(), aligned)

    def _fit(self, graph: Graph, labels: Labels | None, seed: int) -> tuple[Self, Scoring]:
        params = self._weights()
        labels = np.full(graph.num_rows, UNKNOWN, np.int8) if labels is None else labels
        alignment, aligned = fit_alignment(self.config, graph)
        context, scores = fit_context(
            encode(self.config, params, aligned), aligned, graph, labels, seed
        )
        notes = []
        if (normals := np.count_nonzero(labels == NORMAL)) > self.config.max_context:
            notes.append(
                f"The context is a sample of {self.config.max_context} of the {normals:,} known "
                "normals."
            )
        if anomalies := np.count_nonzero(labels == ANOMALOUS):
            notes.append(
                f"ARC cannot learn from the {anomalies:,} known anomalies, only from normals."
            )
        fitted = replace(self, alignment=alignment, context=context)
        return fitted, fitted._scoring(graph, scores, notes)

    def _score(self, graph: Graph) -> Scoring:
        assert self.context is not None
        return self._scoring(graph, score_against(self._encode(graph), self.context), [])

    def _scoring(self, graph: Graph, scores: np.ndarray, notes: list[str]) -> Scoring:
        assert self.alignment is not None and self.context is not None
        notes = self.alignment.encoding.describe(graph) + notes
        if self.alignment.encoding.flows is not None and (merged := _merged_edges(graph)):
            notes.append(f"Merged {merged:,} repeated, reversed or self edges into plain links.")
        residual = self.config.self_loops and self.config.encoder == "residual"
        if residual and (isolated := np.count_nonzero(graph.degrees == 0)):
            notes.append(
                f"{isolated:,} nodes have no neighbours to be compared with, so they all get the "
                "same score, whatever their features."
            )
        if self.context.kind != "pseudo":
            return Scoring(scores, "arc", tuple(notes))
        return Scoring(scores, "arc_zero", tuple(notes), context_signs(self.context, scores))

    def _state(self) -> dict[str, Any]:
        return {
            **{k: v for k, v in asdict(self).items() if k != "reference"},
            "params": self._weights(),
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            ARCConfig(**state["config"]),
            state["params"],
            state["losses"],
            state["alignment"] and Alignment.from_state(state["alignment"]),
            state["context"] and FrozenContext(**state["context"]),
        )

    def __repr__(self) -> str:
        stage = "fitted" if self.fitted else "no weights" if self.params is None else "pretrained"
        return f"ARC({self.config.layers} layers of {self.config.width}, {stage})"


def _merged_edges(graph: Graph) -> int:
    return graph.num_edges - graph.neighbours.nnz // 2
