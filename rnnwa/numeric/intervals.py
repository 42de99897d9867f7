"""Arrays of floats with rigorous error radii: proofs about networks at a few times the cost of doubles.

The radii rest on IEEE rounding, on a dot product of n terms being off by at most about n roundings in
whatever order it is summed, and on NumPy's `exp`, `log` and `tanh` being within `LIBRARY_ULPS` units in
the last place. Overflow gives a radius that is infinite or NaN, which means that nothing is known.
Source: the midpoint-radius arithmetic of Rump, Fast and parallel interval arithmetic (1999).
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rnnwa.indices import Indices, Mask
from rnnwa.numeric.arithmetic import ArcMatrix, Matrix, Quiet
from rnnwa.numeric.blas import product
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers, Scale, zero_weights
from rnnwa.numeric.rounding import (
    LIBRARY_ULPS,
    SINGLE_SMALL,
    SINGLE_UNIT,
    SLACK,
    UNDERFLOW,
    UNIT,
    above,
    below,
    dot_error,
)
from rnnwa.numeric.wide import Wide

UP = 1 + 16 * SLACK
"""This factor makes up for the roundings in working out a radius."""
SUM_UP = 1 + 2**33 * UNIT
"""The same for a radius that is a sum of up to a billion terms."""
_FAR = 1e300
"""A logarithm is cut off at this size, so that overflow makes no weight 0 or infinite."""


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
        own *= roundings * UNIT
        inherited += own
        inherited *= UP
        return Interval(middle, inherited)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.middle.shape

    @property
    def nbytes(self) -> int:
        return 2 * self.radius.nbytes

    def __len__(self) -> int:
        return len(self.middle)

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.middle[index], self.radius[index])

    def __setitem__(self, index: Any, other: "Interval") -> None:
        self.middle[index], self.radius[index] = other.middle, other.radius

    def __add__(self, other: "Interval") -> "Interval":
        return Interval.rounded(self.middle + other.middle, self.radius + other.radius)

    def __sub__(self, other: "Interval") -> "Interval":
        return Interval.rounded(self.middle - other.middle, self.radius + other.radius)

    def __mul__(self, other: "Interval") -> "Interval":
        radius = (np.abs(self.middle) + self.radius) * other.radius
        radius += self.radius * np.abs(other.middle)
        radius += UNDERFLOW
        return Interval.rounded(self.middle * other.middle, radius)

    def sum(self, axis: int, keepdims: bool = False) -> "Interval":
        radius = self.radius + np.abs(self.middle) * (self.shape[axis] * UNIT)
        total = self.middle.sum(axis, keepdims=keepdims)
        return Interval(total, radius.sum(axis, keepdims=keepdims) * SUM_UP)

    def short(self) -> "Interval":
        """The values in plain intervals, which these are already."""
        return self

    def ends(self) -> tuple[Floats, Floats]:
        """A lower and an upper bound in doubles, which are infinite where nothing is known."""
        middle = self.middle
        radius = (self.radius + np.abs(middle) * (4 * UNIT)) * UP
        known = np.isfinite(radius)
        return np.where(known, middle - radius, -np.inf), np.where(known, middle + radius, np.inf)


def smooth_radius(slope: Floats, radius: Floats) -> Floats:
    """How far tanh or the sigmoid moves: within r of a point, its slope is at most its slope there plus r."""
    slope += 4 * SLACK  # for the error in the slope itself
    slope += radius
    slope *= radius
    slope += UNDERFLOW
    return slope


class Intervals(Quiet):
    """Neurons are `Interval` arrays, and weights are `LogBounds`."""

    count = 1
    """The number of doubles in a middle."""
    coarse = False
    """Whether a model may use single precision where no later step enlarges the error."""

    def lift(self, numbers: Numbers) -> Interval:
        middle = numbers.floats.copy()
        if numbers.binary:
            return Interval(middle, np.zeros(numbers.shape))
        return Interval(middle, np.abs(numbers.floats) * UNIT + UNDERFLOW * numbers.out_of_range)

    def matrix(self, numbers: Numbers) -> Matrix:
        entries = self.lift(numbers.transposed())
        terms = np.count_nonzero(numbers.signs, axis=1).max(initial=0)
        error = (terms + 1) * UNIT * SUM_UP + (0 if numbers.binary else UNIT)
        sizes = (np.abs(entries.middle) + entries.radius) * SUM_UP
        sizes[numbers.out_of_range.T] = np.inf
        return np.ascontiguousarray(entries.middle), np.ascontiguousarray(sizes), error

    def matmul(self, rows: Interval, matrix: Matrix) -> Interval:
        middle, sizes, error = matrix
        radius = product(np.abs(rows.middle) * error + rows.radius, sizes)
        radius += UNDERFLOW
        return Interval(product(rows.middle, middle), radius)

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
        moved = shares.sum(axis=1, keepdims=True) / total * SUM_UP
        moved += (logits.shape[1] + 4 * LIBRARY_ULPS) * UNIT
        return gaps - Interval.rounded(np.log(total), moved, 2 * LIBRARY_ULPS)

    def stack(self, arrays: Sequence[Interval]) -> Interval:
        middle = np.concatenate([array.middle for array in arrays])
        return Interval(middle, np.concatenate([array.radius for array in arrays]))

    def weights(self, numbers: Numbers, scale: Scale = "real") -> LogBounds:
        zero = zero_weights(numbers, scale)
        with np.errstate(all="ignore"):
            if scale == "real":
                logs, one, negative = Wide.from_numbers(numbers).log(), numbers.floats == 1, numbers.signs < 0
                one[one] = numbers.values[one] == 1
            else:
                logs = numbers.floats * (-1 if scale == "neglog" else math.log(10))
                one, negative = numbers.signs == 0, np.zeros(numbers.shape, bool)
            lower, upper = np.minimum(below(logs, SLACK), _FAR), np.maximum(above(logs, SLACK), -_FAR)
        lower[one] = upper[one] = 0
        lower[zero | negative] = upper[zero | negative] = -np.inf
        return LogBounds(lower, upper, negative if negative.any() else None)

    def exp(self, values: Interval) -> LogBounds:
        lower, upper = values.ends()
        return LogBounds(np.minimum(lower, _FAR, out=lower), np.maximum(upper, -_FAR, out=upper))

    def probabilities(self, logs: Interval) -> LogBounds:
        bounds = self.exp(logs)
        np.minimum(bounds.upper, 0, out=bounds.upper)
        return bounds

    def zeros(self, count: int) -> LogBounds:
        return LogBounds.zeros(count)

    def concatenate(self, parts: Sequence[LogBounds]) -> LogBounds:
        return LogBounds.concatenate(parts)

    def sum_runs(self, weights: LogBounds, starts: Indices) -> LogBounds:
        return weights.sum_runs(starts)

    def star(self, matrix: ArcMatrix) -> LogBounds:
        from rnnwa.numeric.balls import Balls

        with Balls(56) as balls:
            return balls.log_bounds(balls.star(matrix))

    def may_be_nonzero(self, weights: LogBounds) -> Mask:
        return weights.may_be_nonzero

    def log_bounds(self, weights: LogBounds) -> LogBounds:
        return weights

    def float_bounds(self, weights: LogBounds) -> tuple[Floats, Floats]:
        lower, upper = weights.floats()
        return np.where(weights.may_be_negative, -np.inf, lower), upper


class CoarseIntervals(Intervals):
    """Intervals that need only be good enough to prune a search with."""

    coarse = True

    def matrix(self, numbers: Numbers) -> Matrix:
        middle, sizes, error = super().matrix(numbers)
        sizes *= 1 + 2 * dot_error(len(sizes) + 4, SINGLE_UNIT)
        return middle, (sizes + SINGLE_SMALL).astype(np.float32), error

    def matmul(self, rows: Interval, matrix: Matrix) -> Interval:
        """The radii are multiplied in single precision."""
        middle, sizes, error = matrix
        radius = (np.abs(rows.middle) * error + rows.radius + SINGLE_SMALL).astype(np.float32)
        return Interval(product(rows.middle, middle), product(radius, sizes).astype(np.float64))
