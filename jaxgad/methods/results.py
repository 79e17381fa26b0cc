"""From a detector's scores to a `Result`, with the notes that hold for every method."""

from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxgad.data.features.label_copies import LabelCopies
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph, Labels
from jaxgad.data.graph.labels import has_both_classes, or_unknown
from jaxgad.methods.model import Scored
from jaxgad.methods.reference import Reference
from jaxgad.triage.metrics import measure
from jaxgad.triage.result import Result

UNUSUAL = (
    "No anomaly was learned from, so a high score means unusual, not fraudulent: in some graphs "
    "the fraud looks ordinary. Scout mends that with a few confirmed cases in --labels."
)


def make_result(
    detector: Any,
    scored: Scored,
    graph: Graph,
    labels: Labels | None,
    learned: Bool[np.ndarray, " rows"],
) -> Result[Any]:
    scores, description = scored
    warning = _worse_than_chance(scored, graph, labels, learned)
    is_unusual = description.ranks_the_unusual and not detector.reference.trained_on_anomalies
    caveats = [warning] if warning else [UNUSUAL] * is_unusual
    kind = alert_kind(graph, labels, detector.reference.alert_kind)
    if kind is not None and graph.target is None:
        caveats.insert(0, f"Labels are of the kind {kind!r}, so alerts and suggestions are too.")
    return Result(
        scores=scores,
        graph=graph,
        detector=detector,
        method=description.variant or detector.name,
        notes=(*graph.notes, *description.notes, *caveats),
        diagnostics=description.diagnostics,
        labels=labels,
        traits=description.traits,
        learned=learned,
        ranks_the_unusual=is_unusual,
        alert_kind=kind,
    )


def alert_kind(graph: Graph, labels: Labels | None, fitted: str | None = None) -> str | None:
    """The target, or else the one kind that labels are of."""
    if graph.target is not None or graph.kinds is None:
        return graph.target
    every = np.maximum(or_unknown(labels, graph), or_unknown(graph.labels, graph))
    return fitted or graph.labelled_kind(every)


def with_notes(scored: Scored, *notes: str) -> Scored:
    description = scored.description
    return scored._replace(description=replace(description, notes=(*description.notes, *notes)))


def with_drift(
    scored: Scored,
    reference: Reference,
    graph: Graph,
    labels: Labels | None,
    learned: Bool[np.ndarray, " rows"],
) -> Scored:
    """A frozen model's scores, with what has changed since it was fitted."""
    drift, is_notable = reference.drift(scored.scores)
    if labels is not None and (~learned & (labels != UNKNOWN)).any():
        scored = with_notes(scored, "The model is frozen, so the labels did not change its scores.")
    if copies := LabelCopies.of(graph, labels):
        scored = with_notes(
            scored,
            f"The label stands in another coding in {copies}. If the model was fitted with that "
            "column, it looks better than it is: fit it again, with labels.",
        )
    if is_notable:
        scored = with_notes(
            scored,
            f"Drift: the scores differ from those that the model was fitted to (distance "
            f"{drift:.2f} of 1; median {np.median(reference.quantiles):.3g} then, "
            f"{np.median(scored.scores):.3g} now). Check the data, or fit again.",
        )
    diagnostics = {**scored.description.diagnostics, "drift": drift}
    return scored._replace(description=replace(scored.description, diagnostics=diagnostics))


def _worse_than_chance(
    scored: Scored, graph: Graph, given: Labels | None, learned: Bool[np.ndarray, " rows"]
) -> str | None:
    """Judged by every label that the detector did not learn from."""
    labels = np.maximum(or_unknown(graph.labels, graph), or_unknown(given, graph))
    labels = np.where(learned, UNKNOWN, labels)
    if not has_both_classes(labels):
        return None
    auroc = measure(scored.scores, labels).auroc
    normals, anomalies = (np.count_nonzero(labels == label) for label in (NORMAL, ANOMALOUS))
    standard_error = ((normals + anomalies + 1) / (12 * normals * anomalies)) ** 0.5
    if auroc > 0.5 - 2 * standard_error:
        return None
    return (
        f"The ranking is worse than chance (AUROC {100 * auroc:.1f}): the labelled anomalies score "
        "lower than the normal nodes, so do not use it. Check that 1 means anomalous. Then fit "
        "Scout on this graph, with cases of both classes in --labels."
    )
