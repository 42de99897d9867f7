"""Activations and recurrent cells, each written once for every arithmetic.

A cell takes the input projection `inputs` and the recurrent projection `recurrent`, each with its bias and of
shape (batch, gates * units). It turns the old `memory` into the new: `(state,)`, or `(state, cell)` for an
LSTM.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Protocol

from rnnwa.numeric.arithmetic import Array

if TYPE_CHECKING:
    from rnnwa.spec.records import Activation, Cell


class CellArithmetic(Protocol):
    """The part of an arithmetic that cells use. The gradient tape has just this."""

    def relu(self, values: Array, /) -> Array: ...
    def step(self, values: Array, /) -> Array: ...
    def tanh(self, values: Array, /) -> Array: ...
    def sigmoid(self, values: Array, /) -> Array: ...
    def interpolate(self, gate: Array, old: Array, new: Array, /) -> Array: ...
    def split(self, values: Array, parts: int, /) -> list[Array]: ...


Memory = tuple[Array, ...]
CellFunction = Callable[[CellArithmetic, Array, Array, Memory], Memory]


def activate(
    arithmetic: CellArithmetic, activation: "Activation", values: Array, slope: Array = None
) -> Array:
    match activation:
        case "relu":
            return arithmetic.relu(values)
        case "leaky-relu":
            positive = arithmetic.relu(values)
            return positive + slope * (values - positive)
        case "linear":
            return values
        case "step":
            return arithmetic.step(values)
        case "tanh":
            return arithmetic.tanh(values)
        case "sigmoid":
            return arithmetic.sigmoid(values)


def plain(
    arithmetic: CellArithmetic,
    inputs: Array,
    recurrent: Array,
    memory: Memory,
    activation: "Activation",
    slope: Array,
) -> Memory:
    return (activate(arithmetic, activation, inputs + recurrent, slope),)


def lstm(arithmetic: CellArithmetic, inputs: Array, recurrent: Array, memory: Memory) -> Memory:
    input_gate, forget_gate, candidate, output_gate = arithmetic.split(inputs + recurrent, 4)
    kept = arithmetic.sigmoid(forget_gate) * memory[1]
    cell = kept + arithmetic.sigmoid(input_gate) * arithmetic.tanh(candidate)
    return arithmetic.sigmoid(output_gate) * arithmetic.tanh(cell), cell


def gru(arithmetic: CellArithmetic, inputs: Array, recurrent: Array, memory: Memory) -> Memory:
    input_reset, input_update, input_candidate = arithmetic.split(inputs, 3)
    recurrent_reset, recurrent_update, recurrent_candidate = arithmetic.split(recurrent, 3)
    reset_gate = arithmetic.sigmoid(input_reset + recurrent_reset)
    candidate = arithmetic.tanh(input_candidate + reset_gate * recurrent_candidate)
    return (arithmetic.interpolate(input_update + recurrent_update, memory[0], candidate),)


def cell_function(cell: "Cell", activation: "Activation", slope: Array = None) -> CellFunction:
    if cell == "plain":
        return partial(plain, activation=activation, slope=slope)
    return lstm if cell == "lstm" else gru
