"""A small automaton as plain matrices of doubles."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnnwa.alphabet import Indices
from rnnwa.arithmetic.numbers import Floats
from rnnwa.arithmetic.wide import Wide
from rnnwa.models.graphs import Graph, run_starts
from rnnwa.models.matrices import dense_matrices
from rnnwa.models.sparse import SparseState
from rnnwa.search.sparse_tree import Forward
from rnnwa.search.tree import OutOfRangeError, Scope

SMALLEST = 2.0**-250
"""Entries other than 0 stay above this share of the largest, so a product of three cannot underflow."""

_MOST_ENTRIES = 1 << 22
LOG_2 = math.log(2)


class Scaled(NamedTuple):
    """`values` times 2^exponent."""

    values: Floats
    exponent: int

    @staticmethod
    def of(wide: Wide) -> "Scaled":
        exponents = wide.exponent[wide.mantissa != 0]
        top = int(exponents.max()) if len(exponents) else 0
        if len(exponents) and exponents.min() - top < math.log2(SMALLEST):
            raise OutOfRangeError
        return Scaled(wide.floats(top), top)


@dataclass(frozen=True)
class DenseAutomaton:
    """The useful states only. Each entry is off by at most `error` times its absolute version in `sizes`."""

    states: Indices
    start: Scaled
    """(states,): the forward vector of the scope's prefix."""
    transitions: Scaled
    """(symbols, states, states)"""
    final: Scaled
    sizes: list[Floats]
    """The same three for the automaton of absolute weights, on the same scales."""
    error: float

    @staticmethod
    def fits(forward: Forward) -> bool:
        lifted = forward.values.automaton
        return 0 < lifted.symbols * lifted.size**2 <= min(_MOST_ENTRIES, 5000 * len(lifted.sources))

    @staticmethod
    def of(forward: Forward, scope: Scope) -> "DenseAutomaton":
        size = forward.values.automaton.size
        absolute = dense_matrices(forward.sizes)
        start = _vector(forward.after(forward.sizes, scope), size)
        graph = Graph(size, *np.nonzero(absolute.transitions.mantissa.any(axis=0)))
        ends = np.flatnonzero(absolute.final.mantissa)
        states = np.flatnonzero(
            graph.reachable(np.flatnonzero(start.mantissa)) & graph.reversed().reachable(ends)
        )
        if not len(states):
            raise OutOfRangeError
        square = (slice(None), states[:, None], states)
        parts = sizes = [
            Scaled.of(part) for part in (start[states], absolute.transitions[square], absolute.final[states])
        ]
        if forward.values is not forward.sizes:
            signed = dense_matrices(forward.values)
            start = _vector(forward.after(forward.values, scope), size)
            wides = (start[states], signed.transitions[square], signed.final[states])
            parts = [
                Scaled(wide.floats(like.exponent), like.exponent)
                for wide, like in zip(wides, sizes, strict=True)
            ]
        error = forward.error(len(scope.prefix)) + 4 * (len(states) + 2) * 2.0**-53
        return DenseAutomaton(states, parts[0], parts[1], parts[2], [part.values for part in sizes], error)


def _vector(state: SparseState, size: int) -> Wide:
    vector = Wide.zeros(size)
    vector[state.entries.states] = state.entries.weights
    return vector


def rescaled(vectors: Floats) -> tuple[Floats, Floats]:
    """Each row divided by a power of two that brings its largest entry below 1, and the powers."""
    bits = np.frexp(np.abs(vectors).max(axis=1))[1]
    return np.ldexp(vectors, -bits[:, None]), bits.astype(np.float64)


def stepped(vectors: Floats, matrices: Floats, symbols: Indices) -> Floats:
    """Each vector times the matrix of its symbol."""
    result = np.empty_like(vectors)
    order = np.argsort(symbols, kind="stable")
    for rows in np.split(order, run_starts(symbols[order])[1:]):
        result[rows] = vectors[rows] @ matrices[symbols[rows[0]]]
    return result
