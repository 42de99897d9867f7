"""Rigorous arithmetic on FLINT: balls that hold the true value (Johansson, Arb, 2017), and exact rationals.

A comparison of balls is true only when it is certain, so a false one does not prove the opposite.
"""

from fractions import Fraction
from functools import reduce
from typing import Any, Self, TypeAlias

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from rnnwa.errors import InputError
from rnnwa.numeric.arithmetic import ArcMatrix, Array, Matrix, ObjectArithmetic, WeightArray, each
from rnnwa.numeric.float_star import Approximation, float_star
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers, Objects, Scale, object_array, zero_weights
from rnnwa.numeric.rounding import ball_log_bounds
from rnnwa.numeric.weight import Weight
from rnnwa.numeric.wide import Wide

Enclosure: TypeAlias = Any
"""A ball (`arb`) that holds a number, or the number itself as a rational (`fmpq`)."""

_SMALL_CYCLE = 16
"""The states of a cycle that is summed as quickly in rationals as in any other way."""

_DOUBLE_LENGTH_BITS = 72
"""The most bits that are worth asking of `float_star`."""

_DIVERGES = "has a weight of 1 or more, so the weights of strings are not finite"


class DivergenceError(InputError):
    """A sum over cycles that could not be shown to converge."""


def rationals(numbers: Numbers) -> Objects:
    return object_array([fmpq(*ratio) for ratio in numbers.ratios()], numbers.shape)


def as_fraction(value: Enclosure) -> Fraction:
    """A FLINT rational, or a ball of radius 0, as a Fraction."""
    rational = value if isinstance(value, fmpq) else value.fmpq()
    return Fraction(int(rational.p), int(rational.q))


def nearest_weight(value: Enclosure) -> Weight:
    if isinstance(value, fmpq):
        return Weight.from_ratio(int(value.p), int(value.q))
    mantissa, exponent = value.mid().man_exp()
    return Weight.from_ratio(int(mantissa), 1, int(exponent))


def is_tight(value: Enclosure, bits: int) -> bool:
    """Whether a value is exact, or has a relative error below 2^-bits."""
    return isinstance(value, fmpq) or (value.is_finite() and value.rel_accuracy_bits() >= bits)


def float_bounds(values: Objects) -> tuple[Floats, Floats]:
    """Doubles below and above each value, which may be infinite. Both are 0 just where it is exactly 0."""
    balls = [arb(value) for value in values.flat]
    ends = [
        (float(ball.lower()), float(ball.upper())) if ball.is_finite() else (-np.inf, np.inf)
        for ball in balls
    ]
    lower, upper = np.array(ends, np.float64).reshape(-1, 2).T
    lower, upper = np.nextafter(lower, -np.inf), np.nextafter(upper, np.inf)
    zero = np.array([ball.is_zero() for ball in balls], bool)
    lower[zero] = upper[zero] = 0
    return lower.reshape(values.shape), upper.reshape(values.shape)


def log_bounds(values: Objects) -> LogBounds:
    """Proved bounds on the logarithms of rationals or balls."""
    with Balls(max(ctx.prec, 64)):
        ends = np.array([ball_log_bounds(value) for value in values.flat], np.float64).reshape(-1, 2)
    negative = ~np.asarray(values.ravel() >= 0, np.bool_)
    bounds = LogBounds(ends[:, 0].copy(), ends[:, 1].copy(), negative if negative.any() else None)
    return bounds.reshape(*values.shape)


