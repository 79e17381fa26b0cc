"""PyGOD's DOMINANT and CoLA as detectors, fitted to each graph at PyGOD's default settings.

pip install ".[peers]"
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self
from unittest import mock

import jaxgad
from jaxgad.detector import Fitter, Memo, Scoring


@dataclass(frozen=True, eq=False, repr=False)
class Peer(jaxgad.Detector):
    """`most_nodes` is there because DOMINANT holds several N × N arrays."""

    name: ClassVar[str] = "pygod"
    model: str = "DOMINANT"
    most_nodes: int = 8000

    def _prepare(self, graph: jaxgad.Graph, memo: Memo) -> Fitter[Self]:
        return lambda draws, seeds: [(self, self._fit(graph, seed)) for seed in seeds]

    def _fit(self, graph: jaxgad.Graph, seed: int) -> Scoring:
        import pygod.detector
        import torch

        if graph.num_nodes > self.most_nodes:
            raise jaxgad.InputError(f"Not run on more than {self.most_nodes:,} nodes.")
        torch.manual_seed(seed)
        links = jaxgad.from_arrays(adjacency=graph.neighbours, features=graph.features)
        data = jaxgad.to_pyg(links)
        data.batch_size, data.n_id = graph.num_nodes, torch.arange(graph.num_nodes)
        # By default PyGOD takes the whole graph as one batch, but through a sampler that needs a
        # compiled extension which PyPI does not have.
        with mock.patch("pygod.detector.base.NeighborLoader", lambda data, *_, **__: [data]):
            fitted = getattr(pygod.detector, self.model)().fit(data)
        return Scoring(fitted.decision_score_.numpy(), self.model)

    def _score(self, graph: jaxgad.Graph) -> Scoring:
        raise jaxgad.InputError("A peer scores only the graph that it is fitted to.")

    def _state(self) -> dict[str, Any]:
        raise jaxgad.InputError("A peer cannot be saved.")

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        raise jaxgad.InputError("A peer cannot be loaded.")
