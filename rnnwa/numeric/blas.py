"""Matrix products in the shapes that BLAS is quickest on."""

from typing import Any

import numpy as np

_KERNEL_ROWS = 4
_LARGE_MATRIX = 1 << 15
_FEW_ROWS = 128


def product(rows: Any, matrix: Any) -> Any:
    """`rows @ matrix`. A few rows are padded to a multiple of four, which halves the time for three.

    BLAS takes four rows at a time, and reads a large matrix once more for each row or two that are left.
    """
    size = len(rows)
    if size % _KERNEL_ROWS == 0 or not 1 < size < _FEW_ROWS or matrix.size < _LARGE_MATRIX:
        return rows @ matrix
    padded = np.zeros((size + -size % _KERNEL_ROWS, rows.shape[1]), rows.dtype)
    padded[:size] = rows
    return (padded @ matrix)[:size]
