"""A small automaton as scaled matrices of doubles, on which the alpha vectors and Gram matrices are built."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.automata.bounds.heuristic import after_prefix
from rnnwa.automata.dense import dense_matrices
from rnnwa.automata.intervals import IntervalStepper
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.indices import Indices, run_starts
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import UNIT
from rnnwa.numeric.wide import Wide

SMALLEST = 2.0**-250
"""Entries other than 0 are kept above this share of the largest, so a product of three cannot underflow."""

LOG_2 = math.log(2)
_FEW_ENTRIES, _MOST_ENTRIES = 1 << 16, 1 << 22


class Scaled(NamedTuple):
    """An array times 2^exponent."""

    values: Floats
    sizes: Floats
    """The same for the automaton of absolute weights, with tiny entries raised to `SMALLEST`."""
    exponent: int

    @staticmethod
    def of(values: Wide, sizes: Wide) -> "Scaled":
        live = sizes.mantissa != 0
        top = int(sizes.exponent[live].max()) if live.any() else 0
        return Scaled(values.floats(top), np.maximum(sizes.floats(top), live * SMALLEST), top)


@dataclass(frozen=True)
class DenseAutomaton:
    """The useful states only."""

    states: Indices
    start: Scaled
    """(states,): the forward vector of the scope's prefix."""
    transitions: Scaled
    """(symbols, states, states)"""
    final: Scaled
    error: float
    """What an entry and a product with it may be off by, as a share of the same for `sizes`."""

    @staticmethod
    def of(intervals: IntervalStepper, scope: Scope) -> "DenseAutomaton | None":
        """None if the automaton is too large or too sparse, or no string in scope has a path."""
        table = intervals.values.table
        most = min(_MOST_ENTRIES, max(_FEW_ENTRIES, 150 * len(table.sources)))
        if not 0 < table.symbols * table.size**2 <= most:
            return None
        state = after_prefix(intervals, scope)
        sizes = _arrays(intervals.sizes, state.sizes)
        values = _arrays(intervals.values, state.values) if intervals.signed else sizes
        starts, links, ends = (array.mantissa != 0 for array in sizes)
        graph = Graph(table.size, *np.nonzero(links.any(axis=0)))
        useful = graph.reachable(np.flatnonzero(starts)) & graph.reversed().reachable(np.flatnonzero(ends))
        states = np.flatnonzero(useful)
        places = (states, (slice(None), states[:, None], states), states)
        start, transitions, final = (
            Scaled.of(value[place], size[place])
            for value, size, place in zip(values, sizes, places, strict=True)
        )
        error = intervals.error(len(scope.prefix)) + 4 * (len(states) + 2) * UNIT
        return (
            DenseAutomaton(states, start, transitions, final, error) if len(states) and error < 1e-6 else None
        )


def _arrays(stepper: SparseStepper, state: SparseState) -> tuple[Wide, Wide, Wide]:
    matrices, start = dense_matrices(stepper), Wide.zeros(stepper.table.size)
    start[state.entries.states] = state.entries.weights
    return start, matrices.transitions, matrices.final


def raised(values: Floats) -> Floats:
    """Non-negative values, with those between 0 and `SMALLEST` moved up to it."""
    result: Floats = np.maximum(values, (values > 0) * SMALLEST)
    return result


def flushed(values: Floats) -> Floats:
    """Non-negative values, with those below `SMALLEST` moved down to 0."""
    result: Floats = values * (values >= SMALLEST)
    return result


def row_exponents(vectors: Floats) -> Floats:
    """(batch, 1): for each row, the power of two that brings its largest entry just below 1."""
    bits: Floats = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))[1]
    return bits


def stepped(vectors: Floats, matrices: Floats, symbols: Indices) -> Floats:
    """Each vector times the matrix of its symbol."""
    result = np.empty_like(vectors)
    order = np.argsort(symbols, kind="stable")
    for rows in np.split(order, run_starts(symbols[order])[1:]):
        result[rows] = vectors[rows] @ matrices[symbols[rows[0]]]
    return result
