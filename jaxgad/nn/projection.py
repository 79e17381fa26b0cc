"""Linear maps from any number of columns to a few, and the dense algebra that fits them."""

from typing import Any, NamedTuple

import jax
from jaxtyping import Float

from jaxgad.nn.numerics import AnyArray


class Projection(NamedTuple):
    """x ↦ x · basis - offset. Centring after the product keeps sparse rows sparse."""

    basis: Float[AnyArray, "columns components"]
    offset: Float[AnyArray, " components"]

    def __call__(self, rows: Any) -> Float[AnyArray, "rows components"]:
        with jax.default_matmul_precision("highest"):
            projected = rows @ self.basis
        projected -= self.offset
        return projected

    def components(self, chosen: Any) -> "Projection":
        return Projection(self.basis[:, chosen], self.offset[chosen])


def covariance(
    rows: Float[AnyArray, "rows columns"],
    means: Float[AnyArray, " columns"],
    shares: Float[AnyArray, " rows"],
) -> Float[AnyArray, "columns columns"]:
    """Each row counts by its share of the whole, which is 0 for padding."""
    centred = (rows - means) * shares[:, None] ** 0.5
    return centred.T @ centred
