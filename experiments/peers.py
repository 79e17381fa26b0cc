"""PyGOD's DOMINANT and CoLA as methods, fitted to each graph at PyGOD's default settings.

pip install ".[peers]"
"""

from dataclasses import dataclass
from typing import Any, ClassVar
from unittest import mock

import jax
import jraph
import numpy as np

import jaxgad
from jaxgad.data.features.batches import as_graphs_tuple, padded, real_rows
from jaxgad.data.graph.columns import to_dense
from jaxgad.data.graph.padding import pad_rows
from jaxgad.data.graph.randomness import seed_of


@dataclass(frozen=True)
class Peer(jaxgad.Method):
    """Its state is its scores. It has `most_nodes` because DOMINANT holds several N × N arrays."""

    name: ClassVar[str] = "pygod"
    model: str = "DOMINANT"
    most_nodes: int = 8000

    def prepare(self, graph: jaxgad.Graph, frozen: Any = None) -> tuple[Any, jraph.GraphsTuple]:
        if frozen is not None:
            raise jaxgad.InputError("A peer scores only the graph that it is fitted to.")
        if graph.num_nodes > self.most_nodes:
            raise jaxgad.InputError(f"Not run on more than {self.most_nodes:,} nodes.")
        return True, padded(as_graphs_tuple(graph, to_dense(graph.features)))

    def fit(
        self, params: None, batch: jraph.GraphsTuple, labels: Any, key: jax.Array
    ) -> np.ndarray:
        import pygod.detector
        import torch

        torch.manual_seed(seed_of(key))
        edges = np.stack([batch.senders, batch.receivers])[:, : batch.n_edge[0]]
        graph = jaxgad.from_arrays(edges=edges, features=real_rows(batch, batch.nodes))
        data = jaxgad.to_pyg(graph)
        data.batch_size, data.n_id = graph.num_nodes, torch.arange(graph.num_nodes)
        # By default PyGOD takes the whole graph as one batch, but through a sampler that needs a
        # compiled extension which PyPI does not have.
        with mock.patch("pygod.detector.base.NeighborLoader", lambda data, *_, **__: [data]):
            fitted = getattr(pygod.detector, self.model)().fit(data)
        return pad_rows(fitted.decision_score_.numpy(), len(batch.nodes))

    def apply(self, state: jax.Array, batch: jraph.GraphsTuple) -> jax.Array:
        return state
