"""`jaxgad train arc`."""

from dataclasses import replace
from typing import Annotated, Literal

import typer

import jaxgad
from jaxgad.arc.config import ARCConfig
from jaxgad.cli.options import Given, ModelOut, Nodes, Seed, settings_options, table_options
from jaxgad.errors import InputError


@table_options
@settings_options("settings", ARCConfig, "ARC")
def train_arc(
    graphs: Annotated[list[str], typer.Argument(help="Labelled graphs.", show_default=False)],
    *,
    out: ModelOut,
    nodes: Nodes = None,
    preset: Annotated[
        Literal["default", "authors"],
        typer.Option(help="authors: 3 layers of 1024 on unscaled features, as in their code."),
    ] = "default",
    seed: Seed = 0,
    settings: Given,
    table: Given,
) -> None:
    """Learn ARC's weights from the graphs' own labels."""
    from jaxgad.storage.checkpoint import check_destination

    config = replace(ARCConfig.authors() if preset == "authors" else ARCConfig(), **settings)
    if nodes is not None and len(graphs) > 1:
        raise InputError("--nodes goes with one edge table. For several, give a folder for each.")
    check_destination(out)
    schema = jaxgad.Schema(**table)
    data = [jaxgad.read_graph(source, nodes, schema=schema) for source in graphs]
    for number, (source, graph) in enumerate(zip(graphs, data, strict=True), start=1):
        typer.echo("\n  ".join([f"Graph {number}, {source}: {graph}", *graph.notes]), err=True)
    jaxgad.enable_compilation_cache()
    detector = jaxgad.ARC(config).pretrain(data, seed)
    detector.save(out)
    if detector.losses is not None and config.epochs:
        first, last = detector.losses[[0, -1]]
        typer.echo(f"Loss {first:.3f} in epoch 1, {last:.3f} in epoch {config.epochs}.", err=True)
    typer.echo(f"Saved {detector} to {out}.", err=True)
