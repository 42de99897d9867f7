"""Intervals whose middles have several limbs, for deep prefixes of networks whose values are modest.

The radius of an interval grows about tenfold with each step of a trained LSTM, so each limb buys some six
steps. This is tens of times quicker than balls, because BLAS does the matrix products. Values past `MOST` get
an infinite radius.

A number is the sum of its limbs. Limb i is a whole multiple of `grid(i)`, except that the last is any
double, and each limb after the first is at most 0.51 times the grid of the one before. Products of such
short numbers, and sums of those, are exact in doubles while their size is below `MOST`. So only the last
limb is ever rounded, and k limbs are good to about `unit(k)`. Source: Ozaki, Ogita, Oishi and Rump,
Error-free transformations of matrix multiplication (2012).
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, reduce
from operator import add, mul
from typing import Any

import numpy as np

from rnnwa.numeric.arithmetic import Matrix
from rnnwa.numeric.intervals import SUM_UP, UP, Interval, Intervals, smooth_radius
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.rounding import UNIT, decimal_context

Limbs = list[Floats]

BITS = 21
MOST = 2000.0
MOST_LIMBS = 12
LOGISTIC_UNITS = 2048
_TABLE_END, _TABLE_STEPS = 52, 4096
_LARGEST_POWER = 255.0
"""e^-255 is below the unit of the most limbs."""


def grid(limb: int) -> float:
    return 2.0 ** (-BITS * (limb + 1))


def unit(count: int) -> float:
    """The error of one rounding in the last of `count` limbs, for numbers of size 1."""
    return grid(count - 2) * UNIT


def carried(columns: Sequence[Any], first: int = 0) -> Limbs:
    """The limbs of a sum of columns. Column i is a multiple of grid(i + 1) and at most `MOST` grid(i - 1)."""
    limbs, rest = [], columns[0]
    for place, column in enumerate(columns[1:], first):
        shift = 0.75 / UNIT * grid(place)  # adding and taking away this rounds to the grid
        limb = rest + column
        limb += shift
        limb -= shift
        rest = rest - limb
        rest += column
        limbs.append(limb)
    return [*limbs, rest]


def from_floats(values: Floats, count: int) -> Limbs:
    """The limbs sum to the doubles exactly."""
    return carried([values, *[0.0] * (count - 1)])


def from_numbers(numbers: Numbers, count: int) -> Limbs:
    """The limbs are within `unit(count)` of numbers below `MOST`."""
    if numbers.binary:
        return from_floats(numbers.floats, count)
    scale = BITS * (count - 1) + 64
    rest = np.array([(p << scale) // q for p, q in numbers.ratios()], object).reshape(numbers.shape)
    limbs = []
    for place in range(count - 1):
        step = 1 << (scale - BITS * (place + 1))
        digits = (rest + step // 2) // step
        rest = rest - digits * step
        limbs.append(digits.astype(np.float64) * grid(place))
    return [*limbs, rest.astype(np.float64) * 2.0**-scale]


def approximate(limbs: Sequence[Floats]) -> Floats:
    """The result is within a few roundings of the number, and has its sign."""
    return reduce(add, reversed(limbs))


def tails(limbs: Limbs) -> Limbs:
    """The sum of the last limb, of the last two, and so on."""
    return [approximate(limbs[first:]) for first in reversed(range(len(limbs)))]


def product(
    first: Limbs, second: Limbs, second_tails: Limbs, times: Callable[[Floats, Floats], Floats]
) -> Limbs:
    """Long multiplication, with `times` the product of entries or of matrices."""
    columns = [
        reduce(add, (times(first[left], second[place - left]) for left in range(place + 1)))
        for place in range(len(first) - 1)
    ]
    return carried([*columns, reduce(add, map(times, first, second_tails))])


def multiply(first: Limbs, second: Limbs) -> Limbs:
    return product(first, second, tails(second), mul)


def logistic(values: Limbs) -> Limbs:
    """1 / (1 + e^-x), within `LOGISTIC_UNITS` units."""
    return _logistic_of_two(*values) if len(values) == 2 else _logistic(values)


def _logistic_of_two(first: Floats, second: Floats) -> Limbs:
    """A table gives s at the nearest point, and the rest, s (1 - s) m / (1 + s m), fits in a double."""
    steps = np.fmin(np.fmax(first, -_TABLE_END), _TABLE_END) * _TABLE_STEPS
    nearest = np.rint(steps)
    head, tail = (
        limb.take(nearest.astype(np.intp) + _TABLE_END * _TABLE_STEPS) for limb in _logistic_table()
    )
    height = head + tail
    rise = height * np.expm1((steps - nearest) / _TABLE_STEPS + second)
    tail += (1 - height) * rise / (1 + rise)
    return carried([head, tail])


@cache
def _logistic_table() -> Limbs:
    points = np.arange(_TABLE_END * _TABLE_STEPS + 1) / _TABLE_STEPS
    halves = zip(*(_logistic([part, 0 * part]) for part in np.array_split(points, 16)), strict=True)
    head, tail = map(np.concatenate, halves)
    return [np.concatenate([1 - head[:0:-1], head]), np.concatenate([-tail[:0:-1], tail])]


def _logistic(values: Limbs) -> Limbs:
    count, signs = len(values), np.copysign(1.0, values[0])
    total = _exp_of_minus([limb * signs for limb in values])
    total[0] += 1
    guess = 1 / approximate(total)
    inverse = from_floats(guess, count)
    for _ in range(-(-BITS * (count - 1) // 48)):  # each of Newton's steps adds 48 bits or more
        excess = multiply(total, inverse)
        excess[0] -= 1
        correction = from_floats(approximate(excess) * guess, count)
        inverse = carried([limb - less for limb, less in zip(inverse, correction, strict=True)])
    result = [limb * signs for limb in inverse]
    result[0] += signs < 0
    return result


def _exp_of_minus(values: Limbs) -> Limbs:
    """The first limb of x must not be negative. Tables take that limb, and a Taylor series the others."""
    count = len(values)
    index = (np.fmin(values[0], _LARGEST_POWER) * 2.0**BITS).astype(np.intp)
    coarse, fine = _exp_tables(count)
    high, low = index >> 14, index & (2**14 - 1)
    head = multiply([limb.take(high) for limb in coarse], [limb.take(low) for limb in fine])
    rest = [np.zeros(1), *(-limb for limb in values[1:])]
    small = approximate(rest[1:])
    innermost = small / (count - 1) * (1 + small / count * (1 + small / (count + 1)))
    series = [np.ones(1), *carried([innermost, *[0.0] * (count - 2)], first=1)]
    for divisor in range(count - 2, 0, -1):
        series = multiply(multiply(rest, series), from_numbers(Numbers.of([Fraction(1, divisor)]), count))
        series[0] += 1
    return multiply(head, series)


@cache
def _exp_tables(count: int) -> tuple[Limbs, Limbs]:
    """e^-x for the multiples of 2^-7 up to 256, and for those of 2^-21 up to 2^-7.

    Two threads may be here at once, so this must not use FLINT, whose precision is one for the whole process.
    """
    context = decimal_context(BITS * count // 3 + 30)

    def powers(size: int, bits: int) -> Limbs:
        values = [Fraction(context.exp(context.divide(-number, 2**bits))) for number in range(size)]
        return from_numbers(Numbers.of(values), count)

    def table(size: int, bits: int) -> Limbs:
        rows = [limb[:, None] for limb in powers(size // 128, bits - 7)]
        return [limb.ravel() for limb in multiply(rows, powers(128, bits))]

    return table(2**15, 7), table(2**14, BITS)


def _error(size: float, roundings: float, count: int) -> float:
    """The error of an operation whose columns have about this size. They are exact if it is small enough."""
    return roundings * unit(count) if size < MOST else np.inf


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
        held = np.abs(short.middle) < MOST
        middle = from_floats(np.where(held, short.middle, 0), count)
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
        other = other.shortened(len(self.limbs))
        for limb, value in zip(self.limbs, other.limbs, strict=True):
            limb[index] = value
        self.radius[index] = other.radius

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
        return LongInterval.rounded(multiply(self.limbs, other.limbs), radius, error)

    def sizes(self) -> Floats:
        """Bounds on the absolute values of the middles."""
        return np.abs(self.limbs[0]) + grid(0)

    def short(self) -> Interval:
        return Interval.rounded(approximate(self.limbs), self.radius.copy(), 2 * len(self.limbs))

    def shortened(self, count: int) -> Any:
        """The values in `count` limbs. With one limb, they are a plain `Interval`."""
        if count == 1:
            return self.short()
        limbs = [*self.limbs[: count - 1], approximate(self.limbs[count - 1 :])]
        return LongInterval(limbs, self.radius * UP + 2 * unit(count))


class LongIntervals(Intervals):
    """Only neurons are long. Logits are rounded to plain intervals, since no step builds on their errors."""

    def __init__(self, count: int) -> None:
        self.count = count

    def lift(self, numbers: Numbers) -> Any:
        if not np.abs(numbers.floats).max(initial=0) < MOST:
            return LongInterval(
                [np.zeros(numbers.shape) for _ in range(self.count)], np.full(numbers.shape, np.inf)
            )
        error = 0.0 if numbers.binary else unit(self.count)
        return LongInterval(from_numbers(numbers, self.count), (numbers.signs != 0) * error)

    def matrix(self, numbers: Numbers) -> Matrix:
        entries = self.lift(Numbers(np.ascontiguousarray(numbers.values.T)))
        sizes = (np.abs(approximate(entries.limbs)) + entries.radius) * SUM_UP
        return entries.limbs, tails(entries.limbs), sizes, sizes.sum(axis=0).max()

    def matmul(self, rows: Any, matrix: Matrix) -> Any:
        entries, tails, sizes, heaviest = matrix
        inputs = rows.sizes()
        spread = heaviest + inputs.sum(axis=1).max(initial=0) + len(sizes) * (self.count - 2) / 2 + 1
        roundings = 0.52 * spread * (len(sizes) + 2 * self.count + 4)
        error = _error(max(inputs.max(initial=0) * (heaviest + 1), 0.52 * spread), roundings, self.count)
        middle = product(rows.limbs, entries, tails, np.matmul)
        return LongInterval.rounded(middle, rows.radius @ sizes, error)

    def relu(self, values: Any) -> Any:
        middle = approximate(values.limbs)
        radius = np.where(middle < -2 * values.radius, 0.0, values.radius)
        return LongInterval([limb * (middle > 0) for limb in values.limbs], radius)

    def step(self, values: Any) -> Any:
        return LongInterval.of(super().step(values.short()), self.count)

    def sigmoid(self, values: Any) -> Any:
        middle = logistic(values.limbs)
        height = approximate(middle)
        radius = smooth_radius(height - height * height, values.radius)
        return LongInterval.rounded(middle, radius, LOGISTIC_UNITS * unit(self.count))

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
