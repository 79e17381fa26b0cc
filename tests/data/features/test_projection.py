import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from jaxgad.data.features.projection import fit_pca


@pytest.mark.parametrize("store", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("columns", [30, 800])
def test_pca_equals_scikit_learns_up_to_sign(columns, store):
    dense = sp.random_array((300, columns), density=0.1, rng=0, dtype=np.float32).toarray()
    expected = PCA(8, svd_solver="full").fit_transform(dense.astype(float))
    found = fit_pca(store(dense), 8)(store(dense))
    assert_allclose(found, expected * np.sign((found * expected).sum(0)), atol=2e-3)
    assert ((found**3).sum(0) > 0).all()


def test_null_components_are_zero_and_row_order_is_irrelevant():
    rng = np.random.default_rng(0)
    low_rank = (rng.exponential(size=(200, 3)) @ rng.standard_normal((3, 10)) + 50).astype("f4")
    found = fit_pca(low_rank, 64, length=2.0)(low_rank)
    assert not found[:, 3:].any()
    assert np.square(found).sum(1).mean() == pytest.approx(4, rel=1e-3)
    assert_allclose(fit_pca(low_rank[::-1], 64, length=2.0)(low_rank), found, atol=1e-4)
