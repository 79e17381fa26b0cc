"""How odd a node's features are: in themselves, and among its neighbours'."""

from typing import Any, NamedTuple

import jraph
import numpy as np
from jaxtyping import Float

from jaxgad.base.programs import HostOrDevice
from jaxgad.data.features.batches import node_count, projected, real_rows, sample_nodes
from jaxgad.data.features.projection import column_means, fit_pca
from jaxgad.data.graph.columns import to_dense
from jaxgad.data.graph.randomness import stream
from jaxgad.methods.scout.circles import feature_products
from jaxgad.nn.aggregates import neighbour_mean
from jaxgad.nn.blocks import map_blocks
from jaxgad.nn.numerics import AnyArray, namespace, row_products, smallest, squared_distances
from jaxgad.nn.projection import Projection

COMPONENTS, LANDMARKS, NEAREST = 32, 256, 8
# Added inside logarithms of distances, whose typical size is 1.
FLOOR = 0.05
AVERAGED = ("degree", "clustering", "tightest group", "distance", "likeness")

Vector = Float[AnyArray, " nodes"]
Components = Float[AnyArray, "nodes components"]


class Space(NamedTuple):
    """The features' leading components, scaled to a mean squared length of 1.

    Attributes:
        variances: of each component.
        landmarks: the components of some random nodes, to measure density by.
        centre, unit: the features' mean, and their length that a length of 1 here stands for.
    """

    projection: Projection
    variances: Float[np.ndarray, " components"]
    landmarks: Float[np.ndarray, "landmarks components"]
    centre: Float[np.ndarray, " columns"]
    unit: float


def fit_space(encoded: jraph.GraphsTuple) -> tuple[Space, Components]:
    """The space, and the graph's nodes in it."""
    features, count = encoded.nodes, node_count(encoded)
    projection = fit_pca(features, min(COMPONENTS, max(features.shape[1], 1)), 1.0, count)
    components = projected(encoded, projection).nodes
    on_host, scale = real_rows(encoded, components), float(np.linalg.norm(projection.basis[:, 0]))
    space = Space(
        projection=projection,
        variances=np.einsum("ij,ij->j", on_host, on_host) / count,
        landmarks=on_host[sample_nodes(encoded, LANDMARKS, stream("landmarks"))],
        centre=column_means(features, count).astype(np.float32),
        unit=1 / scale if scale else 1.0,
    )
    return space, components


class RowSizes(NamedTuple):
    """Of a node's features: the squared length, the product with the centre, and the largest."""

    squares: Vector
    along_centre: Vector
    largest: Vector


@HostOrDevice
def row_sizes(features: Any, centre: AnyArray) -> RowSizes:
    squares = feature_products(features, features)
    largest = to_dense(abs(features).max(axis=1)) if features.shape[1] else squares
    return RowSizes(squares, features @ centre, largest)


@HostOrDevice
def feature_statistics(
    graph: jraph.GraphsTuple,
    sizes: RowSizes,
    known: dict[str, Vector],
    space: Space,
    rounding: float,
) -> dict[str, Vector]:
    """`graph.nodes` are the components. `known` has the other statistics that are `AVERAGED`."""

    def outlyingness(rows: tuple[Components, RowSizes]) -> dict[str, Vector]:
        return _outlyingness(*rows, space, rounding)

    found = map_blocks(outlyingness, (graph.nodes, sizes), graph.n_node[0], LANDMARKS)
    return found | _among_neighbours(graph, known | found)


def _outlyingness(
    components: Components, sizes: RowSizes, space: Space, rounding: float
) -> dict[str, Vector]:
    xp, squares = namespace(components), row_products(components, components)
    length = sizes.squares / space.unit**2
    centred = (sizes.squares - 2 * sizes.along_centre + space.centre @ space.centre) / space.unit**2
    unexplained = centred - squares
    squared = {
        "length": length,
        "distance": squares,
        "whitened distance": components**2 @ (1 / (space.variances + 1e-3) / len(space.variances)),
        "unexplained": xp.where(unexplained < rounding * (centred + length), 0, unexplained),
        "remoteness": _mean_of_nearest(squared_distances(components, space.landmarks)),
    }
    found = {name: _log_root(values) for name, values in squared.items()}
    return found | {"most extreme column": xp.minimum(sizes.largest, 30)}


def _mean_of_nearest(distances: Float[AnyArray, "nodes landmarks"]) -> Vector:
    """The very nearest is left out: for a landmark, it is the node itself."""
    count = min(NEAREST + 1, distances.shape[1])
    if isinstance(distances, np.ndarray):
        nearest: AnyArray = np.sort(distances, axis=1)[:, :count]
    else:
        nearest = smallest(distances, count)
    return nearest[:, min(1, count - 1) :].mean(1)


def _among_neighbours(graph: jraph.GraphsTuple, known: dict[str, Vector]) -> dict[str, Vector]:
    """How a node differs from those one and two steps away, and what its neighbours are like."""
    xp, components = namespace(graph), graph.nodes
    squares = row_products(components, components)
    own = xp.stack([*(known[name] for name in AVERAGED), known["degree"] ** 2, squares], axis=1)
    *means, degree_squares, their_squares = neighbour_mean(graph, own, isolated="own").T
    found = {f"neighbours' {name}": mean for name, mean in zip(AVERAGED, means, strict=True)}
    found["spread of neighbours' degree"] = xp.sqrt((degree_squares - means[0] ** 2).clip(0) + 1e-2)
    found["degree over neighbours'"] = known["degree"] - means[0]

    near = neighbour_mean(graph, components, isolated="own")
    found["spread among neighbours"] = _log_root(their_squares - row_products(near, near))
    for name, mean in {
        "neighbours": near,
        "two steps": neighbour_mean(graph, near, isolated="own"),
    }.items():
        theirs, both = row_products(mean, mean), row_products(mean, components)
        found[f"gap to {name}"] = _log_root(squares - 2 * both + theirs)
        found[f"cosine to {name}"] = both / xp.sqrt(squares * theirs + 1e-6)
    return found


def _log_root(squares: Vector) -> Vector:
    return namespace(squares).log(squares.clip(0) + FLOOR**2).astype(np.float32) / 2
