"""The ARC paper's figures, with this library's methods.

python -m experiments.arc_figures figure5 DATA [--out results]
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import typer

import jaxgad
from experiments.figures import panels, save, trends
from experiments.folders import ARC_TEST, find, training_graphs
from experiments.tables import finished_cells, print_table
from jaxgad.data.graph.columns import Columns
from jaxgad.methods.registry import default_detector

OUT = Path("results")
SHOTS, GROUPS = (2, 4, 6, 10, 20, 50, 100), 5
ZERO_SHOT = jaxgad.Budget()

app = typer.Typer(callback=jaxgad.enable_compilation_cache, help=__doc__)


def smoothness_order(graph: jaxgad.Graph) -> np.ndarray:
    """The raw columns that vary, roughest first (Eq. 2)."""
    values = sp.csr_array(graph.features, dtype=np.float64)
    laplacian = sp.diags_array(graph.degrees.astype(float)) - graph.neighbours
    energy = values.multiply(laplacian @ values).sum(axis=0)
    spans = (values.max(axis=0) - values.min(axis=0)).toarray()
    varying = np.flatnonzero(spans)
    return varying[np.argsort(-energy[varying] / spans[varying] ** 2)]


@app.command()
def figure3(data: Path, out: Path = OUT, seeds: int = 3) -> None:
    """Figure 3: ARC_zero on each fifth of the features, from the roughest to the smoothest."""
    cells = []
    for name, path in find(data, ("cora", "citeseer", "blogcatalog", "facebook")).items():
        graph = jaxgad.read_graph(path)
        for group, columns in enumerate(np.array_split(smoothness_order(graph), GROUPS), start=1):
            part = replace(graph, columns=Columns(graph.features[:, columns]))
            sweep = jaxgad.evaluate({name: part}, "arc", ZERO_SHOT, seeds)
            cells.append(finished_cells(sweep).assign(fifth=group))
    trends(pd.concat(cells), "fifth", "graph", out, "arc-figure3")


@app.command("figure11")
@app.command()
def figure5(data: Path, out: Path = OUT, seeds: int = 5) -> None:
    """Figures 5 and 11: ARC by the number of known normals."""
    budgets = [jaxgad.Budget(normals=count) for count in SHOTS]
    cells = finished_cells(jaxgad.evaluate(find(data, ARC_TEST), "arc", budgets, seeds))
    trends(cells, "normals", "graph", out, "arc-figure5")


@app.command("figure12")
@app.command()
def figure6(data: Path, out: Path = OUT, seeds: int = 5) -> None:
    """Figures 6 and 12: ARC_zero by the size of its context."""
    grid = {"arc": {"context_size": SHOTS}}
    cells = finished_cells(
        jaxgad.evaluate(find(data, ARC_TEST), "arc", ZERO_SHOT, seeds, grid=grid)
    )
    trends(cells.assign(context=_setting(cells)), "context", "graph", out, "arc-figure6")


@app.command()
def figure7(data: Path, out: Path = OUT) -> None:
    """Figure 7: the time to score an unseen graph, preparation included and compilation not."""
    graphs, seconds = find(data, ARC_TEST), {}
    for name, method, normals in [
        ("ARC", "arc", 10),
        ("ARC_zero", "arc", 0),
        ("Scout", "scout", 0),
    ]:
        for _ in range(2):
            sweep = jaxgad.evaluate(graphs, method, jaxgad.Budget(normals=normals), 1)
        seconds[name] = finished_cells(sweep).set_index("graph").seconds
    table = pd.DataFrame(seconds)
    print_table(["Seconds", *table.index], ([m, *map("{:.2f}".format, table[m])] for m in table))
    figure, [ax] = panels(1, (7, 3))
    table.plot.bar(ax=ax, ylabel="seconds", rot=30)
    save(figure, out, "arc-figure7")


@app.command()
def figure8(data: Path, out: Path = OUT) -> None:
    """Figure 8: attention to ten known normals."""
    graphs = find(data, ("cora", "amazon"))
    figure, axes = panels(len(graphs), (4.5, 3.6))
    for ax, (name, path) in zip(axes, graphs.items(), strict=True):
        graph = jaxgad.read_graph(path)
        shown = jaxgad.Budget(normals=10).draw(graph, 0).shown
        jaxgad.plots.attention_map(jaxgad.ARC.pretrained().score(graph, shown), ax).set_title(name)
    save(figure, out, "arc-figure8")


@app.command()
def figure9(data: Path, out: Path = OUT) -> None:
    """Figure 9: t-SNE of Amazon's nodes, as ARC and Scout see them."""
    graph = jaxgad.read_graph(find(data, ["amazon"])["amazon"])
    figure, axes = panels(2, (4.8, 3.8))
    for ax, method in zip(axes, ("arc", "scout"), strict=True):
        result = default_detector(method).score(graph)
        jaxgad.plots.embedding_map(result, ax, tsne=True).set_title(method)
    save(figure, out, "arc-figure9")


@app.command()
def figure10(data: Path, out: Path = OUT, seeds: int = 2) -> None:
    """Figure 10: ARC_zero by width, hops and rounds, as means over the graphs."""
    axes = {"width": (32, 64, 128, 256), "hops": (1, 2, 3, 4), "rounds": (1, 2, 3, 5)}
    sweep = jaxgad.evaluate(
        find(data, ARC_TEST),
        dict.fromkeys(axes, "arc"),
        ZERO_SHOT,
        seeds,
        grid={name: {name: values} for name, values in axes.items()},
        pretrain=list(training_graphs(data).values()),
    )
    cells = finished_cells(sweep)
    cells = cells.assign(value=_setting(cells), setting=cells.method.str.split().str[0])
    trends(cells, "value", "setting", out, "arc-figure10")


def _setting(cells: pd.DataFrame) -> pd.Series:
    return cells.method.str.split("=").str[1].astype(int)


if __name__ == "__main__":
    app()
