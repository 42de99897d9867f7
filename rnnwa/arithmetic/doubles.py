"""Double precision: quick, and right for most models, but it proves nothing by itself."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rnnwa.arithmetic.base import ArcMatrix, Arithmetic, Array, Matrix
from rnnwa.arithmetic.numbers import Floats, Numbers, Scale
from rnnwa.arithmetic.wide import Wide


class Doubles(Arithmetic):
    """Neurons are float arrays and weights are `Wide`. Overflow ends in NaN, never in a wrong number.

    Run it under `np.errstate(all="ignore")`.
    """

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

    def log_softmax(self, logits: Array) -> Array:
        result = logits - logits.max(axis=1, keepdims=True)
        result -= np.log(np.exp(result).sum(axis=1, keepdims=True))
        return result

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Wide:
        return Wide.from_numbers(numbers, scale)

    def exp(self, values: Array) -> Wide:
        return Wide.exp2(values * math.log2(math.e))

    def zeros(self, count: int) -> Wide:
        return Wide.zeros(count)

    def concatenate(self, parts: Sequence[Wide]) -> Wide:
        return Wide.concatenate(parts)

    def sum_runs(self, weights: Wide, starts: NDArray[np.int64]) -> Wide:
        return weights.sum_runs(starts)

    def star(self, matrix: ArcMatrix) -> Wide:
        """Right to the last bit or two, however near the series is to diverging."""
        from rnnwa.arithmetic.balls import nearest_weight, star

        return Wide.from_weights([nearest_weight(entry) for entry in star(matrix, 64)])


class Shaken(Doubles):
    """Doubles on a model whose every number is moved a little, as `GAIN` roundings would move it.

    If that hardly changes a result, rounding has not changed it either. The two directions move each
    number opposite ways, so one of them crosses any kink or step that the model sits on.
    """

    GAIN = 512

    def __init__(self, direction: int) -> None:
        self._size = direction * self.GAIN * 2.0**-53
        self._drawn = 0

    def _noise(self, shape: tuple[int, ...]) -> Floats:
        """Values in (-1, 1) times the size of a move: the same in every run, and unrelated to any model."""
        counter = np.arange(self._drawn, self._drawn + math.prod(shape)) + 1.0
        self._drawn += len(counter)
        noise: Floats = (np.sin(counter) * 43758.5453 % 2 - 1) * self._size
        return noise.reshape(shape)

    def lift(self, numbers: Numbers) -> Array:
        # The tiny term stands for underflow, which a network may later blow up again.
        values = super().lift(numbers)
        return values + (np.abs(values) + 2.0**-850) * self._noise(numbers.shape)

    def matrix(self, numbers: Numbers) -> Matrix:
        return np.ascontiguousarray((super().lift(numbers) * (1 + self._noise(numbers.shape))).T)

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Wide:
        return super().weights(numbers, scale) * Wide.of(1 + self._noise(numbers.shape))

    def star(self, matrix: ArcMatrix) -> Wide:
        return super().star(matrix) * Wide.of(1 + self._noise((matrix.size**2,)))
