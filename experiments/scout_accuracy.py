"""Scout's accuracy, as Markdown: mean AUROC / AUPRC over draws, on the nodes not shown.

python -m experiments.scout_accuracy budgets DATA/test/*.mat
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
import typer

import jaxgad
from experiments.tables import finished_cells, print_means
from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import UNKNOWN
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.protocol import Fit, Task
from jaxgad.methods.scout.method import ScoutMethod
from jaxgad.methods.scout.standardiser import fit_standardiser
from jaxgad.methods.scout.trees import forest_rows, grow_forest
from jaxgad.nn.forest import forest_sum
from jaxgad.triage.suggestions import suggest

NONE, NORMALS = jaxgad.Budget(), jaxgad.Budget(normals=10)
FEW, HALF = jaxgad.Budget(normals=10, anomalies=10), jaxgad.Budget(train_share=0.5)
ROUNDS, ASKED = 5, 10

app = typer.Typer(callback=jaxgad.enable_compilation_cache, help=__doc__)


@dataclass(frozen=True)
class WithoutNetwork(ScoutMethod):
    """The profile's outlyingness if there are no labels, and the trees alone if there are."""

    def fit_many(self, params: Any, tasks: Sequence[Task]) -> list[Fit]:
        return [self._fit(params, task) for task in tasks]

    def _fit(self, params: Any, task: Task) -> Fit:
        profiles = np.asarray(task.batch.nodes)
        outlyingness = np.square(profiles).mean(1)
        if (task.labels == UNKNOWN).all():
            return Fit(None, outlyingness)
        standardiser, own, near = fit_standardiser(task.batch)
        columns, rows = (
            np.c_[profiles, standardiser(own, near), outlyingness],
            forest_rows(*task[:3]),
        )
        forest, _ = grow_forest(columns[rows], task.labels[rows], task.seed)
        return Fit(None, np.asarray(jax.jit(forest_sum)(forest, columns)))


@app.command()
def budgets(graphs: list[Path], seeds: int = 5) -> None:
    """From no labels to half of all, beside boosted trees on features and neighbour means."""
    more = [jaxgad.Budget(normals=count, anomalies=count) for count in (3, 20)]
    scout = jaxgad.evaluate(graphs, "scout", [NONE, NORMALS, more[0], FEW, more[1], HALF], seeds)
    print_means(finished_cells(scout, jaxgad.evaluate(graphs, "trees", [FEW, HALF], seeds)))


@app.command()
def controls(graphs: list[Path], seeds: int = 5) -> None:
    """Scout without each of its parts."""
    shipped = jaxgad.Scout.pretrained()
    untrained = jaxgad.Scout(replace(shipped.config, generated=1, steps=0)).pretrain([])
    methods = {
        "network untrained": untrained,
        "network removed": jaxgad.Detector(WithoutNetwork()),
        "trees removed": shipped.configure(trees_from=0),
    }
    print_means(finished_cells(jaxgad.evaluate(graphs, methods, [NONE, FEW, HALF], seeds)))


@app.command()
def twins(graphs: list[Path], seeds: int = 5) -> None:
    """Scout where no two nodes have the very same features, as injection leaves them."""

    def jittered(graph: jaxgad.Graph) -> jaxgad.Graph:
        factors = stream("jitter").uniform(0.999, 1.001, (graph.num_nodes, 1))
        numbers = graph.features * factors.astype(np.float32)
        return replace(graph, columns=Columns(getattr(numbers, "tocsr", lambda: numbers)()))

    changed = {path.stem: jittered(jaxgad.read_graph(path)) for path in graphs}
    print_means(finished_cells(jaxgad.evaluate(changed, "scout", [NONE, FEW, HALF], seeds)))


@app.command()
def asking(graphs: list[Path], seeds: int = 5) -> None:
    """50 labels in 5 rounds, suggested or random, judged on a half that neither may ask for."""
    detector, rows = jaxgad.Scout.pretrained(), []
    for path in graphs:
        graph = jaxgad.read_graph(path)
        score, first = detector.prepare(graph), detector.score(graph)
        for seed in range(seeds):
            answers, judged = HALF.draw(graph, seed)
            askable = answers != UNKNOWN
            suggested, drawn = np.full((2, graph.num_nodes), UNKNOWN, np.int8)
            chosen = graph.sample(ROUNDS * ASKED, stream("asking", seed), askable)
            drawn[chosen], scores = answers[chosen], first.scores
            for _ in range(ROUNDS):
                ranked = np.argsort(-scores, kind="stable")
                chosen = suggest(ranked[askable[ranked]], first.traits, suggested != UNKNOWN, ASKED)
                suggested[chosen] = answers[chosen]
                [scores] = score([suggested], [seed])
            found = {"none": first.scores, "random": score([drawn], [seed])[0], "suggested": scores}
            cell = {"graph": path.stem, "method": "scout"}
            rows += [
                {**cell, "budget": k, **jaxgad.measure(v, judged)._asdict()}
                for k, v in found.items()
            ]
    print_means(pd.DataFrame(rows))


if __name__ == "__main__":
    app()
