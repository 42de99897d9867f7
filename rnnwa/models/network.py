"""Recurrent language models.

A network reads the marker and then the string. After each symbol a softmax gives the probability of every
next symbol and of the marker, which ends the string. A string weighs the product of its probabilities.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.arithmetic.base import Arithmetic, Array, WeightArray
from rnnwa.arithmetic.doubles import Doubles, Twinned
from rnnwa.arithmetic.numbers import Numbers
from rnnwa.indices import Indices, starts_run
from rnnwa.models.cells import Memory, cell_function
from rnnwa.models.language import FIRST_ROW, Language
from rnnwa.spec.records import Layer, NetworkSpec

_RUN_STEPS = 256
_PARTED = 1e-4
"""How far a neuron may be from its shaken twin, as a share of its size plus 1."""


@dataclass(frozen=True, eq=False)
class Network:
    spec: NetworkSpec

    @property
    def alphabet(self) -> Alphabet:
        return self.spec.alphabet

    @property
    def end(self) -> int:
        """The position of the marker in every table: after the last symbol."""
        return len(self.alphabet)

    @property
    def neurons(self) -> int:
        return sum(layer.units for layer in self.spec.layers)

    @property
    def rational(self) -> bool:
        """Whether every neuron's value is always a rational number."""
        return not any(is_smooth(layer) for layer in self.spec.layers)

    @property
    def smooth(self) -> bool:
        """Whether no layer has a kink, a step or an unbounded output."""
        return all(is_smooth(layer) for layer in self.spec.layers)

    @cached_property
    def tame(self) -> bool:
        """Whether the weights look trained, and not like a hand-made circuit: modest, and hardly any 0."""
        layers = self.spec.layers
        arrays = [
            self.spec.prediction,
            *(array for layer in layers for array in (layer.weights, layer.input)),
        ]
        return (
            self.neurons >= 4
            and all(np.abs(array.floats).max() < 30 for array in arrays)
            and all(np.count_nonzero(layer.weights.floats) > 0.9 * layer.weights.size for layer in layers)
            and not any(layer.cell == "plain" and layer.activation == "step" for layer in layers)
        )

    def language(self, arithmetic: Arithmetic) -> "NetworkLanguage":
        kind = TwinnedLanguage if isinstance(arithmetic, Twinned) else NetworkLanguage
        return kind(self.spec, arithmetic)

    @cached_property
    def doubles(self) -> "NetworkLanguage":
        return self.language(Doubles())


def is_smooth(layer: Layer) -> bool:
    return layer.cell != "plain" or layer.activation in ("tanh", "sigmoid")


@dataclass(frozen=True)
class NetworkState:
    memories: tuple[Memory, ...]
    """For each layer, arrays of (batch, units)."""
    log_next: Array
    """(batch, symbols + 1): the log-probability of each next symbol, and last of stopping."""
    weight: WeightArray
    """(batch,): the probability of each prefix."""


