"""An automaton as a matrix for each symbol, with epsilon and failure arcs resolved."""

from dataclasses import dataclass

import numpy as np

from rnnwa.automata.sparse import Entries, SparseState, SparseStepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.numbers import Numbers


@dataclass(frozen=True, eq=False)
class Matrices:
    """The string a1...ak weighs initial · transitions[a1] ··· transitions[ak] · final."""

    initial: WeightArray
    """(states,)"""
    transitions: WeightArray
    """(symbols, states, states)"""
    final: WeightArray
    """(states,)"""


def dense_matrices(language: SparseStepper) -> Matrices:
    """Takes memory for symbols * states² weights."""
    size, symbols, arithmetic = language.automaton.size, language.end, language.arithmetic
    states = np.arange(size)
    units = SparseState(
        Entries(states, states, arithmetic.weights(Numbers(np.ones(size)))), np.arange(size + 1)
    )

    def filled(entries: Entries, rows: int) -> WeightArray:
        weights = arithmetic.zeros(rows * size)
        weights[entries.rows * size + entries.states] = entries.weights
        return weights

    moves = language.extend(units, np.tile(states, symbols), np.arange(symbols).repeat(size)).entries
    transitions = filled(moves, symbols * size).reshape(symbols, size, size)
    return Matrices(filled(language.start().entries, 1), transitions, language.weight(units, states))
