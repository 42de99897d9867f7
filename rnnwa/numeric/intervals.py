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

from rnnwa.numeric.arithmetic import ArcMatrix, Arithmetic, Matrix
from rnnwa.numeric.numbers import Floats, Numbers, Scale

LIBRARY_ULPS = 4
UP = 1 + 2.0**-44
"""Makes up for the roundings in working out a radius."""
_TINY = 2.0**-500
"""Far more than underflow can lose."""
_UNIT = 2.0**-53
"""The relative error of one rounding."""


class Interval:
    """Each true value is within `radius` of `middle`."""

    __slots__ = ("middle", "radius")

    def __init__(self, middle: Floats, radius: Floats) -> None:
        self.middle = middle
        self.radius = radius

    @staticmethod
    def rounded(middle: Floats, inherited: Floats, roundings: float = 1) -> "Interval":
        """A result with the error `inherited` from its operands, which is overwritten, and its own."""
        own = np.abs(middle)
        own *= roundings * _UNIT
        inherited += own
        inherited *= UP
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
        radius = (np.abs(self.middle) + self.radius) * other.radius
        radius += self.radius * np.abs(other.middle)
        radius += _TINY
        return Interval.rounded(self.middle * other.middle, radius)

    def sum(self, axis: int, keepdims: bool = False) -> "Interval":
        radius = self.radius + np.abs(self.middle) * (self.shape[axis] * _UNIT)
        total = self.middle.sum(axis, keepdims=keepdims)
        return Interval(total, radius.sum(axis, keepdims=keepdims) * (1 + 2.0**-20))

    def ends(self) -> tuple[Floats, Floats]:
        """A lower and an upper bound in doubles, which are infinite where nothing is known."""
        middle = self.middle
        radius = (self.radius + np.abs(middle) * 2.0**-51) * UP
        known = np.isfinite(radius)
        return np.where(known, middle - radius, -np.inf), np.where(known, middle + radius, np.inf)


class Logarithms(Interval):
    """Positive weights, held as intervals round their logarithms."""

    __slots__ = ()

    def __mul__(self, other: Interval) -> "Logarithms":
        total = self + other
        return Logarithms(total.middle, total.radius)


def smooth_radius(slope: Floats, radius: Floats) -> Floats:
    """How far tanh or the sigmoid moves: within r of a point, its slope is at most its slope there plus r."""
    slope += 2.0**-46  # for the error in the slope itself
    slope += radius
    slope *= radius
    slope += _TINY
    return slope


class Intervals(Arithmetic):
    """For networks only."""

    def lift(self, numbers: Numbers) -> Interval:
        middle = numbers.floats.copy()
        if numbers.binary:
            return Interval(middle, np.zeros(numbers.shape))
        return Interval(middle, np.abs(numbers.floats) * 2.0**-53 + _TINY * numbers.out_of_range)

    def matrix(self, numbers: Numbers) -> Matrix:
        entries = self.lift(numbers.transposed())
        terms = np.count_nonzero(numbers.signs, axis=1).max(initial=0)
        error = (terms + 1) * _UNIT * (1 + 2.0**-20) + (0 if numbers.binary else 2.0**-53)
        sizes = (np.abs(entries.middle) + entries.radius) * (1 + 2.0**-20)
        sizes[numbers.out_of_range.T] = np.inf
        return np.ascontiguousarray(entries.middle), np.ascontiguousarray(sizes), error

    def matmul(self, rows: Interval, matrix: Matrix) -> Interval:
        middle, sizes, error = matrix
        radius = (np.abs(rows.middle) * error + rows.radius) @ sizes
        radius += _TINY
        return Interval(rows.middle @ middle, radius)

    def relu(self, values: Interval) -> Interval:
        off = values.middle < -values.radius
        return Interval(np.maximum(values.middle, 0), np.where(off, 0.0, values.radius))

    def step(self, values: Interval) -> Interval:
        sure = np.abs(values.middle) > values.radius
        return Interval((values.middle > 0).astype(np.float64), np.where(sure, 0.0, 1.0))

    def tanh(self, values: Interval) -> Interval:
        middle = np.tanh(values.middle)
        return Interval.rounded(middle, smooth_radius(1 - middle * middle, values.radius), 2 * LIBRARY_ULPS)

    def sigmoid(self, values: Interval) -> Interval:
        middle = 1 / (1 + np.exp(-values.middle))
        radius = smooth_radius(middle - middle * middle, values.radius)
        return Interval.rounded(middle, radius, 2 * LIBRARY_ULPS + 2)

    def log_softmax(self, logits: Interval) -> Interval:
        gaps = Interval.rounded(
            logits.middle - logits.middle.max(axis=1, keepdims=True), logits.radius.copy()
        )
        odds = np.exp(gaps.middle)
        total = odds.sum(axis=1, keepdims=True)
        # Moving each gap by its radius r changes the log of the total by at most the mean of e^r - 1.
        shares = np.exp(gaps.middle + gaps.radius) * np.minimum(gaps.radius, 1)
        moved = shares.sum(axis=1, keepdims=True) / total * (1 + 2.0**-20)
        moved += (logits.shape[1] + 4 * LIBRARY_ULPS) * _UNIT
        return gaps - Interval.rounded(np.log(total), moved, 2 * LIBRARY_ULPS)

    def stack(self, arrays: Sequence[Interval]) -> Interval:
        middle = np.concatenate([array.middle for array in arrays])
        return type(arrays[0])(middle, np.concatenate([array.radius for array in arrays]))

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Logarithms:
        logs = np.log(numbers.floats)
        return self.exp(Interval.rounded(logs, np.where(numbers.values == 1, 0, 2.0**-52), 2 * LIBRARY_ULPS))

    def exp(self, values: Interval) -> Logarithms:
        return Logarithms(values.middle, values.radius)

    def zeros(self, count: int) -> Logarithms:
        return Logarithms(np.full(count, -np.inf), np.zeros(count))

    def concatenate(self, parts: Sequence[Interval]) -> Interval:
        return self.stack(parts)

    def sum_runs(self, weights: Logarithms, starts: NDArray[np.int64]) -> NoReturn:
        raise TypeError("intervals are for networks, which never add weights")

    def star(self, matrix: ArcMatrix) -> NoReturn:
        raise TypeError("intervals are for networks, which have no epsilon cycles")
