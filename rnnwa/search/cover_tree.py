"""The tree of a small non-negative automaton under its covers. All children are scored by matrix products."""

import math
from dataclasses import dataclass

import numpy as np

from rnnwa.alphabet import Indices
from rnnwa.arithmetic.numbers import Floats
from rnnwa.search.covers import Covers
from rnnwa.search.dense import LOG_2, SMALLEST, DenseAutomaton, rescaled, stepped
from rnnwa.search.logs import SLACK, above, below
from rnnwa.search.tree import Candidates, Children, OutOfRangeError, Prefixes, Tree, every_child, last_symbols


@dataclass(frozen=True)
class _Batch:
    vectors: Floats
    """(batch, states), each times 2^exponent."""
    exponents: Floats
    steps: int


class CoverTree(Tree[_Batch]):
    def __init__(self, automaton: DenseAutomaton, covers: Covers, beam: int) -> None:
        self._automaton = automaton
        self._covers, self._last = dict(covers.backward), covers.last
        symbols, states, _ = automaton.transitions.values.shape
        self._side_by_side = np.concatenate(list(automaton.transitions.values), axis=1)
        most = max(1, (1 << 21) // (symbols * states))
        self.block, self.beam = min(1024, most), min(beam, 4 * most)

    def root(self) -> _Batch:
        start = self._automaton.start
        return _Batch(start.values[None], np.array([float(start.exponent)]), 0)

    def step(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        transitions = self._automaton.transitions
        vectors, bits = rescaled(stepped(state.vectors[rows], transitions.values, last_symbols(prefixes)))
        if ((vectors < SMALLEST) & (vectors > 0)).any():
            raise OutOfRangeError
        return _Batch(vectors, state.exponents[rows] + bits + transitions.exponent, state.steps + 1)

    def weigh(self, state: _Batch) -> Candidates:
        weights = state.vectors @ self._automaton.final.values
        rows = np.flatnonzero(weights)
        logs = np.log(weights[rows])
        scales = (state.exponents[rows] + self._automaton.final.exponent) * LOG_2
        error = self._error(state) - logs * SLACK + np.abs(scales) * SLACK
        return Candidates(rows, below(logs + scales, error), above(logs + scales, error))

    def branch(self, state: _Batch, prefixes: Prefixes, floor: float) -> Children:
        cover = self._covers[min(prefixes.shape[1] + 1, self._last)]
        size, states = state.vectors.shape
        children = (state.vectors @ self._side_by_side).reshape(-1, states)
        scales = (state.exponents + self._automaton.transitions.exponent + cover.exponent) * LOG_2
        products = (children @ cover.top).reshape(size, -1)
        if len(cover.vectors) > 1:
            close = np.flatnonzero(np.log(products) + scales[:, None] > floor - 1e-3)
            products.flat[close] = np.minimum(products.flat[close], cover.best_products(children[close]))
        return every_child(above(above(np.log(products)) + above(scales)[:, None], self._error(state)))

    def _error(self, state: _Batch) -> float:
        return (
            2 * (state.steps + 3) * self._automaton.error + math.log(len(self._side_by_side) + 1) * 2 * SLACK
        )

    def bytes_held(self, state: _Batch) -> int:
        return state.vectors.nbytes + state.exponents.nbytes
