"""A network's embedding and recurrent layers, with their numbers lifted into one arithmetic."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rnnwa.indices import Indices, distinct, starts_run
from rnnwa.model import FIRST_ROW
from rnnwa.numeric import interval_lstm
from rnnwa.numeric.arithmetic import Arithmetic, Array
from rnnwa.numeric.cells import Memory, cell_function
from rnnwa.numeric.doubles import Singles
from rnnwa.numeric.intervals import CoarseIntervals, Interval, Intervals
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.threads import for_products, map_on_threads
from rnnwa.spec.records import Layer, NetworkSpec

_LARGE_TABLE = 1 << 18
"""A table of symbols with more entries is lifted only in the rows that are read."""
_KEPT_PROJECTIONS = 1 << 23
"""The most entries of a table in which each symbol's input projection is kept."""


class LiftedRows:
    """A table with a row for each symbol, in one arithmetic."""

    def __init__(self, table: Numbers, lift: Callable[[Numbers], Array]) -> None:
        self._table, self._lift = table, lift
        self._lifted = None if table.size > _LARGE_TABLE else lift(Numbers(table.values.copy()))

    def __getitem__(self, symbols: Indices) -> Array:
        return self._lift(self._table[symbols]) if self._lifted is None else self._lifted[symbols]


class LiftedLayer:
    """A layer's numbers in one arithmetic."""

    def __init__(self, layer: Layer, arithmetic: Arithmetic, one_hot: bool) -> None:
        self.arithmetic = arithmetic
        self.cell = cell_function(layer.cell, layer.activation, arithmetic.lift(layer.slope))
        self.initial = _initial_memory(layer, arithmetic)
        self._weights = arithmetic.matrix(layer.weights)
        self._recurrent_bias = (
            arithmetic.lift(layer.recurrent_bias) if self._any(layer.recurrent_bias) else None
        )
        self._bias = arithmetic.lift(layer.bias)
        if self._recurrent_bias is not None and layer.cell != "gru":  # only a GRU tells the two apart
            self._bias, self._recurrent_bias = self._bias + self._recurrent_bias, None
        self._one_hot = one_hot
        if one_hot:
            bias = self._bias
            self._input: Any = LiftedRows(layer.input.transposed(), lambda rows: arithmetic.lift(rows) + bias)
        else:
            self._input = arithmetic.matrix(layer.input)

    def _any(self, numbers: Numbers) -> bool:
        return bool(self.arithmetic.nonzero(numbers, "real").any())

    def input_projection(self, inputs: Array) -> Array:
        """The inputs are symbols if the layer is one-hot, and otherwise (batch, inputs) values."""
        if self._one_hot:
            return self._input[inputs]
        projection = self.arithmetic.matmul(inputs, self._input)
        projection += self._bias
        return projection

    def recurrent_projection(self, state: Array) -> Array:
        projection = self.arithmetic.matmul(state, self._weights)
        if self._recurrent_bias is not None:
            projection += self._recurrent_bias
        return projection


class IntervalLstm:
    """An LSTM layer in plain intervals. It does the job of a `LiftedLayer` in half the time."""

    def __init__(self, layer: Layer, arithmetic: Arithmetic, one_hot: bool) -> None:
        self.initial = _initial_memory(layer, arithmetic)
        bias = arithmetic.lift(layer.bias) + arithmetic.lift(layer.recurrent_bias)
        self.recurrent_projection = interval_lstm.Projection(layer.weights, bias)
        self.input_projection: Callable[[Array], Array]
        if one_hot:
            rows = LiftedRows(
                layer.input.transposed(), lambda rows: interval_lstm.term(arithmetic.lift(rows))
            )
            self.input_projection = rows.__getitem__
        else:
            self.input_projection = interval_lstm.Projection(layer.input)

    @staticmethod
    def cell(arithmetic: Arithmetic, inputs: Array, recurrent: Array, memory: Memory) -> Memory:
        return interval_lstm.cell(inputs, recurrent, memory[1])


class _KeptProjections:
    """The input projection of each symbol's embedding, which is worked out when the symbol is first read."""

    def __init__(
        self, embedding: LiftedRows, project: Callable[[Array], Interval], size: int, width: int
    ) -> None:
        self._embedding, self._project, self._known = embedding, project, np.zeros(size, bool)
        self._table = Interval(np.empty((size, width)), np.empty((size, width), np.float32))

    def __call__(self, symbols: Indices) -> Interval:
        """Two threads may both write a row, since either's radius holds for either's middle."""
        if len(new := distinct(symbols[~self._known[symbols]])):
            self._table[new] = self._project(self._embedding[new])
            self._known[new] = True
        return self._table[symbols]


