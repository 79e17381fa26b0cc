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
from unittest import mock

from experiments.measuring import Bench, seconds_of

STAGES = ("import", "read", "host", "compile", "device", "write")
TITLES = ("Job", *STAGES, "Later calls", "Of those, on the device")
LATER_CALLS = 5


def stages(bench: Bench) -> Iterator[Sequence[str]]:
    for shape in ("elliptic", "tfinance"):
        for method in ("arc", "scout"):
            arguments = (bench.shape(shape), method, bench.scratch / "scores.csv")
            cache, ours = next(replace(bench, repeats=1).cold_and_warm("-m", __name__, *arguments))
            whole, later = ours.reported(*STAGES).seconds, ours.reported("later").seconds
            shares = (f"{ours.reported(stage).seconds / whole:.0%}" for stage in STAGES)
            on_device = f"{ours.reported('later device').seconds / later:.0%}"
            yield (
                f"{method}, {shape} shape, {cache}: {whole:.1f} s",
                *shares,
                f"{later:.2f} s",
                on_device,
            )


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
        from jaxgad.base.programs import Program
        from jaxgad.methods.registry import default_detector

        import_module("jaxgad.data.readers.tables")
        detector, call = default_detector(method), Program.__call__
    jaxgad.enable_compilation_cache()
    jax.monitoring.register_event_duration_secs_listener(clock.on_event)
    waiting = clock.timed("device", lambda *arguments: jax.block_until_ready(call(*arguments)))
    with mock.patch.object(Program, "__call__", waiting):
        graph = clock.timed("read", jaxgad.read_graph)(path)
        clock.timed("write", clock.timed("host", detector.score)(graph).save)(out)
        first = dict(clock.seconds)
        # A copy has not cached its adjacency.
        later = sum(seconds_of(lambda: detector.score(replace(graph))) for _ in range(LATER_CALLS))
    on_device = clock.seconds["device"] - first["device"]
    print(
        json.dumps({**first, "later": later / LATER_CALLS, "later device": on_device / LATER_CALLS})
    )


if __name__ == "__main__":
    time_stages(*sys.argv[1:])