class LiftedLayer:
    """A layer's numbers in one arithmetic."""

    def __init__(self, layer: Layer, arithmetic: Arithmetic, one_hot: bool) -> None:
        self.arithmetic = arithmetic
        self.cell = cell_function(layer.cell, layer.activation, arithmetic.lift(layer.slope))
        self.initial = tuple(
            arithmetic.split(arithmetic.lift(layer.initial[None]), len(layer.initial) // layer.units)
        )
        self._weights = arithmetic.matrix(layer.weights)
        self._recurrent_bias = (
            arithmetic.lift(layer.recurrent_bias) if self._any(layer.recurrent_bias) else None
        )
        self._bias = arithmetic.lift(layer.bias)
        if self._recurrent_bias is not None and layer.cell != "gru":  # only a GRU tells the two apart
            self._bias, self._recurrent_bias = self._bias + self._recurrent_bias, None
        self._one_hot = one_hot
        if one_hot:
            self._input = arithmetic.lift(Numbers(layer.input.values.T.copy())) + self._bias
        else:
            self._input = arithmetic.matrix(layer.input)

    def _any(self, numbers: Numbers) -> bool:
        return bool(self.arithmetic.nonzero(numbers, "real").any())

    def drive(self, inputs: Array) -> Array:
        """The input's share: of symbols if the layer is one-hot, and otherwise of (batch, inputs) values."""
        if self._one_hot:
            return self._input[inputs]
        drive = self.arithmetic.matmul(inputs, self._input)
        drive += self._bias
        return drive

    def echo(self, state: Array) -> Array:
        echo = self.arithmetic.matmul(state, self._weights)
        if self._recurrent_bias is not None:
            echo += self._recurrent_bias
        return echo


class NetworkLanguage(Language[NetworkState]):
    def __init__(self, spec: NetworkSpec, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.end = len(spec.alphabet)
        self.layers = [
            LiftedLayer(layer, arithmetic, one_hot=number == 0 and spec.embedding is None)
            for number, layer in enumerate(spec.layers)
        ]
        self._embedding = None if spec.embedding is None else arithmetic.lift(spec.embedding)
        self._prediction = arithmetic.matrix(spec.prediction)
        self._prediction_bias = arithmetic.lift(spec.prediction_bias)
        widest = max(self.end + 1, *(len(layer.weights) for layer in spec.layers))
        self.batch = min(max(2**18 // widest, 128), 8192)

    def start(self) -> NetworkState:
        memories = self.advance(
            tuple(layer.initial for layer in self.layers), FIRST_ROW, np.array([self.end])
        )
        return self._state(memories, self.arithmetic.weights(Numbers(np.ones(1))))

    def step(self, state: NetworkState, rows: Indices, symbols: Indices) -> NetworkState:
        weight = state.weight[rows] * self.arithmetic.exp(state.log_next[rows, symbols])
        return self._state(self.advance(state.memories, rows, symbols), weight)

    def stop(self, state: NetworkState, rows: Indices) -> WeightArray:
        return state.weight[rows] * self.arithmetic.exp(state.log_next[rows, self.end])

    def advance(self, memories: tuple[Memory, ...], rows: Indices, symbols: Indices) -> tuple[Memory, ...]:
        """The memories after some rows read a symbol each. Siblings share their recurrent product."""
        fresh = starts_run(rows)
        parents, siblings = rows[fresh], None if fresh.all() else fresh.cumsum() - 1
        inputs = self.embed(symbols)
        advanced = []
        for layer, memory in zip(self.layers, memories, strict=True):
            echo = layer.echo(memory[0][parents])
            echo = echo if siblings is None else echo[siblings]
            old = tuple(part[rows] for part in memory)
            advanced.append(layer.cell(self.arithmetic, layer.drive(inputs), echo, old))
            inputs = self._emit(advanced[-1][0])
        return tuple(advanced)

    def logits(self, outputs: Array) -> Array:
        """(batch, symbols + 1), from the last layer's states."""
        return self.arithmetic.matmul(outputs, self._prediction) + self._prediction_bias

    def run(self, state: NetworkState, symbols: Indices) -> NetworkState:
        """Only the recurrent product must go step by step; the rest is done for many steps at once."""
        for first in range(0, len(symbols), _RUN_STEPS):
            piece = symbols[first : first + _RUN_STEPS]
            inputs, memories = self.embed(piece), []
            for layer, memory in zip(self.layers, state.memories, strict=True):
                drives, outputs = layer.drive(inputs), []
                for time in range(len(piece)):
                    memory = layer.cell(
                        self.arithmetic, drives[time : time + 1], layer.echo(memory[0]), memory
                    )
                    outputs.append(memory[0])
                inputs = self._emit(self.arithmetic.stack(outputs))
                memories.append(memory)
            log_next = self.arithmetic.stack(
                [state.log_next, self.arithmetic.log_softmax(self.logits(inputs))]
            )
            total = log_next[np.arange(len(piece)), piece].sum(axis=0, keepdims=True)
            state = NetworkState(tuple(memories), log_next[-1:], state.weight * self.arithmetic.exp(total))
        return state

    def _emit(self, outputs: Array) -> Array:
        """A layer's (batch, units) outputs on their way to the next layer or the softmax."""
        return outputs

    def embed(self, symbols: Indices) -> Array:
        """What the first layer's `drive` takes."""
        return symbols if self._embedding is None else self._embedding[symbols]

    def _state(self, memories: tuple[Memory, ...], weight: WeightArray) -> NetworkState:
        return NetworkState(memories, self.arithmetic.log_softmax(self.logits(memories[-1][0])), weight)


class TwinnedLanguage(NetworkLanguage):
    """A network beside its shaken twins. Where their neurons part, its weights become NaN from then on.

    Comparing weights alone would not do: two runs that have both lost their way may go wrong alike.
    """

    def _emit(self, outputs: Array) -> Array:
        own = outputs[..., :1]
        outputs[np.abs(outputs - own) > _PARTED * (1 + np.abs(own))] = np.nan
        return outputs

    def run(self, state: NetworkState, symbols: Indices) -> NetworkState:
        return state if np.isnan(state.weight.mantissa).any() else super().run(state, symbols)
