"""The checks that need an accelerator, in one script. It is meant to take under ten minutes.

    pip install ".[cuda,benchmark]"
    python -m experiments.accelerator

It checks that importing takes no device memory, that the CPU opens this device's models and
agrees with its scores, and it prints the speed ratios and the rates of the two hottest programs.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import typer

import jaxgad
from experiments import arc_speed, tgtod_speed
from experiments.measuring import TITLES, Bench, run, seconds_of
from experiments.tables import print_table

# Of the scores' standard deviation, at the default precision.
TOLERANCE = 0.02
UNTOUCHED = (
    "import jaxgad; jaxgad.ARC, jaxgad.Scout, jaxgad.TGTOD, jaxgad.evaluate; "
    "from jax._src.xla_bridge import backends_are_initialized as used; print(int(used()))"
)

Rows = Iterator[Sequence[str]]


def agreement(scratch: Path) -> Rows:
    import pandas as pd

    yield "Importing leaves the device alone", str(not json.loads(run("-c", UNTOUCHED).output))
    for name, table in zip(("edges", "nodes"), jaxgad.payment_tables(), strict=True):
        table.to_parquet(scratch / f"{name}.parquet")
    graph, out = jaxgad.read_graph(scratch), scratch / "scores.csv"
    tgtod = jaxgad.TGTOD(jaxgad.TGTODConfig(epochs=5))
    for detector in (jaxgad.ARC.pretrained(), jaxgad.Scout.pretrained(), tgtod):
        result = detector.score(graph)
        result.detector.save(model := scratch / detector.name)
        command = [sys.executable, "-m", "jaxgad", "score", scratch, "--model", model, "--out", out]
        on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
        subprocess.run(list(map(str, command)), env=on_cpu, check=True, capture_output=True)
        theirs = pd.read_csv(out, index_col="node").score[graph.node_ids]
        gap = np.abs(theirs - result.scores).max() / result.scores.std()
        yield (
            f"{detector.name}: the CPU agrees within {TOLERANCE}",
            f"{gap <= TOLERANCE} ({gap:.1g})",
        )


def rates(nodes: int) -> Rows:
    """To be held against the device's data sheet. Bytes are the least that the job must move."""
    import jax

    detector, graph = jaxgad.ARC.pretrained(), jaxgad.community_graph(nodes, degree=20)
    config, aligned = detector.config, detector.method.prepare(graph)[1]
    encoder, weights = (
        jaxgad.nn.ResidualEncoder(),
        {"params": jax.device_put(detector.params["encoder"])},
    )
    propagate, embed = (jax.jit(partial(encoder.apply, method=m)) for m in ("propagate", "embed"))
    propagated = propagate(weights, aligned)
    moved = config.hops * (graph.neighbours.nnz + 2 * nodes) * aligned.nodes.shape[1] * 4
    products = (config.hops + 1) * aligned.nodes.shape[1] + config.hops * config.width
    for title, job, work, unit in [
        ("Propagation", lambda: propagate(weights, aligned), moved, "GB/s"),
        (
            "Encoder",
            lambda: embed(weights, propagated),
            2 * nodes * products * config.width,
            "GFLOP/s",
        ),
    ]:
        seconds = min(seconds_of(lambda: jax.block_until_ready(job())) for _ in range(3))  # noqa: B023
        yield f"{title}, {nodes:,} nodes", f"{work / seconds / 1e9:,.0f} {unit}"


def main(ratios: bool = True, nodes: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        # These come first: once this process uses the device, the others have little of it.
        if ratios:
            bench = Bench(None, Path(temporary), repeats=1, seed=0)
            print_table(TITLES, [*arc_speed.scoring(bench), *tgtod_speed.epochs(bench)])
        import jax

        checks = [*agreement(Path(temporary)), *rates(nodes)]
        print_table(["Check", jax.devices()[0].device_kind], checks)


if __name__ == "__main__":
    typer.run(main)
