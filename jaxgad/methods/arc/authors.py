"""The preparation in the code of ARC's authors, for reproducing their figures."""

import warnings

import jraph
import numpy as np
import scipy.sparse as sp

from jaxgad.data.features.batches import NodeOrder, links_of, placed_like, real_rows
from jaxgad.data.graph.columns import Matrix, to_dense
from jaxgad.data.graph.graph import Graph
from jaxgad.data.graph.padding import pad_rows
from jaxgad.nn.graphs import Links, merge_edges
from jaxgad.nn.projection import Projection
from jaxgad.nn.smoothness import sort_by_smoothness

LIFTED = 256


def with_stored_edges(graph: Graph, features: Matrix) -> jraph.GraphsTuple:
    """With the file's own weights and self loops."""
    weights = np.ones(graph.num_edges) if graph.weights is None else np.abs(graph.weights)
    weights, size, is_loop = np.nan_to_num(weights, nan=1), graph.num_nodes, graph.src == graph.dst
    loops = np.bincount(graph.src[is_loop], weights[is_loop], size).astype(float)
    matrix = sp.csr_array(merge_edges(weights, graph.src, graph.dst, size) + sp.diags_array(loops))
    return links_of(matrix)._replace(
        nodes=features,
        edges=Links(matrix.data.astype(np.float32)),
        globals=NodeOrder(graph.id_order.astype(np.int32)),
    )


def fit_authors_projection(encoded: jraph.GraphsTuple, size: int) -> Projection:
    """A narrow table is lifted at random. Its spare components are noise, and are sorted too."""
    from sklearn.decomposition import PCA
    from sklearn.random_projection import GaussianRandomProjection

    features = encoded.nodes
    features = to_dense(features) if sp.issparse(features) else real_rows(encoded, features)
    lift = None
    if features.shape[1] < size:
        lift = GaussianRandomProjection(max(LIFTED, size), random_state=0)
        with warnings.catch_warnings(action="ignore"):  # It warns that it adds columns.
            features = lift.fit_transform(features)
    pca = PCA(min(size, len(features)), random_state=0)
    components = pca.fit_transform(features)
    _, order = sort_by_smoothness(encoded._replace(nodes=placed_like(encoded, components)))
    axes = pad_rows(pca.components_[np.asarray(order)], size).T
    basis = axes if lift is None else lift.components_.T @ axes
    return Projection(basis.astype(np.float32), (pca.mean_ @ axes).astype(np.float32))
