"""The core of a network: its top layers, as far down as they are piecewise linear.

Whatever feeds the core is bounded, so a step is h(s) plus a bounded error, where h is the step with no input
and no bias. Every activation in the core is `slope * z + (1 - slope) * relu(z)`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import takewhile

import numpy as np

from rnnwa.check.networks.fields import require
from rnnwa.check.networks.matrices import times
from rnnwa.numeric.arithmetic import Arithmetic, Array, Matrix
from rnnwa.numeric.cells import Memory
from rnnwa.numeric.numbers import Numbers
from rnnwa.recurrent.model import Network
from rnnwa.spec.records import Layer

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

    def __init__(self, network: Network, arithmetic: Arithmetic) -> None:
        self.network, self.arithmetic = network, arithmetic
        specs = list(takewhile(is_piecewise_linear, reversed(network.spec.layers)))[::-1]
        require(specs, "the last layer is not piecewise linear")
        self.size = 0
        self.layers = []
        for spec in specs:
            self.layers.append(CoreLayer(spec, slice(self.size, self.size + spec.units), slope_of(spec)))
            self.size += spec.units
        self.whole = len(specs) == len(network.spec.layers)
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
        bias = self.arithmetic.lift(self.network.spec.prediction_bias)
        return bias[:-1] - bias[-1]

    @cached_property
    def inputs(self) -> Array:
        """(symbols + 1, size): what each symbol adds to the pre-activations, give or take `spread`."""
        lift, embedding = self.arithmetic.lift, self.network.spec.embedding
        biases = [lift(layer.spec.bias) + lift(layer.spec.recurrent_bias) for layer in self.layers]
        inputs = np.tile(np.concatenate(biases), (self.network.end + 1, 1))
        if self.whole:
            table = lift(self.layers[0].spec.input).T
            inputs[:, self.layers[0].place] += table if embedding is None else times(lift(embedding), table)
        return inputs

    @cached_property
    def spread(self) -> Array:
        """(size,): the most that the layer below the core adds to each pre-activation, or takes away."""
        spread = self.arithmetic.lift(Numbers.zeros(self.size))
        if not self.whole:
            below, lowest = self.network.spec.layers[-len(self.layers) - 1], self.layers[0]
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
        return self.arithmetic.matrix(self.network.spec.prediction)
