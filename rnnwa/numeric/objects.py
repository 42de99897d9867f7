"""What the arithmetics that keep one Python object for each number have in common."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import Arithmetic, Array, Matrix, WeightArray
from rnnwa.numeric.numbers import Numbers, Objects, object_array


def each(function: Callable[[Any], Any], values: Objects) -> Objects:
    return object_array([function(value) for value in values.flat], values.shape)


class ObjectArithmetic(Arithmetic):
    """Neurons and weights are both NumPy object arrays. Products skip the zeros of a matrix."""

    zero: Any

    def matrix(self, numbers: Numbers) -> Matrix:
        outputs, inputs = np.nonzero(self.nonzero(numbers, "real"))
        fed, starts = np.unique(outputs, return_index=True)
        return len(numbers), fed, starts, inputs, self.lift(numbers[outputs, inputs])

    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        size, fed, starts, inputs, entries = matrix
        product = np.full((len(rows), size), self.zero, object)
        if len(entries):
            product[:, fed] = np.add.reduceat(rows[:, inputs] * entries, starts, axis=1)
        return product

    def zeros(self, count: int) -> WeightArray:
        return object_array([self.zero] * count)

    def concatenate(self, parts: Sequence[WeightArray]) -> WeightArray:
        return np.concatenate(parts)

    def sum_runs(self, weights: WeightArray, starts: Indices) -> WeightArray:
        return np.add.reduceat(weights, starts)
