"""The space of an automaton's forward vectors, by Gaussian elimination on sparse rational vectors.

Strings are taken shortest first and in the alphabet's order, and one is extended only if its vector is
new. This is the method of Schützenberger and Tzeng. It is near linear where vectors stay sparse, as in
deterministic automata and most acyclic ones. Where they fill in, their numbers swell, and `spans` is quicker.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from heapq import heapify, heappop, heappush

import numpy as np
from flint import fmpq

from rnnwa.alphabet import String
from rnnwa.automata.algebra.linear import Linear, support, zeros
from rnnwa.budget import Budget
from rnnwa.numeric.numbers import object_array

Vector = dict[int, fmpq]


class FillInError(Exception):
    """The vectors have not stayed sparse."""


class Elimination:
    def __init__(self, linear: Linear, budget: Budget, patient: bool) -> None:
        """Unless it is `patient`, this gives up once its work is many times the automaton's size."""
        self._linear, self._budget = linear, budget
        self._allowance = math.inf if patient else 30_000 + 15 * linear.size + 2 * len(linear.sources)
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
        for number, vector in enumerate(self._grow()):
            # What was subtracted from the vector comes from earlier strings, and those weigh 0.
            if self._stop(vector):
                symbols = []
                while number:
                    number, symbol = self._origins[number]
                    symbols.append(symbol)
                return tuple(reversed(symbols))
        return None

    def reduced(self) -> Linear:
        """An automaton with the same weights and independent forward vectors. It may be the one given."""
        linear = self._linear
        if sum(1 for _ in self._grow()) == linear.size:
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
        return Linear.of(linear.initial[list(self._pivots)], sources, labels, targets, weights, final)

    def _grow(self) -> Iterator[Vector]:
        """Add vectors to the basis until it spans the space, and give each as it is added."""
        initial = self._linear.initial
        waiting = deque([(-1, -1, {state: initial[state] for state in support(initial).tolist()})])
        while waiting and len(self._basis) < self._linear.size:
            parent, symbol, vector = waiting.popleft()
            if vector := self._remainder(vector):
                pivot = max(vector)
                vector = {state: weight / vector[pivot] for state, weight in vector.items()}
                self._pivots[pivot] = number = len(self._basis)
                self._basis.append(vector)
                self._origins.append((parent, symbol))
                yield vector
                waiting.extend((number, symbol, moved) for symbol, moved in self._successors(vector))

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
