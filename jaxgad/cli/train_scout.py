"""`jaxgad train scout`."""

from typing import Annotated

import typer

import jaxgad
from jaxgad.cli.options import Given, ModelOut, NodeTable, Seed, settings_options, table_options
from jaxgad.cli.pretraining import pretrain
from jaxgad.methods.scout.config import ScoutConfig


@table_options
@settings_options("settings", ScoutConfig, "Scout")
def train_scout(
    graphs: Annotated[
        list[str] | None, typer.Argument(help="Labelled graphs, beside the generated ones.")
    ] = None,
    *,
    out: ModelOut,
    nodes: NodeTable = None,
    seed: Seed = 0,
    settings: Given,
    table: Given,
) -> None:
    """Pretrain Scout. To use one graph's labels, `jaxgad score --labels` is enough."""
    pretrain(jaxgad.Scout(ScoutConfig(**settings)), graphs or [], nodes, table, seed, out)
