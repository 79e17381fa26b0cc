import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxgad
from jaxgad.data.features.encoding import fit_encoding
from jaxgad.data.features.flows import flow_columns
from jaxgad.data.graph.columns import Categories, Columns

RNG = np.random.default_rng(0)
VALUES = np.c_[RNG.lognormal(0, 2, 201), RNG.poisson(0.2, 201), RNG.standard_normal(201)]


@given(st.floats(1e-9, 1e9), st.floats(-1e3, 1e3))
def test_units_and_offsets_drop_out(unit, offset):
    expected = fit_encoding(Columns(VALUES))[1]
    assert_allclose(fit_encoding(Columns((VALUES + offset) * unit))[1], expected, atol=1e-4)


def test_one_wild_value_does_not_flatten_its_column():
    wild = VALUES[:, 2:].copy()
    wild[0] = 1e9
    encoded = fit_encoding(Columns(wild))[1][:, 0]
    assert encoded.argmax() == 0
    assert encoded[1:].std() > 0.2


def test_useless_columns_are_left_out_and_gaps_filled():
    gappy = np.r_[np.nan, np.inf, VALUES[2:, 2]]
    numbers = {
        "a": VALUES[:, 0],
        "cents": 100 * VALUES[:, 0],
        "same": np.full(201, 0.1),
        "g": gappy,
    }
    names = Categories(np.arange(201), np.array([f"name {i}" for i in range(201)], object))
    stacked = Columns.named(numbers, 201)
    columns = Columns(stacked.numbers, stacked.names, categories={"name": names})
    encoding, encoded = fit_encoding(columns)
    assert encoded.shape == (201, 2)
    assert encoded[:2, encoding.scaled.tolist().index(3)].tolist() == [0, 0]
    filled, left_out = encoding.describe(columns)
    assert "Filled 2 missing" in filled
    assert "'cents', 'same', 'name'" in left_out


def test_a_bag_of_words_stays_sparse_and_keeps_its_proportions():
    words = sp.random_array((100, 300), density=0.02, rng=0, format="csr")
    encoding, encoded = fit_encoding(Columns(words))
    assert sp.issparse(encoded)
    assert_allclose(
        encoded.toarray(), words.toarray()[:, encoding.shared] / np.median(words.data), rtol=1e-6
    )


def test_categories_match_by_name_and_unseen_ones_are_pooled():
    def column(codes, *levels):
        text = Categories(np.array(codes), np.array(levels, object))
        return Columns(np.empty((len(codes), 0)), (), categories={"kind": text})

    encoding, _ = fit_encoding(column([0, 0, 1], "1", "x"))
    later = encoding(column([0, 1, 2, -1], "x", "new", "1"))
    assert later.tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 0, 0]]
    assert encoding(Columns.named({"kind": np.array([1.0])}, 1)).tolist() == [[1, 0, 0]]
    with pytest.raises(jaxgad.InputError, match="needs the columns 'kind'"):
        encoding(Columns.named({"other": np.array([1.0])}, 1))


def test_flows_by_hand():
    graph = jaxgad.from_arrays(edges=[[0, 0, 0, 1], [1, 1, 2, 0]], amounts=[1, 3, np.nan, 10])
    flows = flow_columns(graph, ["amount"])
    assert dict(zip(flows.names, flows.numbers.T.tolist(), strict=True)) == {
        "out count": [3, 1, 0],
        "out amount total": [4, 10, 0],
        "out amount mean": [2, 10, 0],
        "in count": [1, 2, 1],
        "in amount total": [10, 4, 0],
        "in amount mean": [10, 2, 0],
        "counterparties": [2, 1, 1],
    }
