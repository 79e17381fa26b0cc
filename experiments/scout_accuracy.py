"""Scout with more and more labels, without each of its parts, and in a queue of reviews."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import typer

import jaxgad
from experiments.tables import finished_cells, print_means, print_table
from jaxgad.data.features.batches import real_rows
from jaxgad.data.features.column_inputs import prepare_columns
from jaxgad.data.graph.columns import Columns
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, UNKNOWN, Graph, Labels
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.held_out import Scorer
from jaxgad.methods.registry import default_detector
from jaxgad.methods.scout.part_weights import Weights

# The anomalies and normals shown, never more than half of a class, and the number of draws.
BUDGETS = {"10 + 10": (10, 10, 3), "20 + 80": (20, 80, 2), "half": (10**9, 10**9, 1)}
ROUNDS, ASKED = 10, 10

app = typer.Typer(callback=jaxgad.enable_compilation_cache, help=__doc__)


def blind_graphs(paths: Sequence[Path]) -> Iterator[tuple[str, Graph, Labels]]:
    """Each graph without its labels, with the labelled kind as its target."""
    for path in paths:
        graph = jaxgad.read_graph(path)
        assert graph.labels is not None
        target = graph.labelled_kind(graph.labels)
        yield path.stem, replace(graph, labels=None, split=None, target=target), graph.labels


def draw(labels: Labels, counts: Sequence[int], seed: int) -> Labels:
    rng, shown = np.random.default_rng(seed), np.full_like(labels, UNKNOWN)
    for label, count in zip((ANOMALOUS, NORMAL), counts, strict=True):
        rows = rng.permutation(np.flatnonzero(labels == label))
        shown[rows[: min(count, len(rows) // 2)]] = label
    return shown


def cells(graph: str, labels: Labels, method: str, scorer: Scorer) -> Iterator[dict[str, Any]]:
    for budget, (*counts, seeds) in BUDGETS.items():
        draws = [draw(labels, counts, seed) for seed in range(seeds)]
        for shown, scores in zip(draws, scorer(draws, range(seeds)), strict=True):
            metrics = jaxgad.measure(scores, np.where(shown == UNKNOWN, labels, UNKNOWN))
            yield {"graph": graph, "method": method, "budget": budget, **metrics._asdict()}


def xgb_graph(graph: Graph) -> Scorer:
    """graphspot's XGBGraph. It gets jaxgad's encoded columns, since some graphs have no others."""
    import graphspot
    from graphspot.detectors import XGBGraph

    batch = prepare_columns(graph, None)[1]
    theirs = graphspot.Graph(graph.neighbours.astype(np.float32), real_rows(batch, batch.nodes))
    return lambda draws, seeds: [
        XGBGraph(random_state=seed).fit(theirs, shown).decision_function(theirs)
        for shown, seed in zip(draws, seeds, strict=True)
    ]


@app.command()
def budgets(graphs: list[Path], method: list[str] | None = None) -> None:
    """Beside boosted trees, and beside XGBGraph if graphspot is installed."""
    prepare: dict[str, Callable[[Graph], Scorer]] = {
        name: xgb_graph if name == "xgb_graph" else default_detector(name).prepare
        for name in method or ("scout", "trees", "xgb_graph")
        if name != "xgb_graph" or find_spec("graphspot")
    }
    rows = [
        cell
        for name, graph, labels in blind_graphs(graphs)
        for each in prepare
        for cell in cells(name, labels, each, prepare[each](graph))
    ]
    print_means(pd.DataFrame(rows))


@app.command()
def parts(graphs: list[Path]) -> None:
    """Scout, and Scout without each of its parts."""
    weights_of, rows = Weights.of, list[dict[str, Any]]()
    without: dict[str, Any] = {
        "nothing": patch.object(Weights, "of", weights_of),
        "adapter": patch.object(
            Weights, "of", lambda *given: weights_of(*given)._replace(adaptation=0)
        ),
        "trees": patch.object(Weights, "of", lambda *given: weights_of(*given)._replace(forest=0)),
        "regression": patch.object(
            Weights, "of", lambda *given: weights_of(*given)._replace(regression=0)
        ),
        "spread labels": patch(
            "jaxgad.methods.scout.label_models.evidence_of",
            lambda batch, *_: np.zeros((len(batch.nodes), 3), np.float32),
        ),
    }
    for name, graph, labels in blind_graphs(graphs):
        scorer = jaxgad.Scout.pretrained().prepare(graph)
        for part, removal in without.items():
            with removal:
                rows += cells(name, labels, f"without {part}", scorer)
    print_means(pd.DataFrame(rows))


@app.command()
def twins(graphs: list[Path]) -> None:
    """Without labels, where no two nodes have the very same features, as injection leaves them."""

    def jittered(graph: Graph) -> Graph:
        factors = stream("jitter").uniform(0.999, 1.001, (graph.num_nodes, 1))
        numbers = graph.features * factors.astype(np.float32)
        return replace(graph, columns=Columns(getattr(numbers, "tocsr", lambda: numbers)()))

    changed = {path.stem: jittered(jaxgad.read_graph(path)) for path in graphs}
    print_means(finished_cells(jaxgad.evaluate(changed, "scout", jaxgad.Budget(), seeds=1)))


@app.command()
def review(graphs: list[Path]) -> None:
    """The anomalies found in 10 rounds of 10 suggestions, from no labels."""

    def found(graph: Graph, labels: Labels) -> int:
        scout, verdicts = jaxgad.Scout.pretrained(), dict[Any, int]()
        truth = dict(zip(graph.node_names(slice(None)), labels.clip(NORMAL).tolist(), strict=True))
        for _ in range(ROUNDS):
            suggested = scout.score(graph, verdicts or None).with_suggestions(ASKED).suggestions
            verdicts |= {node: truth[node] for node in suggested}
        return sum(verdicts.values())

    rows = (
        [name, str(found(graph, labels)), f"{100 * labels[labels != UNKNOWN].mean():.1f}"]
        for name, graph, labels in blind_graphs(graphs)
    )
    print_table(["Graph", "Found", "By chance"], rows)


@app.command()
def forecast(graphs: list[Path], seeds: int = 2, known: int = 500, alerts: int = 100) -> None:
    """The expected precision beside the true one, from random labels."""

    def rows() -> Iterator[list[str]]:
        for name, graph, labels in blind_graphs(graphs):
            for seed in range(seeds):
                chosen, shown = (
                    graph.sample(known, stream("known", seed), labels != UNKNOWN),
                    np.full_like(labels, UNKNOWN),
                )
                shown[chosen] = labels[chosen]
                result = jaxgad.forecast(
                    jaxgad.Scout.pretrained().score(graph, shown).with_alerts(alerts)
                )
                assert result.forecast is not None
                true, expected = labels[result.flags].mean(), result.forecast.precision
                is_inside = expected and expected.low <= true <= expected.high
                yield [name, str(expected or result.forecast.doubt), f"{true:.0%}", str(is_inside)]

    print_table(["Graph", "Expected", "True", "Inside"], rows())


if __name__ == "__main__":
    app()
