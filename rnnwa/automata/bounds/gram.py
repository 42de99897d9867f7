"""Gram matrices, which bound the completions of a signed automaton.

With G = F F' + Σ M[a] G M[a]' for each length, x G x' is the sum of the squared weights of all completions
of the forward vector x, so its root bounds each. Every matrix here exceeds the true G by a positive
semidefinite one, rounding included. A length costs symbols * states³.

An error e in a forward vector changes no completion by more than Σ |e[i]| √G[i, i]. Each prefix carries
the sum of these terms as an absolute error, which unlike a bound on each entry does not grow by itself.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Scope, children_at_most
from rnnwa.automata.bounds.dense import LOG_2, DenseAutomaton, row_exponents, stepped
from rnnwa.budget import Budget
from rnnwa.indices import Indices, Mask
from rnnwa.model import Children, Stepper
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, UNIT, above, below, log_plus_above

_MOST_ENTRIES = 1 << 24
_UNDERFLOW = 2.0**-400
"""More than underflow can take from any entry of a Gram matrix."""
_SUM_UNDERFLOW = 2.0**-900
"""More than underflow can take from any sum over a forward vector."""


class Gram(NamedTuple):
    """`matrix` times 4^exponent."""

    matrix: Floats
    exponent: int

    @property
    def roots(self) -> Floats:
        return np.sqrt(np.diag(self.matrix))


def gram_matrices(automaton: DenseAutomaton, scope: Scope, budget: Budget) -> list[Gram] | None:
    """One for each length from the prefix's own. With no `max_len`, the last serves all greater lengths."""
    size = len(automaton.states)
    last = scope.min_len if scope.max_len is None else scope.max_len
    if (last - len(scope.prefix)) * (size * size + 1000) > _MOST_ENTRIES:
        return None
    shortest = _earlier(automaton, Gram(np.zeros((size, size)), 0), may_stop=True)
    gram = _for_all_lengths(automaton, shortest, budget) if scope.max_len is None else shortest
    if gram is None:
        return None
    grams = [gram]
    for length in range(last - 1, len(scope.prefix) - 1, -1):
        budget.check()
        grams.append(_earlier(automaton, grams[-1], may_stop=length >= scope.min_len))
    return grams[::-1]


def _earlier(automaton: DenseAutomaton, later: Gram, may_stop: bool) -> Gram:
    (matrices, sizes, shift), final = automaton.transitions, automaton.final
    onward = (matrices @ later.matrix @ matrices.transpose(0, 2, 1)).sum(axis=0)
    terms = [(onward, ((sizes @ later.roots) ** 2).sum(axis=0), later.exponent + shift)]
    if may_stop:
        terms.append((np.outer(final.values, final.values), final.sizes**2, final.exponent))
    exponent = max((power for _, diagonal, power in terms if diagonal.any()), default=0)
    # The error of entry (i, j) is at most e √(d[i] d[j]), and such a matrix is below n e diag(d).
    error = len(onward) * (4 * automaton.error + (len(matrices) + 4) * 2 * UNIT)
    gram = np.zeros_like(onward)
    for term, diagonal, power in terms:
        factor = 4.0 ** min(0, max(power - exponent, -1000))
        gram += ((term + term.T) / 2 + np.diag(error * diagonal)) * factor + np.diag(
            diagonal > 0
        ) * _UNDERFLOW
    bits = math.frexp(gram.max())[1] // 2
    return Gram(np.ldexp(gram, -2 * bits), exponent + bits)


