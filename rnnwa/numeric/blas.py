"""Matrix products in the shapes that BLAS is quickest on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_KERNEL_ROWS = 4
LARGE_MATRIX = 1 << 15
"""The shape of the rows matters only to a matrix with at least this many entries."""
_FEW_ROWS = 128


def padded(rows: NDArray[Any]) -> NDArray[Any]:
    """The rows, and then rows of zeros up to a multiple of four.

    BLAS takes four rows at a time, and reads a large matrix once more for each row or two that are left.
    """
    if not (missing := -len(rows) % _KERNEL_ROWS):
        return rows
    return np.concatenate([rows, np.zeros((missing, rows.shape[1]), rows.dtype)])


def product(rows: Any, matrix: Any) -> Any:
    """`rows @ matrix`. A few rows are `padded`, which halves the time for three."""
    if not 1 < len(rows) < _FEW_ROWS or matrix.size < LARGE_MATRIX:
        return rows @ matrix
    return (padded(rows) @ matrix)[: len(rows)]
