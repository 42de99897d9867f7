"""Recurrent language models.

A network reads the marker and then the string. After each symbol a softmax gives the probability of every
next symbol and of the marker, which ends the string. A string weighs the product of its probabilities.
A step costs one product with each matrix. Sources: Elman (1990), Hochreiter and Schmidhuber (1997), Cho and
others (2014), and for the weights of strings Chen, Gilroy, Maletti, May and Knight (2018).
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Children, LanguageModel, StateKey, Stepper, Use
from rnnwa.numeric.arithmetic import Arithmetic, Array, WeightArray
from rnnwa.numeric.cells import Memory
from rnnwa.numeric.doubles import Doubles, Singles
from rnnwa.numeric.intervals import Interval, Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Numbers, is_ball
from rnnwa.numeric.precision import LARGE_ALPHABET
from rnnwa.numeric.rounding import SLACK, above
from rnnwa.numeric.slopes import Boxes
from rnnwa.numeric.weight import Weight
from rnnwa.recurrent.layers import Recurrence
from rnnwa.spec.records import Layer, NetworkSpec

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency
    from rnnwa.algorithms.decoders import Decoder
    from rnnwa.algorithms.decoding.graphs import Method
    from rnnwa.algorithms.search.bounds import SearchBounds
    from rnnwa.numeric.balls import Balls
    from rnnwa.recurrent.output_layer import OutputLayer

RUN_STEPS = 256
"""How many symbols of one long string are projected at once."""


class Network(LanguageModel):
    spec: NetworkSpec
    may_leak = True
    amplifies_error = True
    rational_weights = False

    def __init__(self, spec: NetworkSpec) -> None:
        self.spec = spec
        self.alphabet = spec.alphabet
        self.weighing: dict[str, Stepper[Any] | None] = {}
        """The checked steppers for weights that have been built, by the name of their check."""
        self._in_intervals: dict[tuple[int, bool], Stepper[Any]] = {}
        self._output_layers: dict[bool, OutputLayer] = {}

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

    def stepper(self, arithmetic: Arithmetic) -> Any:
        """A `NetworkStepper`, except for a large vocabulary in intervals.

        Steppers in intervals are kept, since lifting the weights takes longer than a small search.
        """
        if not isinstance(arithmetic, Intervals) or isinstance(arithmetic, Boxes):  # boxes are no rung
            return NetworkStepper(self.spec, arithmetic)
        if (rung := (arithmetic.count, arithmetic.coarse)) not in self._in_intervals:
            self._in_intervals[rung] = self.quickest_stepper(arithmetic, single=arithmetic.coarse)
        return self._in_intervals[rung]

    def quickest_stepper(self, arithmetic: Arithmetic, single: bool) -> Stepper[Any]:
        """A stepper in intervals or singles. A large output layer is in `single` or double precision."""
        if self.end < LARGE_ALPHABET:
            return NetworkStepper(self.spec, arithmetic)
        from rnnwa.recurrent.output_layer import LargeVocabularyStepper, OutputLayer

        with arithmetic:
            if single not in self._output_layers:
                self._output_layers[single] = OutputLayer(self.spec, np.float32 if single else np.float64)
            return LargeVocabularyStepper(self.spec, arithmetic, self._output_layers[single])

    @cached_property
    def doubles(self) -> "NetworkStepper":
        return NetworkStepper(self.spec, Doubles())

    @property
    def end_marker(self) -> str:
        return self.spec.marker

    @cached_property
    def step_work(self) -> int:  # type: ignore[override]
        matrices = [self.spec.prediction, *(layer.weights for layer in self.spec.layers)]
        return 200 + sum(matrix.size // 4 + 20 * len(matrix) for matrix in matrices)

    @cached_property
    def parameters(self) -> int:  # type: ignore[override]
        matrices = [self.spec.prediction, *(layer.weights for layer in self.spec.layers)]
        return sum(int(np.count_nonzero(matrix.values)) for matrix in matrices)

    @cached_property
    def _singles(self) -> Stepper[Any]:
        return self.quickest_stepper(Singles(), single=True)

    @cached_property
    def tied_symbols(self) -> Indices | None:  # type: ignore[override]
        """Symbols whose output weights and biases are equal. Doubles find them, and exact numbers decide."""
        weights, bias = self.spec.prediction, self.spec.prediction_bias
        ties = np.arange(len(weights))
        firsts: dict[Hashable, int] = {}
        _, groups, sizes = np.unique(bias.floats, return_inverse=True, return_counts=True)
        for row in np.flatnonzero(sizes[groups] > 1).tolist():
            key = weights.values[row].tobytes() if weights.binary else tuple(weights.values[row])
            ties[row] = firsts.setdefault((key, bias.values[row]), row)
        return ties if (ties != np.arange(len(ties))).any() else None

    def checked_steppers(self, use: Use) -> Iterator[Stepper[Any]]:
        if self.basis == "floating-point" and use == "weights":
            return iter([self._singles])
        from rnnwa.recurrent.rounding_check import checked_steppers

        return checked_steppers(self, use)

    def states_along(self, string: Indices, budget: Budget) -> list[dict[str, Weight]]:
        from rnnwa.recurrent.traces import neuron_values

        return neuron_values(self, string, budget)

    def closed_form_size(self, strings: Strings) -> tuple[float, float]:
        """Each symbol multiplies rational neurons by the weights, and nests a smooth neuron's formula."""
        length, layers = int(strings.lengths.max(initial=0)), self.spec.layers
        terms = (length + 1) * len(self.spec.prediction)
        if self.rational:
            return length * sum(layer.weights.digits() for layer in layers), terms
        growth = 1.0
        for layer in layers:
            fan_in = max(1, int(np.count_nonzero(layer.weights.signs, axis=1).max()))
            growth *= fan_in * len(layer.weights) // layer.units
        return 0, terms * min(growth, 2.0**20) ** min(length + 1, 40)

    def exact_arithmetic(self, bits: int) -> "Balls":
        from rnnwa.numeric.balls import Balls, Mixed, Rationals

        if self.rational:
            return Rationals(bits)
        steps = any(layer.cell == "plain" and layer.activation == "step" for layer in self.spec.layers)
        return Mixed(bits) if steps else Balls(bits)

    def search_bounds(self, budget: Budget) -> "SearchBounds":
        from rnnwa.recurrent.bounds import NetworkBounds

        return NetworkBounds(self, budget)

    def consistency(self, budget: Budget, digits: int, tolerance: Fraction | None) -> "Consistency":
        from rnnwa.check.claims import within
        from rnnwa.recurrent.consistency.portfolio import decide

        return within(decide(self, budget, digits), tolerance)

    def run_graphs(self, decoder: "Decoder", guide: String) -> "Iterator[tuple[str, Method]]":
        from rnnwa.recurrent.decoding import run_graphs

        return run_graphs(self, decoder, guide)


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

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def nbytes(self) -> int:
        parts = [self.log_next, self.weight, *(part for memory in self.memories for part in memory)]
        return sum(part.nbytes for part in parts)


