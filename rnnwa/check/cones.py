"""Orbit and ray: a few steps of a piecewise linear map send a second-order cone into itself.

The cone holds the states y · frame for which y[0] ≥ |y[1:]|, and V(y) = y[0]² - |y[1:]|² says how deep in it
a state is. Most ReLUs keep to one side on all of it. Each of the others, the unsettled ones, adds a variable.
The S-procedure proves that V grows in a round.

Cost: a run of the prefix in balls, and a product of ball matrices for each step of the round.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import islice

import numpy as np
from flint import arb, arb_mat, fmpq_mat

from rnnwa.check.claims import Claim, InvalidCertificateError, consistent, require, require_room
from rnnwa.check.core import Core, Leak, Relu, Request, inverse, is_positive_definite, times
from rnnwa.check.fields import Data, read_float, read_floats, read_indices, read_list, read_word
from rnnwa.check.quadratic import Constraints
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import Arithmetic, Array, Matrix
from rnnwa.numeric.balls import Balls, Enclosure, rationals
from rnnwa.numeric.cells import Memory, cell_function
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.precision import ball_rungs
from rnnwa.spec.records import NetworkSpec

Map = Callable[[Array, Relu | None], Array]
"""A map with f(cx) = c f(x) for c ≥ 0, which takes its ReLU as `Core.step` does."""

_SLIVER = 2.0**-40
"""What the range of an unsettled ReLU is widened by, so that its chord has a slope. Any amount is sound."""
_PIECE = 256
"""The steps between two looks at the width of the state's balls."""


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
        require(size and steps, "`frame` or `unsettled` is empty")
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


class Round(Constraints):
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
    require(
        all((walk.lowest(forms) >= 0).all() for forms in walk.settled), "a pre-activation may change sign"
    )
    now, later = walk.coordinates, times(walk.states[-1], inverse(frame))
    require(walk.lowest(later[:, :1])[0] > 0, "a round may map the cone to its negative")
    growth, margin = balls.lift(Numbers(np.array([cone.growth, cone.margin])))
    signs = np.array([1] + [-1] * (len(frame) - 1), object)
    gain = times(later * (signs - margin), later.T) - times(now * signs * growth * growth, now.T)
    floor = walk.nonnegative_form(cone.multipliers)
    require(is_positive_definite(gain - floor), "the cone is not proved invariant")
    return walk


def depth_of(state: Array, cone: Cone, balls: Balls) -> Array:
    """The root of V for a (1, size) state, which must lie inside the cone."""
    first, *others = times(state, inverse(cone.lifted_frame(balls)))[0]
    depth = first * first - sum(other * other for other in others)
    require(first > 0 and depth > 0, "the prefix does not end in the cone")
    return depth.sqrt()


class _LongBalls(Balls):
    """A matrix is held as integers over one denominator, as a ball for 0.1 would be as long as the state."""

    def matrix(self, numbers: Numbers) -> Matrix:
        numerators, denominator = fmpq_mat(rationals(numbers).T.tolist()).numer_denom()
        return arb_mat(numerators), denominator

    def matmul(self, rows: Array, matrix: Matrix) -> Array:
        numerators, denominator = matrix
        return super().matmul(rows, numerators) / denominator


