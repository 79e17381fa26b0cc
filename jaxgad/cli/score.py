"""`jaxgad score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import jaxgad
from jaxgad.arc.config import SCORING_SETTINGS, ARCConfig
from jaxgad.cli.options import (
    Given,
    GraphArgument,
    Nodes,
    Seed,
    settings_options,
    table_options,
)
from jaxgad.errors import InputError

if TYPE_CHECKING:
    from jaxgad.detector import Detector
    from jaxgad.result import Result


@table_options
@settings_options("arc", ARCConfig, "ARC", only=SCORING_SETTINGS)
def score(
    graph: GraphArgument,
    *,
    nodes: Nodes = None,
    labels: Annotated[
        Path | None,
        typer.Option(help="A node,label table to learn from. The graph's own labels only judge."),
    ] = None,
    method: Annotated[
        Literal["auto", "arc", "tgtod"],
        typer.Option(
            help="arc is ARC given known normals, else ARC_zero. tgtod trains on --labels."
        ),
    ] = "auto",
    model: Annotated[Path | None, typer.Option(help="A saved model to score with.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .tsv or .parquet file. Default: standard output.")
    ] = None,
    alerts: Annotated[int | None, typer.Option(help="Flag at most this many nodes.", min=0)] = None,
    false_positive_rate: Annotated[
        float | None, typer.Option(help="Flag at most this share of the known normals.")
    ] = None,
    save_model: Annotated[
        Path | None, typer.Option(help="Freeze all that was fitted to this graph in this folder.")
    ] = None,
    seed: Seed = 0,
    table: Given,
    arc: Given,
) -> None:
    """Rank every node of a graph, most anomalous first."""
    from jaxgad.cli.outputs import check_spares_inputs
    from jaxgad.progress import progress_bar
    from jaxgad.storage.checkpoint import check_destination
    from jaxgad.storage.tables import check_table_destination, write_text

    if alerts is not None and false_positive_rate is not None:
        raise InputError("Give --alerts or --false-positive-rate, not both.")
    if method == "tgtod" and model is None and labels is None:
        raise InputError("--method tgtod needs --labels, or a --model from `jaxgad train tgtod`.")
    if out is not None:
        check_table_destination(out)
        check_spares_inputs(out, [graph, nodes, labels])
    if save_model is not None:
        check_destination(save_model)
        if out is not None and out.resolve() == save_model.resolve():
            raise InputError(f"--out and --save-model both name {out}.")

    schema = jaxgad.Schema(**table)
    with progress_bar("Scoring", 4) as advance:
        data = jaxgad.read_graph(graph, nodes, schema=schema)
        known = None if labels is None else jaxgad.read_labels(labels, data, schema)
        advance("loading the model")
        jaxgad.enable_compilation_cache()
        detector = _detector(method, model, arc)
        advance(f"{data.num_nodes:,} nodes")
        result = detector.score(data, known, seed)
        if alerts is not None or false_positive_rate is not None:
            result = result.with_alerts(alerts, false_positive_rate=false_positive_rate)
        advance("writing")
        if save_model is not None:
            result.detector.save(save_model)
        if out is not None:
            result.save(out)
    if out is None:
        write_text(result.ranking(), sys.stdout)
        sys.stdout.flush()
    _summarise(result, alerts)


def _detector(method: str, model: Path | None, arc: Given) -> "Detector":
    detector: Detector
    if model is not None:
        detector = jaxgad.load(model)
    else:
        detector = jaxgad.TGTOD() if method == "tgtod" else jaxgad.ARC.pretrained()
    if method not in ("auto", detector.name):
        raise InputError(f"{model} is a {detector.name} model, but --method says {method}.")
    if not arc:
        return detector
    if detector.fitted or not isinstance(detector, jaxgad.ARC):
        option = next(iter(arc)).replace("_", "-")
        raise InputError(f"--{option} is only for an ARC model that is not frozen.")
    return detector.configure(**arc)


def _summarise(result: "Result", alerts: int | None) -> None:
    lines = [f"Scored {result.graph} with {result.method}.", *(f"  {n}" for n in result.notes)]
    if result.diagnostics:
        figures = (f"{name.replace('_', ' ')} {v:.2f}" for name, v in result.diagnostics.items())
        lines.append(f"Diagnostics: {', '.join(figures)}.")
    if (flags := result.flags) is not None:
        line = (
            f"Flagged {flags.sum():,} ({flags.mean():.2%}) above {result.detector.threshold:.6g}."
        )
        tied = alerts is not None and flags.sum() < min(alerts, len(flags))
        lines.append(line + " The next ones tie, and would exceed --alerts." * bool(tied))
    if (metrics := result.metrics) is not None:
        lines.append(f"Against the graph's own labels, on nodes not shown: {metrics}.")
    typer.echo("\n".join(lines), err=True)
