"""SGC: Wu et al., "Simplifying Graph Convolutional Networks", 2019.

    logit = Â^K X w + b, where Â is a GCN's matrix and K is `layers`.

It has no hidden layer, so `width` and `dropout` have no effect.
"""

from dataclasses import dataclass

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from jaxgad.base.programs import HostOrDevice
from jaxgad.data.features.batches import tightly_padded
from jaxgad.methods.baselines.networks import (
    NetworkMethod,
)
from jaxgad.methods.protocol import Batch
from jaxgad.methods.supervised import Classifier
from jaxgad.nn.aggregates import (
    gcn_propagate,
)
from jaxgad.nn.numerics import AnyArray


class SGCNetwork(nn.Module):
    steps: int

    @nn.compact
    def __call__(self, graph: Batch) -> Float[Array, "nodes 1"]:
        logits = nn.Dense(1, use_bias=False)(graph.nodes)
        for _ in range(self.steps):
            logits = gcn_propagate(graph, logits)
        return logits + self.param("bias", nn.initializers.zeros, ())


@dataclass(frozen=True)
class SGC(NetworkMethod):
    @property
    def network(self) -> nn.Module:
        return SGCNetwork(self.config.layers)

    def for_training(self, batch: Batch) -> tuple[Classifier, Batch]:
        """The features are propagated once, and no step reads an edge."""
        batch = tightly_padded(batch)
        nodes = _propagated(batch, self.config.layers)
        return Classifier(SGCNetwork(steps=0)), batch._replace(nodes=nodes)


@HostOrDevice
def _propagated(graph: Batch, steps: int) -> Float[AnyArray, "nodes columns"]:
    features = graph.nodes
    for _ in range(steps):
        features = gcn_propagate(graph, features)
    return features
