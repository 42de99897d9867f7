"""The LSTM cell as one operation on the tape, with its derivative written out.

It computes the same function as `rnnwa.numeric.cells.lstm`, and the tests compare the two. It needs half
as many array operations, because it treats the four gates together.
"""

import numpy as np

from rnnwa.training.tape import ONE, Node, Reals, Tape

_EXPONENTS = np.array([-1, -1, -2, -1], np.float32)[:, None, None]
"""A gate is 1 / (1 + exp(-x)). The candidate is tanh(x), which is 2 / (1 + exp(-2x)) - 1."""


def fused_lstm(tape: Tape, inputs: Node, recurrent: Node, memory: tuple[Node, ...]) -> tuple[Node, ...]:
    old_cell = memory[1]
    rows, units = old_cell.value.shape
    gates = (inputs.value + recurrent.value).reshape(rows, 4, units).swapaxes(0, 1).copy()
    gates *= _EXPONENTS
    with np.errstate(over="ignore"):  # an overflow gives the right gate, 0
        np.exp(gates, out=gates)
    gates += ONE
    np.divide(ONE, gates, out=gates)
    input_gate, forget_gate, shifted_candidate, output_gate = gates
    candidate = shifted_candidate + shifted_candidate - ONE
    new_cell = forget_gate * old_cell.value + input_gate * candidate
    squashed = np.tanh(new_cell)
    new_state = output_gate * squashed

    def through_state(gradient: Reals) -> None:
        cell.receive(gradient * (output_gate - new_state * squashed))

    def through_cell(gradient: Reals) -> None:
        slopes = ONE - gates
        slopes *= gates
        slopes[0] *= candidate
        slopes[1] *= old_cell.value
        slopes[2] *= 4 * input_gate
        slopes[:3] *= gradient
        slopes[3] *= state.gradient_or_zeros() * squashed
        by_row = slopes.swapaxes(0, 1).reshape(rows, -1)
        inputs.receive(by_row)
        recurrent.receive(by_row)
        old_cell.receive(gradient * forget_gate)

    cell = tape.record(new_cell, through_cell)
    state = tape.record(new_state, through_state)
    return state, cell
