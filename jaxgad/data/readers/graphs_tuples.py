"""To and from a `jraph.GraphsTuple`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxgad.base.errors import InputError
from jaxgad.data.graph.columns import to_dense
from jaxgad.data.graph.graph import Graph
from jaxgad.data.readers.attributes import (
    Attributes,
    from_attributes,
    to_attributes,
    warn_of_left_out,
)

if TYPE_CHECKING:
    import jraph


def to_jraph(graph: Graph, as_dicts: bool = False) -> "jraph.GraphsTuple":
    """The numeric features, the edges as given and their amounts.

    Args:
        as_dicts: make `nodes` and `edges` dicts, under the names of `to_pyg`. They also hold the
            labels, the split, the kinds, the relations and the times.
    """
    import jraph

    (nodes, edges, names), left_out = to_attributes(graph)
    if as_dicts:
        warn_of_left_out("to_jraph", [*left_out, *names], "A GraphsTuple holds only numbers.")
    else:
        others = [
            name for name in [*nodes, *edges] if name not in ("x", "edge_attr", "edge_weight")
        ]
        warn_of_left_out(
            "to_jraph", [*others, *left_out], "With as_dicts=True it holds all numbers."
        )
    return jraph.GraphsTuple(
        nodes=nodes if as_dicts else nodes["x"],
        edges=edges if as_dicts else graph.amounts and to_dense(graph.amounts.numbers).copy(),
        senders=graph.src.copy(),
        receivers=graph.dst.copy(),
        globals=None,
        n_node=np.array([graph.num_nodes]),
        n_edge=np.array([graph.num_edges]),
    )


def from_jraph(source: "jraph.GraphsTuple") -> Graph:
    if np.size(source.n_node) != 1:
        raise InputError(
            f"This GraphsTuple holds {np.size(source.n_node)} graphs. Pass one, from "
            "jraph.unbatch or jraph.unpad_with_graphs."
        )

    def arrays(given: Any, plain: str) -> dict[str, np.ndarray]:
        if hasattr(given, "weights"):  # The `Links` of a prepared graph.
            given = {"edge_weight": given.weights} if np.any(given.weights != 1) else {}
        named = given if isinstance(given, Mapping) else {plain: given}
        return {name: np.asarray(values) for name, values in named.items() if values is not None}

    attributes = Attributes(
        nodes=arrays(source.nodes, "x"),
        edges=arrays(source.edges, "edge_attr"),
        names={} if source.globals is None else {"globals": source.globals},
    )
    ends = None if source.senders is None else [source.senders, source.receivers]
    return from_attributes(ends, int(np.sum(source.n_node)), attributes)
