"""ARC's layers: *From Few-Shot to Zero-Shot: Towards Generalist Graph Anomaly Detection*, Eq. 3-7.

    embedding = [MLP(Ãᵏ x) - MLP(x) for k in 1..hops]
    score     = |embedding - softmax(q Kᵀ / √width) context|

The work is split where it stops needing the graph. `propagate` gives each node its features at
every hop; all that follows is row-wise, so it can run on a sample or in blocks.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.nn.aggregates import gcn_propagate
from jaxgad.nn.numerics import MASKED, AnyArray, length
from jaxgad.nn.user_modules import call_module

# An array for each hop. Stacked, they would be a second copy of the largest that ARC holds.
Propagated = Sequence[Float[AnyArray, "nodes features"]]
Embeddings = Float[AnyArray, "nodes width"]


class Context(NamedTuple):
    """Normal nodes, ready to be attended to."""

    embeddings: Float[AnyArray, "shots width"]
    keys: Float[Array, "shots width"]
    offsets: Float[Array, " shots"]


class Linear(nn.Module):
    """A layer initialised as PyTorch's is, which the authors' learning rate relies on."""

    inputs: int
    outputs: int

    def setup(self) -> None:
        def uniform(key: Array, shape: tuple[int, ...]) -> Array:
            return jax.random.uniform(key, shape, jnp.float32, -1, 1) * self.inputs**-0.5

        self.kernel = self.param("kernel", uniform, (self.inputs, self.outputs))
        self.bias = self.param("bias", uniform, (self.outputs,))

    def __call__(self, rows: Float[AnyArray, "*rows inputs"]) -> Float[Array, "*rows outputs"]:
        """Inputs that are left off the end count as zeros."""
        return jnp.matmul(rows, self.kernel[: rows.shape[-1]]) + self.bias


def hop_features(graph: jraph.GraphsTuple, hops: int, self_loops: bool) -> Propagated:
    """The features, then the same after each step of propagation."""
    found: list[AnyArray] = [jnp.asarray(graph.nodes)]
    for _ in range(hops):
        found.append(gcn_propagate(graph, found[-1], self_loops))
    return found


class ResidualEncoder(nn.Module):
    """How a node differs from its neighbourhood at each hop (Eq. 3-5)."""

    features: int = 64
    width: int = 128
    depth: int = 2
    hops: int = 2
    self_loops: bool = True

    def setup(self) -> None:
        self.layers = [
            Linear(self.width if i else self.features, self.width) for i in range(self.depth)
        ]

    def __call__(self, graph: jraph.GraphsTuple) -> Embeddings:
        return self.embed(self.propagate(graph))

    def propagate(self, graph: jraph.GraphsTuple) -> Propagated:
        return hop_features(graph, self.hops, self.self_loops)

    def embed(self, propagated: Propagated) -> Embeddings:
        nodes, hops = len(propagated[0]), len(propagated)
        hidden = jnp.stack(propagated, axis=1).reshape(nodes * hops, -1)
        for layer in self.layers[:-1]:
            hidden = nn.elu(layer(hidden))
        hidden = hidden.reshape(nodes, hops, -1)
        # Subtracting before the last layer spares the ego's pass through it. Its bias cancels.
        residuals = (hidden[:, 1:] - hidden[:, :1]).reshape(nodes * (hops - 1), -1)
        return (residuals @ self.layers[-1].kernel[: residuals.shape[1]]).reshape(nodes, -1)


class GCNEncoder(nn.Module):
    """The ablation without residuals: a GCN with one layer a hop."""

    features: int = 64
    width: int = 128
    hops: int = 2
    self_loops: bool = True

    def setup(self) -> None:
        self.layers = [
            Linear(self.width if i else self.features, self.width) for i in range(self.hops)
        ]

    def __call__(self, graph: jraph.GraphsTuple) -> Embeddings:
        return self.embed(self.propagate(graph))

    def propagate(self, graph: jraph.GraphsTuple) -> Propagated:
        hidden = gcn_propagate(graph, graph.nodes, self.self_loops)
        for layer in self.layers[:-1]:
            hidden = gcn_propagate(graph, nn.elu(layer(hidden)), self.self_loops)
        return [hidden]

    def embed(self, propagated: Propagated) -> Embeddings:
        return self.layers[-1](propagated[0])


class ARCNetwork(nn.Module):
    """An encoder, with value-free cross-attention or the ablation's classifier on top.

    Attributes:
        encoder: any module from a graph to an embedding for each node.
        width: of those embeddings.
    """

    encoder: nn.Module
    width: int
    head: Literal["context", "classifier"] = "context"

    def setup(self) -> None:
        self.query, self.key = Linear(self.width, self.width), Linear(self.width, self.width)
        self.classifier = Linear(self.width, 1)

    def __call__(
        self, graph: jraph.GraphsTuple, normals: Int[AnyArray, " shots"]
    ) -> Float[Array, " nodes"]:
        """Score every node against the nodes at positions `normals`, in one piece."""
        embeddings = self.embed(self.propagate(graph))
        if self.head == "classifier":
            return self.classify(embeddings)
        return distance(embeddings, self.context(embeddings[normals]))

    @property
    def is_split(self) -> bool:
        """Whether the encoder has a row-wise half. Another's whole work counts as propagation."""
        return type(self.encoder) in (ResidualEncoder, GCNEncoder)

    def propagate(self, graph: jraph.GraphsTuple) -> Propagated:
        if self.is_split:
            return self.encoder.propagate(graph)
        nodes = len(graph.nodes)
        embeddings = call_module(self.encoder, graph._replace(globals=None), rows=(nodes,))
        return [embeddings.reshape(nodes, -1).astype(jnp.float32)]

    def embed(self, propagated: Propagated) -> Embeddings:
        return self.encoder.embed(propagated) if self.is_split else propagated[0]

    def classify(self, embeddings: Embeddings) -> Float[Array, " nodes"]:
        return self.classifier(embeddings)[:, 0]

    def context(
        self, embeddings: Embeddings, real: Bool[AnyArray, " nodes"] | bool = True
    ) -> Context:
        # The query layer and the scale are folded into the keys, sparing a nodes × width² product.
        keys = self.key(embeddings) * embeddings.shape[1] ** -0.5
        offsets = jnp.where(real, keys @ self.query.bias, MASKED)
        return Context(embeddings, keys @ self.query.kernel.T, offsets)


def attend(queries: Embeddings, context: Context) -> Float[Array, "nodes shots"]:
    return jax.nn.softmax(queries @ context.keys.T + context.offsets)


def reconstruct(queries: Embeddings, context: Context) -> Embeddings:
    """Rebuild each query as a weighted mean of the context nodes (Eq. 6)."""
    return attend(queries, context) @ context.embeddings


def distance(queries: Embeddings, context: Context) -> Float[Array, " nodes"]:
    """The anomaly score: how far each query lies from its reconstruction (Eq. 7)."""
    return length(queries - reconstruct(queries, context))
