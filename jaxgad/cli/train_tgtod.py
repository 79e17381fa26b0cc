"""`jaxgad train tgtod`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import jaxgad
from jaxgad.cli.options import (
    Given,
    GraphArgument,
    ModelOut,
    NodeTable,
    Seed,
    settings_options,
    table_options,
)
from jaxgad.methods.tgtod.config import Preset, TGTODConfig


@table_options
@settings_options("settings", TGTODConfig, "TGTOD")
def train_tgtod(
    graph: GraphArgument,
    *,
    out: ModelOut,
    nodes: NodeTable = None,
    labels: Annotated[
        Path | None, typer.Option(help="A node,label table to use in place of the graph's own.")
    ] = None,
    preset: Annotated[
        Preset, typer.Option(help="paper: the paper's model. A data set: that, with its sizes.")
    ] = "default",
    seed: Seed = 0,
    settings: Given,
    table: Given,
) -> None:
    """Train TGTOD on a graph with timed edges. After a kill, run it again to resume."""
    from jaxgad.storage.checkpoint import check_destination, remove_checkpoint

    config = replace(TGTODConfig.preset(preset), **settings)
    check_destination(out)
    schema = jaxgad.Schema(**table)
    data = jaxgad.read_graph(graph, nodes, schema=schema)
    known = None if labels is None else jaxgad.read_labels(labels, data, schema)
    jaxgad.enable_compilation_cache()
    snapshots = Path(f"{out.resolve()}.training")
    # An untrained detector fits first, and the result tells how it did on the held-out rows.
    result = jaxgad.TGTOD(config, snapshots).score(data, known, seed)
    result.detector.save(out)
    remove_checkpoint(snapshots)

    lines = [f"Trained on {data}.", *(f"  {note}" for note in result.notes)]
    if (metrics := result.metrics) is not None:
        lines.append(f"On the labels that it never saw: {metrics}.")
    typer.echo("\n".join([*lines, f"Saved {result.detector} to {out}."]), err=True)
