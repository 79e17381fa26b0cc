"""Graph reading and timing for the two PyTorch baselines."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Arrays(NamedTuple):
    features: np.ndarray
    src: np.ndarray
    dst: np.ndarray
    times: np.ndarray
    labels: np.ndarray  # -1 where unknown
    train: np.ndarray


def read(path: Path) -> Arrays:
    """Read a benchmark .mat file, or a folder that make_graph.py wrote."""
    if path.suffix == ".mat":
        file = scipy.io.loadmat(path)
        features = file["Attributes"]
        features = features.toarray() if sp.issparse(features) else features
        src, dst = file["Network"].nonzero()
        labels = file["Label"].ravel().astype(int)
        return Arrays(
            features.astype(np.float32), src, dst, np.zeros_like(src), labels, labels >= 0
        )
    nodes, edges = (pd.read_parquet(path / f"{name}.parquet") for name in ("nodes", "edges"))
    return Arrays(
        nodes.drop(columns=["node", "label", "split"]).to_numpy(np.float32),
        *(edges[column].to_numpy() for column in ("src", "dst", "time")),
        nodes["label"].fillna(-1).to_numpy(int),
        nodes["split"].eq("train").to_numpy(),
    )


def undirected(graph: Arrays) -> sp.csr_array:
    """Symmetric 0/1 adjacency without self loops."""
    keep, size = graph.src != graph.dst, len(graph.features)
    ones = np.ones(keep.sum(), np.float32)
    adjacency = sp.csr_array((ones, (graph.src[keep], graph.dst[keep])), shape=(size, size))
    return (adjacency + adjacency.T).sign()


def now() -> float:
    """Wall clock, after the device has finished its queue."""
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()
