"""The tree of a small signed automaton under the Gram bound.

With G = F F' + Σ M[a] G M[a]' for each length, x G x' is the sum of the squared weights of all completions
of the forward vector x, so its root bounds each. Every G here is enlarged past its rounding error.

An error e in a forward vector changes no completion by more than Σ |e[i]| √G[i, i]. Each prefix carries
the sum of these terms as an absolute error, which unlike a bound on each entry does not grow by itself.
"""

import math
from dataclasses import dataclass

import numpy as np

from rnnwa.alphabet import Indices
from rnnwa.arithmetic.numbers import Floats
from rnnwa.budget import Budget
from rnnwa.search.dense import LOG_2, DenseAutomaton, Scaled, rescaled, stepped
from rnnwa.search.logs import SLACK, above, below, plus_above
from rnnwa.search.tree import Candidates, Children, Prefixes, Scope, Tree, every_child, last_symbols

_TINY = 2.0**-900
"""More than underflow can take from any sum here."""
_MOST_ENTRIES = 1 << 24


def _earlier(automaton: DenseAutomaton, later: Scaled, may_stop: bool) -> Scaled:
    """A matrix that exceeds the next Gram matrix by a positive semidefinite one. Exponents are even."""
    matrices, sizes = automaton.transitions.values, automaton.sizes[1]
    roots = np.sqrt(np.diag(later.values))
    exponent = later.exponent + 2 * automaton.transitions.exponent
    terms = [
        (
            (matrices @ later.values @ matrices.transpose(0, 2, 1)).sum(axis=0),
            ((sizes @ roots) ** 2).sum(axis=0),
            exponent,
        )
    ]
    if may_stop:
        final = automaton.final
        terms.append((np.outer(final.values, final.values), automaton.sizes[2] ** 2, 2 * final.exponent))
    exponent = max((power for _, diagonal, power in terms if diagonal.any()), default=0)
    gram = sum(np.ldexp(term, min(0, max(power - exponent, -3000))) for term, _, power in terms)
    reach = sum(np.ldexp(diagonal, min(0, max(power - exponent, -3000))) for _, diagonal, power in terms)
    live = sum(diagonal > 0 for _, diagonal, _ in terms) > 0
    # The error of entry (i, j) is at most e √(reach[i] reach[j]), and such a matrix is below n e diag(reach).
    error = 4 * automaton.error + (len(matrices) + 4) * 2.0**-52
    gram = (gram + gram.T) / 2 + np.diag(len(roots) * error * reach + live * 2.0**-400)
    bits = math.frexp(gram.max())[1] // 2 * 2
    return Scaled(np.ldexp(gram, -bits), exponent + bits)


