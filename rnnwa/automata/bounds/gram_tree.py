"""The tree of a small signed automaton under the Gram bound.

An error e in a forward vector changes no completion by more than Σ |e[i]| √G[i, i]. Each prefix carries
the sum of these terms as an absolute error, which unlike a bound on each entry does not grow by itself.
"""

from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.search.bounds import Candidates, Children, Prefixes, Tree, every_child, last_symbols
from rnnwa.automata.bounds.dense import LOG_2, DenseAutomaton, row_exponents, stepped
from rnnwa.automata.bounds.gram import Gram
from rnnwa.indices import Indices, Mask
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above, below, log_plus_above

_UNDERFLOW = 2.0**-900
"""More than underflow can take from any sum here."""


@dataclass(frozen=True)
class _Batch:
    vectors: Floats
    """(batch, states), each times 2^exponent."""
    exponents: Floats
    errors: Floats
    """The logarithm of a bound on the error in any completion."""
    support: Mask
    """(batch, states): where a path of the prefix ends."""
    steps: int


class GramTree(Tree[_Batch]):
    def __init__(self, automaton: DenseAutomaton, grams: list[Gram], top: int) -> None:
        self._automaton, self._grams = automaton, grams
        self._error = 2 * automaton.error
        self._side_by_side = np.concatenate(list(automaton.transitions.values), axis=1)
        self._links = (automaton.transitions.sizes > 0).astype(np.float64)
        most = max(1, (1 << 20) // self._side_by_side.shape[1])
        self.block, self.beam = min(1024, most), min(max(32, top), most)

    def root(self) -> _Batch:
        start, gram = self._automaton.start, self._grams[0]
        errors = _log_above(start.sizes[None] @ gram.roots * self._error, start.exponent + gram.exponent)
        return _Batch(start.values[None], np.array([float(start.exponent)]), errors, start.sizes[None] > 0, 0)

    def extend(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        transitions, symbols = self._automaton.transitions, last_symbols(prefixes)
        vectors = stepped(state.vectors[rows], transitions.values, symbols)
        bits = row_exponents(vectors)
        return _Batch(
            np.ldexp(vectors, -bits),
            state.exponents[rows] + bits[:, 0] + transitions.exponent,
            self._child_errors(state)[rows, symbols],
            stepped(state.support[rows].astype(np.float64), self._links, symbols) > 0,
            state.steps + 1,
        )

    def weigh(self, state: _Batch) -> Candidates:
        final = self._automaton.final
        rows = np.flatnonzero(state.support @ final.sizes)
        vectors, scales = state.vectors[rows], (state.exponents[rows] + final.exponent) * LOG_2
        errors = np.abs(vectors) @ final.sizes * self._error + _UNDERFLOW
        errors += np.exp(above(state.errors[rows] - below(scales), SLACK))
        lower, upper = (
            np.log(np.maximum(vectors @ final.values + side * errors, 0)) for side in (-1.001, 1.001)
        )
        return Candidates(
            rows, below(below(lower, SLACK) + below(scales)), above(above(upper, SLACK) + above(scales))
        )

    def branch(self, state: _Batch, prefixes: Prefixes, floor: float) -> Children:
        gram, exponents = self._next_gram(state)
        size, states = state.vectors.shape
        children = (state.vectors @ self._side_by_side).reshape(-1, states)
        squares = np.maximum(((children @ gram.matrix) * children).sum(axis=1), 0)
        squares += self._error * (np.abs(children) @ gram.roots) ** 2 + _UNDERFLOW
        bounds = log_plus_above(
            _log_above(np.sqrt(squares).reshape(size, -1), exponents), self._child_errors(state)
        )
        live = state.support @ (self._links @ (gram.roots > 0)).T > 0
        return every_child(np.where(live, np.fmin(bounds, np.inf), -np.inf))

    def _next_gram(self, state: _Batch) -> tuple[Gram, Floats]:
        """The children's Gram matrix, and (batch, 1) the power of two that their bounds are scaled by."""
        gram = self._grams[min(state.steps + 1, len(self._grams) - 1)]
        return gram, (state.exponents + self._automaton.transitions.exponent + gram.exponent)[:, None]

    def _child_errors(self, state: _Batch) -> Floats:
        """(batch, symbols)"""
        gram, exponents = self._next_gram(state)
        fresh = np.abs(state.vectors) @ (self._automaton.transitions.sizes @ gram.roots).T * self._error
        return log_plus_above(state.errors[:, None], _log_above(fresh + _UNDERFLOW, exponents))

    def bytes_held(self, state: _Batch) -> int:
        return state.vectors.nbytes + state.support.nbytes + 16 * len(state.vectors)


def _log_above(values: Floats, exponents: Floats | int) -> Floats:
    """A bound on the logarithm of values * 2^exponents."""
    return above(above(np.log(values), SLACK) + above(exponents * LOG_2))
