"""The tree of a small non-negative automaton under its covers. All children are scored by matrix products."""

from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.search.bounds import (
    Candidates,
    Children,
    OutOfRangeError,
    Prefixes,
    Tree,
    every_child,
    last_symbols,
)
from rnnwa.automata.bounds.covers import Covers
from rnnwa.automata.bounds.dense import LOG_2, DenseAutomaton, flushed, raised, row_exponents, stepped
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above, below


@dataclass(frozen=True)
class _Batch:
    lower: Floats
    """(batch, states): forward vectors over 2^exponent, with entries that could underflow flushed."""
    upper: Floats
    """The same, with those entries raised."""
    exponents: Floats
    steps: int


class CoverTree(Tree[_Batch]):
    def __init__(self, automaton: DenseAutomaton, covers: Covers, beam: int) -> None:
        self._automaton = automaton
        self._covers, self._last = covers.backward, covers.last
        self._lower_transitions = flushed(automaton.transitions.values)
        self._side_by_side = np.concatenate(list(automaton.transitions.sizes), axis=1)
        most = max(1, (1 << 21) // self._side_by_side.shape[1])
        self.block, self.beam = min(1024, most), min(beam, 4 * most)

    def root(self) -> _Batch:
        start = self._automaton.start
        return _Batch(flushed(start.values[None]), start.sizes[None], np.array([float(start.exponent)]), 0)

    def extend(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        transitions, symbols = self._automaton.transitions, last_symbols(prefixes)
        lower = stepped(state.lower[rows], self._lower_transitions, symbols)
        upper = stepped(state.upper[rows], transitions.sizes, symbols)
        bits = row_exponents(upper)
        factors = np.ldexp(1.0, -bits)
        exponents = state.exponents[rows] + bits[:, 0] + transitions.exponent
        return _Batch(flushed(lower * factors), raised(upper * factors), exponents, state.steps + 1)

    def weigh(self, state: _Batch) -> Candidates:
        final = self._automaton.final
        lower, upper = state.lower @ flushed(final.values), state.upper @ final.sizes
        rows = np.flatnonzero(upper)
        if len(rows) and (lower < upper / 2)[np.argmax(np.log2(upper) + state.exponents)]:
            self.out_of_range = True  # the raised entries have come to matter
            raise OutOfRangeError
        scales, error = (state.exponents[rows] + final.exponent) * LOG_2, self._error(state)
        return Candidates(
            rows,
            below(below(np.log(lower[rows])) + below(scales), error),
            above(above(np.log(upper[rows])) + above(scales), error),
        )

    def branch(self, state: _Batch, prefixes: Prefixes, floor: float) -> Children:
        cover = self._covers[min(prefixes.shape[1] + 1, self._last)]
        size, states = state.upper.shape
        children = (state.upper @ self._side_by_side).reshape(-1, states)
        scales = (state.exponents + self._automaton.transitions.exponent + cover.exponent) * LOG_2
        products = (children @ cover.top).reshape(size, -1)
        if len(cover.vectors) > 1:
            close = np.flatnonzero(products > np.exp(floor - 1e-3 - scales)[:, None])
            products.flat[close] = np.minimum(products.flat[close], cover.best_products(children[close]))
        return every_child(above(above(np.log(products)) + above(scales)[:, None], self._error(state)))

    def _error(self, state: _Batch) -> float:
        return 2 * (state.steps + 3) * self._automaton.error + SLACK

    def bytes_held(self, state: _Batch) -> int:
        return 2 * state.upper.nbytes + state.exponents.nbytes
