"""The automaton with the fewest states that gives every string the same weight, over the rationals.

An automaton is minimal just when its forward vectors are independent and so are its backward vectors
(Schützenberger, 1961). Reducing it in one direction and then in the other achieves both. The result may need
negative weights even if the original has none. There are two ways to reduce.

`Elimination` works on sparse rational vectors (Tzeng, 1992). A vector is extended only if it is new. For a
witness, strings are taken shortest first and in the alphabet's order, and otherwise the sparsest vector comes
first. It is near linear where vectors stay sparse, as in nearly deterministic automata and most acyclic ones.
Where they fill in, their numbers swell.

`densely_reduced` finds the rank modulo a prime, which is at most the true rank. If the linear relations
involve few states, elimination then has only those to work on. Otherwise the relations are found modulo more
and more primes, until they are seen to be rationals. They are accepted only if, exactly, the initial vector
obeys them and every matrix keeps them. So the cost follows the size of the relations, and not that of the far
larger numbers in the vectors.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from heapq import heapify, heappop, heappush
from itertools import groupby

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat, nmod_mat

from rnnwa.alphabet import String
from rnnwa.automata.algebra.linear import (
    RationalTable,
    as_automaton,
    linear_form,
    of_entries,
    require_rational,
    support,
    zeros,
)
from rnnwa.automata.algebra.lumping import lumped
from rnnwa.automata.algebra.modular import (
    Span,
    fits_dense,
    fits_span,
    is_dense,
    modular_span,
    primes,
    reconstructed,
)
from rnnwa.automata.model import Automaton
from rnnwa.automata.operations import reverse, trim
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.numeric.numbers import Objects, object_array

_ALTERNATIVE = "`rnnwa extract` finds a small automaton with nearly the same weights"


def minimal(automaton: Automaton, budget: Budget) -> Automaton:
    try:
        linear = linear_form(require_rational(automaton, _ALTERNATIVE), budget)
        if not is_dense(linear):
            budget.report("merging states")
            linear = lumped(linear, budget)
        linear = reverse(_reduced(reverse(_reduced(linear, budget)), budget))
    except OutOfTimeError:
        raise LimitError(f"stopped before the minimal automaton was found; {_ALTERNATIVE}") from None
    return as_automaton(linear, automaton.alphabet)


def _reduced(linear: RationalTable, budget: Budget) -> RationalTable:
    budget.report(f"reducing {linear.size:,} states")
    if not is_dense(linear):
        with suppress(FillInError):
            return trim(Elimination(linear, budget, not fits_span(linear), _spare(linear)).reduced())
    return trim(densely_reduced(linear, budget))


def _spare(linear: RationalTable) -> int:
    """The products that elimination may spend on top, to save the dense method's far longer cubic time."""
    return 2 * len(linear.sources) + linear.size**3 // 400_000


# Sparse vectors


Vector = dict[int, fmpq]


class FillInError(Exception):
    """The vectors have not stayed sparse."""


