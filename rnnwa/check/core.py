"""What the checkers of networks share: the core, its exact runs, matrix products and the form of a leak.

The *core* of a network is its top layers, as far down as they are piecewise linear. Whatever feeds the core
is bounded, so a step is h(s) plus a bounded error, where h is the step with no input and no bias. Every
activation in the core is `slope * z + (1 - slope) * relu(z)`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import groupby, takewhile
from typing import Self

import numpy as np
from flint import arb_mat, fmpq, fmpq_mat

from rnnwa.budget import Budget
from rnnwa.check.claims import require, require_room
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import Arithmetic, Array, Matrix
from rnnwa.numeric.balls import Balls, Enclosure
from rnnwa.numeric.cells import Memory
from rnnwa.numeric.exact_relu import ExactState, ExactStepper
from rnnwa.numeric.numbers import Numbers, Objects, object_array
from rnnwa.spec.records import Layer, NetworkSpec

Relu = Callable[[Array], Array]


def is_piecewise_linear(layer: Layer) -> bool:
    return layer.cell == "plain" and layer.activation in ("relu", "leaky-relu", "linear")


def output_bound(layer: Layer) -> Fraction:
    """A bound on the size of each output of a layer that is not piecewise linear."""
    # A GRU mixes its old state with a tanh.
    return max([Fraction(1), *map(abs, layer.initial.fractions() if layer.cell == "gru" else [])])


def slope_of(layer: Layer) -> Fraction:
    leak: Fraction = layer.slope.fractions()[0]
    return {"relu": Fraction(0), "linear": Fraction(1), "leaky-relu": leak}[layer.activation]


@dataclass(frozen=True, eq=False)
class CoreLayer:
    spec: Layer
    place: slice
    """Its neurons within the core's state."""
    slope: Fraction


class Core:
    """The core in one arithmetic. States are rows of (batch, size), the lowest layer first."""

    def __init__(self, spec: NetworkSpec, arithmetic: Arithmetic) -> None:
        self.spec, self.arithmetic = spec, arithmetic
        self.end = len(spec.alphabet)
        """The number of symbols, and so the place of the marker in every table."""
        specs = list(takewhile(is_piecewise_linear, reversed(spec.layers)))[::-1]
        require(specs, "the last layer is not piecewise linear")
        self.size = 0
        self.layers = []
        for layer in specs:
            self.layers.append(CoreLayer(layer, slice(self.size, self.size + layer.units), slope_of(layer)))
            self.size += layer.units
        self.whole = len(specs) == len(spec.layers)
        """Whether the core is all of the network, so that its inputs are known exactly."""

    def number(self, value: Fraction | float) -> Array:
        return self.arithmetic.lift(Numbers.of([value]))[0]

    def step(self, states: Array, inputs: Array = None, relu: Relu | None = None) -> Array:
        """The next states, or with no `inputs` the map h. The rest is linear, so a caller that brings its
        own `relu` can step linear forms as well as numbers. It is called once for each layer with a kink.
        """
        outputs: list[Array] = []
        for layer, (weights, feed, slope) in zip(self.layers, self._lifted, strict=True):
            values = self.arithmetic.matmul(states[:, layer.place], weights)
            if outputs:
                values = values + self.arithmetic.matmul(outputs[-1], feed)
            if inputs is not None:
                values = values + inputs[..., layer.place]
            if layer.slope != 1:
                positive = (relu or self.arithmetic.relu)(values)
                values = positive + (values - positive) * slope if layer.slope else positive
            outputs.append(values)
        return np.concatenate(outputs, axis=1)

    def gaps(self, states: Array) -> Array:
        """(batch, symbols): each symbol's logit less that of stopping, without the bias."""
        logits = self.arithmetic.matmul(states[:, self.layers[-1].place], self._prediction)
        return logits[:, :-1] - logits[:, -1:]

    def state_of(self, memories: tuple[Memory, ...]) -> Array:
        return np.concatenate([memory[0] for memory in memories[-len(self.layers) :]], axis=1)

    @cached_property
    def start(self) -> Array:
        """(1, size): the state after the start marker, if the core is `whole`."""
        initial = np.concatenate([self.arithmetic.lift(layer.spec.initial) for layer in self.layers])
        return self.step(initial[None], self.inputs[-1])

    @cached_property
    def gap_bias(self) -> Array:
        """(symbols,)"""
        bias = self.arithmetic.lift(self.spec.prediction_bias)
        return bias[:-1] - bias[-1]

    @cached_property
    def inputs(self) -> Array:
        """(symbols + 1, size): what each symbol adds to the pre-activations, give or take `spread`."""
        lift, embedding = self.arithmetic.lift, self.spec.embedding
        biases = [lift(layer.spec.bias) + lift(layer.spec.recurrent_bias) for layer in self.layers]
        inputs = np.tile(np.concatenate(biases), (self.end + 1, 1))
        if self.whole:
            table = lift(self.layers[0].spec.input).T
            inputs[:, self.layers[0].place] += table if embedding is None else times(lift(embedding), table)
        return inputs

    @cached_property
    def spread(self) -> Array:
        """(size,): the most that the layer below the core adds to each pre-activation, or takes away."""
        spread = self.arithmetic.lift(Numbers.zeros(self.size))
        if not self.whole:
            below, lowest = self.spec.layers[-len(self.layers) - 1], self.layers[0]
            sums = np.abs(self.arithmetic.lift(lowest.spec.input)).sum(axis=1)
            spread[lowest.place] = sums * self.number(output_bound(below))
        return spread

    @cached_property
    def _lifted(self) -> list[tuple[Matrix, Matrix, Array]]:
        matrix = self.arithmetic.matrix
        return [
            (
                matrix(layer.spec.weights),
                matrix(layer.spec.input) if number else None,
                self.number(layer.slope),
            )
            for number, layer in enumerate(self.layers)
        ]

    @cached_property
    def _prediction(self) -> Matrix:
        return self.arithmetic.matrix(self.spec.prediction)


