"""What Scout becomes once it is fitted to an event table."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool

from jaxgad.base.programs import to_device
from jaxgad.data.graph.events import NEVER
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph, Labels, Scores
from jaxgad.data.graph.known_rows import KnownRows
from jaxgad.data.graph.labels import or_unknown
from jaxgad.data.history.arrivals import admit
from jaxgad.data.history.event_log import EventLog
from jaxgad.data.history.features import EventFeatures, Matrix
from jaxgad.data.history.history import OVERDUE, History
from jaxgad.data.history.verdicts import Verdicts
from jaxgad.data.readers.event_labels import EventLabels, read_event_labels
from jaxgad.methods.arguments import GraphLike, as_labels, is_label_table
from jaxgad.methods.detector import Detector
from jaxgad.methods.fitting import Outcome, Request, running
from jaxgad.methods.functional import Functional
from jaxgad.methods.held_out import cross_fitted_scores
from jaxgad.methods.model import Scored
from jaxgad.methods.protocol import Method
from jaxgad.methods.reference import quantiles_of
from jaxgad.methods.results import make_result, with_drift, with_notes
from jaxgad.methods.scout.events.method import EventMethod, rows_batch, score_events, score_features
from jaxgad.methods.scout.events.training import EventState, fit_events
from jaxgad.storage.deferred import Deferred
from jaxgad.triage.result import Result

log = logging.getLogger(__name__)

LEAST_FOR_DRIFT, LATEST_SHARE, LEAST_LATEST = 30, 0.2, 1000


class LastUpdate(NamedTuple):
    """Scoring its events next is no overlap, even if they have no ids."""

    checksum: int
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class EventScout(Detector):
    """It carries a history. `score` leaves it alone; the result's `detector` has the next."""

    method_class: ClassVar[type[Method]] = EventMethod
    last_update: ClassVar[LastUpdate | None] = None

    method: EventMethod = EventMethod()

    @property
    def name(self) -> str:
        return "scout"

    def update(self, graph: GraphLike, labels: Any, seed: int = 0) -> Self:
        """A detector that also knows these events, and these labels of them or of earlier ones.

        What it has learned stays as it is, unless it had learned nothing and this table holds
        most of the known anomalies.
        """
        graph, given, lines = self._with_lines(self.targeted(graph), labels)
        features, notes = self._admitted(graph, again=True)
        assert graph.events is not None
        history, given = features.history, or_unknown(given, graph)
        if lines is not None:
            history = history.with_verdicts(self._late_verdicts(lines, graph))
        history = history.with_labels(features.log.ids, given, graph.events)
        last_update = LastUpdate(int(features.log.ids.sum()), notes)
        every = history.verdicts.labels_of(features.log.ids)
        if self.state.own is not None or 2 * np.sum(every == ANOMALOUS) <= history.anomalies:
            return self._with(state=self.state._replace(history=history), last_update=last_update)
        state, features = fit_events(features.graph, every, seed, self.method.trees_from, history)
        latest, old = _latest(self._scores(state, features), graph), self._reference
        quantiles = quantiles_of(latest)
        threshold = old.threshold and float(np.interp(old.threshold, old.quantiles, quantiles))
        reference = replace(
            old,
            quantiles=quantiles,
            rows=len(latest),
            threshold=threshold,
            normal_scores=Deferred(quantiles[:0]),
            calibration=None,
        )
        return self._with(state=state, reference=reference, last_update=last_update)

    def rescore(self, graph: GraphLike) -> Scores:
        return self._scores(self.state, self.features(self.targeted(graph)))

    def functional(self, graph: GraphLike) -> Functional:
        """`batch.nodes` are the events' features, which the host looks up in the history."""
        features = self.features(self.targeted(graph))
        matrix = features.matrix(np.arange(features.log.size)).values
        arguments = self.state.learner, rows_batch(matrix, len(matrix))
        return Functional(self.method.apply, *to_device(arguments))

    def save(self, path: str | os.PathLike[str]) -> None:
        state = self.state and self.state._replace(history=self.state.history.trimmed())
        Detector.save(self._with(state=state), path)

    # What results, reasons and sweeps ask of a detector

    def features(self, graph: Graph) -> EventFeatures:
        """Of events that the history may hold already."""
        return self._admitted(graph, again=True)[0]

    def score_features(self, features: Matrix) -> Scores:
        with running(self.method):
            return score_features(self.state.learner, features)

    def learned_rows(self, graph: Graph) -> Bool[np.ndarray, " rows"]:
        known = self.known_cases(graph) if self.fitted else None
        return or_unknown(known, graph) != UNKNOWN

    def labelled(self, graph: Graph, labels: Any) -> tuple[Graph, Labels | None]:
        graph, given, lines = self._with_lines(graph, labels)
        if lines is not None and self.last_update is None and (is_earlier := lines.rows < 0).any():
            kept = self._history.verdicts.labels_of(lines.keys(is_earlier))
            if unused := np.count_nonzero(kept != lines.labels[is_earlier]):
                log.warning("%s labels of earlier events count only with --update.", f"{unused:,}")
        return graph, given

    def _with_lines(
        self, graph: Graph, labels: Any
    ) -> tuple[Graph, Labels | None, EventLabels | None]:
        """Only a fitted model knows events that are not in the table."""
        if graph.events is None or not is_label_table(labels):
            return graph, as_labels(labels, graph), None
        lines = read_event_labels(labels, graph)
        is_absent = lines.rows < 0
        if not self.fitted or "event" not in graph.options:
            lines.check_found(is_absent)
        elif self.state.history.totals is None:
            is_absent[is_absent] = self.state.history.events(lines.keys(is_absent)).ticks == NEVER
            lines.check_found(is_absent, "the table or of the model's history")
        return *lines.aligned(graph), lines

    def _late_verdicts(self, lines: EventLabels, graph: Graph) -> Verdicts:
        assert graph.events is not None
        is_earlier, ticks = lines.rows < 0, np.full(len(lines.rows), NEVER)
        ids = np.zeros_like(ticks)
        ids[is_earlier] = lines.keys(is_earlier)
        ticks[is_earlier] = self.state.history.events(ids[is_earlier]).ticks
        lines.check_after(ticks)
        if lost := np.count_nonzero(is_earlier & (ticks == NEVER)):
            log.warning(
                "%s labels name events that the model's history does not hold.", f"{lost:,}"
            )
        known_at = self._history.times_of_verdicts(
            ids, ticks, lines.known_at, graph.events.label_delay
        )
        return Verdicts(ids, lines.labels, known_at).take(ticks != NEVER)

    def _admitted(self, graph: Graph, again: bool = False) -> tuple[EventFeatures, list[str]]:
        graph, history = self._reference.label_copies.removed_from(graph), self._history
        events = EventLog.of(graph, history.layout)
        last, notes = self.last_update, []
        if last is not None and events.ids.sum() == last.checksum:
            again, notes = True, last.notes
        if again and (history.events(events.ids).contents() == events.contents()).all():
            return EventFeatures(graph, events, history, self.state.own), notes
        if events.ticks.min() >= history.end:
            history = history.trimmed(OVERDUE)
        history, notes = admit(history, events, graph)
        return EventFeatures(graph, events, history, self.state.own), notes

    @property
    def _history(self) -> History:
        return self.state.history

    def _scores(self, state: EventState, features: EventFeatures) -> Scores:
        with running(self.method):
            return score_events(state.learner, features)

    def _score_frozen(
        self, graphs: Sequence[Graph], labels: Sequence[Labels | None]
    ) -> list[Result[Self]]:
        return list(map(self._score_next, graphs, labels))

    def _score_next(self, graph: Graph, labels: Labels | None) -> Result[Self]:
        features, notes = self._admitted(graph)
        graph, state = features.graph, self.state._replace(history=features.history)
        scores = self._scores(state, features)
        scored = Scored(scores, self.method.describe(None, state, graph, None, scores))
        learned = state.history.verdicts.labels_of(features.log.ids) != UNKNOWN
        if graph.num_rows >= LEAST_FOR_DRIFT:
            scored = with_drift(scored, self._reference, graph, labels, learned)
        return make_result(
            self._with(state=state, last_update=None),
            with_notes(scored, *notes),
            graph,
            labels,
            learned,
        )

    def _fitted(self, request: Request, outcome: Outcome, learned_before: Any = False) -> Self:
        fitted = super()._fitted(request, outcome, learned_before)
        latest = _latest(outcome.scores, outcome.prepared.graph)
        reference = replace(fitted._reference, quantiles=quantiles_of(latest), rows=len(latest))
        return fitted._with(reference=reference)

    def _known_rows(self, graph: Graph, rows: Bool[np.ndarray, " rows"]) -> KnownRows:
        """The history knows them."""
        return super()._known_rows(graph, np.zeros_like(rows))

    def _held_out_scores(self, request: Request, outcome: Outcome, _: Any) -> Deferred[Scores]:
        """Anomalies are held out too, since a later event will not find their labels so fresh."""
        graph, labels, scores = outcome.prepared.graph, request.labels, outcome.scores
        if labels is None or not (labels == ANOMALOUS).any() or np.sum(labels == NORMAL) < 2:
            return Deferred(np.sort(scores[or_unknown(labels, graph) == NORMAL]))

        def normal_scores() -> Scores:
            found = cross_fitted_scores(self.prepare, graph, labels, labels != UNKNOWN, scores)
            return np.sort(found[(labels == NORMAL) & ~np.isnan(found)])

        return Deferred(normal_scores)

    @property
    def _summary(self) -> str:
        return f"{self._history.size:,} events kept" if self.fitted else "for events"


def _latest(scores: Scores, graph: Graph) -> Scores:
    """A table's first events have no history, so the next file's scores resemble its last ones."""
    assert graph.events is not None
    ticks = graph.events.ticks
    count = min(max(LEAST_LATEST, round(LATEST_SHARE * len(ticks))), len(ticks))
    return scores[ticks >= np.partition(ticks, -count)[-count]]
