"""The TGTOD paper's own rows of Tables 2-4, and its Figure 2: AUROC / AUPRC / Recall@k.

    python -m experiments.tgtod_paper table2 DATA [--also NAME]

The paper's data sets run with the paper's model and sizes. Any other temporal graph in DATA,
named by --also, runs with this library's defaults.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import pandas as pd
import typer

import jaxgad
from experiments import tgtod_speed
from experiments.figures import trends
from experiments.folders import find
from experiments.measuring import run
from experiments.tables import finished_cells, print_means, print_table

PARTS = {"TFormer": "tformer", "CFormer": "cformer", "PFormer": "pformer", "GNN": "gnn"}
ABLATIONS = {"TGTOD": {}, **{f"without {name}": {part: False} for name, part in PARTS.items()}}
METRICS = ("auroc", "auprc", "recall_at_k")

Job = tuple[str, jaxgad.Graph, jaxgad.TGTODConfig]

app = typer.Typer(callback=jaxgad.enable_compilation_cache, help=__doc__)


def jobs(
    data: Path, names: Sequence[Any], also: list[str] | None, latest: bool = True
) -> list[Job]:
    found = find(data, [*names, *(also or ())])
    return [
        (
            name,
            jaxgad.read_graph(path, schema=jaxgad.Schema(latest_rows=latest)),
            jaxgad.TGTODConfig.preset(name if name in names else "default"),  # type: ignore[arg-type]
        )
        for name, path in found.items()
    ]


def variants(todo: Sequence[Job], changes: dict[str, Any], seeds: int) -> pd.DataFrame:
    sweeps = []
    for name, graph, config in todo:
        methods = {title: jaxgad.TGTOD(replace(config, **each)) for title, each in changes.items()}
        sweeps.append(jaxgad.evaluate({name: graph}, methods, seeds=seeds))
    return finished_cells(*sweeps)


@app.command()
def table2(data: Path, also: list[str] | None = None, seeds: int = 3) -> None:
    """Table 2: TGTOD and its ablations, in the stationary setting."""
    print_means(variants(jobs(data, ("elliptic", "dgraph"), also), ABLATIONS, seeds), METRICS)


@app.command()
def table3(data: Path, also: list[str] | None = None, seeds: int = 3) -> None:
    """Table 3: the same on FiGraph, in both settings."""
    todo = jobs(data, ["figraph"], also)
    by_row = jobs(data, ["figraph"], also, latest=False)
    todo += [(f"{name}, non-stationary", g, config) for name, g, config in by_row if g.row_times]
    print_means(variants(todo, ABLATIONS, seeds), METRICS)


@app.command()
def table4(data: Path, also: list[str] | None = None) -> None:
    """Table 4: parameters, the time of an epoch and peak memory, at DGraph's settings."""
    rows = []
    for name, path in find(data, ["dgraph", *(also or ())]).items():
        timed = run("-m", tgtod_speed.__name__, path, *tgtod_speed.options("dgraph"), "--paper")
        epoch, parameters = (timed.reported(key).seconds for key in ("later", "parameters"))
        rows.append([name, f"{parameters:,}", f"{epoch:.2f} s", f"{timed.gigabytes:.1f} GB"])
    print_table(["Graph", "Parameters", f"Epoch on {jax.default_backend()}", "Host memory"], rows)


@app.command()
def figure2(
    data: Path, also: list[str] | None = None, seeds: int = 3, out: Path = Path("results")
) -> None:
    """Figure 2: the GCN's weight against attention."""
    changes = {str(alpha): {"alpha": alpha} for alpha in (0.0, 0.2, 0.5, 0.8, 1.0)}
    cells = variants(jobs(data, ["elliptic"], also), changes, seeds)
    trends(cells.assign(alpha=cells.method), "alpha", "graph", out, "tgtod-figure2")


if __name__ == "__main__":
    app()
