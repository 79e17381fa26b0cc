"""ARC's accuracy on the graphs in DATA/test, as a Markdown table of AUROC / AUPRC.

    python -m experiments.arc_accuracy DATA             # the shipped weights, and untrained ones
    python -m experiments.arc_accuracy DATA --authors   # the authors' settings, on DATA/train

Each figure is a mean over seeds, on the labelled nodes outside the context.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import jaxgad
from experiments.tables import print_table
from jaxgad.arc.training import train, training_graph

SHOTS = 10
INJECTED = {"acm", "blogcatalog", "citeseer", "cora", "cs", "photo"}
# The authors' code chooses these by a graph's name. They are here only to reproduce it.
ROW_SCALED = {"amazon", "tfinance", "tolokers", "yelpchi"}
WITHOUT_LOOPS = {"facebook", "yelpchi"}


def read_folder(folder: Path) -> dict[str, jaxgad.Graph]:
    paths = sorted(folder.glob("*.mat"))
    if not paths:
        raise typer.BadParameter(f"{folder} holds no .mat files.")
    return {path.stem.lower(): jaxgad.read_graph(path) for path in paths}


def judge(detectors: Sequence[jaxgad.ARC], graph: jaxgad.Graph, shots: int) -> np.ndarray:
    figures = []
    for seed, detector in enumerate(detectors):
        labels = np.full(graph.num_nodes, -1)
        normals = np.flatnonzero(graph.labels == 0)
        labels[np.random.default_rng(seed).choice(normals, shots, replace=False)] = 0
        figures.append(detector.score(graph, labels, seed).metrics)
    return 100 * np.array(figures)[:, :2].mean(0)


def authors_choices(name: str) -> dict:
    scaling = "rows" if name in ROW_SCALED else "none"
    return {"scaling": scaling, "self_loops": name not in WITHOUT_LOOPS}


def train_as_authors(graphs: dict[str, jaxgad.Graph], seeds: int) -> list[jaxgad.ARC]:
    config = jaxgad.ARCConfig.authors()
    prepared = [
        training_graph(replace(config, **authors_choices(name)), graph, name)
        for name, graph in graphs.items()
    ]
    return [jaxgad.ARC(config, *trained) for trained in train(config, prepared, range(seeds))]


def main(data: Path, authors: bool = False, seeds: int = 5) -> None:
    jaxgad.enable_compilation_cache()
    training, graphs = read_folder(data / "train"), read_folder(data / "test")
    if authors:
        titles, trained = ["10-shot"], train_as_authors(training, seeds)
        rows = {
            name: [judge([d.configure(**authors_choices(name)) for d in trained], graph, SHOTS)]
            for name, graph in graphs.items()
        }
    else:
        titles = ["10-shot", "Zero-shot", "Untrained, 10-shot", "Untrained, zero-shot"]
        shipped = jaxgad.ARC.pretrained()
        control = jaxgad.ARC(replace(shipped.config, epochs=0))
        models = [[shipped] * seeds, control.pretrain_seeds(training.values(), range(seeds))]
        rows = {
            name: [judge(model, graph, shots) for model in models for shots in (SHOTS, 0)]
            for name, graph in graphs.items()
        }
    groups = {"injected": set(rows) & INJECTED, "real": set(rows) - INJECTED, "all": set(rows)}
    for group, names in groups.items():
        if names:
            rows[f"mean, {group}"] = list(np.mean([rows[name] for name in names], axis=0))
    print_table(
        ["Graph", *titles], [[n, *(f"{a:.1f} / {p:.1f}" for a, p in r)] for n, r in rows.items()]
    )


if __name__ == "__main__":
    typer.run(main)
