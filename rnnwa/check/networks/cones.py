"""A cone that some steps of a piecewise linear map send into itself. Orbits and rays both rest on one.

The cone holds the states y · frame for which y[0] ≥ |y[1:]|, and V(y) = y[0]² - |y[1:]|² says how deep in it
a state is. Most ReLUs keep to one side on all of it. Each of the others, the unsettled ones, adds a variable.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from flint import arb_mat, fmpq_mat

from rnnwa.check.claims import InvalidCertificateError, require_room
from rnnwa.check.networks.circuits import Circuit
from rnnwa.check.networks.core import Core, Relu
from rnnwa.check.networks.fields import Data, read_float, read_floats, read_indices, read_list, require
from rnnwa.check.networks.matrices import inverse, is_positive_definite, times
from rnnwa.check.networks.outcomes import Request
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import Arithmetic, Array, Matrix
from rnnwa.numeric.balls import Balls, precisions, rationals
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.recurrent.model import Network, NetworkState, NetworkStepper

Map = Callable[[Array, Relu | None], Array]
"""A map with f(cx) = c f(x) for c ≥ 0, which takes its ReLU as `Core.step` does."""

_SLIVER = 2.0**-40
_PIECE = 256


@dataclass(frozen=True, eq=False)
class Cone:
    frame: Floats
    """(size, size)"""
    unsettled: Sequence[Sequence[int]]
    """For each step of a round, the ReLUs that may be on either side."""
    multipliers: object
    growth: float
    margin: float
    """A round takes y to a y' with V(y') ≥ growth² V(y) + margin |y'|²."""

    @staticmethod
    def read(data: Data) -> "Cone":
        rows = read_list(data.get("frame"), "frame")
        size = len(rows)
        frame = np.array([read_floats(row, "frame", size) for row in rows])
        steps = [
            read_indices(item, "unsettled", size) for item in read_list(data.get("unsettled"), "unsettled")
        ]
        growth, margin = read_float(data.get("growth"), "growth"), read_float(data.get("margin"), "margin")
        require(size and steps, "the frame or the round is empty")
        require(0 < margin <= 1, "the margin must be above 0 and at most 1")
        return Cone(frame, steps, data.get("multipliers"), growth, margin)

    def write(self) -> Data:
        return {
            "frame": self.frame.tolist(),
            "unsettled": [list(relus) for relus in self.unsettled],
            "multipliers": self.multipliers,
            "growth": float(self.growth),
            "margin": float(self.margin),
        }

    def lifted_frame(self, arithmetic: Arithmetic) -> Array:
        return arithmetic.lift(Numbers(self.frame))

    def arithmetic(self, bits: int = 0) -> Balls:
        """Balls widen with each product, so a long round needs more bits."""
        return Balls(bits + 128 + len(self.unsettled) * math.ceil(math.log2(2 * len(self.frame))))


class Round(Circuit):
    """A round from anywhere in the cone. The first variables are y, and each other lies within ±y[0]."""

    def __init__(
        self, step: Map, frame: Array, unsettled: Sequence[Sequence[int]], arithmetic: Arithmetic
    ) -> None:
        self.size = len(frame)
        super().__init__(arithmetic, self.size + sum(len(set(relus)) for relus in unsettled))
        self.coordinates = self.new_variables(self.size)
        self.note_nonnegative(self.coordinates[:, :1])
        self.states = [times(self.coordinates, frame)]
        """The forms of the state before each step, and after the last."""
        self.settled = [self.coordinates[:, :0]]
        """Forms that were taken to be at least 0."""
        for relus in unsettled:
            self._unsettled = np.array(relus, np.int64)
            self.states.append(step(self.states[-1], self._relu))

    def lowest(self, forms: Array) -> Array:
        """A bound from below on each form over the cone, as a multiple of y[0]."""
        across, others = forms[1 : self.size], forms[self.size :]
        length = np.sqrt(self.arithmetic.relu((across * across).sum(axis=0) + 0 * forms[0]))
        return forms[0] - length - np.abs(others).sum(axis=0)

    def _relu(self, inputs: Array) -> Array:
        unsure = np.isin(np.arange(inputs.shape[1]), self._unsettled)
        self._unsettled = self._unsettled - inputs.shape[1]  # the next layer's numbers go on from these
        on = (inputs[0] > 0).astype(np.int64)
        self.settled.append((inputs * (2 * on - 1))[:, ~unsure])
        outputs = inputs * on
        outputs[:, unsure] = self._between_lines(inputs[:, unsure])
        self.note_relu(outputs[:, unsure], inputs[:, unsure])
        return outputs

    def _between_lines(self, inputs: Array) -> Array:
        """From -below to above, relu(z) lies between its chord and the parallel line through 0."""
        below, above = (self.arithmetic.relu(-self.lowest(side)) + _SLIVER for side in (inputs, -inputs))
        slope = above / (above + below)
        height = self.coordinates[:, :1] + self.new_variables(inputs.shape[1])
        return inputs * slope + height * (slope * below / 2)


