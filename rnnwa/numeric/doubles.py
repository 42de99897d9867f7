"""Floating-point arithmetic, which is quick and right for most models but proves nothing by itself."""

import math
from collections.abc import Sequence

import numpy as np

from rnnwa.indices import Indices, Mask
from rnnwa.numeric.arithmetic import ArcMatrix, Array, Matrix, Quiet
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers, Scale
from rnnwa.numeric.rounding import TINY
from rnnwa.numeric.wide import Wide


class Doubles(Quiet):
    """Neurons are float arrays and weights are `Wide`. Overflow ends in NaN, never in a wrong number."""

    def lift(self, numbers: Numbers) -> Array:
        return np.where(numbers.out_of_range, np.nan, numbers.floats)

    def matrix(self, numbers: Numbers) -> Matrix:
        return np.ascontiguousarray(self.lift(numbers).T)

    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        return rows @ matrix

    def relu(self, values: Array) -> Array:
        return np.maximum(values, 0.0)

    def step(self, values: Array) -> Array:
        return np.heaviside(values, 0.0)

    def tanh(self, values: Array) -> Array:
        return np.tanh(values)

    def sigmoid(self, values: Array) -> Array:
        result = np.negative(values)
        np.exp(result, out=result)
        result += 1
        return np.reciprocal(result, out=result)

    def interpolate(self, gate: Array, old: Array, new: Array) -> Array:
        # Subtracting a saturated gate from 1 would lose all the digits of the difference.
        return self.sigmoid(gate) * old + self.sigmoid(-gate) * new

    def log_softmax(self, logits: Array) -> Array:
        result = logits - logits.max(axis=1, keepdims=True)
        result -= np.log(np.exp(result).sum(axis=1, keepdims=True))
        return result

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Wide:
        return Wide.from_numbers(numbers, scale)

    def exp(self, values: Array) -> Wide:
        return Wide.exp2(values * math.log2(math.e))

    def as_weights(self, values: Array) -> Wide:
        return Wide.of(values)

    def log_bounds(self, weights: Wide) -> LogBounds:
        logs = np.where(weights.mantissa < 0, -np.inf, weights.log())
        negative = weights.mantissa < 0
        return LogBounds(np.fmax(logs, -np.inf), np.fmin(logs, np.inf), negative if negative.any() else None)

    def float_bounds(self, weights: Wide) -> tuple[Floats, Floats]:
        values, lost = weights.floats(), weights.mantissa * TINY
        small = np.abs(values) < TINY
        lower = np.where(small, np.minimum(2 * lost, 0), values)
        return np.fmax(lower, -np.inf), np.fmin(np.where(small, np.maximum(2 * lost, 0), values), np.inf)

    def may_be_nonzero(self, weights: Wide) -> Mask:
        nonzero: Mask = weights.mantissa != 0
        return nonzero

    def zeros(self, count: int) -> Wide:
        return Wide.zeros(count)

    def concatenate(self, parts: Sequence[Wide]) -> Wide:
        return Wide.concatenate(parts)

    def sum_runs(self, weights: Wide, starts: Indices) -> Wide:
        return weights.sum_runs(starts)

    def star(self, matrix: ArcMatrix) -> Wide:
        """Right to the last bit or two, however near the series is to diverging."""
        from rnnwa.numeric.balls import rounded_star

        return rounded_star(matrix)

    def checked(self, weights: Wide, lengths: Indices | int, error: float | None = None) -> Wide:
        """One value for each weight of strings of some lengths, which is NaN if several runs disagree on it.

        With an absolute `error`, a value also passes if it is within that, or if it is 0 in every run.
        """
        return weights

    def estimates(self, weights: Wide) -> tuple[Floats, Floats]:
        """One plain double for each weight, and the absolute error that several runs show it to have."""
        values = weights.floats()
        return values, np.zeros(values.shape)


class Singles(Doubles):
    """Neurons are in single precision, as PyTorch has them. Weights are still `Wide`."""

    def lift(self, numbers: Numbers) -> Array:
        return (numbers.values if numbers.binary else numbers.floats).astype(np.float32, copy=False)

    def exp(self, values: Array) -> Wide:
        return super().exp(values.astype(np.float64))

    def as_weights(self, values: Array) -> Wide:
        return super().as_weights(values.astype(np.float64))


class Magnitudes(Doubles):
    """Every weight of an automaton is replaced by its absolute value, so that no paths cancel."""

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Wide:
        return abs(super().weights(numbers, scale))

    def star(self, matrix: ArcMatrix) -> Wide:
        return abs(super().star(matrix))