class NetworkStepper(Recurrence, Stepper[NetworkState]):
    def __init__(self, spec: NetworkSpec, arithmetic: Arithmetic) -> None:
        super().__init__(spec, arithmetic)
        self._prediction = arithmetic.matrix(spec.prediction)
        self._prediction_bias = arithmetic.lift(spec.prediction_bias)
        self._spec = spec
        widest = max(self.end + 1, *(len(layer.weights) for layer in spec.layers))
        self.batch = min(max(2**18 // widest, 128), 8192)
        self.threads_from = 2**21 / sum(layer.units for layer in spec.layers)

    def start(self) -> NetworkState:
        return self._state(self.first_memories(), self.arithmetic.weights(Numbers(np.ones(1))))

    def extend(self, state: NetworkState, rows: Indices, symbols: Indices) -> NetworkState:
        weight = state.weight[rows] * self.arithmetic.probabilities(state.log_next[rows, symbols])

        def step(piece: slice) -> tuple[Memory, ...]:
            memories = self.advance_piece(state.memories, rows[piece], symbols[piece])
            return *memories, (self._log_next(memories[-1][0]),)

        *memories, (log_next,) = self.in_pieces(step, len(rows))
        return NetworkState(tuple(memories), log_next, weight)

    def weight(self, state: NetworkState, rows: Indices) -> WeightArray:
        return state.weight[rows] * self.arithmetic.probabilities(state.log_next[rows, self.end])

    def children(self, state: NetworkState, floor: float = -np.inf) -> Children:
        arithmetic, logs = self.arithmetic, state.log_next[:, : self.end]
        proved = isinstance(logs, Interval)
        if floor == -np.inf or not (proved or isinstance(arithmetic, Singles)):
            return Children.of_table(state.weight[:, None] * arithmetic.probabilities(logs), arithmetic)
        upper = above(
            arithmetic.log_bounds(state.weight).upper[:, None] + (logs.ends()[1] if proved else logs)
        )
        rows, symbols = np.nonzero(~(upper < floor))
        upper[rows, symbols] = -np.inf
        top = upper.max(axis=1, initial=-np.inf)
        total = above(top + np.log(np.exp(upper - top[:, None]).sum(axis=1)), (self.end + 4) * SLACK)
        rest, light = arithmetic.zeros(len(state)), np.flatnonzero(top > -np.inf)
        rest[light] = LogBounds.at_most(total[light]) if proved else arithmetic.exp(total[light])
        masses = state.weight[rows] * arithmetic.probabilities(logs[rows, symbols])
        return Children(rows, symbols, masses, rest)

    def probabilities(self, state: NetworkState) -> WeightArray:
        return self.arithmetic.probabilities(state.log_next)

    def logits_of(self, state: NetworkState) -> Array:
        return self.logits(state.memories[-1][0])

    def keys(self, state: NetworkState) -> list[StateKey] | None:
        """The direction is the row's neurons, if all are exact, and the factor is its probability."""
        parts = [part for memory in state.memories for part in memory]
        if not all(isinstance(part, np.ndarray) and part.dtype == object for part in parts):
            return None
        values, prediction = np.concatenate(parts, axis=1), self._spec.prediction.values
        if (prediction == prediction[0]).all():  # the neurons have no say in the probabilities
            values = values[:, :0]
        if any(map(is_ball, values.flat)):
            return None
        return [
            StateKey(tuple(map(_hashable, row)), factor)
            for row, factor in zip(values, state.weight, strict=True)
        ]

    def logits(self, outputs: Array) -> Array:
        """(batch, symbols + 1), from the last layer's states."""
        return self.arithmetic.matmul(outputs, self._prediction) + self._prediction_bias

    def run(self, state: NetworkState, symbols: Indices) -> NetworkState:
        for first in range(0, len(symbols), RUN_STEPS):
            state = self.run_piece(state, symbols[first : first + RUN_STEPS])[0]
        return state

    def run_piece(self, state: NetworkState, symbols: Indices) -> tuple[NetworkState, list[Array]]:
        """The state after a few symbols, and each layer's outputs along the way."""
        memories, outputs = self.unroll(state.memories, symbols)
        log_next = self.arithmetic.stack([state.log_next, self._log_next(outputs[-1])])
        total = log_next[np.arange(len(symbols)), symbols].sum(axis=0, keepdims=True)
        return NetworkState(
            memories, log_next[-1:], state.weight * self.arithmetic.probabilities(total)
        ), outputs

    def _state(self, memories: tuple[Memory, ...], weight: WeightArray) -> NetworkState:
        return NetworkState(memories, self._log_next(memories[-1][0]), weight)

    def _log_next(self, outputs: Array) -> Array:
        return self.arithmetic.log_softmax(self.logits(outputs))


def _hashable(value: Array) -> Hashable:
    """FLINT's rationals are slow to hash, and pairs of integers are quick."""
    exact: Hashable = (int(value.p), int(value.q)) if hasattr(value, "q") else value
    return exact
