"""Scores for a period that is longer or shorter than the one that a model was fitted to.

Counts, totals and neighbours all grow with the period, each at its own pace, so no rescaling of
them is right. A model therefore only scores windows of a length that it knows: the fitted one, or
one of a few shorter ones, to which it is calibrated on parts of the fitted graph.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxgad.data.graph.graph import Graph, Scores
from jaxgad.data.graph.periods import SAME_LENGTH, Period, Window, covering_windows, window_of
from jaxgad.data.graph.times import Times
from jaxgad.methods.model import Model, Scored
from jaxgad.methods.reference import Reference, ShorterPeriod, map_quantiles
from jaxgad.methods.results import with_notes

# Of a month: a fortnight, a week, three days and a day.
SHORTER_SHARES = (1 / 2, 1 / 4, 1 / 10, 1 / 30)


def calibrate_shorter_periods(
    model: Model, graph: Graph, period: Period | None, scores: Scores
) -> list[ShorterPeriod]:
    """Longest first. `scores` are those of the whole graph."""
    if period is None or graph.edge_times is None:
        return []
    steps, calibrated = period.steps_of(graph.edge_times), []
    lengths = {max(round(share * period.length), 1) for share in SHORTER_SHARES} - {period.length}
    # A window around the median edge is neither empty nor from a quiet start.
    median = np.quantile(graph.edge_times.points, 0.5, method="lower")
    middle = int(steps.searchsorted(median, "right")) - 1
    # Alerts may be a tiny share of the nodes, so the quantiles grow denser towards the top.
    shares = np.union1d(np.linspace(0, 1, 201), 1 - np.geomspace(1 / len(scores), 1, 200))
    for length in sorted(lengths, reverse=True):
        first = min(max(middle - length // 2, 0), len(steps) - length)
        [(part, _)] = _parts(graph, [window_of(steps, first, length)])
        scales, part_scores = model.fit_scales(part)
        own, whole = (np.quantile(each, shares) for each in (part_scores, scores))
        calibrated.append(ShorterPeriod(length, scales, own, whole))
    return calibrated


def is_fitted_period(graph: Graph, reference: Reference) -> bool:
    """Whether the graph is scored as it is: its period is as long as the fitted one, or unknown."""
    period, times = reference.period, graph.edge_times
    if period is None or times is None or not graph.num_edges:
        return True
    return period.is_about(len(_steps(period, times)))


def score_any_periods(
    model: Model, graphs: Sequence[Graph], reference: Reference, describe: bool = True
) -> list[Scored]:
    is_whole = [is_fitted_period(graph, reference) for graph in graphs]
    whole = iter(model.score(list(compress(graphs, is_whole)), describe))
    return [
        next(whole) if as_it_is else _score_other_period(model, graph, reference, describe)
        for graph, as_it_is in zip(graphs, is_whole, strict=True)
    ]


def _steps(period: Period, times: Times) -> Float[np.ndarray, " steps"]:
    return period.steps_of(times) if times.steps is None else times.steps


def _score_other_period(model: Model, graph: Graph, reference: Reference, describe: bool) -> Scored:
    period, shorter = reference.period, None
    assert period is not None and graph.edge_times is not None
    length = len(steps := _steps(period, graph.edge_times))
    if length < period.length and (known := reference.shorter_periods.value):
        shorter = next((each for each in known if each.length <= SAME_LENGTH * length), known[-1])
        model = model.with_scales(shorter.scales)

    def score(part: Graph) -> Scored:
        [scored] = model.score([part], describe)
        if shorter is None:
            return scored
        mapped = map_quantiles(scored.scores, shorter.quantiles, shorter.whole_quantiles, "lowest")
        # The slight slope keeps apart scores that fall on a tie of the whole period.
        return scored._replace(scores=mapped + 1e-4 * (scored.scores - shorter.quantiles[-1]))

    windows = covering_windows(steps, (shorter or period).length)
    return with_notes(
        _score_windows(score, graph, windows, _tail_scale(reference.quantiles)),
        f"The edges cover {length / period.length:.2g} times the fitted period. They were scored "
        f"in {len(windows):,} window{'s' * (len(windows) > 1)} of a length that the model knows.",
    )


def with_fixed_period(graph: Graph, reference: Reference) -> Graph:
    """The graph, such that any part of it is scored in the same windows as the whole."""
    if reference.period is None or graph.edge_times is None or not graph.num_edges:
        return graph
    times = replace(graph.edge_times, steps=reference.period.steps_of(graph.edge_times))
    return replace(graph, edge_times=times)


def _score_windows(
    score: Callable[[Graph], Scored],
    graph: Graph,
    windows: Sequence[Window],
    scale: float,
) -> Scored:
    """A soft maximum over the windows in which a node has edges, or over all if it has none.

    A node that is alike in all windows keeps its score. One that stands out in one of k loses
    `scale` × log k, for what chance alone adds to the highest of k ordinary scores.
    """
    total, highest = np.full((2, graph.num_nodes), -np.inf)
    counts, traits, most_edges = np.zeros(graph.num_nodes), None, -1
    has_edges = _has_edges(graph)
    for part, nodes in _parts(graph, windows):
        window_scores, description = score(part)
        counted = _has_edges(part) | ~has_edges[nodes]
        nodes, scores = nodes[counted], window_scores[counted].astype(np.float64)
        total[nodes] = np.logaddexp(total[nodes], scores / scale)
        counts[nodes] += 1
        if description.traits is not None:
            if traits is None:
                traits = np.zeros((graph.num_nodes, description.traits.shape[1]), np.float32)
            is_highest = scores > highest[nodes]
            traits[nodes[is_highest]] = description.traits[counted][is_highest]
        highest[nodes] = np.maximum(highest[nodes], scores)
        if part.num_edges > most_edges:  # The busiest window's notes stand for all.
            busiest, most_edges = description, part.num_edges
    combined = scale * (total - np.log(counts))
    return Scored(combined.astype(np.float32), replace(busiest, traits=traits))


def _parts(
    graph: Graph, windows: Sequence[Window]
) -> Iterator[tuple[Graph, Int[np.ndarray, " nodes"]]]:
    """For each window with any edge, the graph that its file would hold, and its nodes' places."""
    assert graph.edge_times is not None
    points = graph.edge_times.points
    # Without a node table, or outside it, a node exists only through its edges.
    listed = graph.columns.width > 0 if graph.listed is None else graph.listed
    always = listed | ~_has_edges(graph)
    for start, end in windows:
        if len(edges := np.flatnonzero((start <= points) & (points < end))):
            present = always.copy()
            present[graph.src[edges]] = present[graph.dst[edges]] = True
            nodes = np.flatnonzero(present)
            yield graph.part(nodes, edges), nodes


def _has_edges(graph: Graph) -> Bool[np.ndarray, " nodes"]:
    return np.bincount(np.r_[graph.src, graph.dst], minlength=graph.num_nodes) > 0


def _tail_scale(quantiles: Float[np.ndarray, " quantiles"]) -> float:
    """A quarter of the rise in score that makes an ordinary node e times rarer.

    All of it would suit independent windows. But a node's own columns are in every one, and a
    plain fraud in a single window should still be flagged.
    """
    median, high = np.quantile(quantiles.astype(np.float64), [0.5, 0.9])
    return max((high - median) / np.log(5) / 4, 1e-6 * (1 + abs(high)))
