"""From a host graph to ARC's aligned features (Eq. 1-2), fitted once and then reusable."""

import jraph
import numpy as np

from jaxgad.base.programs import HostOrDevice
from jaxgad.data.features.batches import node_count, padded, projected
from jaxgad.data.features.column_inputs import ColumnInputs
from jaxgad.data.features.nodes import NodeEncoding
from jaxgad.data.features.projection import fit_pca, fit_random_projection
from jaxgad.data.graph.padding import SMALL_EDGES, SMALL_NODES, bucket
from jaxgad.methods.arc.authors import fit_authors_projection
from jaxgad.methods.arc.config import ARCConfig
from jaxgad.nn import smoothness
from jaxgad.nn.projection import Projection

# The root mean square length of a node's features, so that the MLP meets one scale in any graph.
TYPICAL_LENGTH = 2.0

sort_by_smoothness = HostOrDevice(smoothness.sort_by_smoothness)


def fit_alignment(
    config: ARCConfig, encoding: NodeEncoding, encoded: jraph.GraphsTuple, may_narrow: bool
) -> tuple[ColumnInputs, jraph.GraphsTuple]:
    """The principal components in their order of smoothness, and the batch that they give."""
    if config.alignment == "authors":
        projection = fit_authors_projection(encoded, config.aligned)
        return ColumnInputs(encoding, projection), padded(projected(encoded, projection))
    fit = fit_pca if config.alignment == "smoothness" else fit_random_projection
    length = TYPICAL_LENGTH if config.scaling == "robust" else None
    projection = fit(encoded.nodes, config.aligned, length, count=node_count(encoded))
    aligned = _projected(encoded, projection, may_narrow)
    if config.alignment == "smoothness":
        in_order, order = sort_by_smoothness(aligned)
        aligned = aligned._replace(nodes=in_order.nodes)
        projection = projection.components(np.r_[np.asarray(order), len(order) : config.aligned])
    return ColumnInputs(encoding, projection), padded(aligned)


def align(frozen: ColumnInputs, encoded: jraph.GraphsTuple, may_narrow: bool) -> jraph.GraphsTuple:
    assert frozen.projection is not None
    return padded(_projected(encoded, frozen.projection, may_narrow))


def _projected(
    encoded: jraph.GraphsTuple, projection: Projection, may_narrow: bool
) -> jraph.GraphsTuple:
    """A large graph leaves out the zeros that fill a narrow table. Small ones share a shape."""
    if may_narrow and (
        node_count(encoded) >= SMALL_NODES[-1] or len(encoded.senders) > SMALL_EDGES[-1]
    ):
        projection = projection.components(
            slice(bucket(int(projection.basis.any(0).sum()), least=8))
        )
    return projected(encoded, projection)
