"""`jaxgad inspect`."""

from pathlib import Path
from typing import Annotated

import typer

import jaxgad
from jaxgad.cli.options import Given, GraphArgument, NodeTable, table_options


@table_options
def inspect(
    graph: GraphArgument,
    *,
    nodes: NodeTable = None,
    labels: Annotated[Path | None, typer.Option(help="A node,label table to check too.")] = None,
    table: Given,
) -> None:
    """Print how a graph is understood, without scoring it."""
    from jaxgad.triage.summary import summarise

    schema = jaxgad.Schema(**table)
    data = jaxgad.read_graph(graph, nodes, schema=schema)
    typer.echo(
        summarise(data, None if labels is None else jaxgad.read_labels(labels, data, schema))
    )