def _for_all_lengths(automaton: DenseAutomaton, budget: Budget) -> Scaled | None:
    """A Gram matrix that one more step does not enlarge, if the squared weights seem to have a finite sum."""
    size = len(automaton.states)
    gram = Scaled(np.zeros((size, size)), 0)
    for turn in range(min(3000, 20 + 10**10 // (automaton.transitions.values.size * size))):
        budget.check()
        earlier = _earlier(automaton, gram, may_stop=True)
        shift = earlier.exponent - gram.exponent
        if (
            turn
            and abs(shift) < 100
            and _is_dominant(gram.values - np.ldexp(earlier.values, shift), gram.values)
        ):
            return gram
        margin = np.diag(earlier.values) * 10.0 ** min(turn // 40 - 6, -3)
        gram = Scaled(earlier.values + np.diag(margin), earlier.exponent)
    return None


def _is_dominant(difference: Floats, gram: Floats) -> bool:
    """Whether a symmetric matrix is positive semidefinite by diagonal dominance, scaled as `gram` is."""
    roots = np.sqrt(np.diag(gram))
    scaled = difference / np.outer(roots, roots)
    return bool((2 * np.diag(scaled) > np.abs(scaled).sum(axis=1) * (1 + 1e-9)).all())


def gram_matrices(automaton: DenseAutomaton, scope: Scope, budget: Budget) -> list[Scaled] | None:
    """One for each length from the prefix's own. With no `max_len`, the last serves all greater lengths."""
    size = len(automaton.states)
    last = scope.min_len if scope.max_len is None else scope.max_len
    if (last - len(scope.prefix)) * (size * size + 100) > _MOST_ENTRIES:
        return None
    empty = Scaled(np.zeros((size, size)), 0)
    gram = _for_all_lengths(automaton, budget) if scope.max_len is None else _earlier(automaton, empty, True)
    if gram is None:
        return None
    grams = [gram]
    for length in range(last - 1, len(scope.prefix) - 1, -1):
        budget.check()
        grams.append(_earlier(automaton, grams[-1], length >= scope.min_len))
    return grams[::-1]


@dataclass(frozen=True)
class _Batch:
    vectors: Floats
    """(batch, states), each times 2^exponent."""
    exponents: Floats
    errors: Floats
    """The logarithm of a bound on the error in any completion."""
    support: np.ndarray
    """(batch, states): where a path of the prefix ends."""
    steps: int


class GramTree(Tree[_Batch]):
    def __init__(self, automaton: DenseAutomaton, grams: list[Scaled], top: int) -> None:
        self._automaton, self._grams = automaton, grams
        symbols, states, _ = automaton.transitions.values.shape
        self._side_by_side = np.concatenate(list(automaton.transitions.values), axis=1)
        self._links = (automaton.sizes[1] > 0).astype(np.float64)
        most = max(1, (1 << 20) // (symbols * states))
        self.block, self.beam = min(1024, most), min(max(32, top), most)

    def _gram(self, steps: int) -> tuple[Floats, Floats, float]:
        """The matrix, the roots of its diagonal, and the logarithm of the scale of those roots."""
        gram = self._grams[min(steps, len(self._grams) - 1)]
        return gram.values, np.sqrt(np.diag(gram.values)), gram.exponent // 2 * LOG_2

    def root(self) -> _Batch:
        start, sizes = self._automaton.start, self._automaton.sizes[0]
        _, roots, scale = self._gram(0)
        error = _log_above(
            np.array([2 * self._automaton.error * (sizes @ roots)]), start.exponent * LOG_2, scale
        )
        return _Batch(start.values[None], np.array([float(start.exponent)]), error, sizes[None] > 0, 0)

    def step(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        transitions, symbols = self._automaton.transitions, last_symbols(prefixes)
        vectors, bits = rescaled(stepped(state.vectors[rows], transitions.values, symbols))
        errors = self._child_errors(state)[rows, symbols]
        support = stepped(state.support[rows].astype(np.float64), self._links, symbols) > 0
        return _Batch(
            vectors, state.exponents[rows] + bits + transitions.exponent, errors, support, state.steps + 1
        )

    def _child_errors(self, state: _Batch) -> Floats:
        """(batch, symbols)"""
        _, roots, scale = self._gram(state.steps + 1)
        fresh = (
            np.abs(state.vectors) @ (self._automaton.sizes[1] @ roots).T * (2 * self._automaton.error) + _TINY
        )
        own = (state.exponents + self._automaton.transitions.exponent)[:, None] * LOG_2
        return plus_above(state.errors[:, None], _log_above(fresh, own, scale))

    def weigh(self, state: _Batch) -> Candidates:
        rows = np.flatnonzero(state.support @ self._automaton.sizes[2])
        vectors, scales = (
            state.vectors[rows],
            (state.exponents[rows] + self._automaton.final.exponent) * LOG_2,
        )
        errors = np.abs(vectors) @ self._automaton.sizes[2] * (2 * self._automaton.error) + _TINY
        errors += np.exp(above(state.errors[rows] - below(scales), SLACK))
        weights = vectors @ self._automaton.final.values
        lower, upper = (np.log(np.maximum(weights + sign * errors * (1 + 1e-9), 0)) for sign in (-1, 1))
        return Candidates(
            rows, below(below(lower, SLACK) + below(scales)), above(above(upper, SLACK) + above(scales))
        )

    def branch(self, state: _Batch, prefixes: Prefixes, floor: float) -> Children:
        gram, roots, scale = self._gram(state.steps + 1)
        size, states = state.vectors.shape
        children = (state.vectors @ self._side_by_side).reshape(-1, states)
        squares = ((children @ gram) * children).sum(axis=1)
        squares = np.maximum(squares, 0) + 2 * self._automaton.error * (np.abs(children) @ roots) ** 2 + _TINY
        own = (state.exponents + self._automaton.transitions.exponent)[:, None] * LOG_2
        bounds = plus_above(
            _log_above(np.sqrt(squares).reshape(size, -1), own, scale), self._child_errors(state)
        )
        live = state.support @ (self._links @ (roots > 0)).T > 0
        return every_child(np.where(live, np.fmin(bounds, np.inf), -np.inf))

    def bytes_held(self, state: _Batch) -> int:
        return state.vectors.nbytes + state.support.nbytes + 16 * len(state.vectors)


def _log_above(values: Floats, own: Floats | float, scale: float) -> Floats:
    """A bound on the logarithm of the values, each times e^own and e^scale."""
    return above(above(np.log(values), SLACK) + above(above(own) + above(scale)))
