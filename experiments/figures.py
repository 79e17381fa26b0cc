"""Drawing results."""

from pathlib import Path
from typing import Any

import pandas as pd
import typer
from matplotlib.figure import Figure

from experiments.tables import print_table

COLUMNS = 5


def panels(count: int, size: tuple[float, float] = (2.7, 2.3)) -> tuple[Figure, list[Any]]:
    columns = min(count, COLUMNS)
    rows = -(-count // columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def save(figure: Figure, out: Path, name: str) -> None:
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / f"{name}.png", dpi=90)
    typer.echo(f"Wrote {out / name}.png", err=True)


def trends(cells: pd.DataFrame, along: str, by: str, out: Path, name: str) -> None:
    """A panel for each value of `by`: mean and deviation over seeds. It prints the means too."""
    groups = cells.groupby(by, sort=False)
    figure, axes = panels(len(groups))
    for ax, (title, own) in zip(axes, groups, strict=True):
        by_seed = 100 * own.groupby([along, "seed"])[["auroc", "auprc"]].mean()
        means, spreads = by_seed.groupby(along).mean(), by_seed.groupby(along).std().fillna(0)
        for metric in means:
            places, mean, spread = means.index.astype(str), means[metric], spreads[metric]
            ax.plot(places, mean, marker=".", label=metric.upper())
            ax.fill_between(places, mean - spread, mean + spread, alpha=0.25)
        ax.set(title=title, xlabel=along)
        figures = [f"{auroc:.1f} / {auprc:.1f}" for auroc, auprc in means.to_numpy()]
        print_table([along, *places], [[str(title), *figures]])
    axes[0].legend()
    save(figure, out, name)
