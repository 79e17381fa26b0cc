"""Reasons for any detector: statistics propose causes, and the detector itself confirms them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from jaxgad.base.limits import MOST_EXPLAINED
from jaxgad.base.settings import check_number
from jaxgad.data.graph.graph import ANOMALOUS
from jaxgad.data.graph.randomness import stream
from jaxgad.triage.case_causes import CaseCauses
from jaxgad.triage.column_causes import ColumnCauses
from jaxgad.triage.edge_causes import EdgeCauses
from jaxgad.triage.event_reasons import NO_CAUSE, event_causes
from jaxgad.triage.reason import Reason
from jaxgad.triage.result import Result
from jaxgad.triage.surroundings import Surroundings, Suspicion

USUAL_TOP, MOST_BY_DEFAULT = 100, 1000
ORDINARY_ROWS, MOST_REASONS = 1000, 3
# A further reason is given if it has this share of the first one's effect.
WORTH_TELLING = 0.25
# An effect must exceed this share of the scores' deviation, and this many times the most that
# some irrelevant changes move the node's score.
LEAST_EFFECT, NOISE_MARGIN, PLACEBOS = 1e-3, 2.0, 3


def explain(result: Result, top: int | None = None) -> Result:
    """The result with `reasons` for its top rows: by default the flagged ones, or else 100.

    Each suspect cause is undone and the graph rescored by the same frozen detector. A cause is
    kept if the score falls by more than its noise. In a large graph, only the top rows'
    surroundings are rescored.
    """
    if top is None:
        top = USUAL_TOP if result.flags is None else min(int(result.flags.sum()), MOST_BY_DEFAULT)
    check_number("The number of nodes to explain", top, int, 0, MOST_EXPLAINED)
    rows = result.queue[:top]
    if not len(rows):
        return replace(result, reasons=())
    if result.graph.events is not None:
        least = LEAST_EFFECT * float(result.scores.std())
        causes = event_causes(result, rows, _ordinary_rows(result, None), least)
        return replace(result, reasons=[_strongest(_varied(c)) or (NO_CAUSE,) for c in causes])
    trials, no_cause = _suspicions(result, rows)

    whole = result.detector.with_fixed_period(result.graph)
    around, confirmed = Surroundings.of(whole, rows), defaultdict(list)
    detector, places = result.detector.pinned(around.graph), around.rows.searchsorted(rows)
    before = detector.rescore(around.graph)
    noise = np.full(len(rows), LEAST_EFFECT * float(result.scores.std()))
    # What pinning takes out of the trials is still in every score, and a cause must outweigh it.
    for seed in range(PLACEBOS if detector is not result.detector else 0):
        moved = before - result.detector.rescore(around.without_far_edges(rows, seed))
        noise = np.maximum(noise, NOISE_MARGIN * np.abs(moved[places]))
    for suspicions in trials.values():
        undone = around.undone({row: each.undo for row, each in suspicions.items()})
        falls = (before - detector.rescore(undone))[places]
        for row, fall in zip(
            rows[falls > noise].tolist(), falls[falls > noise].tolist(), strict=True
        ):
            if row in suspicions:
                confirmed[row].append(replace(suspicions[row].reason, effect=fall))
    return replace(result, reasons=[_strongest(confirmed[r]) or (no_cause[r],) for r in rows])


def _suspicions(
    result: Result, rows: np.ndarray
) -> tuple[dict[str, dict[int, Suspicion]], dict[int, Reason]]:
    """By trial and row, each within its kind; and what to say of a row if none holds."""
    graph, no_cause = result.graph, {}
    known = result.detector.known_cases(graph)
    cases = None if known is None else CaseCauses(graph, known == ANOMALOUS)
    trials: dict[str, dict[int, Suspicion]] = defaultdict(dict)
    for kind in [None] if graph.row_kinds is None else np.unique(graph.row_kinds.take(rows).texts):
        own, ordinary = rows[graph.is_kind(kind)[rows]], _ordinary_rows(result, kind)
        columns = ColumnCauses(graph, own, ordinary, kind)
        edges = EdgeCauses(result, own, ordinary, columns)
        for row in own.tolist():
            no_cause[row] = edges.nothing(row)
            ties = cases.suspicions(row, edges.facts.edges[row]) if cases else ()
            for suspicion in (*ties, *columns.suspicions(row), *edges.suspicions(row)):
                trials[suspicion.trial][row] = suspicion
    return trials, no_cause


def _ordinary_rows(result: Result, kind: str | None) -> np.ndarray:
    """A sample of the kind's rows outside its top tenth."""
    among = result.graph.is_kind(kind)
    among[result.order[among[result.order]][: among.sum() // 10]] = False
    return result.graph.sample(ORDINARY_ROWS, stream("ordinary"), among)


def _varied(reasons: list[Reason]) -> list[Reason]:
    """A user, its card and its device often tell the same, so each figure is told once."""
    by_effect = sorted(reasons, key=lambda reason: reason.effect)
    return list({(each.kind, each.value): each for each in by_effect}.values())


def _strongest(reasons: list[Reason]) -> tuple[Reason, ...]:
    ranked = sorted(reasons, key=lambda reason: -reason.effect)[:MOST_REASONS]
    told = [each for each in ranked if each.effect >= WORTH_TELLING * ranked[0].effect]
    # An investigator can act on a tie to a confirmed case, even if other causes are stronger.
    ties = [each for each in reasons if each.kind == "case"]
    if ties and not any(each.kind == "case" for each in told):
        told = [*told[: MOST_REASONS - 1], max(ties, key=lambda reason: reason.effect)]
    return tuple(told)
