"""What the detectors that come with weights share."""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from jaxgad.base.errors import InputError, examples
from jaxgad.data.features.label_copies import LabelCopies
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, TEST, UNKNOWN, VALIDATION, Graph, Labels
from jaxgad.data.graph.labels import or_unknown
from jaxgad.methods.arguments import GraphLike, as_graph, as_seeds, as_sources
from jaxgad.methods.detector import Detector
from jaxgad.methods.fitting import running
from jaxgad.methods.protocol import Method
from jaxgad.methods.saving import restore_fields
from jaxgad.storage.checkpoint import load_checkpoint
from jaxgad.train.options import Trained, TrainingOptions

LabelledGraphs = Sequence[tuple[Graph, Labels]]


@dataclass(frozen=True)
class PretrainedMethod(Method):
    """A method whose weights are learned once, on other graphs. `fit` leaves them alone.

    Attributes:
        scoring_settings: those that apply to weights which are already trained.
    """

    scoring_settings: ClassVar[tuple[str, ...]]

    @property
    def pretraining(self) -> TrainingOptions:
        return TrainingOptions().with_settings(self.settings)

    def pretrain(
        self, graphs: LabelledGraphs, seeds: Sequence[int], options: TrainingOptions
    ) -> list[Trained]:
        """For each seed, the weights that `fit` takes as `params`, and their history."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Pretrained(Detector):
    """The detector of a `PretrainedMethod`."""

    method_class: ClassVar[type[PretrainedMethod]]
    method: PretrainedMethod

    @classmethod
    def shipped_weights(cls) -> Path:
        return Path(inspect.getfile(cls.method_class)).parent / "weights"

    @classmethod
    def pretrained(cls) -> Self:
        """The detector with the shipped weights."""
        saved = load_checkpoint(cls.shipped_weights())
        return cls.from_fields(**restore_fields(cls.method_class, saved, {}))

    def configure(self, **settings: Any) -> Self:
        """The same weights, not fitted, with other settings for preparing and scoring a graph."""
        method, allowed = self.method.configure(**settings), self.method.scoring_settings
        if self.params is not None and (
            fixed := [name for name in settings if name not in allowed]
        ):
            raise InputError(
                f"Cannot change {examples(fixed)} of trained weights; only {', '.join(allowed)}."
            )
        return self._with(method=method, frozen=None, state=None, reference=None)

    def pretrain(
        self, graphs: Iterable[GraphLike] | GraphLike, seed: int = 0, **options: Any
    ) -> Self:
        """A detector with new weights, learned from these graphs' own labels.

        Args:
            options: any fields of `jaxgad.train.TrainingOptions`, such as `optimizer`.
        """
        return self.pretrain_seeds(graphs, [seed], **options)[0]

    def pretrain_seeds(
        self, graphs: Iterable[GraphLike] | GraphLike, seeds: Sequence[int], **options: Any
    ) -> list[Self]:
        """`pretrain` for several seeds, under one `vmap`."""
        seeds, training = as_seeds(seeds), self.method.pretraining.updated(options)
        labelled = [
            (LabelCopies.of(graph).removed_from(graph), training_labels(graph, f"Graph {number}"))
            for number, graph in enumerate(map(as_graph, as_sources(graphs)), start=1)
        ]
        with running(self.method):
            trained = self.method.pretrain(labelled, seeds, training)
        return [
            self.from_fields(method=self.method, params=params, history=history)
            for params, history in trained
        ]

    def _starting_params(self) -> Any:
        if self.params is None:
            kind = type(self).__name__
            if type(self) is Pretrained:
                raise InputError(
                    f"{self.name} comes without weights. Give graphs to --pretrain on."
                )
            raise InputError(f"This {kind} has no weights. Use {kind}.pretrained(), or pretrain.")
        return self.params


def training_labels(graph: Graph, name: str) -> Labels:
    """The graph's own labels, less those that its split holds out."""
    labels = or_unknown(graph.labels, graph)
    if graph.split is not None:
        labels = np.where(np.isin(graph.split, (VALIDATION, TEST)), UNKNOWN, labels)
    normals, anomalies = (np.count_nonzero(labels == label) for label in (NORMAL, ANOMALOUS))
    if normals < 2 or anomalies < 1:
        raise InputError(
            f"{name} labels {normals:,} nodes normal and {anomalies:,} anomalous. Training needs "
            "at least 2 and 1."
        )
    return labels
