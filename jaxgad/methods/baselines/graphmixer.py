"""GraphMixer: Cong et al., "Do We Really Need Complicated Model Architectures for Temporal
Networks?", 2023.

    T_i = the rows [cos(ω age), the edge's features] of node i's last edges, with ω_k = √d^(-k/√d)
    t_i = mean(MLP-Mixer(T_i)), s_i = x_i + mean_{j ∈ N(i)} x_j, and h_i = MLP([s_i, t_i])

Departures: it classifies a node and not a link, so an age counts back from the node's last edge, in
units of the usual gap. An edge's features are its direction and amounts. N(i) spans all of time.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxgad.base.settings import setting
from jaxgad.data.features.amounts import Amounts, edge_amounts
from jaxgad.data.features.batches import tightly_padded
from jaxgad.data.features.column_inputs import ColumnInputs, prepare_columns
from jaxgad.data.graph.graph import Graph
from jaxgad.methods.baselines.networks import Hidden, NetworkConfig, NetworkMethod
from jaxgad.methods.protocol import Batch, Description
from jaxgad.methods.supervised import Classifier
from jaxgad.nn.aggregates import neighbour_mean
from jaxgad.nn.numerics import AnyArray


@dataclass(frozen=True, kw_only=True)
class GraphMixerConfig(NetworkConfig):
    layers: int = setting(1, "Of the MLP-Mixer.", 1, 16)
    recent: int = setting(10, "How many of a node's last edges it reads.", 2, 256)


class MixerInputs(NamedTuple):
    columns: ColumnInputs
    amounts: Amounts
    usual_gap: float


class RecentEdges(NamedTuple):
    """A batch's `globals`. Each node's last edge comes first."""

    id_order: Int[AnyArray, " nodes"]
    ages: Float[AnyArray, "nodes recent"]
    features: Float[AnyArray, "nodes recent features"]
    is_real: Bool[AnyArray, "nodes recent"]


class MixerLayer(nn.Module):
    @nn.compact
    def __call__(self, tokens: Float[Array, "nodes recent width"]) -> Array:
        # Across the edges, and then across the columns.
        for step, (axis, growth) in enumerate([(1, 0.5), (2, 4)]):
            size, across = tokens.shape[axis], nn.LayerNorm()(tokens).swapaxes(axis, 2)
            inner = nn.gelu(nn.Dense(int(growth * size), name=f"inner_{step}")(across))
            tokens += nn.Dense(size, name=f"outer_{step}")(inner).swapaxes(axis, 2)
        return tokens


class GraphMixerNetwork(nn.Module):
    config: GraphMixerConfig

    @nn.compact
    def __call__(self, graph: Batch, train: bool = False) -> Hidden:
        edges, width = graph.globals, self.config.width
        frequencies = np.float32(width**0.5) ** -(np.arange(width, dtype=np.float32) / width**0.5)
        encoded = jnp.dstack([jnp.cos(edges.ages[..., None] * frequencies), edges.features])
        tokens = nn.Dense(width, name="tokens")(encoded * edges.is_real[..., None])
        for _ in range(self.config.layers):
            tokens = MixerLayer()(tokens)
        both = jnp.hstack([graph.nodes + neighbour_mean(graph, graph.nodes), tokens.mean(axis=1)])
        hidden = nn.relu(nn.Dense(width, name="output")(both))
        return nn.Dropout(self.config.dropout, deterministic=not train)(hidden)


@dataclass(frozen=True)
class GraphMixer(NetworkMethod):
    reads_globals: ClassVar[bool] = True

    config: GraphMixerConfig = GraphMixerConfig()

    @property
    def network(self) -> nn.Module:
        return GraphMixerNetwork(self.shape)

    def prepare(self, graph: Graph, frozen: MixerInputs | None = None) -> tuple[MixerInputs, Batch]:
        graph.check_static(self.name)
        times = np.tile(graph.check_timed("GraphMixer").points, 2)
        columns, batch = prepare_columns(graph, frozen.columns if frozen else None)
        amounts = frozen.amounts if frozen else Amounts.of(edge_amounts(graph))
        ends, is_sent = np.r_[graph.src, graph.dst], np.arange(len(times)) < graph.num_edges
        sizes = zip(edge_amounts(graph, amounts.names).values(), amounts.sizes, strict=True)
        scaled = [
            np.tile(np.nan_to_num(np.arcsinh(own / size), posinf=0, neginf=0), 2)
            for own, size in sizes
        ]
        # Edges of one instant go by their features, so that the table's order does not matter.
        order = np.lexsort((*scaled, is_sent, -times, ends))
        nodes, times = ends[order], times[order]
        starts = nodes.searchsorted(nodes)
        gaps = -np.diff(times)[nodes[1:] == nodes[:-1]]
        usual_gap = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
        frozen = frozen or MixerInputs(columns, amounts, usual_gap)
        places = np.arange(len(nodes)) - starts
        is_recent = places < self.config.recent

        def by_node(values: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
            table = np.zeros((len(batch.nodes), self.config.recent, *values.shape[1:]), dtype)
            table[nodes[is_recent], places[is_recent]] = values[is_recent]
            return table

        recent = RecentEdges(
            id_order=batch.globals.id_order,
            ages=by_node((times[starts] - times) / frozen.usual_gap),
            features=by_node(np.column_stack([is_sent, *scaled])[order]),
            is_real=by_node(is_recent, bool),
        )
        return frozen, batch._replace(globals=recent)

    def for_training(self, batch: Batch) -> tuple[Classifier, Batch]:
        tight = tightly_padded(batch)
        recent = RecentEdges(*(rows[: len(tight.nodes)] for rows in batch.globals))
        return self.classifier, tight._replace(globals=recent)

    def column_inputs(self, frozen: MixerInputs) -> ColumnInputs:
        return frozen.columns

    def describe(self, frozen: MixerInputs, *others: Any) -> Description:
        return super().describe(frozen.columns, *others)
