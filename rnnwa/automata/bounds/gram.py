"""Gram matrices, which bound the completions of a signed automaton.

With G = F F' + Σ M[a] G M[a]' for each length, x G x' is the sum of the squared weights of all completions
of the forward vector x, so its root bounds each. Every matrix here exceeds the true G by a positive
semidefinite one, rounding included. A length costs symbols * states³.
"""

import math
from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.automata.bounds.dense import DenseAutomaton
from rnnwa.budget import Budget
from rnnwa.numeric.numbers import Floats

_MOST_ENTRIES = 1 << 24
_UNDERFLOW = 2.0**-400
"""More than underflow can take from any entry."""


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
    error = len(onward) * (4 * automaton.error + (len(matrices) + 4) * 2.0**-52)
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