_PIECE = 256
"""The steps between two looks at the budget."""


@dataclass(frozen=True, eq=False)
class Trace:
    """An exact run, with a row for each symbol that was read."""

    states: Objects
    """(steps, neurons), before the symbol."""
    leads: Objects
    """(steps, symbols): by how much its logit exceeds that of each other symbol, and last of stopping."""
    preactivations: Objects
    """(steps, neurons with a kink), after the symbol."""


@dataclass(frozen=True, eq=False)
class ExactRun:
    """The state after some symbols. A single ReLU layer has a much quicker stepper, and keeps its state."""

    core: Core
    stepper: ExactStepper | None
    state: ExactState | Objects

    @classmethod
    def start(cls, core: Core) -> Self:
        require(core.whole, "a layer is not piecewise linear")
        stepper = ExactStepper.of(core.spec)
        return cls(core, stepper, core.start if stepper is None else stepper.start())

    def after(self, word: Indices, budget: Budget) -> Self:
        state = self.state
        for first in range(0, len(word), _PIECE):
            budget.check()
            piece = word[first : first + _PIECE].tolist()
            if self.stepper is not None and isinstance(state, ExactState):
                for symbol, run in groupby(piece):
                    state = self.stepper.run(state, symbol, len(list(run)))[0]
            else:
                for symbol in piece:
                    state = self.core.step(state, self.core.inputs[symbol])
        return replace(self, state=state)

    @property
    def values(self) -> Objects:
        """(1, neurons)"""
        if not isinstance(self.state, ExactState):
            return self.state
        values = object_array([fmpq(0)] * self.core.size, (1, -1))
        for neuron, numerator in self.state.numerators().items():
            values[0, neuron] = fmpq(numerator, self.state.denominator)
        return values

    @property
    def pattern(self) -> frozenset[int]:
        """The neurons that are above 0."""
        if isinstance(self.state, ExactState):
            return frozenset(self.state.numerators())
        return frozenset(np.flatnonzero(self.state[0] > 0).tolist())

    def trace(self, word: Indices, budget: Budget) -> Trace:
        core, states, preactivations = self.core, [self.values], []

        def relu(values: Objects) -> Objects:
            preactivations.extend(values[0])
            positive: Objects = core.arithmetic.relu(values)
            return positive

        width = 2 * core.size + 2 * core.end
        require_room(len(word) * width, 0)
        for step, symbol in enumerate(word):
            budget.check()
            if step % _PIECE == 0:  # fractions may grow with every step
                bits = sum(fmpq(value).height_bits() for value in states[-1][0]) // core.size
                require_room(min(step + _PIECE, len(word)) * width, bits)
            states.append(core.step(states[-1], core.inputs[symbol], relu))
        before = np.concatenate(states)[:-1]
        kinks = object_array(preactivations, (len(word), len(preactivations) // max(len(word), 1)))
        return Trace(before, self._leads(before, word), kinks)

    def _leads(self, states: Objects, word: Indices) -> Objects:
        steps, symbols = np.arange(len(word)), self.core.end
        gaps = np.full((len(word), symbols + 1), fmpq(0), object)
        gaps[:, :-1] = self.core.gaps(states) + self.core.gap_bias
        rivals = gaps[np.arange(symbols + 1) != word[:, None]].reshape(len(word), symbols)
        leads: Objects = gaps[steps, word][:, None] - rivals
        return leads


def times(*factors: Array) -> Array:
    """The matrix product. FLINT does it far faster than NumPy can with objects."""
    if factors[0].dtype != object:
        return reduce(np.matmul, factors)
    kind = fmpq_mat if isinstance(next(iter(factors[0].flat), None), fmpq) else arb_mat
    first, *others = (kind(*factor.shape, factor.ravel().tolist()) for factor in factors)
    return _entries(reduce(lambda left, right: left * right, others, first))


def inverse(matrix: Array) -> Array:
    """If a matrix of balls may be singular, no comparison with an entry of the result is true."""
    if matrix.dtype != object:
        return np.linalg.inv(matrix)
    return _entries(arb_mat(matrix.tolist()).inv(nonstop=True))


def is_positive_definite(matrix: Objects) -> bool:
    """True only if every symmetric matrix within these balls is positive definite.

    For any X, if X S X' has a positive diagonal that strictly dominates its rows, then it is positive
    definite and so is S. Doubles only suggest the X.
    """
    try:
        with np.errstate(all="ignore"):
            guess = np.linalg.inv(np.linalg.cholesky(matrix.astype(float)))
    except np.linalg.LinAlgError:
        return False
    basis = Balls().lift(Numbers(guess))
    near_identity = times(basis, matrix, basis.T)
    return bool((2 * near_identity.diagonal() > np.abs(near_identity).sum(axis=1)).all())


def _entries(matrix: Array) -> Objects:
    return object_array(matrix.entries(), (matrix.nrows(), matrix.ncols()))


@dataclass(frozen=True)
class Request:
    """The budget, precision and given symbols of a check."""

    budget: Budget
    bits: int
    """The precision that is wanted of a leak."""
    given: tuple[int, ...] = ()
    """A leak is conditional on these symbols having been read."""

    def split(self, prefix: Indices) -> tuple[Indices, Indices]:
        """The given symbols, and the rest of a prefix that must start with them."""
        given, rest = prefix[: len(self.given)], prefix[len(self.given) :]
        require(tuple(given.tolist()) == self.given, "the prefix does not start with the given symbols")
        return given, rest


@dataclass(frozen=True, eq=False)
class Leak:
    """After `prefix`, the network goes on for ever with a probability above 0."""

    prefix: Indices
    loop: Indices | None
    """What it then repeats, or None for any symbols at all."""
    least_cost: Enclosure
    most_cost: Enclosure
    """The probability of all that is exp(-cost), for a cost between these two."""
    reason: str
    mass: str | None = None
    """A closed form for the mass, where this is the only leak."""
