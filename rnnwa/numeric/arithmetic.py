"""What a model needs of a kind of number. Each model is written once, against this interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from rnnwa.indices import Indices, Mask
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers, Objects, Scale, object_array, zero_weights

Array: TypeAlias = Any
"""Values of neurons. They can be indexed and have `+ - *`, with NumPy's broadcasting."""

WeightArray: TypeAlias = Any
"""Weights of strings or paths, of any size. They can be indexed and assigned to, and have `+` and `*`."""

Matrix: TypeAlias = Any
"""A matrix in whatever form makes `matmul` quick."""


@dataclass(frozen=True)
class ArcMatrix:
    """A square matrix as a list of entries. Those in the same place add up."""

    size: int
    rows: Indices
    columns: Indices
    numbers: Numbers
    scale: Scale

    def identity_minus(self, weights: WeightArray) -> list[list[Any]]:
        """The rows of I - M, where the entries of M have the given values, which are objects."""
        matrix = np.identity(self.size, object)
        np.subtract.at(matrix, (self.rows, self.columns), weights)
        rows: list[list[Any]] = matrix.tolist()
        return rows


class Arithmetic(ABC):
    """Compute inside `with arithmetic:`, which sets up whatever global state the numbers need."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    # Neurons

    @abstractmethod
    def lift(self, numbers: Numbers) -> Array: ...

    @abstractmethod
    def matrix(self, numbers: Numbers) -> Matrix:
        """Prepare an (outputs, inputs) matrix for `matmul`."""

    @abstractmethod
    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        """The matrix applied to each row: (batch, inputs) to (batch, outputs)."""

    @abstractmethod
    def relu(self, values: Array) -> Array: ...

    @abstractmethod
    def step(self, values: Array) -> Array:
        """1 where a value is above 0, and otherwise 0."""

    @abstractmethod
    def tanh(self, values: Array) -> Array: ...

    @abstractmethod
    def sigmoid(self, values: Array) -> Array: ...

    def interpolate(self, gate: Array, old: Array, new: Array) -> Array:
        """z * old + (1 - z) * new, where z = sigmoid(gate). Certificates of GRUs rest on this formula."""
        return new + self.sigmoid(gate) * (old - new)

    @abstractmethod
    def log_softmax(self, logits: Array) -> Array:
        """Log-probabilities, row by row."""

    def split(self, values: Array, parts: int) -> list[Array]:
        """The columns, in equal parts."""
        width = values.shape[1] // parts
        return [values[:, part * width : (part + 1) * width] for part in range(parts)]

    def stack(self, arrays: Sequence[Array]) -> Array:
        """Arrays of rows, one below another."""
        return np.concatenate(arrays)

    # Weights

    @abstractmethod
    def weights(self, numbers: Numbers, scale: Scale = "real") -> WeightArray: ...

    @abstractmethod
    def exp(self, values: Array) -> WeightArray: ...

    @abstractmethod
    def zeros(self, count: int) -> WeightArray: ...

    @abstractmethod
    def concatenate(self, parts: Sequence[WeightArray]) -> WeightArray: ...

    @abstractmethod
    def sum_runs(self, weights: WeightArray, starts: Indices) -> WeightArray:
        """The sum of each run of a vector, from one of the increasing `starts` up to the next."""

    @abstractmethod
    def star(self, matrix: ArcMatrix) -> WeightArray:
        """I + M + M² + ..., row by row, for a strongly connected M."""

    def log_bounds(self, weights: WeightArray) -> LogBounds:
        """Bounds on the logarithms of weights. They are proved, except that doubles count as they stand."""
        raise TypeError("formulas have no numerical bounds")

    def float_bounds(self, weights: WeightArray) -> tuple[Floats, Floats]:
        """Bounds on the weights themselves, signs included. Both are 0 only for a weight of exactly 0."""
        raise TypeError("formulas have no numerical bounds")

    def probabilities(self, logs: Array) -> WeightArray:
        """`exp` of values that are known to be at most 0."""
        return self.exp(logs)

    def as_weights(self, values: Array) -> WeightArray:
        return values

    def may_be_nonzero(self, weights: WeightArray) -> Mask:
        return ~np.asarray(weights == 0, bool)

    def nonzero(self, numbers: Numbers, scale: Scale) -> Mask:
        """Which weights may differ from 0."""
        return ~zero_weights(numbers, scale)


class Quiet(Arithmetic):
    """An arithmetic on NumPy's floats. Its `with` statement silences their warnings, and may be nested."""

    _outer_errors: tuple[Any, ...] = ()

    def __enter__(self) -> Self:
        self._outer_errors = (*self._outer_errors, np.seterr(all="ignore"))
        return self

    def __exit__(self, *_: object) -> None:
        np.seterr(**self._outer_errors[-1])
        self._outer_errors = self._outer_errors[:-1]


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
