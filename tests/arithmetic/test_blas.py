"""Padded products against sums that are exact."""

import numpy as np
import pytest

from rnnwa.numeric.blas import product


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_product_of_any_number_of_rows_is_the_plain_one(dtype):
    rng = np.random.default_rng(0)
    matrix = rng.integers(-9, 9, (200, 300))
    for size in (0, 1, 2, 3, 4, 5, 31, 127, 130):
        rows = rng.integers(-9, 9, (size, 200))
        result = product(rows.astype(dtype), matrix.astype(dtype))
        assert result.dtype == dtype
        assert np.array_equal(result, rows @ matrix)
