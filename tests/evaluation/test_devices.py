"""One device, several devices and two processes give the same metrics."""

import os
import socket
import subprocess
import sys

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxgad

SWEEP = "evaluate demo month --method arc --method scout --normals 0 --normals 10 --seeds 2"
METRICS = ["auroc", "auprc", "recall_at_k"]


def start(arguments, devices=1, **environment):
    command = [sys.executable, "-m", "jaxgad", *arguments.split()]
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices), **environment}
    return subprocess.Popen(command, env=os.environ | settings)


def finish(*processes):
    try:
        assert [process.wait(240) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


@pytest.fixture
def month(command, tmp_path):
    (tmp_path / "month").mkdir()
    for name, table in zip(("edges", "nodes"), jaxgad.payment_tables(300, frauds=15), strict=True):
        table.to_parquet(f"month/{name}.parquet")


def test_seeds_over_devices_and_cells_over_processes(command, month):
    assert command(*SWEEP.split(), "--out", "one.csv").status == 0
    finish(start(f"{SWEEP} --out devices.csv", devices=3))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = f"{SWEEP} --out processes.csv --coordinator {address} --processes 2 --process-id"
    finish(*(start(f"{shared} {i}", JAX_COORDINATOR_BIND_ADDRESS=address) for i in range(2)))
    one = pd.read_csv("one.csv")
    assert one.auroc.notna().sum() == 16
    for other in map(pd.read_csv, ["devices.csv", "processes.csv"]):
        assert other[["graph", "method", "seed"]].equals(one[["graph", "method", "seed"]])
        assert_allclose(other[METRICS], one[METRICS], atol=1e-4)


@pytest.mark.parametrize("method", ["--method arc", "--model tgtod"])
def test_node_blocks_and_clusters_over_devices(command, month, method):
    if "tgtod" in method:
        options = "month --width 8 --clusters 4 --epochs 2 --out tgtod"
        assert command("train", "tgtod", *options.split()).status == 0
    assert command("score", "month", *method.split(), "--out", "one.csv").status == 0
    finish(start(f"score month {method} --out devices.csv", devices=3))
    one, several = (pd.read_csv(f"{n}.csv", index_col="node").score for n in ("one", "devices"))
    assert_allclose(several[one.index], one, atol=1e-4)
