"""From a host graph to the rows that Scout's network reads, by rules that are fitted once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxgad.features.neighbours import neighbour_means
from jaxgad.features.nodes import NodeEncoding, fit_node_encoding
from jaxgad.graph.columns import Matrix, to_dense
from jaxgad.graph.graph import Graph
from jaxgad.scout.model import NEIGHBOURS, OWN
from jaxgad.scout.profile import Space, profile
from jaxgad.scout.quantiles import Quantiles

# Up to this many columns meet the labels as they are. Of more, the leading components do.
PLAIN_COLUMNS, COLUMN_STEP = 200, 32


class Profiled(NamedTuple):
    """A graph's profiles, and its encoded columns."""

    graph: Graph
    profiles: Float[np.ndarray, "nodes 2*statistics"]
    encoded: Matrix


@dataclass(frozen=True, eq=False)
class Profiling:
    encoding: NodeEncoding
    space: Space
    timed: bool
    quantiles: Quantiles

    def __call__(self, graph: Graph) -> Profiled:
        graph.check_static("Scout")
        if self.timed:
            graph.check_timed("This model")
        encoded = self.encoding(graph)
        found = profile(graph, encoded, self.space, self.encoding.amounts, self.timed)
        return Profiled(graph, self.quantiles(list(found.values())), encoded)

    @property
    def landscape(self) -> Float[np.ndarray, " 2*statistics"]:
        return np.r_[self.quantiles.medians / 2, self.quantiles.spreads]

    def features(self, profiled: Profiled) -> Float[np.ndarray, "nodes columns"]:
        """Each node's columns, then their means over its neighbours. Only labels need them."""
        encoded = profiled.encoded
        wide = encoded.shape[1] > PLAIN_COLUMNS
        own = self.space.projection(encoded) if wide else to_dense(encoded)
        return np.concatenate([own, neighbour_means(profiled.graph, own)], axis=1, dtype=np.float32)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Profiling":
        return cls(
            NodeEncoding.from_state(state["encoding"]),
            Space.from_state(state["space"]),
            state["timed"],
            Quantiles(**state["quantiles"]),
        )


def fit_profiling(graph: Graph) -> tuple[Profiling, Profiled]:
    graph.check_static("Scout")
    encoding, encoded = fit_node_encoding(graph, "robust", "auto")
    space, timed = Space.of(graph, encoded), graph.edge_times is not None
    statistics = list(profile(graph, encoded, space, encoding.amounts, timed).values())
    profiling = Profiling(encoding, space, timed, Quantiles.of(statistics))
    return profiling, Profiled(graph, profiling.quantiles(statistics), encoded)


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Puts features and their neighbour means on the scale of the profile's ranks."""

    means: Float[np.ndarray, " columns"]
    deviations: Float[np.ndarray, " columns"]

    @classmethod
    def of(cls, features: Float[np.ndarray, "nodes columns"]) -> "Standardiser":
        means = features.mean(0, dtype=np.float64)
        squares = np.einsum("ij,ij->j", features, features, dtype=np.float64) / len(features)
        return cls(*np.array([means, np.sqrt((squares - means**2).clip(0) + 1e-6)], np.float32))

    def __call__(self, features: np.ndarray) -> Float[np.ndarray, "nodes padded"]:
        padded = np.zeros((len(features), len(self.groups)), np.float32)
        inner = padded[:, : features.shape[1]]
        np.divide(np.subtract(features, self.means, out=inner), 2 * self.deviations, out=inner)
        np.multiply(np.arcsinh(inner, out=inner), 2, out=inner)
        return padded

    @property
    def groups(self) -> Int[np.ndarray, " padded"]:
        groups = np.repeat(np.array([OWN, NEIGHBOURS], np.int32), len(self.means) // 2)
        return np.pad(groups, (0, -len(groups) % COLUMN_STEP))
