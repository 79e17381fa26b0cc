"""The features that meet labels: each node's columns, then their means over its neighbours."""

from typing import NamedTuple

import jraph
import numpy as np
from jaxtyping import Float, Int

from jaxgad.base.programs import HostOrDevice
from jaxgad.data.features.batches import node_count
from jaxgad.methods.scout.network import NEIGHBOURS, OWN
from jaxgad.nn.aggregates import neighbour_mean
from jaxgad.nn.numerics import AnyArray, namespace

FEATURE_STEP = 32

Columns = Float[AnyArray, "nodes columns"]


class Standardiser(NamedTuple):
    """Puts those features on the scale of the profile's ranks, padded to a few widths.

    Attributes:
        sources, groups: each feature's column, and whether it is the node's own or the mean.
    """

    sources: Int[AnyArray, " features"]
    groups: Int[AnyArray, " features"]
    means: Float[AnyArray, " features"]
    deviations: Float[AnyArray, " features"]

    def __call__(self, own: Columns, near: Columns) -> Float[AnyArray, "nodes features"]:
        xp = namespace(self, own, near)
        if not own.shape[1]:
            return xp.zeros((len(own), len(self.groups)), np.float32)
        features = xp.where(self.groups == OWN, own[:, self.sources], near[:, self.sources])
        return 2 * xp.arcsinh((features - self.means) / (2 * self.deviations)) * (self.groups > 0)


@HostOrDevice
def columns_and_means(batch: jraph.GraphsTuple) -> tuple[Columns, Columns]:
    return batch.globals.columns, neighbour_mean(batch, batch.globals.columns, isolated="own")


def fit_standardiser(batch: jraph.GraphsTuple) -> tuple[Standardiser, np.ndarray, np.ndarray]:
    """The standardiser, and on the host the two arrays that it takes."""
    own, near = map(np.asarray, columns_and_means(batch))
    nodes, columns = node_count(batch), int(batch.globals.column_count)
    halves = [half[:nodes, :columns] for half in (own, near)]
    means = np.concatenate([half.mean(0, dtype=np.float64) for half in halves])
    squares = np.concatenate(
        [np.einsum("ij,ij->j", half, half, dtype=np.float64) for half in halves]
    )
    deviations = np.sqrt((squares / nodes - means**2).clip(0) + 1e-6)
    spare = (0, -len(means) % FEATURE_STEP)
    standardiser = Standardiser(
        sources=np.pad(np.tile(np.arange(columns, dtype=np.int32), 2), spare),
        groups=np.pad(np.repeat(np.array([OWN, NEIGHBOURS], np.int32), columns), spare),
        means=np.pad(means.astype(np.float32), spare),
        deviations=np.pad(deviations.astype(np.float32), spare, constant_values=1),
    )
    return standardiser, own, near
