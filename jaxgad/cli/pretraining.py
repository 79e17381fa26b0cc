"""What `jaxgad train arc` and `jaxgad train scout` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import jaxgad
from jaxgad.cli.options import Given, check_one_edge_table

if TYPE_CHECKING:
    from jaxgad.methods.pretrained import Pretrained


def pretrain(
    untrained: "Pretrained",
    sources: Sequence[str],
    nodes: list[Path] | None,
    table: Given,
    seed: int,
    out: Path,
) -> None:
    from jaxgad.data.features.label_copies import LabelCopies
    from jaxgad.storage.checkpoint import check_destination, remove_checkpoint

    if nodes is not None:
        check_one_edge_table(sources)
    check_destination(out)
    schema = jaxgad.Schema(**table)
    read = (jaxgad.read_graph(source, nodes, schema=schema) for source in sources)
    graphs = [LabelCopies.of(graph).removed_from(graph) for graph in read]
    for number, (source, graph) in enumerate(zip(sources, graphs, strict=True), start=1):
        typer.echo("\n  ".join([f"Graph {number}, {source}: {graph}", *graph.notes]), err=True)
    jaxgad.enable_compilation_cache()
    snapshots = Path(f"{out.resolve()}.training")
    detector = untrained.pretrain(graphs, seed, snapshots=snapshots)
    detector.save(out)
    remove_checkpoint(snapshots)
    if detector.losses is not None and (tenth := -(-len(detector.losses) // 10)):
        first, last = detector.losses[:tenth].mean(), detector.losses[-tenth:].mean()
        typer.echo(f"Loss {first:.3f} at first, and {last:.3f} at the end.", err=True)
    typer.echo(f"Saved {detector} to {out}.", err=True)
