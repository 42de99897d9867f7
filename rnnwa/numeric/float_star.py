"""I + M + M² + ... in doubles, with a proved bound on the error of every entry.

Let X be an approximate inverse of I - M, D its correction by one step of iterative refinement, and B > 0 a
bound on the residual |I - (I - M)(X + D)|. If Z > 0 and Z - |M|Z >= B, then the series converges absolutely,
and its sum differs from X + D by at most B + |M|B + |M|²B + ... <= Z.

The residual of X needs twice the precision of a double. For that, M and X are cut into slices so short that
products of slices are exact (Ozaki and others, 2012). The cost is a few dozen products of matrices.
"""

from typing import NamedTuple

import numpy as np

from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import UNIT

_LARGEST_SIZE = 512
_SLICE_BITS = 22
"""Two slices and a sum of `_LARGEST_SIZE` terms fit in the 53 bits of a double."""

_ROUNDING = 2**11 * UNIT
"""More than the relative error of a product of matrices and of the few sums around it."""

_LONG_ROUNDING = 2**21 * UNIT**2
"""The same for the residual in double length, which includes the error of M itself."""

_RANGE = 2.0**120
"""Entries within this factor of 1 take at most 14 slices, whose products cannot underflow or overflow."""


class Approximation(NamedTuple):
    """Each true entry lies within `radius` of the exact sum `high + low`."""

    high: Floats
    low: Floats
    radius: Floats


def float_star(high: Floats, low: Floats, bits: int) -> Approximation | None:
    """The sum to `bits` bits in every entry, or None if doubles do not prove that much.

    Each entry of M must be `high + low` within 2^-100 of its size, where `high` is the nearest double.
    """
    if len(high) > _LARGEST_SIZE or not _in_range(high):
        return None
    identity, sizes = np.identity(len(high)), np.abs(high)
    with np.errstate(all="ignore"):
        try:
            inverse = np.asarray(np.linalg.inv(identity - high), np.float64)
            absolute = np.linalg.inv(identity - sizes) if (high < 0).any() else inverse
        except np.linalg.LinAlgError:
            return None
        if not (_in_range(inverse) and inverse.all() and (absolute > 0).all()):
            return None
        residual = _residual(high, low, inverse)
        correction = inverse @ residual
        bound = (
            np.abs(residual - correction + high @ correction)
            + _ROUNDING * (np.abs(residual) + np.abs(correction) + sizes @ np.abs(correction))
            + _LONG_ROUNDING * (identity + np.abs(inverse) + sizes @ np.abs(inverse))
        )
        radius = 2 * absolute @ bound
        proved = radius > (sizes @ radius + bound) * (1 + _ROUNDING)
        sharp = (radius > 0) & (radius < np.abs(inverse + correction) * 2.0 ** -(bits + 2))
    return Approximation(inverse, correction, radius) if (proved & sharp).all() else None


def _in_range(matrix: Floats) -> bool:
    sizes = np.abs(matrix[matrix != 0])
    return bool(((sizes > 1 / _RANGE) & (sizes < _RANGE)).all())


def _residual(high: Floats, low: Floats, inverse: Floats) -> Floats:
    """I - X + MX. Knuth's two-sum keeps the rounding error of each addition."""
    total, lost = np.identity(len(high)), low @ inverse
    rights = _slices(inverse, axis=0)

    def add(term: Floats) -> None:
        nonlocal total, lost
        rounded = total + term
        share = rounded - total
        total, lost = rounded, lost + ((total - (rounded - share)) + (term - share))

    add(-inverse)
    for left in _slices(high, axis=1):
        for right in rights:
            add(left @ right)
    return np.asarray(total + lost)


def _slices(matrix: Floats, axis: int) -> list[Floats]:
    """Matrices that add up to it. Along the axis, each holds short whole multiples of one power of 2."""
    slices = []
    while matrix.any():
        unit = np.ldexp(1.0, np.frexp(np.abs(matrix).max(axis, keepdims=True))[1] - _SLICE_BITS)
        slices.append(np.trunc(matrix / unit) * unit)
        matrix = matrix - slices[-1]
    return slices