class Elimination:
    def __init__(self, linear: RationalTable, budget: Budget, patient: bool, spare: int = 0) -> None:
        """Unless it is `patient`, this gives up after work of many times the size, plus `spare`."""
        self._linear, self._budget = linear, budget
        self._allowance = math.inf if patient else 30_000 + 15 * linear.size + 2 * len(linear.sources) + spare
        self._arcs: list[list[tuple[int, int, fmpq]]] = [[] for _ in range(linear.size)]
        columns = (linear.sources, linear.labels, linear.targets, linear.weights)
        for source, label, target, weight in zip(*(column.tolist() for column in columns), strict=True):
            self._arcs[source].append((label, target, weight))
        self._basis: list[Vector] = []
        """Each has 1 at its pivot, and 0 at the pivots of those before it."""
        self._pivots: dict[int, int] = {}
        """The number in the basis of each pivot state, in that order."""
        self._origins: list[tuple[int, int]] = []
        """For each, the number of the vector that it extends, and the symbol."""

    def witness(self) -> String | None:
        """The first string whose weight is not 0, if there is one."""
        for number, vector in enumerate(self._grow(sparsest_first=False)):
            # What was subtracted from the vector comes from earlier strings, and those weigh 0.
            if self._stop(vector):
                symbols = []
                while number:
                    number, symbol = self._origins[number]
                    symbols.append(symbol)
                return tuple(reversed(symbols))
        return None

    def reduced(self, free: Iterable[int] = ()) -> RationalTable:
        """An automaton with the same weights and independent forward vectors. It may be the one given.

        The unit vectors of the `free` states are taken to be in the span. If one is not, the weights are
        still the same, but the vectors are not independent.
        """
        linear = self._linear
        if sum(1 for _ in self._grow(sparsest_first=True, free=free)) == linear.size:
            return linear
        # With 0 at every other pivot too, a vector's coordinates are its own entries at the pivots.
        for pivot, number in reversed(self._pivots.items()):
            vector = self._basis[number]
            del vector[pivot]
            self._basis[number] = self._remainder(vector) | {pivot: fmpq(1)}
        arcs = [
            (number, symbol, self._pivots[state], weight)
            for number, vector in enumerate(self._basis)
            for symbol, moved in self._successors(vector)
            for state, weight in moved.items()
            if state in self._pivots
        ]
        sources, labels, targets = np.array([arc[:3] for arc in arcs], np.int64).reshape(-1, 3).T
        final = zeros(len(self._basis)) + object_array([self._stop(vector) for vector in self._basis])
        weights = object_array([arc[3] for arc in arcs])
        return of_entries(
            linear.symbols, linear.initial[list(self._pivots)], sources, labels, targets, weights, final
        )

    def _grow(self, sparsest_first: bool, free: Iterable[int] = ()) -> Iterator[Vector]:
        """Add vectors to the basis until it spans the space, and give each as it is added."""
        initial = self._linear.initial
        starts = [{state: fmpq(1)} for state in free]
        starts.append({state: initial[state] for state in support(initial).tolist()})
        waiting = [(0, -1, number, vector) for number, vector in enumerate(starts)]
        while waiting and len(self._basis) < self._linear.size:
            _, parent, symbol, vector = heappop(waiting)
            if vector := self._remainder(vector):
                pivot = max(vector)
                vector = {state: weight / vector[pivot] for state, weight in vector.items()}
                self._pivots[pivot] = number = len(self._basis)
                self._basis.append(vector)
                self._origins.append((parent, symbol))
                yield vector
                for symbol, moved in self._successors(vector):
                    heappush(waiting, (len(moved) if sparsest_first else 0, number, symbol, moved))

    def _remainder(self, vector: Vector) -> Vector:
        """What is left when multiples of the basis have cleared every pivot. It uses up its argument."""
        due = [(self._pivots[state], state) for state in vector if state in self._pivots]
        heapify(due)
        while due:
            number, pivot = heappop(due)
            if factor := vector[pivot]:
                self._charge(len(self._basis[number]), factor)
                for state, weight in self._basis[number].items():
                    if state not in vector and state in self._pivots:
                        heappush(due, (self._pivots[state], state))
                    vector[state] = vector.get(state, 0) - factor * weight
        return {state: weight for state, weight in vector.items() if weight}

    def _successors(self, vector: Vector) -> list[tuple[int, Vector]]:
        moved: dict[int, Vector] = defaultdict(dict)
        for source, factor in vector.items():
            self._charge(1 + len(self._arcs[source]) // 4, factor)
            for symbol, target, weight in self._arcs[source]:
                moved[symbol][target] = moved[symbol].get(target, 0) + factor * weight
        return sorted(moved.items())

    def _stop(self, vector: Vector) -> fmpq:
        return sum(weight * self._linear.final[state] for state, weight in vector.items())

    def _charge(self, products: int, factor: fmpq) -> None:
        self._budget.check()
        self._allowance -= products * (1 + factor.height_bits() // 256)
        if self._allowance < 0:
            raise FillInError


# Dense vectors


_ATTEMPTS = 6
"""If so many primes are unlucky, the weights are multiples of nearly all, and only rationals will do."""


def densely_reduced(linear: RationalTable, budget: Budget) -> RationalTable:
    """An automaton with the same weights and independent forward vectors. It may be the one given."""
    if not linear.size:
        return linear
    rng = np.random.default_rng()
    for _ in range(_ATTEMPTS):
        span = modular_span(linear, budget, rng)
        if len(span.strings) == linear.size:
            return linear
        if not is_dense(linear) and len(span.free):
            with suppress(FillInError):
                sparse = Elimination(linear, budget, not fits_dense(linear), _spare(linear)).reduced(
                    span.free.tolist()
                )
                if sparse.size == len(span.strings):  # no automaton of this span can have fewer states
                    return sparse
        if span.strings and fits_dense(linear):
            restriction = _Restriction(linear, span, budget)
            if (reduced := restriction.checked(restriction.relations(rng))) is not None:
                return reduced
    return Elimination(linear, budget, patient=True).reduced()


class _Restriction:
    def __init__(self, linear: RationalTable, span: Span, budget: Budget) -> None:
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

    def checked(self, relations: fmpq_mat) -> RationalTable | None:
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
        return of_entries(
            self._linear.symbols,
            initial[pivots],
            sources,
            self._symbols[numbers],
            targets,
            transitions[arcs],
            final,
        )


def _length_and_end(string: String) -> tuple[int, int]:
    return len(string), string[-1]


def _flint(entries: Objects) -> fmpq_mat:
    return fmpq_mat(*entries.shape, entries.ravel().tolist())
