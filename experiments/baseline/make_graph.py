"""Write a random graph with the size of a published benchmark, for timing only.

    python make_graph.py dgraph OUT_FOLDER [--scale 0.1] [--seed 0]

The folder gets nodes.parquet (node, label, split, f0...) and edges.parquet (src, dst, time).
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Shape(NamedTuple):
    nodes: int
    edges: int
    features: int
    timestamps: int
    labelled: float
    one_timestamp_per_node: bool = False


SHAPES = {
    "elliptic": Shape(203_769, 234_355, 165, 49, 0.23, one_timestamp_per_node=True),
    "dgraph": Shape(3_700_550, 4_300_999, 17, 821, 0.33),
    "tfinance": Shape(39_357, 21_222_543, 10, 1, 1.0),
}


def make_edges(shape: Shape, nodes: int, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Skewed degrees; most edges stay near their source, so that clusters exist."""
    src = rng.integers(0, nodes, count)
    reach = max(2, nodes // 200, 8 * count // nodes)
    near = (src + 1 + reach * rng.random(count) ** 2).astype(np.int64) % nodes
    if shape.one_timestamp_per_node:
        step = np.arange(nodes) * shape.timestamps // nodes
        dst = np.where(step[near] == step[src], near, np.searchsorted(step, step[src]))
        time = step[src]
    else:
        hub = (nodes * rng.random(count) ** 3).astype(np.int64)
        dst = np.where(rng.random(count) < 0.9, near, hub)
        time = rng.integers(0, shape.timestamps, count)
    name = rng.permutation(nodes)
    return pd.DataFrame({"src": name[src], "dst": name[dst], "time": time + 1})


def make_nodes(shape: Shape, nodes: int, rng: np.random.Generator) -> pd.DataFrame:
    anomalous = rng.random(nodes) < 0.05
    features = rng.standard_normal((nodes, shape.features), dtype=np.float32)
    features *= np.linspace(2, 0.2, shape.features, dtype=np.float32)
    features[anomalous, :3] += 2
    known = rng.random(nodes) < shape.labelled
    split = rng.choice(["train", "val", "test"], nodes, p=[0.7, 0.15, 0.15])
    head = pd.DataFrame(
        {
            "node": np.arange(nodes),
            "label": pd.Series(anomalous, dtype="Int8").where(known),
            "split": pd.Series(split).where(known),
        }
    )
    return pd.concat([head, pd.DataFrame(features).add_prefix("f")], axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    shape, rng = SHAPES[args.shape], np.random.default_rng(args.seed)
    nodes, edges = int(shape.nodes * args.scale), int(shape.edges * args.scale)
    args.out.mkdir(parents=True, exist_ok=True)
    make_nodes(shape, nodes, rng).to_parquet(args.out / "nodes.parquet", index=False)
    make_edges(shape, nodes, edges, rng).to_parquet(args.out / "edges.parquet", index=False)


if __name__ == "__main__":
    main()
