import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from silvasite.core.arrays import known_median


@given(st.lists(st.floats(-1e9, 1e9), min_size=1), st.integers(0, 3))
def test_the_median_is_numpys_and_leaves_its_input_alone(known, gaps):
    values = np.array([np.nan] * gaps + known)
    assert known_median(values) == np.median(known)
    assert values[gaps:].tolist() == known
