"""Linear maps from any number of columns to a fixed few (ARC, Eq. 1)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from jaxtyping import Float, Int

from jaxgad.graph.columns import Matrix, to_dense

# Up to this many columns the covariance matrix is formed; past it, only its products are.
EXACT_COLUMNS = 600
BLOCK_ROWS = 8192
# A component with less of the largest one's variance than this is rounding noise.
NULL_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Projection:
    basis: Float[np.ndarray, "columns components"]
    offset: Float[np.ndarray, " components"]

    def __call__(self, features: Matrix) -> Float[np.ndarray, "rows components"]:
        # Centring after the product keeps sparse features sparse.
        projected = features @ self.basis
        projected -= self.offset
        return projected

    def components(self, chosen: Int[np.ndarray, " chosen"] | slice) -> "Projection":
        return Projection(self.basis[:, chosen], self.offset[chosen])


def fit_pca(features: Matrix, size: int, length: float | None = None) -> Projection:
    """The leading principal components, then zeros where the features' rank is below `size`.

    With `length`, the projected rows are scaled to that root mean square length.
    """
    means = _means(features)
    basis = np.zeros((features.shape[1], size), np.float32)
    if _varies(features):
        variances, vectors = _leading_eigenpairs(features, means, size)
        largest = np.argsort(-variances)[:size]
        kept = largest[variances[largest] > NULL_VARIANCE * variances.max()]
        basis[:, : len(kept)] = vectors[:, kept]
    return _normalised(features, means, basis, length)


def fit_random_projection(features: Matrix, size: int, length: float | None = None) -> Projection:
    basis = np.random.default_rng(0).standard_normal((features.shape[1], size), np.float32)
    return _normalised(features, _means(features), basis / np.float32(size**0.5), length)


def _means(features: Matrix) -> Float[np.ndarray, " columns"]:
    if isinstance(features, np.ndarray):
        return features.mean(axis=0, dtype=np.float64)
    return np.bincount(features.indices, features.data, features.shape[1]) / features.shape[0]


def _varies(features: Matrix) -> bool:
    """Whether any two rows differ."""
    probe = features @ np.random.default_rng(0).standard_normal(features.shape[1], np.float32)
    return bool(np.ptp(probe) > 1e-6 * np.abs(probe).max())


def _normalised(
    features: Matrix,
    means: np.ndarray,
    basis: Float[np.ndarray, "columns size"],
    length: float | None,
) -> Projection:
    """Centre the components, and point each towards its longer tail or else a fixed direction."""
    centring = Projection(basis, (means @ basis).astype(np.float32))
    second, third = np.zeros((2, basis.shape[1]))
    for block in map(centring, _blocks(features)):
        squares = np.square(block, dtype=np.float64)
        second += squares.sum(0) / features.shape[0]
        third += np.einsum("ij,ij->j", squares, block) / features.shape[0]
    fixed = np.sqrt(np.arange(2, len(basis) + 2)) @ basis
    factors = np.where(np.where(np.abs(third) > 1e-4 * second**1.5, third, fixed) < 0, -1.0, 1.0)
    if length is not None and second.any():
        factors *= length / second.sum() ** 0.5
    return Projection(
        (basis * factors).astype(np.float32), (centring.offset * factors).astype(np.float32)
    )


def _blocks(features: Matrix) -> Iterator[Matrix]:
    return (features[i : i + BLOCK_ROWS] for i in range(0, features.shape[0], BLOCK_ROWS))


def _leading_eigenpairs(
    features: Matrix, means: Float[np.ndarray, " columns"], size: int
) -> tuple[Float[np.ndarray, " found"], Float[np.ndarray, "columns found"]]:
    columns = features.shape[1]
    if columns <= max(EXACT_COLUMNS, 2 * size):
        scatter = np.zeros((columns, columns))
        for block in _blocks(features):
            centred = to_dense(block) - means
            scatter += centred.T @ centred
        return np.linalg.eigh(scatter)

    from scipy.sparse.linalg import LinearOperator, eigsh

    precise = features.astype(np.float64) if sp.issparse(features) else features
    transposed = precise.T

    def scatter_times(vector: np.ndarray) -> np.ndarray:
        centred = precise @ vector.astype(precise.dtype) - means @ vector
        return transposed @ centred.astype(precise.dtype) - means * centred.sum()

    # Lanczos runs to convergence, so the result is the exact PCA whatever the column order.
    operator = LinearOperator((columns, columns), scatter_times, dtype=np.float64)
    return eigsh(operator, size, v0=np.random.default_rng(0).standard_normal(columns), tol=1e-7)
