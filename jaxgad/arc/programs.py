"""ARC's compiled programs: few and large, since each compilation costs as much as a small graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jraph
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.arc import alignment, pseudo_context
from jaxgad.arc.config import ARCConfig
from jaxgad.arc.model import (
    ARCNetwork,
    Embeddings,
    Params,
    Tokens,
    attend,
    bind,
    distance,
    embedding_width,
)
from jaxgad.arc.pseudo_context import Round
from jaxgad.compute.blocks import block_rows, map_blocks
from jaxgad.compute.compilation import program
from jaxgad.compute.training import over_seeds

Mask = Bool[Array, " nodes"]
Scores = Float[Array, " nodes"]

# Embeddings up to this size are kept between ARC_zero's rounds; larger ones are recomputed.
KEPT_FLOATS = 2**29


def map_embeddings(
    network: ARCNetwork, tokens: Tokens, real: Mask, keep: bool = False
) -> Callable[[Callable[[Embeddings], Any]], Any]:
    """A function that applies a row-wise function to every node's embedding, block by block."""
    width = embedding_width(network.config)
    blocks = partial(map_blocks, count=real.sum(), block=block_rows(width))
    if keep and len(tokens) * width <= KEPT_FLOATS:
        return partial(blocks, rows=blocks(network.embed, tokens))
    return lambda function: blocks(lambda block: function(network.embed(block)), tokens)


def score_round(network: ARCNetwork, over_nodes: Callable[..., Round], shots: Embeddings) -> Round:
    context = network.context(shots, jnp.ones(len(shots), bool))
    return over_nodes(
        lambda queries: Round(distance(queries, context), pseudo_context.is_twin(queries, shots))
    )


def combine(config: ARCConfig, rounds: Round, real: Mask) -> Scores:
    """Eq. 10-11."""
    scores = jax.vmap(pseudo_context.impute, (0, None))(rounds, real)
    return scores.mean(0) if config.average_rounds else scores[-1]


@program
def sort_by_smoothness(
    config: ARCConfig, graph: jraph.GraphsTuple
) -> tuple[jraph.GraphsTuple, Int[Array, " features"]]:
    return alignment.sort_by_smoothness(graph)


@program
def propagate(config: ARCConfig, params: Params, graph: jraph.GraphsTuple) -> Tokens:
    return bind(config, params).propagate(graph)


@program
def embed(config: ARCConfig, params: Params, tokens: Tokens, real: Mask) -> Embeddings:
    return map_embeddings(bind(config, params), tokens, real)(lambda embeddings: embeddings)


@program
def embed_rows(
    config: ARCConfig, params: Params, tokens: Tokens, rows: Int[Array, " shots"]
) -> Embeddings:
    return bind(config, params).embed(tokens[rows])


@program
def classify(config: ARCConfig, params: Params, tokens: Tokens, real: Mask) -> Scores:
    network = bind(config, params)
    return map_embeddings(network, tokens, real)(network.classify)


@program
def score_few_shot(
    config: ARCConfig,
    params: Params,
    tokens: Tokens,
    real: Mask,
    shots: Float[Array, "seeds shots width"],
    real_shots: Bool[Array, " shots"],
) -> Float[Array, "seeds nodes"]:
    def score(shots: Embeddings) -> Scores:
        network = bind(config, params)
        context = network.context(shots, real_shots)
        return map_embeddings(network, tokens, real)(partial(distance, context=context))

    return over_seeds(score, shots)


@program
def attention(
    config: ARCConfig, params: Params, tokens: Tokens, real: Mask, shots: Embeddings
) -> Float[Array, "nodes shots"]:
    network = bind(config, params)
    context = network.context(shots, jnp.ones(len(shots), bool))
    return map_embeddings(network, tokens, real)(partial(attend, context=context))


@program
def cluster_start(
    config: ARCConfig,
    points: Float[Array, "nodes width"],
    tokens: Tokens,
    eligible: Bool[Array, "seeds nodes"],
    directions: Float[Array, "seeds shots width"],
) -> Int[Array, "seeds shots"]:
    # Of nodes on one point, prefer the one most like its neighbourhood.
    tie_breaker = jnp.square(tokens[:, -1] - tokens[:, 0]).sum(1)
    start = partial(pseudo_context.cluster_start, points, tie_breaker, trim=config.trim)
    return over_seeds(start, eligible, directions)


@program
def fit_zero_shot(
    config: ARCConfig,
    params: Params,
    tokens: Tokens,
    real: Mask,
    eligible: Bool[Array, "seeds nodes"],
    starts: Int[Array, "seeds shots"],
) -> tuple[
    Float[Array, "seeds nodes"],
    Int[Array, "seeds rounds shots"],
    Float[Array, "seeds rounds shots width"],
]:
    """Algorithm 1 from each start: the scores, and each round's context nodes and embeddings."""

    def fit(eligible: Mask, start: Array) -> tuple[Scores, Array, Array]:
        network = bind(config, params)
        score = partial(score_round, network, map_embeddings(network, tokens, real, keep=True))
        chosen, contexts, rounds = pseudo_context.refine(
            lambda rows: network.embed(tokens[rows]), score, start, eligible, config.rounds
        )
        return combine(config, rounds, real), chosen, contexts

    return over_seeds(fit, eligible, starts)


@program
def score_zero_shot(
    config: ARCConfig,
    params: Params,
    tokens: Tokens,
    real: Mask,
    contexts: Float[Array, "rounds shots width"],
) -> Scores:
    """Scores against the contexts that `fit_zero_shot` found, on any graph."""
    network = bind(config, params)
    score = partial(score_round, network, map_embeddings(network, tokens, real, keep=True))
    return combine(config, jax.lax.map(score, contexts), real)
