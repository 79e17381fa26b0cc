"""Statistics of each node's *circle*: its least connected neighbours, of which it has few.

Counting triangles among all neighbours costs the square of a hub's degree. Within circles the
cost is linear, and little is lost, since a link to a hub says little about a node.
"""

from itertools import pairwise
from typing import Any, Literal

import jax
import jraph
import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from jaxgad.base.programs import HostOrDevice
from jaxgad.base.threads import in_threads
from jaxgad.data.features.batches import edges_to_device, links_of
from jaxgad.data.graph.columns import to_dense
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.hashes import hash_ids
from jaxgad.data.graph.randomness import stream
from jaxgad.nn.aggregates import degrees, neighbour_sum
from jaxgad.nn.numerics import AnyArray, row_products

CIRCLE, BLOCK_WORK = 32, 2**20

Statistics = dict[str, Float[np.ndarray, " nodes"]]
# What decides among equal degrees. Format 1 has a shuffle, which other nodes can change.
Ties = Literal["hash", "shuffle"]


def circles(graph: Graph, ties: Ties = "hash") -> sp.csr_array:
    """A row for each node, with ones at its `CIRCLE` neighbours of lowest degree."""
    links, size = graph.neighbours, graph.num_nodes
    if graph.degrees.max() <= CIRCLE:
        return links.astype(np.int8)
    if ties == "hash":
        shuffled = np.argsort(hash_ids(graph.nodes), kind="stable")
    else:
        shuffled = graph.sample(size, stream("circles"))
    ranked = shuffled[np.argsort(graph.degrees[shuffled], kind="stable")].astype(np.int32)
    rank = np.empty(size, np.int32)
    rank[ranked] = np.arange(size)

    def lowest(rows: slice) -> np.ndarray:
        starts = links.indptr[rows.start : rows.stop + 1]
        members, counts = links.indices[starts[0] : starts[-1]], np.diff(starts)
        if counts.max() <= CIRCLE:
            return members
        keys = np.sort(np.arange(len(counts)).repeat(counts) << 32 | rank[members])
        place = np.arange(len(keys)) - (starts[:-1] - starts[0]).repeat(counts)
        return ranked[keys[place < CIRCLE] & 0xFFFFFFFF]

    members = np.concatenate(in_threads(lowest, _blocks(graph.degrees)))
    starts = np.r_[0, np.cumsum(graph.degrees.clip(max=CIRCLE))].astype(links.indptr.dtype)
    return sp.csr_array((np.ones(len(members), np.int8), members, starts), shape=links.shape)


def circle_statistics(
    graph: Graph, features: Any, directions: Float[np.ndarray, "nodes components"], ties: Ties
) -> Statistics:
    """How tight each circle is, and how like its node: in all features and in components.

    `features` are a matrix on the host, or padded on the device.
    """
    circle, on_device = circles(graph, ties), isinstance(features, jax.Array)
    sizes = np.diff(circle.indptr)
    if not on_device:
        # SciPy would copy a column-major matrix for every block.
        features = np.ascontiguousarray(features) if isinstance(features, np.ndarray) else features
        inverse = _inverse_lengths(features)

    def describe(rows: slice) -> Statistics:
        block, size = circle[rows], sizes[rows].astype(np.float32)
        owner = np.arange(len(size)).repeat(sizes[rows])
        place = np.arange(block.nnz) - block.indptr[owner]
        closing, squares = _two_steps(circle, block, owner, rows.start)

        def table(values: np.ndarray) -> np.ndarray:
            laid_out = np.zeros((max(place.max(initial=0) + 1, 1), len(size)), np.float32)
            laid_out[place, owner] = values
            return laid_out

        shared, real = table(closing), table(np.ones(len(owner))) > 0
        cosines = table(np.einsum("ij,ij->i", directions[rows][owner], directions[block.indices]))
        found = {
            **_tightness(shared, size),
            "squares": squares,
            **_likeness(cosines, shared, real, size),
        }
        if on_device:
            return found
        weights = sp.csr_array((inverse[block.indices], block.indices, block.indptr), block.shape)
        return found | _whole_likeness(features[rows], weights @ features, inverse[rows], size)

    whole = {}
    if on_device:  # It runs while the host counts triangles.
        members = edges_to_device(links_of(circle))
        whole = _whole_likeness_of_all(members._replace(nodes=features))
    row_width = features.nnz / len(sizes) if isinstance(features, sp.sparray) else 0
    work = sizes * (sizes.mean() + row_width) + directions.shape[1] * sizes / 4 + CIRCLE
    parts = in_threads(describe, _blocks(work))
    found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return found | {name: np.asarray(values)[: len(sizes)] for name, values in whole.items()}


