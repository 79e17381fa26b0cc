"""What a queue is worth: answers from cross-validation on the labels given."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import betainc, expit

from jaxgad.base.errors import InputError
from jaxgad.base.settings import check_number
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Scores
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.detector import Detector
from jaxgad.methods.held_out import cross_fitted_scores
from jaxgad.methods.registry import default_detector
from jaxgad.triage.calibration import Calibration
from jaxgad.triage.forecast import Estimate, Forecast
from jaxgad.triage.metrics import measure
from jaxgad.triage.result import Result

LEAST_LABELS, LEAST_OF_CLASS, USUAL_QUEUE = 50, 5, 100
RESAMPLES, MOST_RESAMPLED = 200, 10_000
# The curve is fitted to the labels within this many queue lengths of the top, and to 40 at least.
REACH, LEAST_NEAR, LEAST_TOP = 3, 40, 10
# Labels are selective if their ranks are this far from even, and beyond chance at the 0.1% level.
LEAST_UNEVENNESS, BY_CHANCE = 0.1, 1.95
# So they are if these top shares of the open cases hold this many times more or fewer of them.
TOP_SHARES, LEAST_RATIO = np.array([0.02, 0.1]), 1.3
# They are not if, for each of them, fewer than this many events of their time have none.
FEW_LEFT_OUT = 0.1

Weights = Float[np.ndarray, " labelled"]


class HeldOut(NamedTuple):
    """The labelled rows' scores from fits that were not shown them, and their classes' weights."""

    rows: np.ndarray
    scores: Scores
    anomalous: Bool[np.ndarray, " labelled"]
    weights: Weights


def forecast(result: Result[Detector], base_rate: float | None = None) -> Result[Detector]:
    """The result with a `forecast` for its alerts, or else for the top 100.

    Args:
        base_rate: the share of anomalies among all nodes. With it, the labels need to be a random
            sample only within each class, and the result gets `probabilities`.
    """
    if base_rate is not None:
        check_number("The base rate", base_rate, float, 1e-9, 1 - 1e-9)
    length = (
        min(USUAL_QUEUE, len(result.queue)) if result.flags is None else int(result.flags.sum())
    )
    if doubt := _too_few(result):
        if base_rate is None:
            return replace(result, forecast=Forecast(length=length, doubt=doubt))
        return replace(_with_probabilities(result, None, base_rate, doubt), forecast=None)
    held_out = _held_out(result, base_rate)
    found = Forecast(
        length=length,
        graph_gain=_graph_gain(result, held_out),
        doubt=_too_selective(result, held_out, base_rate),
    )
    if found.doubt is None and length:
        precision, recall = _precision_and_recall(result, held_out, length)
        found = replace(found, precision=precision, recall=recall)
    result = replace(result, forecast=found)
    return result if base_rate is None else _with_probabilities(result, held_out, base_rate)


def _too_few(result: Result) -> str | None:
    normals, anomalies = (np.count_nonzero(result.labels == label) for label in (NORMAL, ANOMALOUS))
    if (
        min(normals, anomalies) >= LEAST_OF_CLASS
        and normals + anomalies >= LEAST_LABELS
        and len(result.queue)
    ):
        return None
    return (
        f"The labels are too few to tell what to expect: {anomalies:,} anomalous and {normals:,} "
        f"normal. It takes {LEAST_LABELS}, with {LEAST_OF_CLASS} of each class."
    )


def _held_out(result: Result[Detector], base_rate: float | None) -> HeldOut:
    assert result.labels is not None
    graph, labels = result.graph, result.labels
    scores = result.scores.copy()
    if (learned := result.learned & (labels != UNKNOWN)).any():
        scores[learned] = cross_fitted_scores(
            result.detector.unfitted().prepare, graph, labels, learned, result.scores
        )[learned]
    is_held_out = (labels != UNKNOWN) & graph.is_kind(result.alert_kind) & ~np.isnan(scores)
    rows = graph.sample(MOST_RESAMPLED, stream("forecast"), is_held_out)
    anomalous, weights = labels[rows] == ANOMALOUS, np.ones(len(rows))
    if base_rate is not None:
        rate = _open_rate(result, base_rate)
        weights = np.where(anomalous, rate / anomalous.mean(), (1 - rate) / (1 - anomalous.mean()))
    return HeldOut(rows, scores[rows], anomalous, weights)


def _open_rate(result: Result, base_rate: float) -> float:
    """The share of anomalies among the open cases: those that the labels have not yet found."""
    assert result.labels is not None
    known = result.labels[(result.labels != UNKNOWN) & result.graph.is_kind(result.alert_kind)]
    left = base_rate * (len(known) + len(result.queue)) - np.sum(known == ANOMALOUS)
    # The base rate is a guess, and the labels may already hold more anomalies than it allows.
    return float(np.clip(left / len(result.queue), base_rate / 10, (base_rate + 9) / 10))


def _too_selective(result: Result, held_out: HeldOut, base_rate: float | None) -> str | None:
    """A random sample has the scores and the degrees of the open cases."""
    degrees = result.graph.degrees[result.graph.nodes_of(np.arange(result.graph.num_rows))]
    weights, peers = held_out.weights / held_out.weights.sum(), result.queue
    if result.graph.events is not None:
        # Labels always lag. What counts is how they were chosen among the events of their time.
        ticks = result.graph.events.ticks
        start, end = ticks[held_out.rows].min(), ticks[held_out.rows].max()
        peers = peers[(start <= ticks[peers]) & (ticks[peers] <= end)]
        if len(peers) < FEW_LEFT_OUT * len(held_out.rows):
            return None
    open_scores = result.scores[peers]
    if not (
        _is_uneven(held_out.scores, weights, open_scores)
        or _is_uneven(degrees[held_out.rows], weights, degrees[peers])
        or _differs_at_top(held_out.scores, weights, open_scores)
    ):
        return None
    remedy = "" if base_rate else " If they are random within each class, give --base-rate."
    return (
        "The labels are too selective to tell the precision: they are unlike the open cases. "
        f"Label a random sample.{remedy}"
    )


def _is_uneven(own: Scores, weights: Weights, every: Scores) -> bool:
    """By Kolmogorov and Smirnov's test."""
    every = np.sort(every)
    points = every[np.linspace(0, len(every) - 1, 101).astype(int)]
    gaps = (own <= points[:, None]) @ weights - every.searchsorted(points, "right") / len(every)
    by_chance = BY_CHANCE * (weights @ weights + 1 / len(every)) ** 0.5
    return bool(np.abs(gaps).max() > max(LEAST_UNEVENNESS, by_chance))


