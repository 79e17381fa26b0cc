"""Printing results."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import typer

from jaxgad.data.readers.catalogue import DATASETS

if TYPE_CHECKING:
    import pandas as pd

    import jaxgad


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("\n| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def finished_cells(*sweeps: "jaxgad.Evaluation") -> "pd.DataFrame":
    import pandas as pd

    for failure in (line for sweep in sweeps for line in sweep.failures()):
        typer.echo(failure, err=True)
    return pd.concat(sweep.to_frame() for sweep in sweeps).query("error == ''")


def print_means(cells: "pd.DataFrame", metrics: Sequence[str] = ("auroc", "auprc")) -> None:
    """A row for each method and budget. Injected and real graphs also get means of their own."""
    graphs = list(cells.graph.unique())
    groups = {name: [name] for name in graphs}
    for kind in ("injected", "real"):
        theirs = [name for name in graphs if name in DATASETS and DATASETS[name].anomalies == kind]
        groups |= {kind.title(): theirs} if 0 < len(theirs) < len(graphs) else {}
    groups |= {"All": graphs} if len(graphs) > 1 else {}

    def row(own: "pd.DataFrame") -> list[str]:
        means = 100 * own.groupby("graph")[list(metrics)].mean().reindex(graphs)
        found = (means.loc[names].mean(skipna=False) for names in groups.values())
        return [" / ".join(f"{value:.1f}" for value in each.dropna()) for each in found]

    by_method = cells.groupby(["budget", "method"], sort=False)
    print_table(["Labels", "Method", *groups], ([*key, *row(own)] for key, own in by_method))
