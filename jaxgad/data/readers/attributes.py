"""A graph as arrays under PyG's names, which its graphs and jraph's dicts both use."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxgad.base.errors import InputError, examples
from jaxgad.data.graph.columns import Categories, to_dense
from jaxgad.data.graph.graph import NO_SPLIT, RELATION, TEST, TRAIN, VALIDATION, WEIGHT, Graph
from jaxgad.data.readers.arrays import from_arrays

MASKS = {"train_mask": TRAIN, "val_mask": VALIDATION, "test_mask": TEST}
SYNONYMS = {
    "valid_mask": "val_mask",
    "msg": "edge_attr",
    **dict.fromkeys(("t", "timestamp", "edge_timestamp"), "edge_time"),
    **dict.fromkeys(("weight", "edge_weights"), "edge_weight"),
}
Arrays = dict[str, Any]


class Attributes(NamedTuple):
    """Those with a row for each node, those with one for each edge, and those that name things."""

    nodes: Arrays
    edges: Arrays
    names: Arrays


def to_attributes(graph: Graph) -> tuple[Attributes, list[str]]:
    """The attributes, and what they cannot hold."""
    check_one_row_a_node(graph)
    nodes: Arrays = {"x": to_dense(graph.features).copy()}
    edges: Arrays = {}
    names: Arrays = {}
    if graph.labels is not None:
        nodes["y"] = graph.labels.astype(np.int64)
    if graph.split is not None:
        nodes |= {name: graph.split == part for name, part in MASKS.items()}
    if graph.amounts is not None:
        others = [i for i, name in enumerate(graph.amounts.names or ()) if name != WEIGHT]
        edges |= {"edge_attr": to_dense(graph.amounts.numbers[:, others])} if others else {}
    if graph.weights is not None:
        edges["edge_weight"] = graph.weights.copy()
    if (times := graph.edge_times) is not None:
        edges["edge_time"] = times.points
        names |= {"time_unit": "s"} if times.ticks_per_second else {}
    for arrays, name, found in [
        (nodes, "node_type", graph.kinds),
        (edges, "edge_type", graph.relations),
    ]:
        if found is not None:
            arrays[name], names[f"{name}_names"] = (
                found.codes.astype(np.int64),
                found.levels.tolist(),
            )
    if not np.array_equal(graph.nodes, np.arange(graph.num_nodes)):
        names["node_ids"] = graph.nodes.tolist()
    texts = [name for name in graph.columns.categories if name != "kind" or graph.kinds is None]
    texts += [f"edges' {name}" for name in graph.edge_categories if name != RELATION]
    return Attributes(nodes, edges, names), texts


def from_attributes(ends: Any, num_nodes: int, attributes: Attributes) -> Graph:
    """Those that have no role here are named in a note."""
    nodes, edges, names = ({SYNONYMS.get(k, k): v for k, v in each.items()} for each in attributes)
    notes, times = [], edges.pop("edge_time", edges.pop("time", None))
    if times is None and "time" in nodes:
        times = np.ravel(nodes.pop("time"))[np.asarray(ends)].max(0)
        notes.append("The nodes have times, so each edge got that of its later end.")

    def categories(arrays: Arrays, name: str) -> Any:
        codes, levels = arrays.pop(name, None), names.pop(f"{name}_names", None)
        if codes is None or levels is None:
            return codes
        return Categories(codes, np.array([str(each).casefold() for each in levels], object))

    graph = from_arrays(
        edges=ends,
        num_nodes=num_nodes,
        features=nodes.pop("x", None),
        labels=nodes.pop("y", None),
        split=split_of(
            {name: nodes.pop(name) for name in MASKS if name in nodes}, num_nodes, notes
        ),
        kinds=categories(nodes, "node_type"),
        node_ids=names.pop("node_ids", None),
        amounts=edges.pop("edge_attr", None),
        weights=edges.pop("edge_weight", None),
        relations=categories(edges, "edge_type"),
        times=times,
        time_unit=names.pop("time_unit", None),
    )
    return with_left_out(
        replace(graph, notes=tuple(notes)), [*nodes, *(f"edges' {name}" for name in edges), *names]
    )


def split_of(masks: Arrays, num_nodes: int, notes: list[str]) -> np.ndarray | None:
    """A mask may also be a list of nodes. A node in several is in the latest of them."""
    split = np.full(num_nodes, NO_SPLIT, np.int8)
    for name, mask in masks.items():
        if mask.ndim == 2 and min(mask.shape) > 1:
            notes.append(f"{name} holds {mask.shape[1]} splits. The first was taken.")
            mask = mask[:, 0]
        is_mask = mask.size == num_nodes and (mask.dtype == bool or mask.max() <= 1)
        split[mask.ravel().astype(bool if is_mask else np.int64)] = MASKS[name]
    return split if masks else None


def with_left_out(graph: Graph, names: Sequence[str]) -> Graph:
    note = f"Left out what has no role here: {examples(names, 20)}."
    return replace(graph, notes=(*graph.notes, note)) if names else graph


def warn_of_left_out(function: str, names: Sequence[str], remedy: str) -> None:
    if names:
        warnings.warn(f"{function} leaves out {examples(names, 20)}. {remedy}", stacklevel=3)


def check_one_row_a_node(graph: Graph) -> None:
    if graph.row_nodes is not None:
        raise InputError("This graph has a row for each (node, time); only to_frames can hold it.")
