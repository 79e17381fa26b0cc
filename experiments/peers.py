"""jaxgad's baselines beside PyG's, PyGOD's and graphspot's, on the same inputs, sizes and draws.

pip install ".[peers]"
python -m experiments.peers accuracy GRAPH...
python -m experiments.peers speed GRAPH...
"""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import typer

import jaxgad
from experiments.measuring import TITLES, Run, row, seconds_of
from experiments.tables import finished_cells, print_means, print_table
from jaxgad.data.features.batches import real_rows
from jaxgad.data.graph.graph import Scores
from jaxgad.methods.protocol import Task
from jaxgad.methods.registry import default_detector

PYG, PYGOD = ("gcn", "sgc", "sage", "gin", "gat", "gt"), ("dominant", "cola")
GRAPHSPOT = {"xgb_graph": "XGBGraph", "rf_graph": "RFGraph"}
BUDGET, TIMED_EPOCHS = jaxgad.Budget.gadbench(), 12

app = typer.Typer(callback=jaxgad.enable_compilation_cache, help=__doc__)


class Inputs(NamedTuple):
    """What jaxgad's method reads, for the peer to read too."""

    graph: jaxgad.Graph
    name: str
    batch: Any
    features: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, graph: jaxgad.Graph, name: str) -> "Inputs":
        batch = default_detector(name).method.prepare(graph.without_labels(None))[1]
        ends = np.stack([batch.senders, batch.receivers])[:, : batch.n_edge[0]]
        return cls(graph, name, batch, real_rows(batch, batch.nodes), ends)

    def labels(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        return BUDGET.draw(self.graph, seed).shown, BUDGET.validation(self.graph, seed)

    def network(self, seed: int, **limits: int) -> tuple[Scores, list[float]]:
        from experiments.baseline.torch_gnns import fit_network

        return fit_network(self.name, self.features, self.ends, *self.labels(seed), seed, **limits)

    def peer_scores(self, seed: int) -> Scores:
        from experiments.baseline.torch_gnns import fit_pygod

        if self.name in PYG:
            return self.network(seed)[0]
        if self.name in PYGOD:
            return fit_pygod(self.name, self.features, self.ends, seed)
        import graphspot.detectors

        theirs = graphspot.Graph(self.graph.neighbours.astype(np.float32), self.features)
        detector = getattr(graphspot.detectors, GRAPHSPOT[self.name])(random_state=seed)
        return detector.fit(theirs, self.labels(seed)[0]).decision_function(theirs)

    def task(self, seed: int) -> Task:
        padding = 0, len(self.batch.nodes) - self.graph.num_rows
        shown, validation = (np.pad(own, padding, constant_values=-1) for own in self.labels(seed))
        return Task(self.batch, shown, seed, validation)


@app.command()
def accuracy(graphs: list[Path], method: list[str] | None = None, seeds: int = 3) -> None:
    """Under GADBench's fully supervised protocol. PyGOD's DOMINANT holds several N × N arrays."""
    cells = []
    for name in method or (*PYG, *PYGOD, *GRAPHSPOT):
        cells.append(finished_cells(jaxgad.evaluate(graphs, name, BUDGET, seeds)))
        for path in graphs:
            inputs = Inputs.of(jaxgad.read_graph(path), name)
            found = [
                jaxgad.measure(inputs.peer_scores(seed), BUDGET.draw(inputs.graph, seed).judged)
                for seed in range(seeds)
            ]
            named = {"graph": path.stem, "method": f"{name}, the peer's", "budget": str(BUDGET)}
            cells.append(pd.DataFrame(found).assign(**named))
    print_means(pd.concat(cells), ["auroc"])


@app.command()
def speed(graphs: list[Path], method: list[str] | None = None) -> None:
    """From prepared inputs. A whole fit is the second one, and `first` includes compiling."""
    names = method or (*PYG, *PYGOD, "seeds")
    print_table(TITLES, (r for path in graphs for name in names for r in _timings(path, name)))


def _timings(path: Path, name: str) -> Iterator[Sequence[str]]:
    inputs = Inputs.of(jaxgad.read_graph(path), "gcn" if name == "seeds" else name)
    ours: Any = default_detector(inputs.name).method
    if name in PYG:
        times: list[float] = []
        options = jaxgad.train.TrainingOptions(
            epochs=TIMED_EPOCHS, callback=lambda _: times.append(time.perf_counter())
        )
        ours.train(None, [inputs.task(0)], options)
        both = inputs.network(0, epochs=TIMED_EPOCHS)[1], times
        theirs, own = (Run(float(np.median(np.diff(each)))) for each in both)
        yield row(f"{name}, {path.stem}: an epoch with validation", theirs, own)
        return
    seeds = range(10 if name == "seeds" else 1)
    title = f"{inputs.name}, {path.stem}: a whole fit" + " of 10 seeds" * (name == "seeds")
    theirs = Run(seconds_of(lambda: list(map(inputs.peer_scores, seeds))))
    for call in ("first", "later"):
        own = Run(seconds_of(lambda: ours.fit_many(None, list(map(inputs.task, seeds)))))
        yield row(f"{title}, {call}", theirs, own)


if __name__ == "__main__":
    app()
