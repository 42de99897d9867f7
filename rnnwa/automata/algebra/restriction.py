"""A dense automaton cut down to the space of its forward vectors.

If `spans` finds as many independent vectors as there are states, that is the whole proof. Otherwise the
linear relations between the states are found modulo more and more primes, until they are seen to be
rationals. They are accepted only if, exactly, the initial vector obeys them and every matrix keeps them.
So the cost follows the size of the relations, and not that of the far larger numbers in the vectors.
"""

from itertools import groupby

import numpy as np
from flint import fmpq_mat, fmpz_mat, nmod_mat

from rnnwa.alphabet import String
from rnnwa.automata.algebra.elimination import Elimination
from rnnwa.automata.algebra.linear import Linear, zeros
from rnnwa.automata.algebra.residues import primes, reconstructed
from rnnwa.automata.algebra.spans import Span, modular_span
from rnnwa.budget import Budget
from rnnwa.numeric.numbers import Objects, object_array

_ATTEMPTS = 6
"""If so many primes are unlucky, the weights are multiples of nearly all, and only rationals will do."""


def densely_reduced(linear: Linear, budget: Budget) -> Linear:
    """An automaton with the same weights and independent forward vectors. It may be the one given."""
    if not linear.size:
        return linear
    rng = np.random.default_rng()
    for _ in range(_ATTEMPTS):
        span = modular_span(linear, budget, rng)
        if len(span.strings) == linear.size:
            return linear
        if span.strings:
            restriction = _Restriction(linear, span, budget)
            if (reduced := restriction.checked(restriction.relations(rng))) is not None:
                return reduced
    return Elimination(linear, budget, patient=True).reduced()


class _Restriction:
    def __init__(self, linear: Linear, span: Span, budget: Budget) -> None:
        self._linear, self._strings, self._budget = linear, span.strings, budget
        self._pivots = np.sort(span.pivots)
        self._others = np.setdiff1d(np.arange(linear.size), self._pivots)
        self._symbols = np.unique(linear.labels)
        self._matrices = zeros(len(self._symbols), linear.size, linear.size)
        numbers = np.searchsorted(self._symbols, linear.labels)
        self._matrices[numbers, linear.sources, linear.targets] = linear.weights

    def relations(self, rng: np.random.Generator) -> fmpq_mat:
        """(pivots, others): what turns the entries of the strings' vectors at the pivots into the others."""
        shape = len(self._pivots), len(self._others)
        # Whole multiples of the matrices give the same spaces, and are quick to take modulo a prime.
        start = _flint(self._linear.initial[None]).numer_denom()[0]
        matrices = [_flint(matrix).numer_denom()[0] for matrix in self._matrices]
        by_symbol = dict(zip(self._symbols.tolist(), matrices, strict=True))
        values, modulus, candidates = np.zeros(shape[0] * shape[1], object), 1, primes(62, rng)
        while True:
            prime = next(candidates)
            vectors = self._vectors(start, by_symbol, prime)
            try:
                solution = nmod_mat(vectors[:, self._pivots].tolist(), prime).solve(
                    nmod_mat(vectors[:, self._others].tolist(), prime)
                )
            except ZeroDivisionError:
                continue  # the prime divides the determinant
            found = object_array(list(map(int, solution.entries())))
            values += (found - values) * pow(modulus, -1, prime) % prime * modulus
            modulus *= prime
            if (entries := reconstructed(values.tolist(), modulus)) is not None:
                return fmpq_mat(*shape, entries)

    def _vectors(self, start: fmpz_mat, matrices: dict[int, fmpz_mat], prime: int) -> Objects:
        """(strings, states): the forward vectors modulo a prime."""
        modular = {symbol: nmod_mat(matrix, prime) for symbol, matrix in matrices.items()}
        vectors: dict[String, list[int]] = {(): nmod_mat(start, prime).entries()}
        # One product takes all the strings of a length that end in the same symbol.
        for (_, symbol), group in groupby(sorted(self._strings[1:], key=_length_and_end), _length_and_end):
            batch = list(group)
            moved = nmod_mat([vectors[string[:-1]] for string in batch], prime) * modular[symbol]
            vectors.update(zip(batch, moved.tolist(), strict=True))
        self._budget.check()
        return np.array([object_array(vector) for vector in vectors.values()])

    def checked(self, relations: fmpq_mat) -> Linear | None:
        """The automaton on the pivots alone, or None if a forward vector can break the relations."""
        pivots, others, initial = self._pivots, self._others, self._linear.initial

        def basis_times(matrix: Objects) -> fmpq_mat:
            return _flint(matrix[pivots]) + relations * _flint(matrix[others])

        if _flint(initial[None, pivots]) * relations != _flint(initial[None, others]):
            return None
        transitions = zeros(len(self._symbols), len(pivots), len(pivots))
        for number, matrix in enumerate(self._matrices):
            self._budget.check()
            moved = basis_times(matrix[:, pivots])
            if moved * relations != basis_times(matrix[:, others]):
                return None
            transitions[number] = object_array(moved.entries(), transitions.shape[1:])
        numbers, sources, targets = arcs = np.nonzero(transitions.astype(bool))
        final = object_array(basis_times(self._linear.final[:, None]).entries())
        return Linear.of(initial[pivots], sources, self._symbols[numbers], targets, transitions[arcs], final)


def _length_and_end(string: String) -> tuple[int, int]:
    return len(string), string[-1]


def _flint(entries: Objects) -> fmpq_mat:
    return fmpq_mat(*entries.shape, entries.ravel().tolist())
