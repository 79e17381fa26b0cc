"""The more neighbours, the higher the score."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array
from jaxtyping import Float

from jaxgad.data.features.batches import links_of, padded
from jaxgad.data.graph.graph import Graph
from jaxgad.methods.protocol import Batch, BatchLabels, Description, Method


@dataclass(frozen=True)
class Degree(Method):
    def prepare(self, graph: Graph, frozen: None = None) -> tuple[Any, Batch]:
        """A node may have several rows, so the batch holds each row's degree in place of links."""
        degrees = graph.degrees[graph.nodes_of(np.arange(graph.num_rows))].astype(np.float32)
        unlinked = links_of(sp.csr_array((graph.num_rows, graph.num_rows)))
        return None, padded(unlinked._replace(nodes=degrees[:, None]))

    def fit(self, params: None, batch: Batch, labels: BatchLabels, key: Array) -> None:
        return None

    def apply(self, state: None, batch: Batch) -> Float[Array, " nodes"]:
        return jnp.asarray(batch.nodes)[:, 0]

    def describe(self, *_: Any) -> Description:
        return Description(ranks_the_unusual=True)