def check_round(cone: Cone, step: Map, balls: Balls) -> Round:
    """Prove that a round leads from the cone into the cone, with its growth and margin."""
    size = len(cone.frame)
    variables = size + sum(len(set(relus)) for relus in cone.unsettled)
    require_room(variables * (variables + size * len(cone.unsettled)), balls.bits)
    frame = cone.lifted_frame(balls)
    walk = Round(step, frame, cone.unsettled, balls)
    require(all((walk.lowest(forms) >= 0).all() for forms in walk.settled), "a neuron may change sides")
    now, later = walk.coordinates, times(walk.states[-1], inverse(frame))
    require(walk.lowest(later[:, :1])[0] > 0, "a round may turn the cone over")
    growth, margin = balls.lift(Numbers(np.array([cone.growth, cone.margin])))
    signs = np.array([1] + [-1] * (len(frame) - 1), object)
    gain = times(later * (signs - margin), later.T) - times(now * signs * growth * growth, now.T)
    floor = walk.nonnegative_form(cone.multipliers)
    require(is_positive_definite(gain - floor), "a round may lead out of the cone")
    return walk


def depth_of(state: Array, cone: Cone, balls: Balls) -> Array:
    """The root of V for a (1, size) state, which must lie inside the cone."""
    first, *others = times(state, inverse(cone.lifted_frame(balls)))[0]
    depth = first * first - sum(other * other for other in others)
    require(first > 0 and depth > 0, "the prefix does not end in the cone")
    return depth.sqrt()


class _LongBalls(Balls):
    """Holds a matrix as integers over one denominator. As a ball, even 0.1 would be as long as the state."""

    def matrix(self, numbers: Numbers) -> Matrix:
        numerators, denominator = fmpq_mat(rationals(numbers).T.tolist()).numer_denom()
        return arb_mat(numerators), denominator

    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        numerators, denominator = matrix
        return super().matmul(rows, numerators) / denominator


def run_prefix(network: Network, prefix: Indices, request: Request) -> tuple[Array, Array]:
    """The core's state after a prefix, and minus the log-probability of the symbols that are not given."""
    given, rest = request.split(prefix)
    for bits in islice(precisions(request.bits + 64 + len(prefix)), 5):  # each step may cost some bits
        with _LongBalls(bits) as balls:
            language = network.stepper(balls)
            middle = _sharp_run(language, language.start(), given, request)
            if middle and (end := _sharp_run(language, middle, rest, request)):
                cost = middle.weight[0].log() - end.weight[0].log()
                return Core(network, balls).state_of(end.memories), cost
    raise InvalidCertificateError("the state after the prefix could not be computed precisely enough")


def _sharp_run(
    language: NetworkStepper, state: NetworkState, word: Indices, request: Request
) -> NetworkState | None:
    """The state after the word, or None as soon as its balls are too wide."""
    for first in range(0, len(word), _PIECE):
        request.budget.check()
        state = language.run(state, word[first : first + _PIECE])
        if not all(value.rad() * 2**request.bits < 1 for value in state.memories[-1][0].flat):
            return None
    return state