def _for_all_lengths(automaton: DenseAutomaton, gram: Gram, budget: Budget) -> Gram | None:
    """A Gram matrix that one more step does not enlarge. None if the squared weights seem to diverge."""
    size, last_rise = len(automaton.states), math.inf
    for turn in range(1, 5000):
        budget.check()
        earlier = _earlier(automaton, gram, may_stop=True)
        matrix = earlier.matrix * 4.0 ** min(earlier.exponent - gram.exponent, 100)
        scaled = (gram.matrix - matrix) / np.outer(gram.roots, gram.roots)
        if (2 * np.diag(scaled) > np.abs(scaled).sum(axis=1) * (1 + 1e-9)).all():
            return gram  # the difference is diagonally dominant, and so positive semidefinite
        if turn > size and turn % 32 == 0:
            if not np.abs(scaled).max() < 0.95 * last_rise:
                return None
            last_rise = np.abs(scaled).max()
        margin = np.diag(earlier.matrix) * 10.0 ** min(turn // 40 - 6, -3)
        gram = Gram(earlier.matrix + np.diag(margin), earlier.exponent)
    return None


@dataclass(frozen=True)
class _Vectors:
    vectors: Floats
    """(batch, states), each times 2^exponent."""
    exponents: Floats
    errors: Floats
    """The logarithm of a bound on the error in any completion."""
    support: Mask
    """(batch, states): where a path of the prefix ends."""
    steps: int

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + self.support.nbytes + 16 * len(self)


class GramStepper(Stepper[_Vectors]):
    """Dense forward vectors, whose children bound the absolute weight of every completion."""

    def __init__(self, automaton: DenseAutomaton, grams: list[Gram]) -> None:
        super().__init__(Intervals(), len(automaton.transitions.values))
        self._automaton, self._grams = automaton, grams
        self._error = 2 * automaton.error
        self._side_by_side = np.concatenate(list(automaton.transitions.values), axis=1)
        self._links = (automaton.transitions.sizes > 0).astype(np.float64)
        self.most_rows = max(1, (1 << 20) // self._side_by_side.shape[1])
        self.batch = min(1024, self.most_rows)

    def start(self) -> _Vectors:
        start, gram = self._automaton.start, self._grams[0]
        errors = _log_above(start.sizes[None] @ gram.roots * self._error, start.exponent + gram.exponent)
        exponents = np.array([float(start.exponent)])
        return _Vectors(start.values[None], exponents, errors, start.sizes[None] > 0, 0)

    def extend(self, state: _Vectors, rows: Indices, symbols: Indices) -> _Vectors:
        transitions = self._automaton.transitions
        vectors = stepped(state.vectors[rows], transitions.values, symbols)
        bits = row_exponents(vectors)
        return _Vectors(
            np.ldexp(vectors, -bits),
            state.exponents[rows] + bits[:, 0] + transitions.exponent,
            self._child_errors(state)[rows, symbols],
            stepped(state.support[rows].astype(np.float64), self._links, symbols) > 0,
            state.steps + 1,
        )

    def weight(self, state: _Vectors, rows: Indices) -> LogBounds:
        final = self._automaton.final
        vectors, scales = state.vectors[rows], (state.exponents[rows] + final.exponent) * LOG_2
        errors = np.abs(vectors) @ final.sizes * self._error + _SUM_UNDERFLOW
        errors += np.exp(above(state.errors[rows] - below(scales), SLACK))
        least, most = (vectors @ final.values + side * errors for side in (-1.001, 1.001))
        lower = below(below(np.log(np.maximum(least, 0)), SLACK) + below(scales))
        upper = above(above(np.log(np.maximum(most, 0)), SLACK) + above(scales))
        has_path = state.support[rows] @ final.sizes > 0
        return LogBounds(
            np.where(has_path, np.fmax(lower, -np.inf), -np.inf),
            np.where(has_path, np.fmin(upper, np.inf), -np.inf),
            has_path & ~(least > 0),
        )

    def children(self, state: _Vectors, floor: float = -np.inf) -> Children:
        gram, exponents = self._next_gram(state)
        size, states = state.vectors.shape
        children = (state.vectors @ self._side_by_side).reshape(-1, states)
        squares = np.maximum(((children @ gram.matrix) * children).sum(axis=1), 0)
        squares += self._error * (np.abs(children) @ gram.roots) ** 2 + _SUM_UNDERFLOW
        roots = _log_above(np.sqrt(squares).reshape(size, -1), exponents)
        bounds = log_plus_above(roots, self._child_errors(state))
        live = state.support @ (self._links @ (gram.roots > 0)).T > 0
        return children_at_most(np.where(live, np.fmin(bounds, np.inf), -np.inf))

    def _next_gram(self, state: _Vectors) -> tuple[Gram, Floats]:
        """The children's Gram matrix, and (batch, 1) the power of two that their bounds are scaled by."""
        gram = self._grams[min(state.steps + 1, len(self._grams) - 1)]
        return gram, (state.exponents + self._automaton.transitions.exponent + gram.exponent)[:, None]

    def _child_errors(self, state: _Vectors) -> Floats:
        """(batch, symbols)"""
        gram, exponents = self._next_gram(state)
        fresh = np.abs(state.vectors) @ (self._automaton.transitions.sizes @ gram.roots).T * self._error
        return log_plus_above(state.errors[:, None], _log_above(fresh + _SUM_UNDERFLOW, exponents))


def _log_above(values: Floats, exponents: Floats | int) -> Floats:
    """A bound on the logarithm of values * 2^exponents."""
    return above(above(np.log(values), SLACK) + above(exponents * LOG_2))
