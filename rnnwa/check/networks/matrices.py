"""Products of arrays of doubles, rationals or balls, and a proof that a matrix is positive definite."""

from functools import reduce

import numpy as np
from flint import arb_mat, fmpq, fmpq_mat

from rnnwa.numeric.arithmetic import Array
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.numbers import Numbers, Objects, object_array


def times(*factors: Array) -> Array:
    """The matrix product. FLINT does it far faster than NumPy can with objects."""
    if factors[0].dtype != object:
        return reduce(np.matmul, factors)
    kind = fmpq_mat if isinstance(next(iter(factors[0].flat), None), fmpq) else arb_mat
    first, *others = (kind(*factor.shape, factor.ravel().tolist()) for factor in factors)
    return _entries(reduce(lambda left, right: left * right, others, first))


def inverse(matrix: Array) -> Array:
    """If a matrix of balls may be singular, no comparison with an entry of the result is true."""
    if matrix.dtype != object:
        return np.linalg.inv(matrix)
    return _entries(arb_mat(matrix.tolist()).inv(nonstop=True))


def is_positive_definite(matrix: Objects) -> bool:
    """True only if every symmetric matrix within these balls is positive definite.

    For any X, if X S X' has a positive diagonal that strictly dominates its rows, then it is positive
    definite and so is S. Doubles only suggest the X.
    """
    try:
        with np.errstate(all="ignore"):
            guess = np.linalg.inv(np.linalg.cholesky(matrix.astype(float)))
    except np.linalg.LinAlgError:
        return False
    basis = Balls().lift(Numbers(guess))
    near_identity = times(basis, matrix, basis.T)
    return bool((2 * near_identity.diagonal() > np.abs(near_identity).sum(axis=1)).all())


def _entries(matrix: Array) -> Objects:
    return object_array(matrix.entries(), (matrix.nrows(), matrix.ncols()))
