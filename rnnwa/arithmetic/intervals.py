"""Arrays of floats with rigorous error radii: proofs about networks at a few times the cost of doubles.

The radii rest on IEEE rounding, on a dot product of n terms being off by at most about n roundings in
whatever order it is summed, and on NumPy's `exp`, `log` and `tanh` being within `LIBRARY_ULPS` units in
the last place. Overflow gives a radius that is infinite or NaN, which means that nothing is known.
Run it under `np.errstate(all="ignore")`.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rnnwa.arithmetic.base import ArcMatrix, Arithmetic, Matrix
from rnnwa.arithmetic.numbers import Floats, Numbers, Scale

LIBRARY_ULPS = 4
_UP = 1 + 2.0**-44
"""Makes up for the roundings in working out a radius."""
_TINY = 2.0**-500
"""Far more than underflow can lose."""


def _unit(values: NDArray[Any]) -> float:
    """The relative error of one rounding."""
    return float(np.finfo(values.dtype).eps) / 2


class Interval:
    """Each true value is within `radius` of `middle`. The radii are doubles; the middles may be longer."""

    __slots__ = ("middle", "radius")

    def __init__(self, middle: NDArray[Any], radius: Floats) -> None:
        self.middle = middle
        self.radius = radius

    @staticmethod
    def rounded(middle: NDArray[Any], inherited: Floats, roundings: float = 1) -> "Interval":
        """A result with the error `inherited` from its operands, which is overwritten, and its own."""
        own = _sizes(middle)
        own *= roundings * _unit(middle)
        inherited += own
        inherited *= _UP
        return Interval(middle, inherited)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.middle.shape

    def __len__(self) -> int:
        return len(self.middle)

    def __getitem__(self, index: Any) -> "Interval":
        return type(self)(self.middle[index], self.radius[index])

    def __setitem__(self, index: Any, other: "Interval") -> None:
        self.middle[index], self.radius[index] = other.middle, other.radius

    def __add__(self, other: "Interval") -> "Interval":
        return Interval.rounded(self.middle + other.middle, self.radius + other.radius)

    def __sub__(self, other: "Interval") -> "Interval":
        return Interval.rounded(self.middle - other.middle, self.radius + other.radius)

    def __mul__(self, other: "Interval") -> "Interval":
        radius = (_sizes(self.middle) + self.radius) * other.radius
        radius += self.radius * _sizes(other.middle)
        radius += _TINY
        return Interval.rounded(self.middle * other.middle, radius)

    def sum(self, axis: int, keepdims: bool = False) -> "Interval":
        radius = self.radius + _sizes(self.middle) * (self.shape[axis] * _unit(self.middle))
        total = self.middle.sum(axis, keepdims=keepdims)
        return Interval(total, radius.sum(axis, keepdims=keepdims) * (1 + 2.0**-20))

    def ends(self) -> tuple[Floats, Floats]:
        """A lower and an upper bound in doubles, which are infinite where nothing is known."""
        middle = self.middle.astype(np.float64, copy=False)
        radius = (self.radius + np.abs(middle) * 2.0**-51) * _UP
        known = np.isfinite(radius)
        return np.where(known, middle - radius, -np.inf), np.where(known, middle + radius, np.inf)


class Logarithms(Interval):
    """Positive weights, held as intervals round their logarithms."""

    __slots__ = ()

    def __mul__(self, other: Interval) -> "Logarithms":
        total = self + other
        return Logarithms(total.middle, total.radius)


def _sizes(values: NDArray[Any]) -> Floats:
    sizes: Floats = np.abs(values).astype(np.float64, copy=False)
    return sizes


class Intervals(Arithmetic):
    """For networks only. With `np.longdouble` it is slower, and on most processors 2,000 times finer."""

    def __init__(self, precision: type[np.floating[Any]] = np.float64) -> None:
        self._precision = precision

    def lift(self, numbers: Numbers) -> Interval:
        middle = numbers.floats.astype(self._precision)
        if numbers.binary:
            return Interval(middle, np.zeros(numbers.shape))
        return Interval(middle, np.abs(numbers.floats) * 2.0**-53 + _TINY * numbers.out_of_range)

    def matrix(self, numbers: Numbers) -> Matrix:
        entries = self.lift(numbers.transposed())
        terms = np.count_nonzero(numbers.signs, axis=1).max(initial=0)
        error = (terms + 1) * _unit(entries.middle) * (1 + 2.0**-20) + (0 if numbers.binary else 2.0**-53)
        sizes = (_sizes(entries.middle) + entries.radius) * (1 + 2.0**-20)
        sizes[numbers.out_of_range.T] = np.inf
        return np.ascontiguousarray(entries.middle), np.ascontiguousarray(sizes), error

    def matmul(self, rows: Interval, matrix: Matrix) -> Interval:
        middle, sizes, error = matrix
        radius = (_sizes(rows.middle) * error + rows.radius) @ sizes
        radius += _TINY
        return Interval(rows.middle.dot(middle), radius)

    def relu(self, values: Interval) -> Interval:
        off = values.middle < -values.radius
        return Interval(np.maximum(values.middle, 0), np.where(off, 0.0, values.radius))

    def step(self, values: Interval) -> Interval:
        sure = np.abs(values.middle) > values.radius
        return Interval((values.middle > 0).astype(self._precision), np.where(sure, 0.0, 1.0))

    def tanh(self, values: Interval) -> Interval:
        middle = np.tanh(values.middle)
        slope = (1 - middle * middle).astype(np.float64, copy=False)
        return self._smooth(middle, slope, values.radius, 2 * LIBRARY_ULPS)

    def sigmoid(self, values: Interval) -> Interval:
        middle = 1 / (1 + np.exp(-values.middle))
        slope = (middle - middle * middle).astype(np.float64, copy=False)
        return self._smooth(middle, slope, values.radius, 2 * LIBRARY_ULPS + 2)

    def _smooth(self, middle: NDArray[Any], slope: Floats, radius: Floats, roundings: int) -> Interval:
        """Within r of a point, the slope of tanh or the sigmoid is at most its slope there plus r."""
        slope += 2.0**-46  # for the error in the slope itself
        slope += radius
        slope *= radius
        slope += _TINY
        return Interval.rounded(middle, slope, roundings)

    def log_softmax(self, logits: Interval) -> Interval:
        gaps = Interval.rounded(
            logits.middle - logits.middle.max(axis=1, keepdims=True), logits.radius.copy()
        )
        odds = np.exp(gaps.middle)
        total = odds.sum(axis=1, keepdims=True)
        # Moving each gap by its radius r changes the log of the total by at most the mean of e^r - 1.
        shares = np.exp((gaps.middle + gaps.radius).astype(np.float64)) * np.minimum(gaps.radius, 1)
        moved = shares.sum(axis=1, keepdims=True) / total.astype(np.float64) * (1 + 2.0**-20)
        moved += (logits.shape[1] + 4 * LIBRARY_ULPS) * _unit(total)
        return gaps - Interval.rounded(np.log(total), moved, 2 * LIBRARY_ULPS)

    def stack(self, arrays: Sequence[Interval]) -> Interval:
        middle = np.concatenate([array.middle for array in arrays])
        return type(arrays[0])(middle, np.concatenate([array.radius for array in arrays]))

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Logarithms:
        logs = np.log(numbers.floats.astype(self._precision))
        return self.exp(Interval.rounded(logs, np.where(numbers.values == 1, 0, 2.0**-52), 2 * LIBRARY_ULPS))

    def exp(self, values: Interval) -> Logarithms:
        return Logarithms(values.middle, values.radius)

    def zeros(self, count: int) -> Logarithms:
        return Logarithms(np.full(count, -np.inf, self._precision), np.zeros(count))

    def concatenate(self, parts: Sequence[Interval]) -> Interval:
        return self.stack(parts)

    def sum_runs(self, weights: Logarithms, starts: NDArray[np.int64]) -> NoReturn:
        raise TypeError("intervals are for networks, which never add weights")

    def star(self, matrix: ArcMatrix) -> NoReturn:
        raise TypeError("intervals are for networks, which have no epsilon cycles")