def _differs_at_top(own: Scores, weights: Weights, every: Scores) -> bool:
    """By binomial tests. Too many or too few anomalies among the labels show mostly at the top."""
    # The top may hold only the heavier class, whose labels are the fewer.
    points, count = np.quantile(every, 1 - TOP_SHARES)[:, None], 1 / weights.max()
    usual = (np.sum(every > points, axis=1) + 1) / (len(every) + 2)
    share = np.clip((own > points) @ weights, 1e-9, 1 - 1e-9)
    above, below = share * count, (1 - share) * count
    chance = np.minimum(betainc(above, below + 1, usual), betainc(below, above + 1, 1 - usual))
    return bool(np.any((chance < 1e-3) & (np.abs(np.log(share / usual)) > np.log(LEAST_RATIO))))


def _precision_and_recall(
    result: Result, held_out: HeldOut, length: int
) -> tuple[Estimate, Estimate]:
    """Few labels fall within a short queue, so a curve through those near the top stands in."""
    ordered, rng = np.sort(result.scores[result.queue]), stream("resamples")

    def surprisals(scores: Scores) -> np.ndarray:
        higher = (
            len(ordered)
            - (ordered.searchsorted(scores) + ordered.searchsorted(scores, "right")) / 2
        )
        return -np.log((higher + 0.5) / (len(ordered) + 1))

    own, queue = surprisals(held_out.scores), surprisals(ordered[-length:][:: length // 1000 + 1])
    near = own >= min(-np.log(REACH * length / len(ordered)), np.sort(own)[-LEAST_NEAR])
    # Two made-up labels, one of each class, keep a run of equal verdicts from seeming certain.
    points = np.r_[own[near], np.median(queue), np.median(queue)]
    made_up = held_out.weights[[held_out.anomalous.argmax(), held_out.anomalous.argmin()]]
    found, missed = [], []
    # The curve may overshoot, so every other draw takes the plain share among the very top labels.
    is_top = own >= min(queue.min(), np.sort(own)[-LEAST_TOP])
    for draw in range(RESAMPLES):
        weights = held_out.weights * rng.exponential(size=len(own))
        used = is_top if draw % 2 else near
        counts = (
            np.r_[weights[used], made_up * rng.gamma(0.5, size=2)] / held_out.weights[used].mean()
        )
        classes = np.r_[held_out.anomalous[used], True, False]
        if draw % 2:
            precision = counts @ classes / counts.sum()
        else:
            precision = expit(Calibration.fit(points, classes, counts).log_odds(queue)).mean()
        found.append(rng.binomial(length, precision))
        below = own < queue.min()
        rate = weights[below] @ held_out.anomalous[below] / max(weights[below].sum(), 1e-9)
        missed.append(rng.binomial(len(ordered) - length, min(rate, 1)))
    return Estimate.of(np.divide(found, length)), Estimate.of(found / np.add(found, missed).clip(1))


def _graph_gain(result: Result[Detector], held_out: HeldOut) -> Estimate | None:
    graph, detector = result.graph, result.detector
    has_table = graph.columns.width > (
        graph.kinds is not None and "kind" in graph.columns.categories
    )
    if (
        not has_table
        or graph.row_nodes is not None
        or detector.method.supervised
        or result.ranks_the_unusual
    ):
        return None
    assert result.labels is not None
    others = graph.sample(2000, stream("flat"), result.is_open)
    rows = np.union1d(held_out.rows, others)
    table = replace(
        graph.part(rows, np.zeros(0, int)), amounts=None, edge_times=None, edge_categories={}
    )
    labels = result.labels[rows]
    method = detector.unfitted() if graph.events is None else default_detector("scout")
    flat = cross_fitted_scores(method.prepare, table, labels, labels != UNKNOWN)
    flat, rng = flat[rows.searchsorted(held_out.rows)], stream("gain")
    classes = [np.flatnonzero(held_out.anomalous == each) for each in (False, True)]

    def gain() -> float:
        drawn = np.concatenate([rng.choice(own, len(own)) for own in classes])
        with_graph, without = (
            measure(each[drawn], held_out.anomalous[drawn] * 1).auprc
            for each in (held_out.scores, flat)
        )
        return with_graph - without

    return Estimate.of([gain() for _ in range(RESAMPLES)])


def _with_probabilities(
    result: Result[Detector], held_out: HeldOut | None, base_rate: float, doubt: str = ""
) -> Result[Detector]:
    """The labels or a saved model give the curve's slope, and the base rate its height."""
    curve = result.detector.calibration
    if held_out is not None:
        curve = Calibration.fit(held_out.scores, held_out.anomalous, held_out.weights)
    if curve is None:
        raise InputError(f"--base-rate needs labels to turn scores into probabilities. {doubt}")
    peers = result.scores[result.is_open]
    if held_out is not None:
        peers = np.r_[peers, held_out.scores]
    return replace(
        result, detector=result.detector.with_calibration(curve.with_mean(peers, base_rate))
    )
