"""Closed forms in SymPy."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

from rnnwa.indices import Indices, Mask
from rnnwa.numeric import balls
from rnnwa.numeric.arithmetic import ArcMatrix, Array, ObjectArithmetic, WeightArray, each
from rnnwa.numeric.numbers import Formula, Numbers, Scale, object_array, zero_weights


def rational(number: Any) -> Any:
    return sympy.Rational(*Fraction(number).as_integer_ratio())


def _collected(value: Any) -> Any:
    if not value.is_Add:
        return value
    if value.free_symbols and value.is_rational_function():
        return sympy.field(sorted(value.free_symbols, key=str), sympy.QQ)[0](value).as_expr()
    return sympy.expand_mul(value)


def _has_sure_sign(value: Any) -> bool:
    """SymPy guesses the sign of an irrational number from some digits, which cancellation can make wrong."""
    return not value.has(sympy.exp, sympy.E, sympy.tanh)


def _relu(value: Any) -> Any:
    if value.is_Rational:
        return max(value, sympy.S.Zero)
    return sympy.Max(value, 0, evaluate=_has_sure_sign(value))


class Symbolic(ObjectArithmetic):
    """Every number is a SymPy expression.

    `read_formula` turns a `Formula` into an expression in the parameters. Without it,
    parameters have their values.
    """

    zero = sympy.S.Zero

    def __init__(self, read_formula: Callable[[Formula], Any] | None = None) -> None:
        self._read_formula = read_formula

    def _lift(self, number: Any) -> Any:
        if self._read_formula and isinstance(number, Formula):
            return self._read_formula(number)
        return rational(number)

    def lift(self, numbers: Numbers) -> Array:
        return each(self._lift, numbers.values.astype(object))

    def nonzero(self, numbers: Numbers, scale: Scale) -> Mask:
        variable = each(
            lambda number: bool(self._read_formula) and isinstance(number, Formula), numbers.values
        )
        return np.where(variable.astype(bool), True, super().nonzero(numbers, scale))

    def relu(self, values: Array) -> Array:
        return each(_relu, values)

    def step(self, values: Array) -> Array:
        return each(lambda value: sympy.Heaviside(value, 0, evaluate=_has_sure_sign(value)), values)

    def tanh(self, values: Array) -> Array:
        return each(sympy.tanh, values)

    def sigmoid(self, values: Array) -> Array:
        return each(lambda value: 1 / (1 + sympy.exp(-value)), values)

    def log_softmax(self, logits: Array) -> Array:
        # Differences of logits let common terms cancel.
        return np.array(
            [[-sympy.log(sympy.Add(*each(sympy.exp, row - logit))) for logit in row] for row in logits],
            object,
        )

    def weights(self, numbers: Numbers, scale: Scale = "real") -> WeightArray:
        if scale == "real":
            return self.lift(numbers)
        weights = self.zeros(numbers.size)
        finite = ~zero_weights(numbers, scale)
        powers = self.lift(numbers[finite])
        weights[finite] = self.exp(-powers) if scale == "neglog" else each(lambda power: 10**power, powers)
        return weights

    def exp(self, values: Array) -> WeightArray:
        return each(sympy.exp, values)

    def sum_runs(self, weights: WeightArray, starts: Indices) -> WeightArray:
        # Left as they are, sums of products of sums would double in size with every symbol.
        return each(_collected, super().sum_runs(weights, starts))

    def star(self, matrix: ArcMatrix) -> WeightArray:
        balls.star(matrix, 8)  # refuses a series that diverges at the parameters' present values
        weights = self.weights(matrix.numbers, matrix.scale)
        return object_array(list(sympy.Matrix(matrix.identity_minus(weights)).inv()))