class Balls(ObjectArithmetic):
    """Every number is a ball. FLINT's precision is global, so use this as `with Balls(bits) as balls:`."""

    zero = arb(0)
    matrix_type = arb_mat

    def __init__(self, bits: int = 128) -> None:
        self.bits = bits
        self._outer_bits: list[int] = []

    def __enter__(self) -> Self:
        self._outer_bits.append(ctx.prec)
        ctx.prec = self.bits
        return self

    def __exit__(self, *_: object) -> None:
        ctx.prec = self._outer_bits.pop()

    def lift(self, numbers: Numbers) -> Array:
        return each(arb, numbers.floats.astype(object) if numbers.binary else rationals(numbers))

    def matrix(self, numbers: Numbers) -> Matrix:
        if np.count_nonzero(numbers.signs) * 8 < numbers.size:
            return super().matrix(numbers)
        return self.matrix_type(self.lift(numbers).T.tolist())

    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        if isinstance(matrix, tuple):
            return super().matmul(rows, matrix)
        product = self.matrix_type(*rows.shape, rows.ravel().tolist()) * matrix
        return object_array(product.entries(), (len(rows), matrix.ncols()))

    def relu(self, values: Array) -> Array:
        return each(lambda value: value.nonnegative_part(), values)

    def step(self, values: Array) -> Array:
        return each(lambda value: arb(1) if value > 0 else arb(0) if value <= 0 else arb(0.5, 0.5), values)

    def tanh(self, values: Array) -> Array:
        return each(_tanh, values)

    def sigmoid(self, values: Array) -> Array:
        return each(_sigmoid, values)

    def log_softmax(self, logits: Array) -> Array:
        result = np.empty_like(logits)
        for number, row in enumerate(logits):
            # Rational logits are subtracted exactly, before any rounding.
            gaps = each(arb, row - max(row, key=lambda logit: arb(logit).mid()))
            result[number] = gaps - _log_sum_exp(gaps)
        return result

    def weights(self, numbers: Numbers, scale: Scale = "real") -> WeightArray:
        if scale == "real":
            return self.lift(numbers)
        weights = self.zeros(numbers.size).reshape(numbers.shape)
        finite = ~zero_weights(numbers, scale)
        factor = arb(-1) if scale == "neglog" else arb.const_log10()
        logs, kinds = numbers[finite].distinct()  # most of an n-gram model's logarithms occur many times
        weights[finite] = each(arb.exp, factor * Balls.lift(self, logs))[kinds]
        return weights

    def exp(self, values: Array) -> WeightArray:
        return each(lambda value: arb(value).exp(), values)

    def star(self, matrix: ArcMatrix) -> WeightArray:
        return object_array(star(matrix, self.bits))

    def log_bounds(self, weights: Objects) -> LogBounds:
        return log_bounds(weights)

    def float_bounds(self, weights: Objects) -> tuple[Floats, Floats]:
        return float_bounds(weights)


class Rationals(Balls):
    """Exact rationals, for automata with real weights and for the neurons of piecewise linear networks.

    Only what is irrational, such as a network's probabilities, becomes a ball.
    """

    zero = fmpq(0)
    matrix_type = fmpq_mat

    def lift(self, numbers: Numbers) -> Array:
        return rationals(numbers)

    def relu(self, values: Array) -> Array:
        return np.where(values > 0, values, self.zero)

    def step(self, values: Array) -> Array:
        return np.where(values > 0, fmpq(1), self.zero)

    def star(self, matrix: ArcMatrix) -> WeightArray:
        return object_array(exact_star(matrix)) if matrix.scale == "real" else super().star(matrix)


class Mixed(Rationals):
    """Rationals up to the first smooth activation, and balls after it. A step gives rationals again."""

    def matrix(self, numbers: Numbers) -> Matrix:
        return ObjectArithmetic.matrix(self, numbers)

    def relu(self, values: Array) -> Array:
        return each(lambda x: max(x, self.zero) if isinstance(x, fmpq) else x.nonnegative_part(), values)

    def step(self, values: Array) -> Array:
        return each(lambda x: fmpq(1) if x > 0 else self.zero if x <= 0 else arb(0.5, 0.5), values)

    def tanh(self, values: Array) -> Array:
        return each(lambda x: self.zero if x == 0 else _tanh(arb(x)), values)

    def sigmoid(self, values: Array) -> Array:
        return each(lambda x: fmpq(1, 2) if x == 0 else _sigmoid(arb(x)), values)


def _tanh(value: Enclosure) -> Enclosure:
    if value.rad() < 2.0**-20:
        return value.tanh()
    if not value.is_finite():
        return arb(0, 1)
    return value.lower().tanh().union(value.upper().tanh())  # FLINT's own is loose on a wide ball


def _sigmoid(value: Enclosure) -> Enclosure:
    if -(2**30) < value < -16 and value.rad() < 1:  # 1 + tanh would lose the digits of so small a result
        return 1 / (1 + (-value).exp())
    return (1 + _tanh(value / 2)) / 2


def _log_sum_exp(values: Objects) -> Enclosure:
    total = sum((value.exp() for value in values), arb(0))
    if total > 0:
        return total.log()
    # Too wide for that: the result lies between the largest value and the log of their number above it.
    return reduce(arb.max, values) + arb(0).union(arb(len(values)).log())


