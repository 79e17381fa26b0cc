"""Event tables: their features, one event at a time, and ten million events.

Run as a module, it writes a generated table.
"""

import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
import typer

import jaxgad
from experiments.measuring import BASELINE, Bench, Run, row, run, seconds_of

ENTITIES = ("user", "card", "device", "merchant")
STREAMED = 500

Rows = Iterator[Sequence[str]]


def features(bench: Bench) -> Rows:
    """On each timed table in DATA/events: the features, and then a whole fit with its scores."""
    from experiments.event_accuracy import EventTable

    for folder in sorted(bench.data.glob("events/*")) if bench.data else ():
        table = EventTable.read(folder)
        if table.graph.events is not None and table.graph.events.times is not None:
            yield _features(bench, table.graph, folder.name)
            yield _fit(bench, folder)


def _features(bench: Bench, graph: jaxgad.Graph, name: str) -> Sequence[str]:
    """From the table in memory, with the indexes built anew. Snap ML reads no labels either."""
    from jaxgad.data.history.event_log import EventLog
    from jaxgad.data.history.features import EventFeatures
    from jaxgad.data.history.history import History
    from jaxgad.data.history.layout import Layout

    assert graph.events is not None
    order = np.argsort(graph.events.ticks)
    layout, columns = Layout.of(graph, order), list[float]()

    def compute() -> None:
        log = EventLog.of(graph, layout)
        found = EventFeatures(graph, log, History(layout).with_events(log), None)
        columns[:] = found.in_blocks(
            lambda rows: (
                np.array([f for group in found.groups(rows) for f in group.features], "f").T
            )
        )[0]

    ours, theirs = bench.typical(lambda: Run(seconds_of(compute))), None
    title = f"{name}: {len(columns)} features of {graph.num_rows:,} events"
    if bench.snap_python is not None and len(layout.entities) == 2:
        ends = [2 * each.codes + place for place, each in enumerate(graph.events.entities)]
        edges = np.column_stack([order, *ends, graph.events.ticks // 10**6, graph.features[:, 0]])
        np.save(path := bench.scratch / "edges.npy", edges[order].astype(float))
        command = [
            bench.snap_python,
            BASELINE / "snap_features.py",
            path,
            layout.windows[-1] // 10**6,
        ]
        printed = json.loads(subprocess.check_output(list(map(str, command))))
        title, theirs = f"{title}, against Snap ML's {printed['columns']}", Run(printed["features"])
    return row(title, theirs, ours)


def _fit(bench: Bench, folder: Path) -> Sequence[str]:
    from experiments.event_accuracy import EventTable, graphspot_scores

    table, scout = EventTable.read(folder), jaxgad.Scout.pretrained()
    shown = table.budgets()["most"].draw(table.labelled, seed=0).shown
    scout.score(table.graph, shown)
    ours, theirs = (
        bench.typical(lambda: Run(seconds_of(lambda: scout.score(table.graph, shown)))),
        None,
    )
    if find_spec("graphspot"):
        graphspot_scores(table, shown)
        theirs = bench.typical(lambda: Run(seconds_of(lambda: graphspot_scores(table, shown))))
    return row(f"{folder.name}: fit and score, warm, against graphspot", theirs, ours)


def stream(bench: Bench) -> Rows:
    for size in (100_000, 1_000_000):
        table = jaxgad.card_payments(size + STREAMED, seed=bench.seed)
        labels = table.pop("label").to_numpy()[:size]
        for entities in (ENTITIES[::3], ENTITIES):
            own = table.drop(columns=[name for name in ENTITIES if name not in entities])
            schema = jaxgad.Schema(entities=entities, event="payment")
            graph = jaxgad.read_graph(own[:size], schema=schema)
            detector, seconds = jaxgad.Scout.pretrained().fit(graph, labels), []
            for event in own[size:].to_dict("records"):
                start = time.perf_counter()
                detector = detector.score(event).detector
                seconds.append(time.perf_counter() - start)
            title = f"One event with {len(entities)} entities, after {size:,}"
            yield row(title, None, Run(median(seconds)))


def scale(bench: Bench) -> Rows:
    for size in (1_000_000, 10_000_000):
        folder = bench.scratch / f"events-{size}-{bench.seed}"
        if not (folder / "labels.parquet").exists():
            run("-m", __name__, folder, size, bench.seed)
        ours = run(
            *("-m", "jaxgad", "score", folder / "events.parquet", "--event-column", "payment"),
            *(f"--entity={name}" for name in ENTITIES),
            *("--labels", folder / "labels.parquet", "--out", bench.scratch / "scores.parquet"),
        )
        yield row(f"`score --labels`, {size:,} events with four entities", None, ours)


def write_events(folder: Path, size: int, seed: int) -> None:
    table = jaxgad.card_payments(size, seed=seed)
    folder.mkdir(parents=True, exist_ok=True)
    table.drop(columns="label").to_parquet(folder / "events.parquet")
    table[["payment", "label"]][: size * 7 // 10].to_parquet(folder / "labels.parquet")


if __name__ == "__main__":
    typer.run(write_events)
