"""Scout's compiled programs. `count` is how many of the padded rows are real."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.compute.blocks import block_rows, map_blocks
from jaxgad.compute.compilation import program
from jaxgad.compute.training import over_seeds
from jaxgad.scout.config import ScoutConfig
from jaxgad.scout.model import Adaptation, Logits, Nodes, Params, Support, adapted, bind
from jaxgad.scout.trees import Forest, forest_logits, tree_columns

Count = Int[Array, ""]


@program
def read_context(
    config: ScoutConfig,
    params: Params,
    profiles: Float[Array, "nodes inputs"],
    real: Bool[Array, " nodes"],
    landscape: Float[Array, " inputs"],
) -> Float[Array, "2 width"]:
    return bind(config, params).prior.context(profiles, real, landscape)


@program
def score_prior(
    config: ScoutConfig,
    params: Params,
    context: Float[Array, "2 width"],
    profiles: Float[Array, "nodes inputs"],
    count: Count,
) -> Logits:
    prior = bind(config, params).prior
    return map_blocks(lambda rows: prior(rows, context), profiles, count, block_rows(config.width))


@program
def adapt(
    config: ScoutConfig, params: Params, supports: Support, priors: Float[Array, "seeds support"]
) -> Adaptation:
    """One fit for each of the stacked supports."""
    return over_seeds(lambda *one: bind(config, params).adapter(*one), supports, priors)


@program
def score_adapted(
    config: ScoutConfig, adaptation: Adaptation, nodes: Nodes, prior: Logits, count: Count
) -> Logits:
    block = block_rows(max(adaptation.points.shape))
    return map_blocks(lambda rows: adapted(adaptation, *rows), (nodes, prior), count, block)


@program
def score_forest(
    config: ScoutConfig, forest: Forest, nodes: Nodes, prior: Logits, count: Count
) -> Logits:
    def score(rows: tuple[Nodes, Logits]) -> Logits:
        return forest_logits(forest, jnp.hstack(tree_columns(*rows)))

    return map_blocks(score, (nodes, prior), count, block_rows(256))
