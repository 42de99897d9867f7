"""Rigorous arithmetic on FLINT: balls that hold the true value, and exact rationals.

A comparison of balls is true only when it is certain, so a false one does not prove the opposite.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from typing import Any, Self, TypeAlias

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from rnnwa import limits
from rnnwa.arithmetic.base import ArcMatrix, Array, Matrix, WeightArray
from rnnwa.arithmetic.numbers import Floats, Numbers, Objects, Scale, object_array, zero_weights
from rnnwa.arithmetic.objects import ObjectArithmetic, each
from rnnwa.arithmetic.weight import Weight
from rnnwa.errors import InputError

Enclosure: TypeAlias = Any
"""A ball (`arb`) that holds a number, or the number itself as a rational (`fmpq`)."""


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


def precisions(first: int) -> Iterator[int]:
    """Doubling precisions in bits, up to the limit."""
    while first <= limits.PRECISION_BITS:
        yield first
        first *= 2


class Balls(ObjectArithmetic):
    """Every number is a ball. FLINT's precision is global, so use this as `with Balls(bits) as balls:`."""

    zero = arb(0)
    matrix_type = arb_mat

    def __init__(self, bits: int = 128) -> None:
        self.bits = bits

    def __enter__(self) -> Self:
        self._outer_bits, ctx.prec = ctx.prec, self.bits
        return self

    def __exit__(self, *_: object) -> None:
        ctx.prec = self._outer_bits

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
        return each(lambda value: (1 + _tanh(value / 2)) / 2, values)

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
        weights[finite] = each(lambda power: (factor * power).exp(), rationals(numbers[finite]))
        return weights

    def exp(self, values: Array) -> WeightArray:
        return each(lambda value: arb(value).exp(), values)

    def star(self, matrix: ArcMatrix) -> WeightArray:
        return object_array(star(matrix, self.bits))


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
        return (1 + self.tanh(values / 2)) / 2


def _tanh(value: Enclosure) -> Enclosure:
    if value.rad() < 2.0**-20:
        return value.tanh()
    if not value.is_finite():
        return arb(0, 1)
    return value.lower().tanh().union(value.upper().tanh())  # FLINT's own is loose on a wide ball


def _log_sum_exp(values: Objects) -> Enclosure:
    total = sum((value.exp() for value in values), arb(0))
    if total > 0:
        return total.log()
    # Too wide for that: the result lies between the largest value and the log of their number above it.
    return reduce(arb.max, values) + arb(0).union(arb(len(values)).log())


def star(matrix: ArcMatrix, bits: int) -> list[Enclosure]:
    """I + M + M² + ... for a strongly connected M, row by row: exact, or good to `bits` bits for costs.

    The series must converge absolutely, or the sum over paths would depend on their order. It does
    just when the inverse of I - |M| has no negative entry.
    """
    if matrix.scale == "real":
        weights = rationals(matrix.numbers)
        absolute = fmpq_mat(matrix.identity_minus(np.abs(weights)))
        if absolute.det() != 0 and min((entries := list(absolute.inv().entries())), default=0) >= 0:
            signed = (matrix.numbers.signs < 0).any()
            return list(fmpq_mat(matrix.identity_minus(weights)).inv().entries()) if signed else entries
    else:
        for extra in (64, 256, 4096):
            with Balls(bits + extra) as balls:
                weights = balls.weights(matrix.numbers, matrix.scale)
                # Plain elimination keeps the digits of tiny entries here, which FLINT's default loses.
                identity = arb_mat(matrix.size, matrix.size, 1)
                system = arb_mat(matrix.identity_minus(weights))
                entries = system.solve(identity, nonstop=True, algorithm="lu").entries()
            if all(entry > 0 and entry.rel_accuracy_bits() >= bits for entry in entries):
                return list(entries)
            if any(entry < 0 for entry in entries):
                break
    raise DivergenceError("has a weight of 1 or more, so the weights of strings are not finite")
