"""The ARC paper's tables, as Markdown: mean AUROC / AUPRC over seeds, on the nodes not shown.

python -m experiments.arc_tables table2 DATA
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import typer

import jaxgad
from experiments.folders import ARC_TEST, find, training_graphs
from experiments.tables import finished_cells, print_means
from jaxgad.methods.arc.training import TrainingGraph, train_arc

ZERO_SHOT, TEN_SHOT = jaxgad.Budget(), jaxgad.Budget(normals=10)
# The authors' code chooses these by a graph's name. They are here only to reproduce it.
ROW_SCALED = {"amazon", "tfinance", "tolokers", "yelpchi"}
WITHOUT_LOOPS = {"facebook", "yelpchi"}

app = typer.Typer(callback=jaxgad.enable_compilation_cache, help=__doc__)


@app.command("table5")
@app.command()
def table2(data: Path, seeds: int = 5) -> None:
    """Tables II and V: the shipped weights, the untrained control and the simple baselines."""
    graphs, shipped = find(data, ARC_TEST), jaxgad.ARC.pretrained()
    untrained = jaxgad.ARC(replace(shipped.config, epochs=0))
    methods = {"ARC": shipped, "ARC, untrained": untrained}
    sweeps = (
        jaxgad.evaluate(graphs, methods, [TEN_SHOT, ZERO_SHOT], seeds, pretrain=["demo"]),
        jaxgad.evaluate(graphs, ["degree", "iforest"], ZERO_SHOT, seeds),
    )
    print_means(finished_cells(*sweeps))


@app.command()
def table3(data: Path, seeds: int = 5) -> None:
    """Table III: ARC without each of its parts, pretrained anew for each seed."""
    changes: dict[str, Any] = {
        "ARC": {},
        "without alignment": {"alignment": "random"},
        "without residuals": {"encoder": "gcn"},
        "without context": {"head": "classifier"},
    }
    methods = {name: jaxgad.ARC(jaxgad.ARCConfig(**each)) for name, each in changes.items()}
    training = list(training_graphs(data).values())
    sweep = jaxgad.evaluate(find(data, ARC_TEST), methods, TEN_SHOT, seeds, pretrain=training)
    print_means(finished_cells(sweep), ["auroc"])


@app.command()
def table4(data: Path, seeds: int = 5) -> None:
    """Table IV: ARC_zero's variants, with the shipped weights."""
    changes: dict[str, Any] = {
        "ARC_zero": {},
        "without iteration": {"rounds": 1},
        "without averaging": {"average_rounds": False},
        "random start": {"start": "random"},
        "degree start": {"start": "degree"},
        "embedding start": {"start": "embeddings"},
    }
    shipped = jaxgad.ARC.pretrained()
    methods = {name: shipped.configure(**each) for name, each in changes.items()}
    sweep = jaxgad.evaluate(find(data, ARC_TEST), methods, ZERO_SHOT, seeds)
    print_means(finished_cells(sweep), ["auroc"])


@app.command()
def authors(data: Path, seeds: int = 2, draws: int = 20) -> None:
    """ARC with the settings and the preprocessing of the authors' code, and without two stages."""

    def choices(name: str) -> dict[str, Any]:
        scaling = "rows" if name in ROW_SCALED else "none"
        return {"scaling": scaling, "self_loops": name not in WITHOUT_LOOPS}

    def training_graph(name: str, graph: jaxgad.Graph) -> TrainingGraph:
        own = method.configure(**choices(name))
        return TrainingGraph.of(own.config, None, own.prepare(graph)[1], np.asarray(graph.labels))

    method, graphs = jaxgad.ARC(jaxgad.ARCConfig.authors()).method, find(data, ARC_TEST)
    prepared = [training_graph(*each) for each in training_graphs(data).items()]
    runs = train_arc(method, prepared, range(seeds), method.pretraining)
    stages: dict[str, Any] = {
        "authors": {},
        "without stored loops": {"stored_edges": False},
        "with jaxgad's PCA": {"alignment": "smoothness"},
    }

    def detectors(name: str, changes: dict[str, Any]) -> list[jaxgad.ARC]:
        config = replace(method.config, **choices(name), **changes)
        trained = [jaxgad.ARC(config, run.variables) for run in runs]
        return [trained[draw % seeds] for draw in range(draws)]

    sweeps = [
        jaxgad.evaluate(
            {name: path},
            {title: detectors(name, changes) for title, changes in stages.items()},
            TEN_SHOT,
            draws,
        )
        for name, path in graphs.items()
    ]
    print_means(finished_cells(*sweeps))


if __name__ == "__main__":
    app()