def feature_products(left: Any, right: Any) -> Float[AnyArray, " nodes"]:
    """`row_products`, for sparse matrices too."""
    if isinstance(left, sp.sparray):
        return np.asarray(left.multiply(right).sum(axis=1), np.float32)
    return row_products(left, to_dense(right))


def _inverse_lengths(features: Any) -> Float[AnyArray, " nodes"]:
    return 1 / (feature_products(features, features) ** 0.5).clip(1e-6)


def _two_steps(
    circle: sp.csr_array, block: sp.csr_array, owner: Int[np.ndarray, " members"], first: int
) -> tuple[Int[np.ndarray, " members"], Float[np.ndarray, " rows"]]:
    """The paths of two steps to each member, and how many such paths tend to share an end.

    Bipartite graphs have no triangles, but colluders there reach one another in many ways. The
    paths are sorted, not summed by a matrix product, whose every step would miss the cache.
    """
    rows, onward = np.arange(block.shape[0]), circle[block.indices]
    totals = np.diff(onward.indptr[block.indptr])
    paths = (rows << 32).repeat(totals)
    paths |= onward.indices
    paths.sort()

    def count(keys: np.ndarray) -> np.ndarray:
        return paths.searchsorted(keys, "right") - paths.searchsorted(keys)

    repeats = paths[1:][paths[1:] == paths[:-1]]
    starts = np.flatnonzero(np.diff(repeats, prepend=-1))
    extra = np.diff(starts, append=len(repeats))
    squared = totals + np.bincount(repeats[starts] >> 32, extra * (extra + 1), len(rows))
    returning = count(rows << 32 | first + rows)
    sharing = (squared - returning**2 + 1) / (totals - returning + 1)
    return count(owner << 32 | block.indices), np.log(sharing, dtype=np.float32)


def _tightness(shared: np.ndarray, size: np.ndarray) -> Statistics:
    """`shared` counts the neighbours that a node has in common with each member of its circle."""
    descending = -np.sort(-shared, axis=0)
    return {
        "triangles": np.log1p(shared.sum(0) / 2),
        "clustering": shared.sum(0) / (size * (size - 1)).clip(1),
        # The largest h such that h members each share h neighbours: a clique of h + 2 reaches it.
        "tightest group": np.log1p((descending > np.arange(len(shared))[:, None]).sum(0, "f")),
        "closest tie": np.log1p(descending[0]),
    }


def _likeness(
    cosines: np.ndarray, shared: np.ndarray, real: np.ndarray, size: np.ndarray
) -> Statistics:
    mean = cosines.sum(0) / size.clip(1)
    weights = real + np.square(shared)
    variance = (real * np.square(cosines - mean)).sum(0) / size.clip(1)
    return {
        "likeness": mean,
        "likeness spread": np.sqrt(variance + 1e-4),
        "greatest likeness": np.where(real, cosines, -1).max(0) * (size > 0),
        "likeness of close ties": (weights * cosines).sum(0) / weights.sum(0).clip(1),
        "ties to strangers": np.log1p((shared * (1 - cosines)).sum(0)),
    }


def _whole_likeness(own: Any, total: Any, inverse: AnyArray, size: AnyArray) -> dict[str, Any]:
    """`total` is the sum of the circle's unit vectors, whose length tells how alike they are."""
    pairs = (size * (size - 1)).clip(1)
    return {
        "whole likeness": feature_products(own, total) * inverse / size.clip(1),
        "likeness among neighbours": (feature_products(total, total) - size) / pairs * (size > 1),
    }


@HostOrDevice
def _whole_likeness_of_all(circles: jraph.GraphsTuple) -> dict[str, Any]:
    inverse = _inverse_lengths(circles.nodes)
    total = neighbour_sum(circles, circles.nodes, weights=inverse[circles.senders])
    return _whole_likeness(circles.nodes, total, inverse, degrees(circles))


def _blocks(work: np.ndarray) -> list[slice]:
    """Runs of rows with about `BLOCK_WORK` each."""
    cuts = np.flatnonzero(np.diff(np.cumsum(work, dtype=np.float64) // BLOCK_WORK)) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(work)])]
