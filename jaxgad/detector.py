"""The protocol that every detector follows."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from jaxtyping import Bool, Float

from jaxgad.alerts import Reference
from jaxgad.errors import InputError
from jaxgad.graph.graph import UNKNOWN, Graph, Labels, Scores
from jaxgad.graph.hashes import hash_rows
from jaxgad.graph.labels import check_labels, or_unknown
from jaxgad.result import Result
from jaxgad.settings import check_seed
from jaxgad.storage.checkpoint import save_checkpoint

UNUSUAL = (
    "No anomaly was learned from, so a high score means unusual, not fraudulent: in some graphs "
    "the fraud looks ordinary. Scout mends that with a few confirmed cases in --labels."
)

Fitted = TypeVar("Fitted")
# From several draws of labels, each with its seed: the scores of each, or its detector and scoring.
Scorer = Callable[[Sequence[Any], Sequence[int]], Sequence[Scores]]
Fitter = Callable[[Sequence[Labels | None], Sequence[int]], Sequence[tuple[Fitted, "Scoring"]]]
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
        learned: the rows whose labels it trained on, if not those that were given.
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

    def __post_init__(self) -> None:
        if not np.isfinite(self.scores).all():
            raise InputError("The scores overflowed: some features are too large. Scale them.")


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
        return self.fit_seeds(graph, labels, [seed])[0]

    def fit_seeds(
        self, graph: Graph, labels: Any = None, seeds: Sequence[int] = (0,)
    ) -> list[Self]:
        """`fit` for several seeds at once, on one preparation and under one `vmap`."""
        return [fitted for fitted, _ in self._frozen(graph, resolve_labels(labels, graph), seeds)]

    def score(self, graph: Graph, labels: Any = None, seed: int = 0) -> Result:
        """Score every row. A detector that was never fitted first fits to this graph.

        A fitted one stays as it is: `labels` then only set a false-positive rate, and are left
        out of the metrics.
        """
        known = resolve_labels(labels, graph)
        if self.reference is None:
            return _result(*self._frozen(graph, known, [seed])[0], graph, known)
        scoring = replace(self._score(graph), learned=self.learned_rows(graph))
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
        if self.fitted:
            scores = self.score(graph).scores
            return lambda draws, seeds: [scores] * len(seeds)
        fit = self._prepare(graph, Memo() if memo is None else memo)

        def score(draws: Sequence[Any], seeds: Sequence[int]) -> list[Scores]:
            fits = fit([resolve_labels(labels, graph) for labels in draws], _checked(seeds))
            return [scoring.scores for _, scoring in fits]

        return score

    def learned_rows(self, graph: Graph) -> Bool[np.ndarray, " rows"]:
        """The rows whose labels the detector was fitted with, known by their ids."""
        if self.reference is None or not len(self.reference.learned):
            return np.zeros(graph.num_rows, bool)
        return np.isin(hash_rows(graph), self.reference.learned)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """The detector that a loaded checkpoint holds."""
        if state["method"] != cls.name:
            raise InputError(f"This is a {state['method']} model, not {cls.name}.")
        reference = state["reference"] and Reference(**state["reference"])
        return replace(cls._from_state(state), reference=reference)

    def _frozen(
        self, graph: Graph, labels: Labels | None, seeds: Sequence[int]
    ) -> list[tuple[Self, Scoring]]:
        """Each seed's fitted detector, which remembers its scores and the rows it learned from."""
        seeds, fits = _checked(seeds), []
        for fitted, scoring in self._prepare(graph, Memo())([labels] * len(seeds), seeds):
            learned = _known(graph, labels) if scoring.learned is None else scoring.learned
            calibration = labels if scoring.calibration is None else scoring.calibration
            reference = Reference.of(scoring.scores, calibration, hash_rows(graph, learned))
            fits.append((replace(fitted, reference=reference), replace(scoring, learned=learned)))
        return fits

    @abstractmethod
    def _prepare(self, graph: Graph, memo: Memo) -> Fitter[Self]:
        """Do what needs no labels, and return the function that does the rest."""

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


def _checked(seeds: Sequence[int]) -> list[int]:
    if not len(seeds):
        raise InputError("Give at least one seed.")
    for seed in seeds:
        check_seed(seed)
    return list(seeds)


def _known(graph: Graph, labels: Labels | None) -> Bool[np.ndarray, " rows"]:
    return or_unknown(labels, graph) != UNKNOWN


def _result(detector: Detector, scoring: Scoring, graph: Graph, labels: Labels | None) -> Result:
    assert scoring.learned is not None
    return Result(
        scores=scoring.scores,
        graph=graph,
        detector=detector,
        method=scoring.method,
        notes=(*graph.notes, *scoring.notes),
        diagnostics=scoring.diagnostics,
        labels=labels,
        traits=scoring.traits,
        judged=~(_known(graph, labels) | scoring.learned),
    )
