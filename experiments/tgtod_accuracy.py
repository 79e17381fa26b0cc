"""TGTOD beside boosted trees on the same features, as a Markdown table of test AUROC / AUPRC.

    python -m experiments.tgtod_accuracy DATA/temporal/* [--seeds 3] [--preset default]

A folder that also holds bans.parquet (node, time) is run in the non-stationary setting too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import typer
from sklearn.ensemble import HistGradientBoostingClassifier

import jaxgad
from experiments.tables import print_table
from jaxgad.data.graph.graph import TEST
from jaxgad.methods.tgtod.config import Preset
from jaxgad.methods.tgtod.preparation import patch
from jaxgad.methods.tgtod.timeline import make_timeline
from jaxgad.train.splits import make_split

DAY = 86400


def activity_rows(folder: Path) -> jaxgad.Graph:
    """A row for each day on which a user acts, at that day's end; 1 on the day of a ban."""
    edges, bans = (pd.read_parquet(folder / f"{name}.parquet") for name in ("edges", "bans"))

    def day_ends(times: pd.Series) -> pd.Series:
        return np.ceil(times / DAY) * DAY

    rows = pd.DataFrame({"node": edges.src, "time": day_ends(edges.time)}).drop_duplicates()
    banned = pd.MultiIndex.from_arrays([bans.node, day_ends(bans.time)])
    rows["label"] = pd.MultiIndex.from_frame(rows).isin(banned)
    return jaxgad.read_graph(edges, rows)


def tree_scores(detector: jaxgad.TGTOD, graph: jaxgad.Graph, seeds: int) -> list[np.ndarray]:
    """Trees on TGTOD's own inputs. Per-slot features enter as their mean and maximum."""
    frozen, split = detector.frozen, make_split(graph, None, "TGTOD")
    prepared = patch(detector.config, frozen, graph, make_timeline(graph, frozen.slots))
    inputs, tokens = jax.device_get(prepared.patched.inputs), prepared.tokens
    if tokens.stationary:
        active = np.flatnonzero(tokens.step < tokens.slots)
        slots = pd.DataFrame(inputs.recent[active]).groupby(tokens.node[active])
        recent = pd.concat([slots.mean(), slots.max()], axis=1).reindex(tokens.targets).to_numpy()
    else:
        recent = inputs.recent[tokens.targets]
    features = np.c_[inputs.table[: graph.num_rows], inputs.history[tokens.targets], recent]
    train, validation = ((features[m], split.labels[m]) for m in (split.train, split.validation))
    scores = []
    for seed in range(seeds):
        trees = HistGradientBoostingClassifier(
            learning_rate=0.05,
            max_iter=500,
            max_features=0.5,
            early_stopping=True,
            scoring="average_precision",
            n_iter_no_change=50,
            random_state=seed,
        )
        trees.fit(*train, X_val=validation[0], y_val=validation[1])
        scores.append(trees.decision_function(features))
    return scores


def last_activity(graph: jaxgad.Graph) -> np.ndarray:
    """The control: the earlier a node falls silent, the higher its score."""
    assert graph.edge_times is not None
    last = np.full(graph.num_nodes, graph.edge_times.points.min())
    np.maximum.at(last, np.r_[graph.src, graph.dst], np.tile(graph.edge_times.points, 2))
    return -last


def compare(name: str, graph: jaxgad.Graph, config: jaxgad.TGTODConfig, seeds: int) -> list[str]:
    split = make_split(graph, None, "TGTOD")
    test = ~(split.train | split.validation) if graph.split is None else graph.split == TEST
    assert graph.labels is not None
    labels = np.where(test, graph.labels, -1)

    def cell(scores: Sequence[np.ndarray]) -> str:
        auroc, auprc, _ = 100 * np.array([jaxgad.measure(each, labels) for each in scores]).T
        spread = f" ± {auprc.std():.1f}" * (len(scores) > 1)
        return f"{auroc.mean():.1f} / {auprc.mean():.1f}{spread}"

    detectors = jaxgad.TGTOD(config).fit_seeds(graph, seeds=range(seeds))
    return [
        name,
        f"{(labels == 1).sum():,} of {(labels >= 0).sum():,}",
        cell([detector.score(graph).scores for detector in detectors]),
        cell(tree_scores(detectors[0], graph, seeds)),
        cell([last_activity(graph)]) if graph.row_times is None else "",
    ]


def main(folders: list[Path], seeds: int = 3, preset: Preset = "default") -> None:
    jaxgad.enable_compilation_cache()
    config = replace(jaxgad.TGTODConfig.preset(preset), edge_features=True)

    def rows() -> Iterator[list[str]]:
        for folder in folders:
            yield compare(folder.name, jaxgad.read_graph(folder), config, seeds)
            if (folder / "bans.parquet").exists():
                yield compare(
                    f"{folder.name}, non-stationary", activity_rows(folder), config, seeds
                )

    print_table(["Graph", "Test anomalies", "TGTOD", "Boosted trees", "Last activity"], rows())


if __name__ == "__main__":
    typer.run(main)
