"""ARC's network for a config, and its weights."""

from typing import Any

import flax.linen as nn
import jax
import jraph
import numpy as np
from jax import Array

from jaxgad.methods.arc.config import ARCConfig
from jaxgad.nn.arc import ARCNetwork, Embeddings, GCNEncoder, ResidualEncoder
from jaxgad.nn.graphs import Links
from jaxgad.train.options import Params, Variables

# Where `params` keep an encoder's other collections, such as "batch_stats".
COLLECTIONS = "collections"


def build_network(
    config: ARCConfig, encoder: nn.Module | None = None, params: Params | None = None
) -> ARCNetwork:
    """`params` spare tracing the user's encoder for its width."""
    shared: Any = {
        "features": config.aligned,
        "width": config.width,
        "hops": config.hops,
        "self_loops": config.self_loops,
    }
    if encoder is None and config.encoder == "residual":
        return ARCNetwork(
            ResidualEncoder(depth=config.layers, **shared), config.width * config.hops, config.head
        )
    if encoder is None:
        return ARCNetwork(GCNEncoder(**shared), config.width, config.head)
    if params is not None:
        head = params["key" if config.head == "context" else "classifier"]
        return ARCNetwork(encoder, len(head["kernel"]), config.head)

    def embed(network: ARCNetwork) -> Embeddings:
        return network.embed(network.propagate(_tiny_graph(config.aligned)))

    headless = ARCNetwork(encoder, 0)
    embeddings, _ = jax.eval_shape(
        lambda: headless.init_with_output(jax.random.key(0), method=embed)
    )
    return ARCNetwork(encoder, embeddings.shape[1], config.head)


def init_variables(network: ARCNetwork, features: int, key: Array) -> Variables:
    return network.init(key, _tiny_graph(features), np.zeros(1, np.int32))


def as_params(variables: Variables) -> Params:
    others = {name: each for name, each in variables.items() if name != "params"}
    return {**variables["params"], COLLECTIONS: others} if others else variables["params"]


def as_variables(params: Params) -> Variables:
    trained = {name: each for name, each in params.items() if name != COLLECTIONS}
    return {"params": trained, **params.get(COLLECTIONS, {})}


def _tiny_graph(features: int) -> jraph.GraphsTuple:
    """Two linked nodes, and one of padding."""
    graph = jraph.GraphsTuple(
        nodes=np.zeros((3, features), np.float32),
        edges=Links(np.ones(2, np.float32)),
        senders=np.array([1, 0], np.int32),
        receivers=np.array([0, 1], np.int32),
        globals=None,
        n_node=np.array([2, 1], np.int32),
        n_edge=np.array([2, 0], np.int32),
    )
    return jax.tree.map(jax.numpy.asarray, graph)
