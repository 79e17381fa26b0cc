"""METIS, in a process of its own: it aborts on some inputs, and prints to standard output."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def run_metis(
    indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, parts: int
) -> np.ndarray:
    """The part of each node of a symmetric, loop-free graph, balanced by weight."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "graph.npz"), indptr=indptr, indices=indices, weights=weights)
        # -P keeps this file's neighbours from shadowing other modules.
        command = [sys.executable, "-P", __file__, folder, str(parts)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise OSError(
                f"METIS failed with status {done.returncode}: {done.stderr.strip()[-200:]} "
                "With --clusters 1 it is not needed."
            )
        return np.load(Path(folder, "parts.npy"))


def _partition_files(folder: Path, parts: int) -> None:
    import pymetis

    with np.load(folder / "graph.npz") as file:
        graph = {name: file[name].astype(pymetis.zero_copy_dtype()) for name in file}
    adjacency = pymetis.CSRAdjacency(graph["indptr"], graph["indices"])
    found = pymetis.part_graph(parts, adjacency, vweights=graph["weights"])
    np.save(folder / "parts.npy", np.asarray(found.vertex_part, np.int32))


if __name__ == "__main__":
    _partition_files(Path(sys.argv[1]), int(sys.argv[2]))
