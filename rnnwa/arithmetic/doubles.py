"""Double precision: quick, and right for most models, but it proves nothing by itself."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from rnnwa.arithmetic.base import ArcMatrix, Arithmetic, Array, Matrix
from rnnwa.arithmetic.numbers import Floats, Numbers, Scale
from rnnwa.arithmetic.wide import Wide
from rnnwa.indices import Indices, Mask


class Doubles(Arithmetic):
    """Neurons are float arrays and weights are `Wide`. Overflow ends in NaN, never in a wrong number.

    Run it in a `with` statement, or under `np.errstate(all="ignore")`.
    """

    def __enter__(self) -> Self:
        self._outer_errors = np.seterr(all="ignore")
        return self

    def __exit__(self, *_: object) -> None:
        np.seterr(**self._outer_errors)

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

    def as_weights(self, values: Array) -> Wide:
        return Wide.of(values)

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


class Twinned(Doubles):
    """A network and its shaken twins in step. Every array has one more axis, the last, for the twins.

    The network itself comes first on that axis. In memory the twins lie apart, as products need them.
    """

    def __init__(self, directions: Sequence[int]) -> None:
        self._twins = [Doubles(), *map(Shaken, directions)]

    def lift(self, numbers: Numbers) -> Array:
        return np.moveaxis(np.stack([twin.lift(numbers) for twin in self._twins], -2), -2, -1)

    def matrix(self, numbers: Numbers) -> Matrix:
        return np.stack([twin.matrix(numbers) for twin in self._twins])

    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        return (np.ascontiguousarray(rows.transpose(2, 0, 1)) @ matrix).transpose(1, 2, 0)

    def sigmoid(self, values: Array) -> Array:
        result = super().sigmoid(values)
        result[..., 1:] += 2.0**-900  # stands for underflow, as in `Shaken.lift`
        return result

    def step(self, values: Array) -> Array:
        # Any doubt counts: several steps may have to flip together before a twin's result changes.
        steps = super().step(values)
        return np.where(steps == steps[..., :1], steps, np.nan)

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Wide:
        return super().weights(numbers, scale)[..., None][..., [0] * len(self._twins)]

    def zeros(self, count: int) -> Wide:
        return Wide.zeros((count, len(self._twins)))
