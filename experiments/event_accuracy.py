"""Scout on event tables, beside boosted trees on the flat table and beside graphspot.

    python -m experiments.event_accuracy FOLDER...

A folder has events.parquet, labels.parquet, and an about.json with the table's `entities`, `time`
and `target`. The first 70% of a timed table is shown, and a random half of any other.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import typer

import jaxgad
from experiments.scout_accuracy import xgb_graph
from experiments.tables import print_means
from jaxgad.data.graph.graph import UNKNOWN, Graph, Labels, Scores
from jaxgad.methods.held_out import Scorer
from jaxgad.methods.registry import default_detector


class EventTable(NamedTuple):
    frame: pd.DataFrame
    schema: jaxgad.Schema
    graph: Graph
    labels: Labels

    @classmethod
    def read(cls, folder: Path) -> "EventTable":
        about = json.loads((folder / "about.json").read_text())
        schema = jaxgad.Schema(
            entities=about["entities"],
            event="event",
            time_column=about["time"] or "time",
            target=about["target"],
        )
        frame = pd.read_parquet(folder / "events.parquet")
        graph = jaxgad.read_graph(frame, schema=schema)
        return cls(frame, schema, graph, jaxgad.read_labels(folder / "labels.parquet", graph))

    @property
    def labelled(self) -> Graph:
        return replace(self.graph, labels=self.labels)

    def budgets(self) -> dict[str, jaxgad.Budget]:
        is_timed = self.graph.events is not None and self.graph.events.times is not None
        return {
            "none": jaxgad.Budget(train_until=0.7 * is_timed),
            "10 + 10": jaxgad.Budget(normals=10, anomalies=10, train_until=0.7 * is_timed),
            "most": jaxgad.Budget(train_until=0.7) if is_timed else jaxgad.Budget(train_share=0.5),
        }


def flat_trees(table: EventTable, shown: Labels, seed: int) -> Scores:
    """On each event's own columns."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    columns, known = table.graph.columns, shown != UNKNOWN
    features = np.column_stack([columns.numbers, *(c.codes for c in columns.categories.values())])
    trees = HistGradientBoostingClassifier(
        learning_rate=0.05, min_samples_leaf=min(20, known.sum() // 10), random_state=seed
    )
    return trees.fit(features[known], shown[known]).decision_function(features)


def graphspot_scores(table: EventTable, shown: Labels, pair: tuple[int, int] = (0, 1)) -> Scores:
    """It takes two entity columns as the ends of an edge, and it sees later events."""
    import graphspot

    graph = table.graph
    assert graph.events is not None
    frame = pd.DataFrame(np.nan_to_num(graph.columns.numbers), columns=graph.columns.names)
    features, rows = list(frame), np.arange(len(frame))
    for place, end in enumerate(("source", "target")):
        codes = graph.events.entities[pair[place]].codes
        frame[end] = 2 * np.where(codes < 0, -1 - rows, codes) + place
    return graphspot.score_transactions(
        frame, source="source", target="target", labels=shown, edge_features=features
    )


def scorers(table: EventTable) -> dict[str, Callable[[Labels, int], Scores]]:
    def one_draw(scorer: Scorer) -> Callable[[Labels, int], Scores]:
        return lambda shown, seed: scorer([shown], [seed])[0]

    def best_pair(shown: Labels, seed: int) -> Scores:
        judged = np.where(shown == UNKNOWN, table.labels, UNKNOWN)
        pairs = combinations(range(len(table.schema.entities)), 2)
        found = (graphspot_scores(table, shown, pair) for pair in pairs)
        return max(found, key=lambda scores: jaxgad.measure(scores, judged).auprc)

    graph = table.graph
    found = {"scout": one_draw(jaxgad.Scout.pretrained().prepare(graph))}
    if graph.events is None:
        found["flat table"] = one_draw(default_detector("trees").prepare(graph))
    else:
        found["flat table"] = lambda shown, seed: flat_trees(table, shown, seed)
    if find_spec("graphspot"):
        found["graphspot"] = one_draw(xgb_graph(graph)) if graph.events is None else best_pair
    return found


def cells(folder: Path, methods: list[str] | None, seeds: int) -> Iterator[dict[str, Any]]:
    table = EventTable.read(folder)
    for method, score in scorers(table).items():
        for title, budget in table.budgets().items():
            if (title == "none" and method != "scout") or (methods and method not in methods):
                continue
            for seed in range(seeds):
                shown, judged = budget.draw(table.labelled, seed)
                shown = np.full_like(shown, UNKNOWN) if title == "none" else shown
                metrics = jaxgad.measure(score(shown, seed), judged)._asdict()
                yield {"graph": folder.name, "method": method, "budget": title, **metrics}


def main(folders: list[Path], method: list[str] | None = None, seeds: int = 3) -> None:
    rows = [cell for folder in folders for cell in cells(folder, method, seeds)]
    print_means(pd.DataFrame(rows).sort_values("budget", kind="stable"))


if __name__ == "__main__":
    typer.run(main)
