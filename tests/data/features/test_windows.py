"""Window statistics against a plain filter of the edge list."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxgad.data.features.windows import EdgeWindows

node, step = st.integers(0, 3), st.integers(0, 12).map(lambda quarters: quarters / 4)


@given(
    st.lists(st.tuples(node, node, step, st.floats(0, 100)), min_size=1, max_size=25),
    st.lists(st.tuples(node, step), min_size=1, max_size=5),
)
def test_windows_see_their_own_edges_and_no_later_one(edges, windows):
    src, dst, steps, amounts = map(np.array, zip(*edges, strict=True))
    nodes, ends = map(np.array, zip(*windows, strict=True))
    index = EdgeWindows(src, dst, steps, steps, {"amount": amounts}, hindsight=False)
    for columns, length in [(index.recent(nodes, ends), 1), (index.history(nodes, ends), 99)]:
        for row, (owner, end) in zip(columns.numbers, windows, strict=True):
            found = dict(zip(columns.names, row, strict=True))
            mine = (src == owner) & (steps > end - length) & (steps <= end)
            assert np.expm1(found["out count"]) == pytest.approx(mine.sum(), abs=1e-4)
            assert np.sinh(found["out amount total"]) == pytest.approx(
                amounts[mine].sum(), abs=1e-2
            )
            if mine.any():
                so_far = [
                    ((dst == dst[e]) & (steps <= steps[e])).sum() for e in np.flatnonzero(mine)
                ]
                assert found["out partner in count mean"] == pytest.approx(np.log1p(so_far).mean())
            if mine.any() and length > 1:
                assert np.sinh(found["out new partners"]) == pytest.approx(len(set(dst[mine])))
                assert np.sinh(found["out amount most"]) == pytest.approx(
                    amounts[mine].max(), abs=1e-3
                )
