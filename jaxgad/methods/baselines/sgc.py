"""SGC: Wu et al., "Simplifying Graph Convolutional Networks", 2019.

    logit = Â^K X w + b, where Â is a GCN's matrix and K is `layers`.

It has no hidden layer, so `width` and `dropout` have no effect.
"""

from dataclasses import dataclass

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from jaxgad.methods.baselines.networks import (
    NetworkMethod,
)
from jaxgad.methods.protocol import Batch
from jaxgad.nn.aggregates import (
    gcn_propagate,
)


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
