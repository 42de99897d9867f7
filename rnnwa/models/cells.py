"""Activations and recurrent cells, each written once for every arithmetic.

A cell takes `drive`, the input's share with its bias, and `echo`, the state's share with its bias, both
(batch, gates * units). It turns the old `memory` into the new: `(state,)`, or `(state, cell)` for an LSTM.
"""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from rnnwa.arithmetic.base import Array
from rnnwa.spec.records import Activation, Cell


class CellArithmetic(Protocol):
    """The part of an arithmetic that cells use. The gradient tape has just this."""

    def relu(self, values: Array, /) -> Array: ...
    def step(self, values: Array, /) -> Array: ...
    def tanh(self, values: Array, /) -> Array: ...
    def sigmoid(self, values: Array, /) -> Array: ...
    def split(self, values: Array, parts: int, /) -> list[Array]: ...


Memory = tuple[Array, ...]
CellFunction = Callable[[CellArithmetic, Array, Array, Memory], Memory]


def activate(arithmetic: CellArithmetic, activation: Activation, values: Array, slope: Array = None) -> Array:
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
    drive: Array,
    echo: Array,
    memory: Memory,
    activation: Activation,
    slope: Array,
) -> Memory:
    return (activate(arithmetic, activation, drive + echo, slope),)


def lstm(arithmetic: CellArithmetic, drive: Array, echo: Array, memory: Memory) -> Memory:
    write, keep, candidate, show = arithmetic.split(drive + echo, 4)
    cell = arithmetic.sigmoid(keep) * memory[1] + arithmetic.sigmoid(write) * arithmetic.tanh(candidate)
    return arithmetic.sigmoid(show) * arithmetic.tanh(cell), cell


def gru(arithmetic: CellArithmetic, drive: Array, echo: Array, memory: Memory) -> Memory:
    drive_reset, drive_keep, drive_candidate = arithmetic.split(drive, 3)
    echo_reset, echo_keep, echo_candidate = arithmetic.split(echo, 3)
    reset = arithmetic.sigmoid(drive_reset + echo_reset)
    keep = arithmetic.sigmoid(drive_keep + echo_keep)
    candidate = arithmetic.tanh(drive_candidate + reset * echo_candidate)
    return (candidate + keep * (memory[0] - candidate),)


def cell_function(cell: Cell, activation: Activation, slope: Array = None) -> CellFunction:
    if cell == "plain":
        return partial(plain, activation=activation, slope=slope)
    return lstm if cell == "lstm" else gru
