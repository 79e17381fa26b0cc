import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxgad.alerts import Reference, threshold_for_count


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=20), st.integers(0, 25))
def test_as_many_alerts_as_fit_without_splitting_a_tie(values, count):
    scores = np.array(values, np.float32)
    possible = [0] + [(scores >= value).sum() for value in values]
    flagged = (scores > threshold_for_count(scores, count)).sum()
    assert flagged == max(size for size in possible if size <= count)


def test_drift_is_the_kolmogorov_smirnov_distance():
    rng = np.random.default_rng(0)
    reference = Reference.of(rng.random(5000), None, np.zeros(0, int))
    assert not reference.drift(rng.random(5000))[1]
    distance, notable = reference.drift(rng.random(5000) + 0.3)
    assert notable
    assert abs(distance - 0.3) < 0.03
