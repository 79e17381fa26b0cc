"""What the baselines of trees share."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from jax import Array
from jaxtyping import Float

from jaxgad.data.features.column_inputs import prepare_columns
from jaxgad.data.graph.graph import Graph
from jaxgad.methods.protocol import Batch, Method
from jaxgad.nn.blocks import map_blocks
from jaxgad.nn.forest import Forest, forest_sum

# Trees are slow on more columns than this, so there they take the leading components.
MOST_COLUMNS, COMPONENTS = 400, 64


@dataclass(frozen=True)
class ForestMethod(Method):
    def prepare(self, graph: Graph, frozen: Any = None) -> tuple[Any, Batch]:
        graph.check_static(self.name)
        return prepare_columns(graph, frozen, MOST_COLUMNS, COMPONENTS)

    @property
    def preparation_key(self) -> Hashable:
        return ForestMethod

    @staticmethod
    def predict(forest: Forest, features: Any, batch: Batch) -> Float[Array, " nodes"]:
        return map_blocks(
            lambda rows: forest_sum(forest, rows), features, batch.n_node[0], width=256
        )
