"""AnomalyGFM: Qiao et al., "AnomalyGFM: Graph Foundation Model for Zero/Few-shot Anomaly
Detection", 2025.

    H = GCN(X), and r_i = h_i - mean_{j ∈ N(i)} h_j
    loss = cross-entropy(f(h_i), y_i) + |r_i - p_{y_i}|², for a prototype p of each class
    score_i = exp(r_i · p_anomalous) + β exp(-r_i · p_normal)

Each prototype is a linear layer on a random vector.

Departures: this is the zero-shot form, and gives the score's logarithm. β is a setting, where the
paper chooses it for each graph. The classes are weighted alike.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float

from jaxgad.base.settings import setting
from jaxgad.methods.baselines.gcn import GCNLayer
from jaxgad.methods.baselines.generalists import GeneralistConfig, GeneralistMethod
from jaxgad.methods.baselines.networks import Hidden
from jaxgad.methods.baselines.self_supervised import SelfSupervisedNetwork
from jaxgad.methods.protocol import Batch
from jaxgad.nn.aggregates import neighbour_mean
from jaxgad.nn.losses import Labels, class_weights


@dataclass(frozen=True, kw_only=True)
class AnomalyGFMConfig(GeneralistConfig):
    beta: float = setting(0.0, "The weight of a node's unlikeness to the normal prototype.", 0)


def _residuals(graph: Batch, hidden: Hidden) -> Hidden:
    return hidden - neighbour_mean(graph, hidden, isolated="own")


class AnomalyGFMNetwork(SelfSupervisedNetwork):
    def setup(self) -> None:
        width = self.config.width
        self.encoder = [GCNLayer(width) for _ in range(self.config.layers)]
        self.classifier, self.mapping = nn.Dense(1), nn.Dense(width)
        self.noise = self.variable(
            "drawn", "noise", lambda: jax.random.normal(self.make_rng("params"), (2, width))
        )

    def __call__(self, graph: Batch) -> Float[Array, " nodes"]:
        normal, anomalous = self.mapping(self.noise.value) @ self.embed(graph).T
        return jnp.logaddexp(anomalous, jnp.log(self.config.beta) - normal)

    def embed(self, graph: Batch) -> Hidden:
        return _residuals(graph, self._hidden(graph))

    def loss(self, graph: Batch, labels: Labels) -> Float[Array, ""]:
        hidden, classes = self._hidden(graph), (labels == 1).astype(jnp.int32)
        residuals = _residuals(graph, hidden)
        gaps = jnp.square(residuals - self.mapping(self.noise.value)[classes]).mean(axis=1)
        costs = optax.sigmoid_binary_cross_entropy(self.classifier(hidden)[:, 0], classes)
        return (costs + gaps) @ class_weights(labels, self.config.balance)

    def _hidden(self, graph: Batch) -> Hidden:
        hidden = graph.nodes
        for layer in self.encoder:
            hidden = self.dropped(nn.leaky_relu(layer(graph, hidden), 0.25))
        return hidden


@dataclass(frozen=True)
class AnomalyGFM(GeneralistMethod):
    network_class: ClassVar[Any] = AnomalyGFMNetwork
    scoring_settings: ClassVar[tuple[str, ...]] = ("precision", "beta")

    config: AnomalyGFMConfig = AnomalyGFMConfig()