def star(matrix: ArcMatrix, bits: int) -> list[Enclosure]:
    """I + M + M² + ... for a strongly connected M, row by row: exact, or good to `bits` bits.

    The series must converge absolutely, or the sum over paths would depend on their order. It does
    just when the solution of (I - |M|)z = 1 is positive. Doubles are tried first, then balls, then rationals.
    """
    if matrix.scale == "real" and matrix.size <= _SMALL_CYCLE:
        return exact_star(matrix)
    if found := _star_in_doubles(matrix, bits):
        with Balls(128):
            parts = zip(*(part.ravel().tolist() for part in found), strict=True)
            return [arb(low, radius) + high for high, low, radius in parts]
    return _star_by_elimination(matrix, bits)


def rounded_star(matrix: ArcMatrix) -> Wide:
    """The same sum, right to the last bit or two, however near the series is to diverging."""
    if found := _star_in_doubles(matrix, 56):
        return Wide.of((found.high + found.low).ravel())
    entries = _star_by_elimination(matrix, 56)
    values = np.array([float(entry) if isinstance(entry, arb) else 0.0 for entry in entries])
    sums, rest = Wide.of(values), np.flatnonzero((np.abs(values) < 2.0**-1000) | np.isinf(values))
    sums[rest] = Wide.from_weights([nearest_weight(entries[place]) for place in rest])
    return sums


def exact_star(matrix: ArcMatrix) -> list[Enclosure]:
    """The same sum in rationals, for weights on the real scale."""
    entries, size = _entries(matrix, Rationals()), matrix.size
    try:
        masses = fmpq_mat(_identity_minus(np.abs(entries))).solve(fmpq_mat(size, 1, [1] * size)).entries()
    except ZeroDivisionError:
        raise DivergenceError(_DIVERGES) from None
    if not all(mass > 0 for mass in masses):
        raise DivergenceError(_DIVERGES)
    return list(fmpq_mat(_identity_minus(entries)).inv().entries())


def _entries(matrix: ArcMatrix, arithmetic: Balls) -> Objects:
    """M as an array, whose entries are summed before anything looks at their signs."""
    entries = np.zeros((matrix.size, matrix.size), object)
    lifting = Rationals() if matrix.scale == "real" else arithmetic
    np.add.at(entries, (matrix.rows, matrix.columns), lifting.weights(matrix.numbers, matrix.scale))
    return entries


def _identity_minus(entries: Objects) -> list[list[Enclosure]]:
    rows: list[list[Enclosure]] = (np.identity(len(entries), object) - entries).tolist()
    return rows


def _star_in_doubles(matrix: ArcMatrix, bits: int) -> Approximation | None:
    if bits > _DOUBLE_LENGTH_BITS or matrix.size <= _SMALL_CYCLE:
        return None
    high, low = np.zeros((2, matrix.size, matrix.size))
    with Balls(160) as balls:
        entries = _entries(matrix, balls)
        present = ~np.asarray(entries == 0, bool)
        weights = each(arb, entries[present])
        high[present] = weights.astype(float)
        low[present] = (weights - high[present].astype(object)).astype(float)
    return float_star(high, low, bits) if high[present].all() else None


def _star_by_elimination(matrix: ArcMatrix, bits: int) -> list[Enclosure]:
    real, size = matrix.scale == "real", matrix.size
    if real and size <= _SMALL_CYCLE:
        return exact_star(matrix)
    for extra in (64, 256) if real else (64, 256, 4096):
        with Balls(bits + extra) as balls:
            entries = _entries(matrix, balls)
            if signed := real and (matrix.numbers.signs < 0).any():
                masses = _solved(np.abs(entries), arb_mat(size, 1, [1] * size))
            sums = _solved(entries, arb_mat(size, size, 1))
        deciding = masses if signed else sums
        if any(value < 0 for value in deciding):
            raise DivergenceError(_DIVERGES)
        if all(value > 0 for value in deciding) and all(is_tight(entry, bits) for entry in sums):
            return sums
    if real:
        return exact_star(matrix)
    raise DivergenceError("has a weight of 1 or more, or so near to 1 that it cannot be summed")


def _solved(entries: Objects, right: arb_mat) -> list[Enclosure]:
    # Plain elimination keeps the digits of tiny entries here, which FLINT's default loses.
    return list(arb_mat(_identity_minus(entries)).solve(right, nonstop=True, algorithm="lu").entries())
