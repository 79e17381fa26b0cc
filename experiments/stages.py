"""Where the time of scoring goes. Run as a module, it times one process and prints JSON."""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any

from experiments.measuring import Bench

STAGES = ("import", "read", "prepare", "compile", "compute", "write")
TITLES = ("Job", *STAGES, "Later calls")
PREPARATION = {"arc": "fit_alignment", "scout": "fit_profiling"}


def stages(bench: Bench) -> Iterator[Sequence[str]]:
    for shape in ("elliptic", "tfinance"):
        for method in PREPARATION:
            arguments = (bench.shape(shape), method, bench.scratch / "scores.csv")
            cache, ours = next(replace(bench, repeats=1).cold_and_warm("-m", __name__, *arguments))
            whole = ours.reported(*STAGES).seconds
            shares = (f"{ours.reported(stage).seconds / whole:.0%}" for stage in STAGES)
            later = f"{ours.reported('later').seconds:.2f} s"
            yield f"{method}, {shape} shape, {cache}: {whole:.1f} s", *shares, later


class Clock:
    """Seconds by stage. Time that an inner stage takes does not count for the outer one."""

    def __init__(self) -> None:
        self.seconds: Any = Counter()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start, counted = time.perf_counter(), self.seconds.total()
        yield
        self.seconds[name] += time.perf_counter() - start - (self.seconds.total() - counted)

    def timed(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        return self.stage(name)(function)

    def on_event(self, event: str, duration_secs: float, **_: Any) -> None:
        if event.endswith(("backend_compile_duration", "mlir_module_duration")):
            self.seconds["compile"] += duration_secs


def time_stages(path: str, method: str, out: str) -> None:
    clock = Clock()
    with clock.stage("import"):
        import jax

        import jaxgad
        from jaxgad.methods import default_detector

        import_module("jaxgad.readers.tables")
        module, detector = import_module(f"jaxgad.{method}.detector"), default_detector(method)
    jaxgad.enable_compilation_cache()
    jax.monitoring.register_event_duration_secs_listener(clock.on_event)
    setattr(
        module, PREPARATION[method], clock.timed("prepare", getattr(module, PREPARATION[method]))
    )
    graph = clock.timed("read", jaxgad.read_graph)(path)
    clock.timed("write", clock.timed("compute", detector.score)(graph).save)(out)
    seconds, start = dict(clock.seconds), time.perf_counter()
    detector.score(replace(graph))  # A copy has not cached its adjacency.
    print(json.dumps({**seconds, "later": time.perf_counter() - start}))


if __name__ == "__main__":
    time_stages(*sys.argv[1:])
