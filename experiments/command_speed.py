"""The other commands and Python calls. Run as a module, it times the calls and prints JSON."""

import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import typer

import jaxgad
from experiments.measuring import Bench, row, run, seconds_of

Rows = Iterator[Sequence[str]]

app = typer.Typer()


def commands(bench: Bench) -> Rows:
    """On a small graph, where imports and compilation are nearly all; and saving a large one's."""
    for word in ("--help", "datasets"):
        yield row(f"`jaxgad {word}`", None, bench.typical(partial(run, "-m", "jaxgad", word)))
    month, model = bench.scratch / "month", bench.scratch / "model"
    month.mkdir(parents=True, exist_ok=True)
    for name, table in zip(("edges", "nodes"), jaxgad.payment_tables(seed=bench.seed), strict=True):
        table.to_csv(month / f"{name}.csv", index=False)
    jobs: dict[str, list[object]] = {
        "score demo": ["score", "demo"],
        "score --labels --save-model": [
            *("score", month, "--labels", month / "nodes.csv", "--save-model", model)
        ],
        "score --model": ["score", month, "--model", model],
        "train arc": ["train", "arc", month, "--out", model],
        "train tgtod": ["train", "tgtod", month, "--out", model],
    }
    for title, arguments in jobs.items():
        for cache, ours in replace(bench, repeats=1).cold_and_warm("-m", "jaxgad", *arguments):
            yield row(f"`jaxgad {title}`, 2,000 nodes, {cache}", None, ours)
    large = ("score", bench.shape("elliptic"), "--out", bench.scratch / "scores.csv")
    for cache, ours in replace(bench, repeats=1).cold_and_warm(
        "-m", "jaxgad", *large, "--save-model", model
    ):
        yield row(f"`jaxgad score --save-model`, Elliptic shape, {cache}", None, ours)


def sweeps(bench: Bench) -> Rows:
    if bench.data is None:
        return
    graphs = sorted((bench.data / "test").glob("*.mat"))
    for seeds in (1, 5):
        options = f"--method arc --normals 0 --normals 10 --seeds {seeds}".split()
        command = ("-m", "jaxgad", "evaluate", *graphs, *options)
        for cache, ours in replace(bench, repeats=1).cold_and_warm(*command):
            title = f"`jaxgad evaluate`, ARC, {len(graphs)} graphs × 2 budgets × {seeds} seeds"
            yield row(f"{title}, {cache}", None, ours)


def reports(bench: Bench) -> Rows:
    """What reasons for the top 100 and the page add, once the graph is scored."""
    for method in ("scout", "arc", "blend"):
        arguments = (
            "-m",
            __name__,
            "time-report",
            bench.shape("elliptic"),
            method,
            bench.scratch / "report.html",
        )
        cache, ours = next(replace(bench, repeats=1).cold_and_warm(*arguments))
        for call in ("first", "later"):
            title = f"Reasons and report, {method}, Elliptic shape, {call} call, {cache}"
            yield row(title, None, ours.reported(call))


def rounds(bench: Bench) -> Rows:
    """Scout's first suggestions from Python, and a later round of 10 new verdicts."""
    for cache, ours in replace(bench, repeats=1).cold_and_warm(
        "-m", __name__, "time-rounds", bench.shape("elliptic")
    ):
        for call in ("first", "second", "later"):
            yield row(f"Elliptic shape, {call} round, {cache}", None, ours.reported(call))


@app.command()
def time_rounds(path: Path) -> None:
    jaxgad.enable_compilation_cache()
    graph, scout, verdicts = jaxgad.read_graph(path), jaxgad.Scout.pretrained(), dict[int, int]()

    def review() -> None:
        suggestions = scout.score(graph, verdicts or None).with_suggestions(10).suggestions
        verdicts.update({node: int(place < 3) for place, node in enumerate(suggestions)})

    first, second, *later = (seconds_of(review) for _ in range(10))
    print(json.dumps({"first": first, "second": second, "later": statistics.median(later)}))


@app.command()
def time_report(path: Path, method: str, out: Path) -> None:
    from jaxgad.methods.registry import default_detector

    jaxgad.enable_compilation_cache()
    result = default_detector(method).score(jaxgad.read_graph(path))

    def job() -> None:
        jaxgad.write_report(result, out)

    print(json.dumps({"first": seconds_of(job), "later": seconds_of(job)}))


if __name__ == "__main__":
    app()
