"""Plots. Each draws on the axes given, or else on new ones, and returns them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxgad.base.errors import InputError
from jaxgad.data.features.projection import fit_pca
from jaxgad.data.graph.graph import ANOMALOUS
from jaxgad.data.graph.randomness import stream
from jaxgad.data.graph.times import Times
from jaxgad.evaluation.results import TITLES, Evaluation
from jaxgad.methods.detector import Detector
from jaxgad.report.curves import Curve, curves
from jaxgad.report.layout import ACCENT, ALARM, CALM, Layouts
from jaxgad.triage.calendar import Calendar
from jaxgad.triage.explanation import USUAL_TOP
from jaxgad.triage.result import Result

MOST_POINTS = 3000
MOST_SERIES, MARKERS = 6, "os^D"


def score_distribution(result: Result, ax: Axes | None = None) -> Axes:
    """A histogram of the scores, with the threshold and any labelled anomalies."""
    ax, rows = (
        _axes(ax, "Scores", "score", f"{result.graph.row_name}s"),
        result.graph.is_kind(result.alert_kind),
    )
    scores = result.scores[rows].astype(np.float64)
    labels = None if result.graph.labels is None else result.graph.labels[rows]
    counts, bins = np.histogram(scores, 50, (scores.min() - 1e-3, scores.max() + 1e-3))
    ax.stairs(counts, bins, fill=True, color=CALM, label="all")
    if labels is not None and (labels == ANOMALOUS).any():
        anomalous = np.histogram(scores[labels == ANOMALOUS], bins)[0]
        ax.stairs(anomalous, bins, fill=True, color=ALARM, alpha=0.8, label="labelled anomalous")
    if result.detector.threshold is not None:
        ax.axvline(result.detector.threshold, color="black", linestyle="--", label="threshold")
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.set_ylim(bottom=0.7)
    ax.minorticks_off()
    return _with_legend(ax)


def roc(result: Result, ax: Axes | None = None, *, of: Mapping[str, Curve] | None = None) -> Axes:
    """The ROC curve beside those of the simple baselines, unless `of` gives the curves."""
    ax = _axes(ax, "ROC", "false-positive rate", "recall")
    for name, curve in (of or curves(result)).items():
        label = f"{name} {100 * curve.metrics.auroc:.1f}"
        ax.plot(np.r_[0, curve.false_positive_rates], np.r_[0, curve.recalls], label=label)
    ax.plot([0, 1], [0, 1], color=CALM, linestyle=":")
    return _with_legend(ax, "lower right")


def precision_recall(
    result: Result, ax: Axes | None = None, *, of: Mapping[str, Curve] | None = None
) -> Axes:
    """The precision-recall curve beside those of the simple baselines."""
    ax = _axes(ax, "Precision and recall", "recall", "precision")
    for name, curve in (of or curves(result)).items():
        points = np.r_[0, curve.recalls], np.r_[curve.precisions[0], curve.precisions]
        ax.step(*points, label=f"{name} {100 * curve.metrics.auprc:.1f}")
    ax.set_ylim(0, 1.03)
    return _with_legend(ax)


def timeline(result: Result, ax: Axes | None = None) -> Axes:
    """When the edges of the flagged nodes happened, or of the top 100, beside all edges."""
    graph, calendar = result.graph, Calendar.of(result)
    if calendar is None or graph.edge_times is None:
        raise InputError("A timeline needs a graph of nodes whose edges have times.")
    ax = _axes(ax, f"Edges by slot of {calendar.slots}", "", "share of edges")
    count = USUAL_TOP if result.flags is None else result.flags.sum()
    top, slots = np.zeros(graph.num_nodes, bool), calendar.slots_of(graph.edge_times)
    top[graph.nodes_of(result.queue[:count])] = True
    slots = slots.clip(*calendar.slots_of(graph.edge_times, _within_period(graph.edge_times)))
    bins = np.arange(slots.min(), slots.max() + 2)
    bounds = np.array([calendar.start(slot) for slot in bins])
    for chosen, style in [
        (slots, {"label": "all nodes", "color": CALM, "fill": True}),
        (slots[top[graph.src] | top[graph.dst]], {"label": f"top {count:,}", "color": ALARM}),
    ]:
        counts = np.bincount(chosen - bins[0], minlength=len(bins) - 1)
        ax.stairs(counts / max(len(chosen), 1), bounds, **style)  # type: ignore[arg-type]
    if calendar.slots.timed:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        ax.xaxis.set_major_locator(AutoDateLocator(None, 2, 7, interval_multiples=False))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    return _with_legend(ax)


def neighbourhood(result: Result, node: int | str | None = None, ax: Axes | None = None) -> Axes:
    """A node, by default the top one, among its neighbours. Red ones are flagged or explained."""
    rows = np.r_[result.queue, : result.graph.num_rows]
    rows = rows if node is None else rows[result.graph.node_ids[rows].astype(str) == str(node)]
    if not len(rows):
        raise InputError(f"The graph has no node {node!r}.")
    drawn = Layouts(result)(rows[0])
    ax = _axes(ax, _text(drawn.ids[0]) + f" ({drawn.hidden:,} more not drawn)" * bool(drawn.hidden))
    colours = [ALARM if start == 0 and drawn.named[end] else CALM for start, end in drawn.links]
    ax.add_collection(LineCollection(list(drawn.places[drawn.links]), colors=colours, zorder=1))
    ax.scatter(drawn.places[:, 0], drawn.places[:, 1], c=drawn.colours, s=120, zorder=2)
    for name, (x, y) in zip(drawn.ids[1:], 1.12 * drawn.places[1:], strict=True):
        ax.text(x, y, _text(name), ha="left" if x > 0 else "right", va="center", fontsize=7)
    ax.set(xlim=(-1.8, 1.8), ylim=(-1.25, 1.25), aspect="equal")
    ax.set_axis_off()
    return ax


def attention_map(result: Result, ax: Axes | None = None, *, count: int = 10) -> Axes:
    """ARC's attention to its context nodes, from the top nodes and from some median ones."""
    if not hasattr(result.detector, "attention"):
        raise InputError(f"Only ARC has an attention map, and this is {result.method}.")
    ax, middle = _axes(ax, "Attention", "context node"), len(result.order) // 2
    rows = np.r_[result.order[:count], result.order[middle : middle + count]]
    weights = result.detector.attention(result.graph).weights[rows]
    ax.figure.colorbar(ax.imshow(weights, cmap="Blues", aspect="auto"), ax=ax)
    ax.set_yticks(range(len(rows)), map(_text, result.graph.node_ids[rows]), fontsize=7)
    ax.axhline(min(count, len(result.order)) - 0.5, color=ALARM)
    ax.set_ylabel("top nodes above the line")
    return ax


