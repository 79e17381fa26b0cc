"""Finding the papers' graphs in a data folder."""

from collections.abc import Sequence
from pathlib import Path

import typer

import jaxgad

ARC_TEST = (
    *("cora", "citeseer", "acm", "blogcatalog", "photo", "cs"),
    *("facebook", "weibo", "reddit", "amazon", "tolokers", "tfinance", "elliptic"),
)
ARC_TRAINING = ("pubmed", "flickr", "questions", "yelpchi")


def find(data: Path, names: Sequence[str], required: bool = True) -> dict[str, Path]:
    """The graphs that are anywhere in DATA, as name.mat or a folder. It names the others."""
    paths = [*filter(Path.is_dir, sorted(data.rglob("*"))), *sorted(data.rglob("*.mat"))]
    there = {path.stem.lower(): path for path in paths}
    if lacking := [name for name in names if name not in there]:
        typer.echo(f"{data} lacks {', '.join(lacking)}. See `jaxgad datasets`.", err=True)
    if required and len(lacking) == len(names):
        raise typer.Exit(2)
    return {name: there[name] for name in names if name in there}


def training_graphs(data: Path) -> dict[str, jaxgad.Graph]:
    """All of DATA/train, or else the ARC paper's four."""
    own = {path.stem.lower(): path for path in sorted(data.glob("train/*.mat"))}
    return {name: jaxgad.read_graph(p) for name, p in (own or find(data, ARC_TRAINING)).items()}
