"""`jaxgad datasets`."""

from typing import Annotated

import typer

from jaxgad.data.readers.catalogue import DATASETS


def datasets(
    names: Annotated[
        list[str] | None, typer.Argument(help="Download these, and print where they are.")
    ] = None,
) -> None:
    """List the papers' data sets. Each name can stand for a graph in the other commands."""
    from jaxgad.data.readers.downloads import dataset_folder, fetch, is_cached

    if names:
        for name in names:
            typer.echo(fetch(name))
        return
    for name, dataset in DATASETS.items():
        state = "cached" if is_cached(name) else "manual" if dataset.manual else "download"
        typer.echo(f"{name:12} {state:9} {dataset.anomalies:9} {dataset.about}")
    for name, dataset in DATASETS.items():
        if dataset.manual and not is_cached(name):
            path = dataset_folder(name) / dataset.files[0].name
            typer.echo(f"\n{name}: {dataset.manual}, and save it as {path}")
