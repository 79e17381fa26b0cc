"""ARC's `finetune` beside the shipped weights, as Markdown: half the labels, judged on the rest.

python -m experiments.finetuning DATA/test/amazon.mat
"""

from pathlib import Path

import pandas as pd
import typer

import jaxgad
from experiments.tables import print_means

HALF = jaxgad.Budget(train_share=0.5)


def main(graphs: list[Path], seeds: int = 5) -> None:
    jaxgad.enable_compilation_cache()
    arc, rows = jaxgad.ARC.pretrained(), []
    for path in graphs:
        graph = jaxgad.read_graph(path)
        for seed in range(seeds):
            shown, judged = HALF.draw(graph, seed)
            for method, train in {"shipped": arc.fit, "finetuned": arc.finetune}.items():
                metrics = jaxgad.measure(train(graph, shown, seed).rescore(graph), judged)
                cell = {"graph": path.stem, "method": method, "budget": str(HALF)}
                rows.append(cell | metrics._asdict())
    print_means(pd.DataFrame(rows))


if __name__ == "__main__":
    typer.run(main)
