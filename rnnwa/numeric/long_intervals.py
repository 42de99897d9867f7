"""Intervals whose middles have several limbs: for deep prefixes of networks whose values are modest.

The radius of an interval grows about tenfold with each step of a trained LSTM, so each limb buys some six
steps. It is tens of times quicker than balls. Values past `limbs.MOST` get an infinite radius.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rnnwa.numeric import limbs
from rnnwa.numeric.arithmetic import Matrix
from rnnwa.numeric.intervals import SUM_UP, UP, Interval, Intervals, smooth_radius
from rnnwa.numeric.limbs import Limbs, approximate, carried, unit
from rnnwa.numeric.numbers import Floats, Numbers


def _error(size: float, roundings: float, count: int) -> float:
    """Of an operation whose columns have about this size, which keeps them exact if it is small enough."""
    return roundings * unit(count) if size < limbs.MOST else np.inf


class LongInterval:
    __slots__ = ("limbs", "radius")

    def __init__(self, middle: Limbs, radius: Floats) -> None:
        self.limbs = middle
        self.radius = radius

    @staticmethod
    def rounded(middle: Limbs, inherited: Floats, error: float) -> "LongInterval":
        """A result with the error `inherited` from its operands, which is overwritten, and its own."""
        inherited += error
        inherited *= UP
        return LongInterval(middle, inherited)

    @staticmethod
    def of(short: Interval, count: int) -> "LongInterval":
        held = np.abs(short.middle) < limbs.MOST
        middle = limbs.from_floats(np.where(held, short.middle, 0), count)
        return LongInterval(middle, np.where(held, short.radius, np.inf))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.radius.shape

    @property
    def nbytes(self) -> int:
        return (len(self.limbs) + 1) * self.radius.nbytes

    def __len__(self) -> int:
        return len(self.radius)

    def __getitem__(self, index: Any) -> "LongInterval":
        return LongInterval([limb[index] for limb in self.limbs], self.radius[index])

    def __setitem__(self, index: Any, other: "LongInterval") -> None:
        """`other` may have more limbs, which are rounded off."""
        count = len(self.limbs)
        for limb, value in zip(
            self.limbs, [*other.limbs[: count - 1], approximate(other.limbs[count - 1 :])], strict=True
        ):
            limb[index] = value
        self.radius[index] = other.radius * UP + 2 * unit(count)

    def __add__(self, other: "LongInterval") -> "LongInterval":
        middle = carried([mine + theirs for mine, theirs in zip(self.limbs, other.limbs, strict=True)])
        size = max(middle[0].max(initial=0), -middle[0].min(initial=0))
        return LongInterval.rounded(middle, self.radius + other.radius, _error(size, 2, len(middle)))

    def __sub__(self, other: "LongInterval") -> "LongInterval":
        return self + LongInterval([-limb for limb in other.limbs], other.radius)

    def __mul__(self, other: "LongInterval") -> "LongInterval":
        mine, theirs, count = self.sizes(), other.sizes(), len(self.limbs)
        radius = (mine + self.radius) * other.radius
        radius += self.radius * theirs
        first, second = mine.max(initial=0), theirs.max(initial=0)
        spread = first + second + count
        error = _error(max(first * second, spread), (count + 2) * spread, count)
        return LongInterval.rounded(limbs.multiply(self.limbs, other.limbs), radius, error)

    def sizes(self) -> Floats:
        """Bounds on the absolute values of the middles."""
        return np.abs(self.limbs[0]) + limbs.grid(0)

    def short(self) -> Interval:
        return Interval.rounded(approximate(self.limbs), self.radius.copy(), 2 * len(self.limbs))


class LongIntervals(Intervals):
    """Only neurons are long. Logits are rounded to plain intervals, since no step builds on their errors."""

    def __init__(self, count: int) -> None:
        self.count = count

    def lift(self, numbers: Numbers) -> Any:
        if not np.abs(numbers.floats).max(initial=0) < limbs.MOST:
            return LongInterval(
                [np.zeros(numbers.shape) for _ in range(self.count)], np.full(numbers.shape, np.inf)
            )
        error = 0.0 if numbers.binary else unit(self.count)
        return LongInterval(limbs.from_numbers(numbers, self.count), (numbers.signs != 0) * error)

    def matrix(self, numbers: Numbers) -> Matrix:
        entries = self.lift(Numbers(np.ascontiguousarray(numbers.values.T)))
        sizes = (np.abs(approximate(entries.limbs)) + entries.radius) * SUM_UP
        return entries.limbs, limbs.tails(entries.limbs), sizes, sizes.sum(axis=0).max()

    def matmul(self, rows: Any, matrix: Matrix) -> Any:
        entries, tails, sizes, heaviest = matrix
        inputs = rows.sizes()
        spread = heaviest + inputs.sum(axis=1).max(initial=0) + len(sizes) * (self.count - 2) / 2 + 1
        roundings = 0.52 * spread * (len(sizes) + 2 * self.count + 4)
        error = _error(max(inputs.max(initial=0) * (heaviest + 1), 0.52 * spread), roundings, self.count)
        middle = limbs.product(rows.limbs, entries, tails, np.matmul)
        return LongInterval.rounded(middle, rows.radius @ sizes, error)

    def relu(self, values: Any) -> Any:
        middle = approximate(values.limbs)
        radius = np.where(middle < -2 * values.radius, 0.0, values.radius)
        return LongInterval([limb * (middle > 0) for limb in values.limbs], radius)

    def step(self, values: Any) -> Any:
        return LongInterval.of(super().step(values.short()), self.count)

    def sigmoid(self, values: Any) -> Any:
        middle = limbs.logistic(values.limbs)
        height = approximate(middle)
        radius = smooth_radius(height - height * height, values.radius)
        return LongInterval.rounded(middle, radius, limbs.LOGISTIC_UNITS * unit(self.count))

    def tanh(self, values: Any) -> Any:
        half = self.sigmoid(values + values)
        doubled = half + half
        doubled.limbs[0] -= 1
        return doubled

    def log_softmax(self, logits: Any) -> Interval:
        return super().log_softmax(logits.short())

    def stack(self, arrays: Sequence[Any]) -> Any:
        if isinstance(arrays[0], Interval):
            return super().stack(arrays)
        middle = [np.concatenate(parts) for parts in zip(*(array.limbs for array in arrays), strict=True)]
        return LongInterval(middle, np.concatenate([array.radius for array in arrays]))
