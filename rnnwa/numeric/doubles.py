"""Floating-point arithmetics, which are quick and right for most models but prove nothing by themselves.

The perturbed ones enlarge rounding errors, to show how far rounding can move a result. If errors `GAIN` times
as large as those of doubles move a result by d, then rounding has moved it by about d / `GAIN`. This is an
estimate and no proof. Source: Parker, Monte Carlo Arithmetic (1997).
"""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from rnnwa.indices import Indices, Mask
from rnnwa.numeric.arithmetic import ArcMatrix, Array, Matrix, Quiet
from rnnwa.numeric.blas import product
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers, Scale
from rnnwa.numeric.rounding import SINGLE_UNIT, TINY, UNIT
from rnnwa.numeric.wide import Wide

TOLERANCE = 1e-11
"""The relative error that is let through. It grows with a logarithm past ±100, or a length past 1,000."""

_NOISE_ROWS = 61
"""Activations take their noise in turn from a table of this many rows. A prime shifts it at every step."""

_FLAT_SOFTMAX = -20
"""Below this log-probability, a logit can fall any distance and barely change the other probabilities."""

_UNDERFLOW = 2.0**-850
"""A number this small is perturbed too, as it may have underflowed, and a network can enlarge it again."""


class Doubles(Quiet):
    """Neurons are float arrays and weights are `Wide`. Overflow ends in NaN, never in a wrong number."""

    def lift(self, numbers: Numbers) -> Array:
        if numbers.binary:  # `floats` would keep a second copy of a large matrix
            return numbers.values.astype(np.float64)
        return np.where(numbers.out_of_range, np.nan, numbers.floats)

    def matrix(self, numbers: Numbers) -> Matrix:
        """A large matrix is not copied again just to be transposed."""
        matrix = self.lift(numbers).T
        return matrix if matrix.size > 2**19 else np.ascontiguousarray(matrix)

    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        return product(rows, matrix)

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
        return np.divide(1, result, out=result)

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
        """The sum is right to the last bit or two, however near the series is to diverging."""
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


def _noise(first: int, shape: tuple[int, ...]) -> Floats:
    """Values in [-1, 1) that are the same in every process and unrelated to any model."""
    counter = np.arange(first + 1.0, first + 1 + math.prod(shape))
    noise: Floats = np.sin(counter) * 43758.5453 % 2 - 1
    return noise.reshape(shape)


class Perturbed(Doubles):
    """Doubles on a model whose every number is moved by up to `GAIN` roundings.

    Different seeds move the numbers independently. The two directions of one seed move them opposite ways.
    """

    GAIN = 2**16

    def __init__(self, seed: int, direction: int = 1) -> None:
        self._size, self._drawn = direction * self.GAIN * UNIT, seed * 2**32

    def noise(self, shape: tuple[int, ...]) -> Floats:
        """Fresh relative errors."""
        first, self._drawn = self._drawn, self._drawn + math.prod(shape)
        return _noise(first, shape) * self._size

    def lift(self, numbers: Numbers) -> Array:
        values = super().lift(numbers)
        return values + (np.abs(values) + _UNDERFLOW) * self.noise(numbers.shape)

    def matrix(self, numbers: Numbers) -> Matrix:
        return np.ascontiguousarray((super().lift(numbers) * (1 + self.noise(numbers.shape))).T)

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Wide:
        return super().weights(numbers, scale) * Wide.of(1 + self.noise(numbers.shape))

    def star(self, matrix: ArcMatrix) -> Wide:
        return super().star(matrix) * Wide.of(1 + self.noise((matrix.size**2,)))


_ERROR_PER_DEVIATION = 4 / Perturbed.GAIN
"""The factor 4 allows for a perturbation that happens to be small where it matters."""


def allowed_error(values: Wide, lengths: Indices | int) -> Floats:
    """The relative error that is let through in the weights of strings of some lengths."""
    allowed: Floats = TOLERANCE * np.maximum(np.abs(values.log()) / 100, np.maximum(lengths, 1000) / 1000)
    return allowed


def agrees(values: Wide, perturbed: Wide, lengths: Indices | int) -> Mask:
    """Where a perturbed run is so close that the error is within the tolerance. A 0 never passes."""
    ratio = perturbed / values
    close = np.abs(ratio.log()) * _ERROR_PER_DEVIATION <= allowed_error(values, lengths)
    passed: Mask = close & (ratio.mantissa > 0) & (values.mantissa != 0)
    return passed


def _moved(values: Array, least: float) -> Mask:
    """Where some run is further from the first than `least`, and than half the size of the first."""
    own = values[..., 0]
    distance = np.maximum(values.max(axis=-1) - own, own - values.min(axis=-1))
    moved: Mask = distance > np.maximum(np.abs(own) / 2, least)
    return moved


def _unless_moved(values: Array, least: float) -> Array:
    moved = _moved(values, least)
    return np.where(moved[..., None], np.nan, values) if moved.any() else values


