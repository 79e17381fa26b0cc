"""Scout's accuracy, as Markdown: mean AUROC / AUPRC over draws, on the nodes not shown.

python -m experiments.scout_accuracy budgets DATA/test/*.mat
"""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import jaxgad
from experiments.tables import finished_cells, print_means
from jaxgad.graph.columns import Columns
from jaxgad.graph.graph import UNKNOWN
from jaxgad.graph.randomness import stream
from jaxgad.scout.preparation import Profiled, Profiling
from jaxgad.scout.survey import Lesson, Survey
from jaxgad.suggestions import suggest

NONE, NORMALS = jaxgad.Budget(), jaxgad.Budget(normals=10)
FEW, HALF = jaxgad.Budget(normals=10, anomalies=10), jaxgad.Budget(train_share=0.5)
ROUNDS, ASKED = 5, 10

app = typer.Typer(callback=jaxgad.enable_compilation_cache, help=__doc__)


class PlainSurvey(Survey):
    @cached_property
    def prior(self) -> np.ndarray:
        """How far out a node is, over its whole profile."""
        return np.square(self.profiled.profiles).mean(1)

    def scores(self, lesson: Lesson | None) -> np.ndarray:
        return super().scores(lesson and replace(lesson, tree_share=1.0))


@dataclass(frozen=True, eq=False, repr=False)
class WithoutNetwork(jaxgad.Scout):
    """The profile's outlyingness if there are no labels, and the trees alone if there are."""

    def _survey(self, profiling: Profiling, profiled: Profiled) -> Survey:
        return PlainSurvey.of(self.config, self._weights(), profiling, profiled)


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
        "network removed": WithoutNetwork(shipped.config, shipped.params),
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
