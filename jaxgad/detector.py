"""The protocol that every detector follows."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.alerts import Reference
from jaxgad.errors import InputError
from jaxgad.graph.graph import UNKNOWN, Graph
from jaxgad.graph.labels import check_labels
from jaxgad.result import Result
from jaxgad.settings import check_seed
from jaxgad.storage.checkpoint import save_checkpoint

Labels = Int[np.ndarray, " rows"]
# From several draws of labels, each with its seed, to the scores of each.
Scorer = Callable[[Sequence[Labels], Sequence[int]], Sequence[Float[np.ndarray, " rows"]]]
Kept = TypeVar("Kept")


class Memo(dict[Hashable, Any]):
    """Work on one graph that several detectors can share."""

    def once(self, key: Hashable, compute: Callable[[], Kept]) -> Kept:
        if key not in self:
            self[key] = compute()
        return self[key]


@dataclass(frozen=True, eq=False)
class Scoring:
    """What a method computes.

    Attributes:
        learned: rows whose labels the method has trained on, which metrics leave out.
        calibration: the labels that may set a false-positive rate, if not all that were given.
        traits: coordinates in which rows that the method sees as alike lie close.
    """

    scores: Float[np.ndarray, " rows"]
    method: str
    notes: tuple[str, ...] = ()
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    learned: Bool[np.ndarray, " rows"] | None = None
    calibration: Labels | None = None
    traits: Float[np.ndarray, "rows traits"] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Detector(ABC):
    """An immutable anomaly detector.

    Wherever `labels` are taken, they are a dict or Series from id to label, a `node,label` file
    or DataFrame, or an array aligned with `graph.node_ids`: 1 anomalous, 0 normal, -1 unknown.
    """

    name: ClassVar[str]
    reference: Reference | None = field(default=None, kw_only=True)

    @property
    def fitted(self) -> bool:
        return self.reference is not None

    @property
    def threshold(self) -> float | None:
        """Scores above it are flagged. `Result.with_alerts` sets it."""
        return None if self.reference is None else self.reference.threshold

    def fit(self, graph: Graph, labels: Any = None, seed: int = 0) -> Self:
        """A new detector, with everything frozen to this graph."""
        return self._fit_with_reference(graph, resolve_labels(labels, graph), seed)[0]

    def score(self, graph: Graph, labels: Any = None, seed: int = 0) -> Result:
        """Score every row. A detector that was never fitted first fits to this graph.

        A fitted one stays as it is: `labels` then only set a false-positive rate, and are left
        out of the metrics.
        """
        known = resolve_labels(labels, graph)
        if self.reference is None:
            return _result(*self._fit_with_reference(graph, known, seed), graph, known)
        scoring = self._score(graph)
        _check_finite(scoring)
        drift, notable = self.reference.drift(scoring.scores)
        notes = list(scoring.notes)
        if known is not None:
            notes.append("The model is frozen, so the labels did not change its scores.")
        if notable:
            notes.append(
                f"Drift: the scores differ from those that the model was fitted to (distance "
                f"{drift:.2f} of 1; median {np.median(self.reference.quantiles):.3g} then, "
                f"{np.median(scoring.scores):.3g} now). Check the data, or fit again."
            )
        diagnostics = {**scoring.diagnostics, "drift": drift}
        return _result(
            self, replace(scoring, notes=tuple(notes), diagnostics=diagnostics), graph, known
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the detector to a folder, atomically. `jaxgad.load` reads it back."""
        save_checkpoint(path, {"method": self.name, "reference": self.reference, **self._state()})

    def prepare(self, graph: Graph, memo: Memo | None = None) -> Scorer:
        """Do once all that needs no labels. The function returned scores many draws of them."""
        if not self.fitted:
            return self._prepare(graph, Memo() if memo is None else memo)
        scores = self._score(graph).scores
        return lambda draws, seeds: [scores] * len(seeds)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """The detector that a loaded checkpoint holds."""
        if state["method"] != cls.name:
            raise InputError(f"This is a {state['method']} model, not {cls.name}.")
        reference = state["reference"] and Reference(**state["reference"])
        return replace(cls._from_state(state), reference=reference)

    def _fit_with_reference(
        self, graph: Graph, labels: Labels | None, seed: int
    ) -> tuple[Self, Scoring]:
        check_seed(seed)
        fitted, scoring = self._fit(graph, labels, seed)
        return fitted._with_reference(scoring, labels), scoring

    def _with_reference(self, scoring: Scoring, labels: Labels | None) -> Self:
        _check_finite(scoring)
        labels = labels if scoring.calibration is None else scoring.calibration
        return replace(self, reference=Reference.of(scoring.scores, labels))

    def _prepare(self, graph: Graph, memo: Memo) -> Scorer:
        return lambda draws, seeds: [
            self._fit(graph, *each)[1].scores for each in zip(draws, seeds, strict=True)
        ]

    @abstractmethod
    def _fit(self, graph: Graph, labels: Labels | None, seed: int) -> tuple[Self, Scoring]:
        """The fitted detector, and its scores on this graph."""

    @abstractmethod
    def _score(self, graph: Graph) -> Scoring:
        """A fitted detector's scores."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """Everything to save, as dataclasses, dicts and lists of arrays and JSON values."""

    @classmethod
    @abstractmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        """The inverse of `_state`."""


def resolve_labels(labels: Any, graph: Graph) -> Labels | None:
    """One label a row, from any of the forms that a detector takes."""
    if not isinstance(graph, Graph):
        raise InputError(f"Expected a Graph, not a {type(graph).__name__}. Call read_graph first.")
    if labels is None:
        return None
    if (
        isinstance(labels, str | os.PathLike)
        or hasattr(labels, "items")
        or hasattr(labels, "columns")
    ):
        from jaxgad.readers.labels import read_labels

        return read_labels(labels, graph)
    aligned = check_labels(labels)
    if len(aligned) != graph.num_rows:
        raise InputError(
            f"The graph has {graph.num_rows} rows but there are {len(aligned)} labels. To label "
            "only some nodes, pass a dict from id to label."
        )
    return aligned


def _check_finite(scoring: Scoring) -> None:
    if not np.isfinite(scoring.scores).all():
        raise InputError("The scores overflowed: some features are too large. Scale them.")


def _result(detector: Detector, scoring: Scoring, graph: Graph, labels: Labels | None) -> Result:
    judged = np.ones(graph.num_rows, bool) if labels is None else labels == UNKNOWN
    return Result(
        scores=scoring.scores,
        graph=graph,
        detector=detector,
        method=scoring.method,
        notes=(*graph.notes, *scoring.notes),
        diagnostics=scoring.diagnostics,
        labels=labels,
        traits=scoring.traits,
        judged=judged if scoring.learned is None else judged & ~scoring.learned,
    )
