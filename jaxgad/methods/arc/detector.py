"""ARC as a detector."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import numpy as np
from jaxtyping import Float

from jaxgad.base.errors import InputError
from jaxgad.methods.arc.config import ARCConfig
from jaxgad.methods.arc.method import ARCMethod, Loss
from jaxgad.methods.arguments import GraphLike, as_graph
from jaxgad.methods.detector import Detector
from jaxgad.methods.pretrained import Pretrained, PretrainedMethod
from jaxgad.nn.user_modules import check_module
from jaxgad.train.options import Params


class Attention(NamedTuple):
    """How much each node draws on each context node. Rows sum to 1."""

    weights: Float[np.ndarray, "nodes shots"]
    context_ids: list[int | str]


@dataclass(frozen=True, eq=False, repr=False, init=False)
class ARC(Pretrained):
    """ARC where some nodes are known to be normal, and ARC_zero where none are.

    `ARC.pretrained()` has the shipped weights, and `ARC(config).pretrain(graphs)` learns others.
    `fit` freezes the column encoding, the PCA and the context.

    Args:
        encoder: a Flax module from a padded `jraph.GraphsTuple`, whose nodes are the aligned
            features, to an embedding for each node. All else stays as it is.
        loss: from embeddings, their reconstructions and their labels to a cost for each, or to
            one number. By default, `jaxgad.nn.marginal_cosine_loss`.
    """

    method_class: ClassVar[type[PretrainedMethod]] = ARCMethod
    method: ARCMethod

    def __init__(
        self,
        config: ARCConfig | None = None,
        params: Params | None = None,
        *,
        encoder: nn.Module | None = None,
        loss: Loss | None = None,
    ) -> None:
        if encoder is not None:
            check_module(encoder, "encoder")
        if not isinstance(config, ARCConfig | None):
            raise InputError(f"config is a {type(config).__name__}. Give a module as encoder=.")
        Detector.__init__(self, ARCMethod(config or ARCConfig(), encoder, loss), params)

    def attention(self, graph: GraphLike, labels: Any = None, seed: int = 0) -> Attention:
        """The attention weights (Eq. 6) behind `score`; for ARC_zero, those of its last round."""
        if self.config.head == "classifier":
            raise InputError("This model has a classifier in place of attention.")
        graph = as_graph(graph)
        fitted = self if self.fitted else self.fit(graph, labels, seed)
        context_ids = list(fitted._reference.context_ids[-1])
        return Attention(
            fitted._compute(ARCMethod.attend, graph)[:, : len(context_ids)], context_ids
        )

    @property
    def _summary(self) -> str:
        if self.method.encoder is not None:
            return type(self.method.encoder).__name__
        return f"{self.config.layers} layers of {self.config.width}"
