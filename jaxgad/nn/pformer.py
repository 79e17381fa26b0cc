"""PFormer: *TGTOD: A Global Temporal Graph Transformer for Outlier Detection at Scale*, Eq. 1.

    embedding = alpha · GCN(x) + (1 - alpha) · attention within the patch(x)

It works on one cluster. A *token* is a node in one time slot, and an *entity* is what has features:
a node if the graph is stationary, and otherwise a token.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import jraph
from jax import Array
from jaxtyping import Float, Int

from jaxgad.nn.aggregates import gcn_propagate
from jaxgad.nn.kernel_attention import KernelAttention
from jaxgad.nn.numerics import AnyArray
from jaxgad.nn.transformer import Dropout
from jaxgad.nn.user_modules import call_module

TokenStates = Float[Array, "tokens width"]
EntityStates = Float[Array, "entities width"]


class Inputs(NamedTuple):
    """Features for the whole graph, which clusters point into. Each ends in rows of zeros."""

    table: Float[AnyArray, "rows columns"]
    history: Float[AnyArray, "entities statistics"]
    recent: Float[AnyArray, "tokens statistics"]


class TokenArrays(NamedTuple):
    """A cluster's `nodes`. Positions are within the cluster, and -1 is the padding at its end.

    Attributes:
        source: the token's row in `Inputs.recent`.
        entity, reads, idle: the positions of its entity, of the token whose neighbours it takes,
            and of its node's idle token (-1 for an idle token itself, or if there is none).
        member: 1 if it counts towards its patch.
        degree: its number of neighbours, within the cluster or not.
    """

    source: Int[AnyArray, " tokens"]
    slot: Int[AnyArray, " tokens"]
    entity: Int[AnyArray, " tokens"]
    reads: Int[AnyArray, " tokens"]
    idle: Int[AnyArray, " tokens"]
    member: Float[AnyArray, " tokens"]
    degree: Float[AnyArray, " tokens"]


class EntityArrays(NamedTuple):
    """A cluster's `globals`: rows in `Inputs`, and which entities attend to each other."""

    source: Int[AnyArray, " entities"]
    row: Int[AnyArray, " entities"]
    member: Float[AnyArray, " entities"]
    block_groups: Int[AnyArray, " blocks"]


class PFormer(nn.Module):
    """A GCN and kernel attention, mixed by alpha.

    Attributes:
        gnn: False for none, or a module to use in its place: (graph of tokens) → states.
        attention: False for none, or a module to use in its place: (states, patches) → states.
            `patches` numbers the entities that may attend to each other, and is -1 for those
            that nothing may attend to.
    """

    width: int
    stationary: bool
    layers: int = 1
    alpha: float = 0.8
    dropout: float = 0.0
    input_mlp: bool = False
    gnn: nn.Module | bool = True
    attention: nn.Module | bool = True
    attention_settings: tuple[tuple[str, Any], ...] = ()

    @nn.compact
    def __call__(self, inputs: Inputs, cluster: jraph.GraphsTuple, slots: int) -> TokenStates:
        tokens, entities, drop = cluster.nodes, cluster.globals, Dropout(self.dropout)
        features = jnp.concatenate([inputs.table[entities.row], inputs.history[entities.source]], 1)
        embedded = nn.Dense(self.width, name="node_input")(features)
        if self.input_mlp:
            inner = nn.relu(nn.Dense(4 * self.width, name="node_expand")(features))
            embedded += nn.Dense(self.width, name="node_contract")(drop(inner))
        branches, in_slot = [], jnp.zeros(())
        if inputs.recent.shape[1]:
            slot_input = nn.Dense(self.width, use_bias=False, name="slot_input")
            in_slot = slot_input(inputs.recent[tokens.source])
        if self.gnn:
            branches.append(
                self._convolve(drop(nn.relu(embedded[tokens.entity] + in_slot)), cluster)
            )
        if self.attention:
            attended = self._attend(
                drop(nn.relu(embedded)), entities, 1 if self.stationary else slots
            )
            # A slot's own features enter through the GCN, and must outlast its ablation.
            branches.append(attended[tokens.entity] + (0 if self.gnn else nn.relu(in_slot)))
        return self.alpha * branches[0] + (1 - self.alpha) * branches[-1]

    @nn.nowrap
    def _convolve(self, hidden: TokenStates, cluster: jraph.GraphsTuple) -> TokenStates:
        """A token between two slot boundaries has no edges, so it reads the last whole slot."""
        tokens = cluster.nodes
        if isinstance(self.gnn, nn.Module):
            graph = cluster._replace(nodes=hidden, globals=None)
            hidden = call_module(self.gnn, graph, rows=hidden.shape)
            return hidden if self.stationary else (hidden + hidden[tokens.reads]) / 2
        for layer in range(self.layers):
            convolved = gcn_propagate(cluster, hidden, degree=tokens.degree)
            if not self.stationary:
                own_share = 1 / (tokens.degree[tokens.reads, None] + 1)
                convolved = convolved[tokens.reads] + own_share * (hidden - hidden[tokens.reads])
            hidden += nn.relu(nn.Dense(self.width, name=f"gcn_{layer}")(convolved))
        return hidden

    @nn.nowrap
    def _attend(self, hidden: EntityStates, entities: EntityArrays, groups: int) -> EntityStates:
        is_member = entities.member > 0
        if isinstance(self.attention, nn.Module):
            patches = jnp.repeat(entities.block_groups, len(hidden) // len(entities.block_groups))
            return call_module(
                self.attention, hidden, jnp.where(is_member, patches, -1), rows=hidden.shape
            )
        for layer in range(self.layers):
            normed = nn.LayerNorm(name=f"norm_{layer}")(hidden)
            attention = KernelAttention(**dict(self.attention_settings), name=f"attention_{layer}")
            hidden += attention(normed, is_member, entities.block_groups, groups)
        return hidden


def feature_use(params: Mapping[str, Any]) -> Float[Array, ""]:
    """The group lasso on PFormer's inputs: over the features, the sum of their weights' lengths."""
    use = jnp.zeros(())
    for readers in (("node_input", "node_expand"), ("slot_input",)):
        if kernels := [params[name]["kernel"] for name in readers if name in params]:
            use += jnp.sqrt(jnp.square(jnp.concatenate(kernels, 1)).sum(1) + 1e-8).sum()
    return use
