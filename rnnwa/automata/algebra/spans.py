"""Strings whose forward vectors are independent, by dense elimination modulo a prime.

Vectors that are independent modulo a prime are independent over the rationals. The cost is
O(symbols · states³) operations on doubles, most of them in matrix products.
"""

from dataclasses import dataclass

import numpy as np

from rnnwa.alphabet import String
from rnnwa.automata.algebra.linear import Linear
from rnnwa.automata.algebra.residues import residues
from rnnwa.budget import Budget
from rnnwa.numeric.numbers import Floats

DENSE_STATES = 2_500
DENSE_ENTRIES = 25_000_000

_PRIME_BITS = 20
"""A sum of `DENSE_STATES` products of such residues is exact in a double."""
_ROWS_AT_ONCE = 64


def fits_dense(linear: Linear) -> bool:
    return linear.size <= DENSE_STATES and len(np.unique(linear.labels)) * linear.size**2 <= DENSE_ENTRIES


def is_dense(linear: Linear) -> bool:
    """Whether the automaton has so many arcs for its states that sparse methods would waste time."""
    return len(linear.sources) > max(5_000, linear.size**2 // 8) and fits_dense(linear)


@dataclass(frozen=True)
class Span:
    strings: list[String]
    """Shortest first, and closed under prefixes."""
    pivots: list[int]
    """States on which the vectors of the strings are independent."""


def modular_span(linear: Linear, budget: Budget, rng: np.random.Generator) -> Span:
    """Strings with independent forward vectors. Unless the prime is unlucky, they span all the others."""
    modular = residues(linear, _PRIME_BITS, rng)
    symbols, labels = np.unique(linear.labels, return_inverse=True)
    matrices = np.zeros((len(symbols), linear.size, linear.size))
    matrices[labels, linear.sources, linear.targets] = modular.weights
    echelon = _Echelon(linear.size, modular.prime)
    start = modular.initial[None].astype(float)
    strings: list[String] = [()] * len(echelon.add(start))
    vectors, done = list(start[: len(strings)]), 0
    while done < len(strings) < linear.size:
        budget.check()
        parents = np.array(vectors[done : done + _ROWS_AT_ONCE // max(len(symbols), 1) + 1])
        children = echelon.modulo(parents @ matrices).transpose(1, 0, 2).reshape(-1, linear.size)
        for child in echelon.add(children):
            parent, label = divmod(child, len(symbols))
            strings.append((*strings[done + parent], int(symbols[label])))
            vectors.append(children[child])
        done += len(parents)
    return Span(strings, echelon.pivots)


class _Echelon:
    """Rows modulo a prime, each with 1 at its own pivot and 0 at the others."""

    def __init__(self, size: int, prime: int) -> None:
        self._prime = prime
        self._rows = np.zeros((0, size))
        self.pivots: list[int] = []

    def modulo(self, values: Floats) -> Floats:
        """Residues of either sign and at most about half the prime, of whole numbers below 2^52."""
        return np.asarray(values - self._prime * np.rint(values / self._prime))

    def add(self, rows: Floats) -> list[int]:
        """Take in those rows that are independent of all before them, and give their numbers."""
        rows = self.modulo(rows - rows[:, self.pivots] @ self._rows)
        taken, pivots = [], []
        for number in np.flatnonzero(rows.any(axis=1)).tolist():
            if rows[number].any():
                pivot = int(np.flatnonzero(rows[number])[0])
                unit = self.modulo(rows[number] * pow(int(rows[number, pivot]), -1, self._prime))
                rows = self.modulo(rows - np.outer(rows[:, pivot], unit))
                rows[number] = unit
                taken.append(number)
                pivots.append(pivot)
        old = self._rows[:, pivots].any(axis=1)
        self._rows[old] = self.modulo(self._rows[old] - self._rows[old][:, pivots] @ rows[taken])
        self._rows = np.concatenate([self._rows, rows[taken]])
        self.pivots += pivots
        return taken
