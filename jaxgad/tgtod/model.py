"""TGTOD's network, and the passes over clusters that use it."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
from flax import struct
from jax import Array
from jaxtyping import Float, Int

from jaxgad.compute.mesh import spread
from jaxgad.tgtod.config import TGTODConfig
from jaxgad.tgtod.inputs import Inputs
from jaxgad.tgtod.sequences import Sequences
from jaxgad.tgtod.spatial import CFormer, Patches, PatchTable, PFormer, pool_patches
from jaxgad.tgtod.temporal import Head, Packed, TFormer, flatten

Variables = Mapping[str, Any]
Logits = Float[Array, " outputs"]


@struct.dataclass
class Patched:
    """A whole graph, ready for the device: its features, and its clusters stacked."""

    inputs: Inputs
    clusters: jraph.GraphsTuple
    slots: int = struct.field(pytree_node=False)
    stationary: bool = struct.field(pytree_node=False)


class Encoded(NamedTuple):
    """What PFormer leaves of a cluster: the tokens that TFormer needs, and the patch means."""

    tokens: Packed
    patches: Patches


class TGTODNetwork(nn.Module):
    config: TGTODConfig
    slots: int
    stationary: bool

    def setup(self) -> None:
        self.pformer = PFormer(self.config, self.stationary)
        self.cformer, self.tformer = CFormer(self.config), TFormer(self.config)
        self.head = Head(self.config, self.stationary)

    def __call__(
        self,
        inputs: Inputs,
        cluster: jraph.GraphsTuple,
        sequences: Sequences,
        table: PatchTable,
        index: Int[Array, ""],
    ) -> tuple[Logits, PatchTable]:
        """One cluster's logits, and the table with that cluster's patches renewed."""
        encoded = self.encode(inputs, cluster, sequences)
        table = table.at[index].set(encoded.patches)
        return self.decode(encoded.tokens, sequences, table, index), table

    def encode(self, inputs: Inputs, cluster: jraph.GraphsTuple, sequences: Sequences) -> Encoded:
        embeddings = self.pformer(inputs, cluster, self.slots)
        patches = pool_patches(embeddings, cluster.nodes, self.slots)
        return Encoded(embeddings[flatten(sequences.tiers).token], patches)

    def decode(
        self, hidden: Packed, sequences: Sequences, table: PatchTable, index: Int[Array, ""]
    ) -> Logits:
        if self.config.cformer:
            context = self.cformer(table, index)
            # An idle token stands for many slots, and takes their mean.
            context = jnp.concatenate([context, context.mean(0, keepdims=True)])
            hidden = jnp.concatenate([hidden, context[flatten(sequences.tiers).slot]], 1)
        if self.config.tformer:
            hidden = self.tformer(hidden, sequences.tiers, self.slots)
        return self.head(hidden, sequences, self.slots)


def network_for(config: TGTODConfig, patched: Patched) -> TGTODNetwork:
    return TGTODNetwork(config, patched.slots, patched.stationary)


def empty_table(config: TGTODConfig, patched: Patched) -> PatchTable:
    return jnp.zeros((len(patched.clusters.senders), patched.slots, config.width + 1))


def predict(
    config: TGTODConfig, variables: Variables, patched: Patched, sequences: Sequences
) -> tuple[Float[Array, "clusters outputs"], PatchTable]:
    """The logits of every cluster, from a patch table built afresh, and that table."""
    network = network_for(config, patched)

    def encode(each: tuple[jraph.GraphsTuple, Sequences]) -> Any:
        return network.apply(variables, patched.inputs, *each, method="encode")

    def decode(each: tuple[Packed, Sequences, Array]) -> Any:
        return network.apply(variables, each[0], each[1], table, each[2], method="decode")

    tokens, table = spread(partial(jax.lax.map, encode), (patched.clusters, sequences))
    return spread(partial(jax.lax.map, decode), (tokens, sequences, jnp.arange(len(table)))), table
