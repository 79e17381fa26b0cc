"""What the supervised networks share: their settings, and a stack of layers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxgad.base.errors import InputError
from jaxgad.base.settings import setting
from jaxgad.data.features.batches import tightly_padded
from jaxgad.methods.baselines.sparse_features import Dense, SparseFeatures, with_sparse_features
from jaxgad.methods.protocol import Batch
from jaxgad.methods.supervised import Classifier, ClassifierMethod, SupervisedConfig

Hidden = Float[Array, "nodes width"]


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(SupervisedConfig):
    width: int = setting(32, "Of the hidden layers.", 2, 8192)
    layers: int = setting(2, "Steps along the graph.", 1, 16)
    dropout: float = setting(0.0, "The share of hidden values dropped in training.", 0, 0.99)


@dataclass(frozen=True, kw_only=True)
class AttentionConfig(NetworkConfig):
    heads: int = setting(1, "Attention heads, which share the width.", 1, 64)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise InputError(f"A width of {self.width} cannot be shared by {self.heads} heads.")


class Stack(nn.Module):
    """Layers that each take the graph and the hidden state, with ReLU and dropout after each."""

    layer: Callable[[Any], nn.Module]
    config: NetworkConfig

    @nn.compact
    def __call__(self, graph: Batch, train: bool = False) -> Hidden:
        hidden = graph.nodes
        for _ in range(self.config.layers):
            hidden = nn.relu(self.layer(self.config)(graph, hidden))
            hidden = nn.Dropout(self.config.dropout, deterministic=not train)(hidden)
        return hidden


@dataclass(frozen=True)
class NetworkMethod(ClassifierMethod):
    config: NetworkConfig = NetworkConfig()

    @property
    def shape(self) -> Any:
        """The settings without those of training, so that new rates compile nothing."""
        return self.without_host_settings.config

    def for_training(self, batch: Batch) -> tuple[Classifier, Batch]:
        return self.classifier, with_sparse_features(tightly_padded(batch))


def propagated_product(propagate: Callable[[Array], Array], hidden: Hidden, width: int) -> Hidden:
    """P H W for a linear P, in the order that moves fewer columns along the edges."""
    dense = Dense(width, use_bias=False, kernel_init=nn.initializers.glorot_uniform())
    if isinstance(hidden, SparseFeatures) or hidden.shape[1] > width:
        return propagate(dense(hidden))
    return dense(propagate(hidden))


def by_head(hidden: Hidden, heads: int) -> list[Float[Array, "nodes head_width"]]:
    return jnp.split(hidden, heads, axis=1)
