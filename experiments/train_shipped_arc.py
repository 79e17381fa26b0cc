"""Make the shipped ARC weights: the default settings and seed 0, on the training graphs alone.

python -m experiments.train_shipped_arc DATA/train
"""

from pathlib import Path

import typer

import jaxgad
from jaxgad.arc.detector import SHIPPED_WEIGHTS

GRAPHS = ("dblp", "flickr", "pubmed", "yelpchi")


def main(folder: Path, out: Path = SHIPPED_WEIGHTS) -> None:
    graphs = [jaxgad.read_graph(folder / f"{name}.mat") for name in GRAPHS]
    jaxgad.ARC().pretrain(graphs, seed=0).save(out)


if __name__ == "__main__":
    typer.run(main)
