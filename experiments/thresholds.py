"""The false-positive rate that a threshold really gives, on normal nodes that were not shown.

python -m experiments.thresholds DATA/test/tolokers.mat DATA/test/amazon.mat DATA/temporal/amlsim
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import jaxgad
from experiments.tables import print_table
from jaxgad.data.graph.graph import NORMAL
from jaxgad.methods.registry import default_detector

RATES = (0.01, 0.05)
BUDGETS = ((10, 100), (100, 100), (50, 500), (200, 2000))


def main(graphs: list[Path], method: str = "scout", draws: int = 5) -> None:
    jaxgad.enable_compilation_cache()
    detector, ratios = default_detector(method), {}
    for path in graphs:
        graph = replace(jaxgad.read_graph(path), split=None)
        for anomalies, normals in BUDGETS:
            budget, found = jaxgad.Budget(anomalies=anomalies, normals=normals), []
            for seed in range(draws):
                shown, judged = budget.draw(graph, seed)
                result = detector.score(graph, shown, seed)
                found.append([_real_rate(result, rate, judged) / rate for rate in RATES])
            ratios[path.stem, f"{anomalies} + {normals:,}"] = np.mean(found, axis=0)
    ratios["All", ""] = np.nanmean(list(ratios.values()), axis=0)
    titles = ["Graph", "Anomalies + normals", *(f"Asked {rate:.0%}" for rate in RATES)]
    print_table(titles, [[*key, *(f"{x:.2f}×" for x in row)] for key, row in ratios.items()])


def _real_rate(result: jaxgad.Result, rate: float, judged: np.ndarray) -> float:
    """NaN where the labels are too few to promise the rate."""
    try:
        flags = result.with_alerts(false_positive_rate=rate).flags
    except jaxgad.InputError:
        return np.nan
    return float(np.asarray(flags)[judged == NORMAL].mean())


if __name__ == "__main__":
    typer.run(main)
