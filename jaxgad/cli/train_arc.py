"""`jaxgad train arc`."""

from dataclasses import replace
from typing import Annotated, Literal

import typer

import jaxgad
from jaxgad.cli.options import Given, ModelOut, NodeTable, Seed, settings_options, table_options
from jaxgad.cli.pretraining import pretrain
from jaxgad.methods.arc.config import ARCConfig


@table_options
@settings_options("settings", ARCConfig, "ARC")
def train_arc(
    graphs: Annotated[list[str], typer.Argument(help="Labelled graphs.", show_default=False)],
    *,
    out: ModelOut,
    nodes: NodeTable = None,
    preset: Annotated[
        Literal["default", "authors"],
        typer.Option(help="authors: 3 layers of 1024 on unscaled features, as in their code."),
    ] = "default",
    seed: Seed = 0,
    settings: Given,
    table: Given,
) -> None:
    """Learn ARC's weights from the graphs' own labels. After a kill, run it again to resume."""
    config = replace(ARCConfig.authors() if preset == "authors" else ARCConfig(), **settings)
    pretrain(jaxgad.ARC(config), graphs, nodes, table, seed, out)
