"""Scout's state, and its pure passes over a batch."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import jraph
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.methods.scout.network import Adaptation, Logits, NodeInputs, ScoutNetwork, adapted
from jaxgad.methods.scout.standardiser import Standardiser, columns_and_means
from jaxgad.methods.scout.trees import tree_columns
from jaxgad.nn.blocks import map_blocks
from jaxgad.nn.forest import Forest, forest_sum
from jaxgad.nn.numerics import AnyArray
from jaxgad.train.options import Params

Context = Float[AnyArray, "2 width"]


class LabelModel(NamedTuple):
    """What labels taught. `counts` are those of the normal nodes and of the anomalies."""

    adaptation: Adaptation
    forest: Forest | None
    forest_weight: float
    counts: Int[AnyArray, " 2"]


class ScoutState(NamedTuple):
    """`context` is the network's summary of the fitted graph. Without labels, the rest is None."""

    params: Params
    context: Context
    standardiser: Standardiser | None = None
    label_model: LabelModel | None = None


class ContextInputs(NamedTuple):
    """All that the prior reads of a graph. It has no columns, so all widths share a program."""

    profiles: Float[AnyArray, "nodes inputs"]
    count: Int[AnyArray, ""]  # type: ignore[assignment]
    sample: Int[AnyArray, " sample"]
    is_sampled: Bool[AnyArray, " sample"]
    distribution: Float[AnyArray, " inputs"]


def bind(params: Params) -> ScoutNetwork:
    return ScoutNetwork(len(params["prior"]["read"]["bias"])).bind({"params": params})


def context_and_prior(params: Params, graph: ContextInputs, _: None) -> tuple[Context, Logits]:
    profiles = jnp.asarray(graph.profiles)
    context = bind(params).prior.context(
        profiles[graph.sample], graph.is_sampled, graph.distribution
    )
    return context, prior_logits(params, context, profiles, graph.count)


def prior_logits(params: Params, context: Context, profiles: Any, count: Any) -> Logits:
    prior = bind(params).prior
    return map_blocks(lambda rows: prior(rows, context), jnp.asarray(profiles), count, prior.width)


def logits(state: ScoutState, batch: jraph.GraphsTuple) -> Logits:
    count, standardiser, model = batch.n_node[0], state.standardiser, state.label_model
    prior = prior_logits(state.params, state.context, batch.nodes, count)
    if standardiser is None or model is None:
        return prior

    def with_labels(rows: tuple[Array, ...]) -> Logits:
        profiles, prior, own, near = rows
        nodes = NodeInputs(profiles, jnp.asarray(standardiser(own, near)))
        network = adapted(model.adaptation, nodes, prior)
        if model.forest is None:
            return network
        trees = forest_sum(model.forest, jnp.hstack(tree_columns(nodes, prior)))
        return network + model.forest_weight * (trees - network)

    rows = (batch.nodes, prior, *columns_and_means(batch))
    return map_blocks(with_labels, rows, count, width=256)