def embedding_map(result: Result, ax: Axes | None = None, *, tsne: bool = False) -> Axes:
    """Scout's profiles, or another network's embeddings, in two dimensions."""
    graph = result.graph
    points = result.detector.embed(graph) if result.traits is None else result.traits
    rows = np.union1d(graph.sample(MOST_POINTS, stream("map")), result.order[:USUAL_TOP])
    rows = rows[np.argsort(result.scores[rows])]
    places = fit_pca(points[rows], 32 if tsne else 2)(points[rows])
    if tsne:
        from sklearn.manifold import TSNE

        places = TSNE(perplexity=min(30, len(rows) - 1), random_state=0).fit_transform(places)
    ax = _axes(ax, "t-SNE of the nodes" if tsne else "The nodes in two dimensions")
    dots = ax.scatter(places[:, 0], places[:, 1], c=result.scores[rows], s=6, cmap="viridis")
    ax.figure.colorbar(dots, ax=ax, label="score")
    ax.set(xticks=[], yticks=[])
    if graph.labels is None:
        return ax
    known = places[graph.labels[rows] == ANOMALOUS]
    ax.scatter(
        known[:, 0],
        known[:, 1],
        s=26,
        facecolors="none",
        edgecolors=ALARM,
        label="labelled anomalous",
    )
    return _with_legend(ax)


def training_curves(detector: Detector, ax: Axes | None = None) -> Axes:
    """The loss as training went on, and any validation AUPRC."""
    if (history := detector.history) is None:
        raise InputError(f"{detector} has not been trained.")
    ax = _axes(ax, "Training", "epoch")
    ax.plot(np.arange(len(history.losses)) + 1, history.losses, color=ACCENT, label="loss")
    if history.auprcs is not None:
        epochs = np.arange(len(history.auprcs)) + 1
        ax.plot(epochs, history.auprcs, color=ALARM, label="validation AUPRC")
    return _with_legend(ax)


def comparison(
    evaluation: Evaluation, ax: Axes | None = None, *, metric: str = "auroc", budget: Any = None
) -> Axes:
    """Each method's mean and deviation on each graph, for one budget: by default the first."""
    found = [c for c in evaluation.comparisons(metric) if budget is None or str(budget) == c.budget]
    if not found:
        raise InputError(f"The sweep has no finished cell for the budget {str(budget)!r}.")
    one = found[0]
    ax = _axes(ax, one.budget, TITLES[metric])
    # The longer list goes along the axis, so that the legend and the colours are few.
    rows, series, figures = one.graphs, one.methods, np.stack([one.means, one.deviations])
    if len(series) > max(len(rows), MOST_SERIES):
        rows, series, figures = series, rows, figures.swapaxes(1, 2)
    places = np.arange(len(rows))
    for index, name in enumerate(series):
        shifted = places + 0.6 * ((index + 0.5) / len(series) - 0.5)
        means, deviations = 100 * figures[:, :, index]
        style: Any = {"fmt": MARKERS[index // 10 % len(MARKERS)], "label": f" {_text(name)}"}
        ax.errorbar(means, shifted, xerr=np.nan_to_num(deviations), markersize=4, **style)
    ax.set_yticks(places, map(_text, rows))
    ax.set_ylim(len(places) - 0.5, -0.5)
    ax.grid(axis="x", alpha=0.3)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False)
    return ax


def _within_period(times: Times) -> list[int]:
    """The first and the last edge, but for strays."""
    return [int(np.argmax(times.points == end)) for end in times.period]


def _axes(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(5, 3.4), layout="constrained")[1]
    ax.set(title=title, xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _with_legend(ax: Axes, place: Any = "best") -> Axes:
    ax.legend(loc=place, fontsize=8, framealpha=0.7, edgecolor="none")
    return ax


def _text(name: object) -> str:
    """Matplotlib would read what lies between two dollar signs as a formula."""
    return str(name)[:40].replace("$", r"\$")
