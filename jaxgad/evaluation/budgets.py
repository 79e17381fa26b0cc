"""How many labels a method is shown, and the draws of them that all methods share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxgad.base.errors import InputError
from jaxgad.base.settings import check_settings, setting
from jaxgad.data.graph.graph import ANOMALOUS, NORMAL, TEST, TRAIN, UNKNOWN, VALIDATION, Graph
from jaxgad.data.graph.labels import has_both_classes
from jaxgad.data.graph.randomness import stream


class Draw(NamedTuple):
    """The labels that a method is shown, and those that judge it. No row is in both."""

    shown: Int[np.ndarray, " rows"]
    judged: Int[np.ndarray, " rows"]


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Counts of labels, or a share of them, or the graph's own split. By default, no labels.

    For one seed, a larger budget shows all that a smaller one does.
    """

    normals: int = setting(0, "Known normal nodes.", 0)
    anomalies: int = setting(0, "Known anomalies.", 0)
    train_share: float = setting(0.0, "The share of each class that is known.", 0, 1)
    split: bool = setting(False, "Show the graph's train and validation rows; judge on test.")

    def __post_init__(self) -> None:
        check_settings(self)
        if bool(self.normals or self.anomalies) + bool(self.train_share) + self.split > 1:
            raise InputError("A budget is counts, a train_share or the split; not several.")

    def draw(self, graph: Graph, seed: int) -> Draw:
        if graph.labels is None or not has_both_classes(graph.labels):
            raise InputError("Judging needs a graph that labels both normal and anomalous nodes.")
        if not self.split:
            shown = self._at_random(graph, seed)
            judged = ~shown
        elif graph.split is None:
            raise InputError("The graph has no split column.")
        else:
            shown, judged = np.isin(graph.split, (TRAIN, VALIDATION)), graph.split == TEST
        judged &= graph.is_kind(graph.target)
        draw = Draw(*(np.where(rows, graph.labels, UNKNOWN) for rows in (shown, judged)))
        if not has_both_classes(draw.judged):
            normals, anomalies = (np.sum(graph.labels == label) for label in (NORMAL, ANOMALOUS))
            raise InputError(
                f"Of the graph's {normals:,} normal nodes and {anomalies:,} anomalies, the budget "
                f"({self}) does not leave one of each to judge on."
            )
        return draw

    def _at_random(self, graph: Graph, seed: int) -> np.ndarray:
        shown = np.zeros(graph.num_rows, bool)
        for label, count in [(NORMAL, self.normals), (ANOMALOUS, self.anomalies)]:
            pool = (graph.labels == label) & graph.is_kind(graph.target)
            count = count or round(self.train_share * pool.sum())
            shown[graph.sample(count, stream(f"budget {label}", seed), pool)] = True
        return shown

    def __str__(self) -> str:
        if self.split:
            return "own split"
        if self.train_share:
            return f"{100 * self.train_share:g}% of labels"
        counts = f"{self.normals} normal, {self.anomalies} anomalous"
        return counts if self.normals or self.anomalies else "no labels"
