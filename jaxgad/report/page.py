"""One HTML page that needs nothing else, for a result or for a sweep."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

import jaxgad
from jaxgad.base.errors import InputError
from jaxgad.data.graph.columns import to_dense
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph
from jaxgad.data.graph.labels import or_unknown
from jaxgad.data.graph.times import DAY
from jaxgad.evaluation.results import USUAL, Evaluation
from jaxgad.report import plots
from jaxgad.report.curves import MOST_JUDGED, curves
from jaxgad.report.layout import ALARM, CALM, HIGH, Layouts
from jaxgad.storage.atomic import write_text_file
from jaxgad.storage.tables import csv_line
from jaxgad.triage.explanation import explain
from jaxgad.triage.result import Result
from jaxgad.triage.wording import figure

LEAST_ROWS, MOST_ROWS, MOST_DRAWINGS, MOST_GROUPS = 100, 1000, 200, 50
MOST_VALUES, MOST_NAMED, MOST_CARRIED = 24, 40, 20_000


class Picture(NamedTuple):
    title: str
    source: str


def write_report(subject: Result | Evaluation, path: str | os.PathLike[str]) -> None:
    """Write the page atomically. A result without reasons gets them first."""
    if not isinstance(subject, Result | Evaluation):
        raise InputError(f"A report is of a Result or an Evaluation, not {type(subject).__name__}.")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxgad.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["figure"] = figure
    name, content = (
        ("scores", _scores(subject)) if isinstance(subject, Result) else ("sweep", _sweep(subject))
    )
    page = templates.get_template(f"{name}.html").render(version=jaxgad.__version__, **content)
    write_text_file(Path(path).expanduser(), page)


def _scores(result: Result) -> dict[str, Any]:
    result = explain(result) if result.reasons is None else result
    graph, reasons, flags = result.graph, result.reasons or (), result.flags
    flagged = 0 if flags is None else int(flags.sum())
    rows = result.queue[: min(max(LEAST_ROWS, len(reasons), flagged), MOST_ROWS)]
    groups, layouts = result.group_numbers(), Layouts(result)
    times = graph.row_times if graph.events is None else graph.events.times
    drawings = MOST_DRAWINGS if graph.events is None else 0
    listed = [
        {
            "rank": rank + 1,
            "node": graph.nodes[graph.nodes_of(row)],
            "kind": graph.row_kinds and graph.row_kinds.levels[graph.row_kinds.codes[row]],
            "time": times and times.values[row],
            "key": csv_line(list(_label_key(graph, row).values())),
            "score": result.scores[row],
            "flagged": rank < flagged,
            "values": _values(graph, row),
            "label": None if graph.labels is None else graph.labels[row],
            "group": groups[rank] if rank < len(groups) else 0,
            "reasons": reasons[rank] if rank < len(reasons) else (),
            "drawn": layouts(row) if rank < drawings else None,
        }
        for rank, row in enumerate(rows)
    ]
    pictures = [_picture(partial(plots.score_distribution, result))]
    if graph.edge_times is not None and graph.num_edges:
        pictures.append(_picture(partial(plots.timeline, result)))
    if (metrics := result.metrics) is not None:
        found = curves(result)
        pictures += [
            _picture(partial(p, result, of=found)) for p in (plots.roc, plots.precision_recall)
        ]
    return {
        "result": result,
        "graph": graph,
        "has_times": times is not None,
        "flagged": None if flags is None else flagged,
        "metrics": metrics,
        "most_judged": MOST_JUDGED,
        "pictures": pictures,
        "rows": listed,
        "known": _known_cases(result),
        "label_header": list(_label_key(graph, 0)),
        "groups": result.groups()[:MOST_GROUPS],
        "colours": {"alarm": ALARM, "high": HIGH, "calm": CALM},
    }


def _values(graph: Graph, row: int) -> dict[str, str]:
    """The row's cells in the user's own columns."""
    columns = graph.columns
    numbers = to_dense(columns.numbers[[row]])[0, :MOST_VALUES].tolist()
    entities = () if graph.events is None else graph.events.entities
    cells = {e.name: str(e.ids[e.codes[row]]) for e in entities if e.codes[row] >= 0}
    cells |= {
        name: each.take([row]).texts[0]
        for name, each in columns.categories.items()
        if name != "kind"
    }
    for name, value in zip(columns.names or (), numbers, strict=False):
        if np.isfinite(value):
            cells[name] = figure(
                np.datetime64(round(value * DAY), "s") if name in columns.dates else value
            )
    return {name: cell[:80] for name, cell in list(cells.items())[:MOST_VALUES] if cell}


def _label_key(graph: Graph, row: int) -> dict[str, str]:
    """What names the row in a table of labels."""
    key = {graph.row_name: str(graph.nodes[graph.nodes_of(row)])}
    if graph.row_kinds is not None:
        key["kind"] = graph.row_kinds.take([row]).texts[0]
    if graph.row_times is not None:
        key["time"] = str(graph.row_times.values[row])
    return key


def _known_cases(result: Result) -> dict[str, Any]:
    """The confirmed cases, and all labels as lines for the download unless they are very many."""
    graph, labels = result.graph, or_unknown(result.labels, result.graph)
    rows, kept = np.flatnonzero(labels != UNKNOWN), result.detector.known_cases(graph)
    is_case = (labels == ANOMALOUS) | ((labels == UNKNOWN) & (or_unknown(kept, graph) == ANOMALOUS))
    cases = result.order[is_case[result.order]]
    carried = rows if len(rows) <= MOST_CARRIED else rows[:0]
    return {
        "count": len(cases),
        "cleared": np.count_nonzero(labels == NORMAL),
        "names": graph.node_names(graph.nodes_of(cases[:MOST_NAMED])),
        "lines": [
            csv_line([*_label_key(graph, row).values(), str(labels[row])]) for row in carried
        ],
        "are_carried": len(carried) == len(rows),
    }


def _sweep(evaluation: Evaluation) -> dict[str, Any]:
    pictures = [
        _picture(
            partial(plots.comparison, evaluation, metric=metric, budget=each.budget),
            height=max(
                3,
                1
                + max(sizes := (len(each.graphs), len(each.methods))) * (0.16 + 0.04 * min(sizes)),
            ),
            layout="constrained",
            width=7,
        )
        for each in evaluation.comparisons()
        for metric in USUAL
    ]
    return {"evaluation": evaluation, "pictures": pictures, "metrics": evaluation.metrics}


def _picture(
    plot: Callable[..., Any], height: float = 3, layout: Any = None, width: float = 4.2
) -> Picture:
    """An image, so that no text in it can become part of the page."""
    # Fitting the margins to the labels takes a second pass, which only long names need.
    canvas, svg = Figure((width, min(height, 40)), layout=layout), io.BytesIO()
    if layout is None:
        canvas.subplots_adjust(left=0.16, right=0.97, bottom=0.17, top=0.89)
    # The browser sets the text, in its own fonts, so a glyph that Matplotlib lacks is no loss.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "jaxgad"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        title = plot(canvas.subplots()).get_title()
        canvas.savefig(svg, format="svg", metadata={"Date": None})
    return Picture(title, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
