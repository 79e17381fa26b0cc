"""Train weights to ship: the default settings, on the training graphs alone.

python -m experiments.train_shipped arc DATA/train
python -m experiments.train_shipped scout DATA/train
"""

from pathlib import Path
from typing import Literal

import typer

import jaxgad

GRAPHS = ("dblp", "flickr", "pubmed", "yelpchi")


def main(method: Literal["arc", "scout"], folder: Path, out: Path | None = None) -> None:
    untrained = jaxgad.ARC() if method == "arc" else jaxgad.Scout()
    graphs = [jaxgad.read_graph(folder / f"{name}.mat") for name in GRAPHS]
    untrained.pretrain(graphs, seed=0).save(out or untrained.shipped_weights())


if __name__ == "__main__":
    typer.run(main)
