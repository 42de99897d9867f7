"""Intervals that may be wide, and that carry their derivatives. They rest on what `intervals` rests on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.numeric.arithmetic import Matrix
from rnnwa.numeric.intervals import Interval, Intervals
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.rounding import LIBRARY_ULPS, SINGLE_UNIT, UNIT

_FUNCTION_ERROR = (4 * LIBRARY_ULPS + 4) * UNIT
"""The absolute error of tanh and the sigmoid."""


def between(lower: Floats, upper: Floats, slack: float = 0) -> Interval:
    """An interval that reaches at least `slack` beyond both ends."""
    middle = lower / 2 + upper / 2
    return Interval.rounded(middle, np.maximum(upper - middle, middle - lower) + slack)


def point(values: Floats) -> Interval:
    return Interval(values, np.zeros(values.shape))


class Boxes(Intervals):
    """Rising functions are taken at the two ends, which is tight however wide the interval is."""

    def relu(self, values: Interval) -> Interval:
        lower, upper = values.ends()
        return between(np.maximum(lower, 0), np.maximum(upper, 0))

    def step(self, values: Interval) -> Interval:
        lower, upper = values.ends()
        return between(np.heaviside(lower, 0), np.heaviside(upper, 0))

    def tanh(self, values: Interval) -> Interval:
        lower, upper = values.ends()
        return between(np.tanh(lower), np.tanh(upper), _FUNCTION_ERROR)

    def sigmoid(self, values: Interval) -> Interval:
        lower, upper = values.ends()
        return between(1 / (1 + np.exp(-lower)), 1 / (1 + np.exp(-upper)), _FUNCTION_ERROR)

    def reciprocal(self, values: Interval) -> Interval:
        lower, upper = values.ends()
        lower = np.where((lower > 0) | (upper < 0), lower, np.nan)
        return between(np.nextafter(1 / upper, -np.inf), np.nextafter(1 / lower, np.inf))

    def matrix_between(self, lower: Floats, upper: Floats) -> Matrix:
        """For `matmul`: any (inputs, outputs) matrix within some bounds that are close together."""
        entries = between(lower, upper)
        sizes = np.maximum(np.abs(lower), np.abs(upper)) * (1 + 16 * SINGLE_UNIT)
        width = (entries.radius / np.where(sizes > 0, sizes, 1)).max(initial=0)
        return entries.middle, sizes, (len(lower) + 2) * 2 * UNIT + 2 * width

    def join(self, parts: list[Interval]) -> Interval:
        """The columns of some arrays, side by side: the converse of `split`."""
        middle = np.concatenate([part.middle for part in parts], axis=1)
        return Interval(middle, np.concatenate([part.radius for part in parts], axis=1))


@dataclass(frozen=True, eq=False)
class Sloped:
    """Values over a set of points, and their derivatives there along some directions."""

    values: Interval
    """(1, width); constants may have other shapes."""
    slopes: Interval
    """(directions, width), or any shape that broadcasts to that."""

    @staticmethod
    def constant(values: Interval) -> "Sloped":
        return Sloped(values, point(np.zeros((1, values.shape[-1]))))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, index: Any) -> "Sloped":
        """Some columns, or else a row, which has the slopes of the whole."""
        return Sloped(self.values[index], self.slopes[index] if isinstance(index, tuple) else self.slopes)

    def __add__(self, other: "Sloped") -> "Sloped":
        return Sloped(self.values + other.values, self.slopes + other.slopes)

    def __sub__(self, other: "Sloped") -> "Sloped":
        return Sloped(self.values - other.values, self.slopes - other.slopes)

    def __mul__(self, other: "Sloped") -> "Sloped":
        return Sloped(self.values * other.values, self.slopes * other.values + other.slopes * self.values)


class Slopes(Boxes):
    """The chain rule on `Sloped` arrays. At a kink the slope is an interval, and at a jump it is unknown."""

    _boxes = Boxes()

    def lift(self, numbers: Numbers) -> Any:
        return Sloped.constant(self._boxes.lift(numbers))

    def matrix(self, numbers: Numbers) -> Matrix:
        return self._boxes.matrix(numbers)

    def matmul(self, rows: Any, matrix: Matrix) -> Any:
        return Sloped(self._boxes.matmul(rows.values, matrix), self._boxes.matmul(rows.slopes, matrix))

    def relu(self, values: Any) -> Any:
        return Sloped(self._boxes.relu(values.values), values.slopes * self._boxes.step(values.values))

    def step(self, values: Any) -> Any:
        lower, upper = values.values.ends()
        slope = np.where((lower > 0) | (upper <= 0), 0, np.nan)
        return Sloped(self._boxes.step(values.values), values.slopes * point(slope))

    def tanh(self, values: Any) -> Any:
        result = self._boxes.tanh(values.values)
        return Sloped(result, values.slopes * (point(np.ones(1)) - result * result))

    def sigmoid(self, values: Any) -> Any:
        result = self._boxes.sigmoid(values.values)
        return Sloped(result, values.slopes * (result - result * result))

    def reciprocal(self, values: Any) -> Any:
        result = self._boxes.reciprocal(values.values)
        return Sloped(result, values.slopes * (point(np.zeros(1)) - result * result))

    def join(self, parts: list[Any]) -> Any:
        values = self._boxes.join([part.values for part in parts])
        return Sloped(values, self._boxes.join([part.slopes for part in parts]))