class _ForwardPass:
    """The network as docs/specs.md defines it, one symbol at a time."""

    def __init__(self, spec: NetworkSpec, balls: Balls) -> None:
        self._spec, self._balls = spec, balls
        self._lift, self._matrix, self._first_input = (
            cache(balls.lift),
            cache(balls.matrix),
            cache(self._embed),
        )

    def start(self) -> list[Memory]:
        """Each layer's memory after the start marker."""
        initial = [self._lift(layer.initial).reshape(-1, 1, layer.units) for layer in self._spec.layers]
        return self.step([tuple(parts) for parts in initial], len(self._spec.alphabet))

    def step(self, memories: list[Memory], symbol: int) -> list[Memory]:
        following: list[Memory] = []
        for layer, memory in zip(self._spec.layers, memories, strict=True):
            below = following[-1][0] if following else None
            inputs = (
                self._first_input(symbol) if below is None else self._affine(below, layer.input, layer.bias)
            )
            recurrent = self._affine(memory[0], layer.weights, layer.recurrent_bias)
            cell = cell_function(layer.cell, layer.activation, self._lift(layer.slope))
            following.append(cell(self._balls, inputs, recurrent, memory))
        return following

    def cost(self, outputs: list[Array], symbols: Indices) -> Enclosure:
        """Minus the log-probability of some symbols, each after its own output of the last layer."""
        if not outputs:
            return 0
        logits = self._affine(np.concatenate(outputs), self._spec.prediction, self._spec.prediction_bias)
        return -self._balls.log_softmax(logits)[np.arange(len(symbols)), symbols].sum()

    def _affine(self, rows: Array, matrix: Numbers, bias: Numbers) -> Array:
        product = self._balls.matmul(rows, self._matrix(matrix))
        return product + self._lift(bias) if bias.signs.any() else product

    def _embed(self, symbol: int) -> Array:
        first, embedding = self._spec.layers[0], self._spec.embedding
        if embedding is None:
            return self._balls.lift(first.input[None, :, symbol]) + self._lift(first.bias)
        return self._affine(self._balls.lift(embedding[None, symbol]), first.input, first.bias)


def _run_prefix(spec: NetworkSpec, prefix: Indices, free: int, request: Request) -> tuple[Array, Enclosure]:
    """The core's state after a prefix, and minus the log-probability of all but its first `free` symbols."""
    for rung in islice(ball_rungs(first=request.bits + 64 + len(prefix)), 5):  # each step may cost some bits
        with _LongBalls(rung.bits) as balls:
            network = _ForwardPass(spec, balls)
            memories, cost = network.start(), arb(0)
            for first in range(0, len(prefix), _PIECE):
                piece, outputs = prefix[first : first + _PIECE], []
                for symbol in piece.tolist():
                    request.budget.spend(balls.bits * sum(layer.weights.size for layer in spec.layers) / 32)
                    outputs.append(memories[-1][0])
                    memories = network.step(memories, symbol)
                cost += network.cost(outputs[max(free - first, 0) :], piece[max(free - first, 0) :])
                if not all(value.rad() * 2**request.bits < 1 for value in memories[-1][0].flat):
                    break
            else:
                return Core(spec, balls).state_of(tuple(memories)), cost
    raise InvalidCertificateError("the state after the prefix could not be computed precisely enough")


def step_with_input(core: Core) -> Map:
    def step(states: Array, relu: Relu | None) -> Array:
        one = states[:, -1:]
        return np.concatenate([core.step(states[:, :-1], one * core.inputs[0], relu), one], axis=1)

    return step


def check_orbit(spec: NetworkSpec, data: Data, request: Request) -> Claim:
    """The one run of a network with one symbol enters a bounded set that a round maps into itself.

    One more coordinate, always 1, turns the input into a weight. The set is then a slice of a cone, which is
    an ellipsoid. Every layer must be piecewise linear.

    Proves: consistent.
    """
    require(len(spec.alphabet) == 1, "an orbit needs a network with one symbol")
    prefix = read_word(data.get("prefix"), "prefix", len(spec.alphabet))
    cone = Cone.read(data)
    with cone.arithmetic() as balls:
        core = Core(spec, balls)
        require(core.whole, "a layer is not piecewise linear")
        require(len(cone.frame) == core.size + 1, "`frame` has the wrong size for the network")
        walk = check_round(cone, step_with_input(core), balls)
        require(walk.lowest(walk.states[0][:, -1:])[0] > 0, "the slice of the cone is not bounded")
        state, _ = _run_prefix(spec, prefix, len(prefix), request)
        depth_of(np.append(state, [[core.number(1)]], axis=1), cone, balls)
    return consistent(
        f"After {len(prefix):,} steps the state is in an ellipsoid, to which it returns with period "
        f"{len(cone.unsettled):,}, so the state is bounded."
    )