def _initial_memory(layer: Layer, arithmetic: Arithmetic) -> Memory:
    return tuple(arithmetic.split(arithmetic.lift(layer.initial[None]), len(layer.initial) // layer.units))


class Recurrence:
    """A network's embedding and recurrent layers in one arithmetic, without its output layer."""

    def __init__(self, spec: NetworkSpec, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.end = len(spec.alphabet)
        self.entries = max(layer.weights.size for layer in spec.layers)
        """The size of the largest recurrent matrix."""
        fused = type(arithmetic) in (Intervals, CoarseIntervals)
        self.layers = [
            (IntervalLstm if fused and layer.cell == "lstm" else LiftedLayer)(
                layer, arithmetic, one_hot=number == 0 and spec.embedding is None
            )
            for number, layer in enumerate(spec.layers)
        ]
        self._embedding = None if spec.embedding is None else LiftedRows(spec.embedding, arithmetic.lift)
        first, shape = self.layers[0], (self.end + 1, len(spec.layers[0].weights))
        if self._embedding and isinstance(first, IntervalLstm) and math.prod(shape) <= _KEPT_PROJECTIONS:
            first.input_projection = _KeptProjections(self._embedding, first.input_projection, *shape)
            self._embedding = None
        rows = max(2**17 // max(len(layer.weights) for layer in spec.layers), 96)
        intervals, singles = isinstance(arithmetic, Intervals), isinstance(arithmetic, Singles)
        self._piece = rows if intervals else 2 * rows if singles else math.inf

    def first_memories(self) -> tuple[Memory, ...]:
        """The memories after the marker has been read."""
        return self.advance(tuple(layer.initial for layer in self.layers), FIRST_ROW, np.array([self.end]))

    def advance(self, memories: tuple[Memory, ...], rows: Indices, symbols: Indices) -> tuple[Memory, ...]:
        """The memories after some rows read a symbol each."""
        return self.in_pieces(lambda at: self.advance_piece(memories, rows[at], symbols[at]), len(rows))

    def in_pieces(self, step: Callable[[slice], tuple[Memory, ...]], size: int) -> tuple[Memory, ...]:
        """In the arithmetics of a search, a large batch goes in pieces that fit the cache, on two threads."""
        if size > self._piece:
            return self.joined(map_on_threads(step, self.pieces(size)))
        with for_products(size, self.entries):
            return step(slice(size))

    def pieces(self, size: int) -> list[slice]:
        """A batch in one piece, or in an even number of them."""
        count = 1 if size <= self._piece else 2 * math.ceil(size / self._piece / 4)
        return [slice(size * piece // count, size * (piece + 1) // count) for piece in range(count)]

    def joined(self, parts: list[tuple[Memory, ...]]) -> tuple[Memory, ...]:
        """The memories of several batches as those of one."""
        layers = zip(*parts, strict=True)
        return tuple(tuple(map(self.arithmetic.stack, zip(*layer, strict=True))) for layer in layers)

    def advance_piece(
        self, memories: tuple[Memory, ...], rows: Indices, symbols: Indices
    ) -> tuple[Memory, ...]:
        """Siblings share their recurrent product."""
        fresh = starts_run(rows)
        parents, siblings = rows[fresh], None if fresh.all() else fresh.cumsum() - 1
        inputs = self.embed(symbols)
        advanced = []
        for layer, memory in zip(self.layers, memories, strict=True):
            recurrent = layer.recurrent_projection(memory[0][parents])
            recurrent = recurrent if siblings is None else recurrent[siblings]
            old = tuple(part[rows] for part in memory)
            advanced.append(layer.cell(self.arithmetic, layer.input_projection(inputs), recurrent, old))
            inputs = self._emit(advanced[-1][0])
        return tuple(advanced)

    def unroll(
        self, memories: tuple[Memory, ...], symbols: Indices
    ) -> tuple[tuple[Memory, ...], list[Array]]:
        """The memories after a batch of one reads some symbols, and each layer's (symbols, units) outputs.

        Only the recurrent projection must go step by step; the rest is done for all steps at once.
        """
        outputs, advanced = [self.embed(symbols)], []
        for layer, memory in zip(self.layers, memories, strict=True):
            with for_products(len(symbols), self.entries):
                inputs, states = layer.input_projection(outputs[-1]), []
                for time in range(len(symbols)):
                    recurrent = layer.recurrent_projection(memory[0])
                    memory = layer.cell(self.arithmetic, inputs[time : time + 1], recurrent, memory)
                    states.append(memory[0])
            outputs.append(self._emit(self.arithmetic.stack(states)))
            advanced.append(memory)
        return tuple(advanced), outputs[1:]

    def embed(self, symbols: Indices) -> Array:
        """What the first layer's `input_projection` takes."""
        return symbols if self._embedding is None else self._embedding[symbols]

    def _emit(self, outputs: Array) -> Array:
        """A layer's (batch, units) outputs on their way to the next layer or the softmax."""
        return outputs
