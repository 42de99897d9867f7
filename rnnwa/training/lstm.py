"""An LSTM layer over a whole tree of prefixes as one operation on the tape, with its derivative written out.

It computes the same function as `rnnwa.numeric.cells.lstm`, and the tests compare the two. It needs a third
as many array operations, because it treats the four gates together, and finds the local derivatives of all
time steps at once.
"""

import numpy as np

from rnnwa.training.batch_tree import Level
from rnnwa.training.tape import ONE, Node, Reals, Tape, add_by_row, product

_SCALES = np.array([1, 1, 2, 1], np.float32)[:, None, None]
"""A gate is 1 / (1 + exp(-x)). The candidate is tanh(x), which is 2 / (1 + exp(-2x)) - 1."""
_EXPONENTS = -_SCALES


def lstm_layer(
    tape: Tape, levels: list[Level], inputs: Node, weights: Node, start: Reals
) -> tuple[Node, Node]:
    """The state and the cell at each node, from its input projection. `start` is (2, roots, units)."""
    size, units, matrix = len(inputs.value), start.shape[2], weights.value
    gates = np.empty((4, size, units), start.dtype)
    kept, written, cells, squashed, states = np.empty((5, size, units), start.dtype)
    old_states = []
    state, cell = start
    with np.errstate(over="ignore"):  # an overflow gives the right gate, 0
        for rows, continued, parents in levels:
            old_states.append(state[:continued])
            sums, cell = product(old_states[-1], matrix), cell[:continued]
            if parents is not None:  # siblings share their parent's product
                sums, cell = sums.take(parents, axis=0), cell.take(parents, axis=0)
            sums += inputs.value[rows]
            level = np.multiply(sums.reshape(-1, 4, units).swapaxes(0, 1), _EXPONENTS, order="C")
            np.exp(level, level)
            level += ONE
            input_gate, forget_gate, candidate, output_gate = np.divide(_SCALES, level, gates[:, rows])
            candidate -= ONE
            cell = np.add(
                np.multiply(forget_gate, cell, kept[rows]),
                np.multiply(input_gate, candidate, written[rows]),
                cells[rows],
            )
            state = np.multiply(output_gate, np.tanh(cell, squashed[rows]), states[rows])

    def backward(_: Reals) -> None:
        input_gate, forget_gate, candidate, output_gate = gates
        # These are the derivatives of the cell by the first three sums, and of the state by the last.
        slopes: Reals = np.empty((size, 4, units), start.dtype)
        np.multiply(written, ONE - input_gate, slopes[:, 0])
        np.multiply(kept, ONE - forget_gate, slopes[:, 1])
        np.subtract(input_gate, written * candidate, slopes[:, 2])
        np.multiply(states, ONE - output_gate, slopes[:, 3])
        state_by_cell = output_gate - states * squashed
        state_node.gradient = by_states = state_node.gradient_or_zeros().copy()
        cell_node.gradient = by_cells = cell_node.gradient_or_zeros().copy()
        for depth in reversed(range(len(levels))):
            rows, continued, parents = levels[depth]
            by_state, by_cell, by_sums = by_states[rows], by_cells[rows], slopes[rows]
            by_cell += by_state * state_by_cell[rows]
            by_sums[:, :3] *= by_cell[:, None]
            by_sums[:, 3] *= by_state
            by_product = by_sums.reshape(-1, 4 * units)
            by_old_cell: Reals = by_cell * forget_gate[rows]
            if parents is not None:
                by_product, by_old_cell = add_by_row(parents, continued, by_product, by_old_cell)
            tape.defer_product(weights, old_states[depth], by_product)
            if depth:
                first = levels[depth - 1].rows.start
                by_states[first : first + continued] += product(by_product, matrix.T)
                by_cells[first : first + continued] += by_old_cell
        inputs.receive(slopes.reshape(size, -1))

    state_node, cell_node = tape.record_several([states, cells], backward)
    return state_node, cell_node