class PerturbedRuns(Doubles):
    """A network's own run and three perturbed runs, along one more axis of every array: the last.

    Two runs are perturbed opposite ways, so that one of them crosses any kink or step that the network sits
    on. The third is independent, in case their perturbations happen to cancel. Activations are perturbed at
    every step, since a saturated one ignores the perturbation of its argument.

    After a kink, as in |x|, all three runs can move the same way, and a flat part of the next function would
    then hide the error. So a step, a sigmoid, a tanh or a softmax gives NaN if its argument has moved far
    enough to have left the flat part in the other direction, and a ReLU makes that move in the last run.
    """

    def __init__(self) -> None:
        self._perturbed = [Perturbed(0), Perturbed(0, -1), Perturbed(1)]
        self._runs = [Doubles(), *self._perturbed]
        self._factors: dict[int, Iterator[Floats]] = {}
        self._underflows = np.array([0, 1, -1, 1]) * _UNDERFLOW

    def lift(self, numbers: Numbers) -> Array:
        # In memory the runs lie apart, as matrix products need them.
        return np.moveaxis(np.stack([run.lift(numbers) for run in self._runs], -2), -2, -1)

    def matrix(self, numbers: Numbers) -> Matrix:
        return np.stack([run.matrix(numbers) for run in self._runs])

    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        return (np.ascontiguousarray(rows.transpose(2, 0, 1)) @ matrix).transpose(1, 2, 0)

    def relu(self, values: Array) -> Array:
        own, result = values[..., 0], super().relu(values)
        lowest = values.min(axis=-1)
        if (near := lowest < -2 * np.abs(own)).any():
            mirrored = 2 * own - lowest
            hidden = near & (own <= 0) & (4 * result.max(axis=-1) < mirrored)
            np.copyto(result[..., -1], mirrored, where=hidden)
        return result

    def tanh(self, values: Array) -> Array:
        return self._perturb(super().tanh(_unless_moved(values, 1)))

    def sigmoid(self, values: Array) -> Array:
        result = self._perturb(super().sigmoid(_unless_moved(values, 1)))
        result += self._underflows
        return result

    def step(self, values: Array) -> Array:
        # Any doubt counts: several steps may have to flip together before a run's result changes.
        return super().step(_unless_moved(values, 0))

    def log_softmax(self, logits: Array) -> Array:
        result = super().log_softmax(logits)
        if not result.min(initial=0) >= _FLAT_SOFTMAX:  # one doubtful logit spoils its whole row
            np.copyto(result, np.nan, where=_moved(result, 1)[..., None].any(axis=1, keepdims=True))
        return result

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Wide:
        return super().weights(numbers, scale)[..., None][..., [0] * len(self._runs)]

    def zeros(self, count: int) -> Wide:
        return Wide.zeros((count, len(self._runs)))

    def checked(self, weights: Wide, lengths: Indices | int, error: float | None = None) -> Wide:
        passed = agrees(weights[..., :1], weights[..., 1:], np.asarray(lengths)[..., None]).all(axis=-1)
        if error is not None:
            passed |= (self.estimates(weights)[1] < error) | (weights.mantissa == 0).all(axis=-1)
        return Wide(np.where(passed, weights.mantissa[..., 0], np.nan), weights.exponent[..., 0].copy())

    def estimates(self, weights: Wide) -> tuple[Floats, Floats]:
        runs = weights.floats()
        return runs[..., 0].copy(), np.abs(runs - runs[..., :1]).max(axis=-1) * _ERROR_PER_DEVIATION

    def _perturb(self, values: Array) -> Array:
        if (units := values.shape[1]) not in self._factors:
            shape = (_NOISE_ROWS, units)
            noise = np.stack([np.zeros(shape), *(run.noise(shape) for run in self._perturbed)], 1)
            self._factors[units] = cycle(1 + noise.transpose(0, 2, 1))
        values *= next(self._factors[units])
        return values


class LongPerturbedRuns(PerturbedRuns):
    """The same in long doubles, which on most machines hold a state that has exploded up to 1e4932.

    A probability below exp(-1e300) is raised to that, so only its absolute error is small.
    """

    def lift(self, numbers: Numbers) -> Array:
        return super().lift(numbers).astype(np.longdouble)

    def matrix(self, numbers: Numbers) -> Matrix:
        return super().matrix(numbers).astype(np.longdouble)

    def exp(self, values: Array) -> Wide:
        return super().exp(np.where(np.isfinite(values), values.clip(-1e300), np.nan).astype(np.float64))


class PerturbedSingles(Singles):
    """Single precision in which every sigmoid and tanh is moved by 2 to 4 roundings of 1, up or down.

    Without that, this run and one in doubles could lose the same small difference and still agree.
    """

    GAIN = SINGLE_UNIT / UNIT

    def __init__(self) -> None:
        self._shifts: dict[int, Iterator[Array]] = {}

    def tanh(self, values: Array) -> Array:
        return self._perturb(super().tanh(values))

    def sigmoid(self, values: Array) -> Array:
        return self._perturb(super().sigmoid(values))

    def _perturb(self, values: Array) -> Array:
        if (units := values.shape[1]) not in self._shifts:
            noise = _noise(0, (_NOISE_ROWS, units))
            self._shifts[units] = cycle(
                ((noise + np.copysign(1, noise)) * 2 * SINGLE_UNIT).astype(np.float32)
            )
        values += next(self._shifts[units])
        return values