def step_without_input(core: Core) -> Map:
    return lambda states, relu: core.step(states, relu=relu)


def check_ray(spec: NetworkSpec, data: Data, request: Request) -> Claim | Leak:
    """The map h expands a cone, and a prefix ends so deep in it that the state explodes whatever follows.

    Proves: inconsistent, if at every step of a round some symbol's gap is positive on the cone. With one
    symbol: consistent, if at some step its gap is not.
    """
    prefix = read_word(data.get("prefix"), "prefix", len(spec.alphabet))
    cone = Cone.read(data)
    require(cone.growth > 1, "the growth must be above 1")
    with cone.arithmetic(request.bits) as balls:
        core = Core(spec, balls)
        require(len(cone.frame) == core.size, "`frame` has the wrong size for the network")
        walk = check_round(cone, step_without_input(core), balls)
        state, cost = _run_prefix(spec, prefix, len(request.split(prefix)[0]), request)
        depth, drifts = depth_of(state, cone, balls), drifts_of(core, len(cone.unsettled))
        require(depth > needed_depth(cone, core, drifts), "the inputs may push the state out of the cone")
        gaps = [core.gaps(forms) for forms in walk.states[:-1]]
        if len(spec.alphabet) == 1 and any(walk.lowest(-forms)[0] >= 0 for forms in gaps):
            return consistent(
                "The state grows exponentially, but at regular intervals the probability of stopping is "
                "above a fixed positive bound."
            )
        stopping: Enclosure = sum(
            _stopping(walk.lowest(forms) * depth, drift, cone, core)
            for forms, drift in zip(gaps, drifts[:-1], strict=True)
        )
        require(stopping < 1, "the bound on the probability of stopping is not below 1")
        reason = (
            "After the prefix the state grows exponentially, whatever symbols follow, and the probability "
            "of stopping falls so fast that some runs never end."
        )
        return Leak(prefix, None, cost, cost - (-stopping).log1p(), reason)


def drifts_of(core: Core, steps: int) -> list[Array]:
    """How far inputs can move each neuron from where h takes it: at first, and after each step."""
    lift, drifts = core.arithmetic.lift, [0 * core.spread]
    reach = np.abs(core.inputs[:-1]).sum(axis=0) + core.spread
    sizes = [(np.abs(lift(layer.spec.weights)), np.abs(lift(layer.spec.input))) for layer in core.layers]
    for _ in range(steps):
        parts: list[Array] = []
        for layer, (weights, feed) in zip(core.layers, sizes, strict=True):
            drift = (
                weights @ drifts[-1][layer.place] + reach[layer.place] + (feed @ parts[-1] if parts else 0)
            )
            parts.append(drift * core.number(max(abs(layer.slope), Fraction(1))))
        drifts.append(np.concatenate(parts))
    return drifts


def needed_depth(cone: Cone, core: Core, drifts: list[Array]) -> Array:
    """From this depth on, the margin makes up for the drift of a round."""
    to_cone = inverse(cone.lifted_frame(core.arithmetic))
    return 3 * times(drifts[-1][None], np.abs(to_cone)).sum() / cone.margin


def _stopping(leads: Array, drift: Array, cone: Cone, core: Core) -> Array:
    """A bound on the probability of stopping at one step of any round, from the least gaps in the first."""
    symbol = max(range(len(leads)), key=lambda number: leads[number].mid())
    require(leads[symbol] > 0, "no symbol is proved likelier than stopping on the cone")
    row, stop_row = core.arithmetic.lift(core.spec.prediction[[symbol, -1]])
    slack = np.abs(row - stop_row) @ drift[core.layers[-1].place] - core.gap_bias[symbol]
    return (slack - leads[symbol]).exp() / -(leads[symbol] * (1 - arb(cone.growth))).expm1()
