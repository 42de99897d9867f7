"""Spectral learning: an automaton from a block of a Hankel matrix.

The Hankel matrix has a row for each prefix and a column for each suffix, and holds the weight of the two
joined. Its rank is the size of the minimal automaton. If a block H = U Σ V' has that rank, and H[a] is the
block with the symbol a between prefix and suffix, then M[a] = Σ⁻¹ U' H[a] V are the matrices of such an
automaton. Dropping small singular values gives a smaller one that is near it. Rows and columns may be
scaled or summed at will, which decides what "near" means.
"""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.automata.model import Automaton
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats, Numbers, object_array
from rnnwa.spec.records import Arcs, AutomatonSpec, StateWeights
from rnnwa.spec.writing import INLINE_SCALARS

_NOISE = 1e-14
"""A singular value this far below the largest is rounding error."""
_NEARLY_ZERO = 1e-11


class Patch(NamedTuple):
    """A matrix that is 0 outside some rows and columns."""

    rows: Indices
    columns: Indices
    values: Floats


@dataclass(frozen=True, eq=False)
class Hankel:
    block: Floats
    """(prefixes, suffixes)"""
    start: Floats
    """(suffixes,): the row of the empty prefix."""
    ends: Floats
    """(prefixes,): the column of the empty suffix."""
    shifted: list[Patch]
    """H[a] for each symbol."""


@dataclass(frozen=True, eq=False)
class Learnt:
    """An automaton in doubles, whose states are in order of importance."""

    initial: Floats
    transitions: Floats
    """(symbols, states, states)"""
    final: Floats

    @property
    def size(self) -> int:
        return len(self.initial)

    def truncated(self, states: int) -> "Learnt":
        return Learnt(self.initial[:states], self.transitions[:, :states, :states], self.final[:states])

    def automaton(self, alphabet: Alphabet) -> Automaton:
        def numbers(values: Floats) -> Numbers:
            """Short decimals where people may read them, in place of all 50 digits of each double."""
            if 4 * self.transitions.size > INLINE_SCALARS:
                return Numbers(values)
            return Numbers(object_array([Decimal(repr(value)) for value in values.tolist()]))

        def ends(vector: Floats) -> StateWeights:
            return StateWeights(np.flatnonzero(vector), numbers(vector[vector != 0]))

        labels, sources, targets = np.nonzero(self.transitions)
        arcs = Arcs(sources, labels, targets, numbers(self.transitions[labels, sources, targets]))
        return Automaton(
            AutomatonSpec(alphabet, range(self.size), ends(self.initial), arcs, ends(self.final))
        )


class Spectrum:
    """The singular value decomposition of a block."""

    def __init__(self, hankel: Hankel) -> None:
        self._hankel, self.shape = hankel, hankel.block.shape
        self._left, values, self._right = np.linalg.svd(hankel.block, full_matrices=False)
        self.values: Floats = values / values[0]
        self._largest = values[0]
        self.rank = int((self.values > _NOISE).sum())

    @property
    def ends_abruptly(self) -> bool:
        """Whether a wide gap parts the singular values that count from those that are rounding error."""
        return self.rank < len(self.values) and self.values[self.rank - 1] > 1e4 * _NOISE

    def learn(self, states: int) -> Learnt:
        """With `states` states, or as many as the rank allows."""
        hankel, states = self._hankel, min(states, self.rank)
        left = self._left[:, :states] / (self.values[:states] * self._largest)
        right = np.ascontiguousarray(self._right[:states].T)
        transitions = np.zeros((len(hankel.shifted), states, states))
        for symbol, (rows, columns, values) in enumerate(hankel.shifted):
            transitions[symbol] = left[rows].T @ values @ right[columns]
        return Learnt(hankel.start @ right, transitions, hankel.ends @ left)

    def readable(self, learnt: Learnt) -> Learnt:
        """The same automaton in a basis whose states are prefixes, with what is nearly 0 there set to 0.

        If the block has a deterministic automaton's rank, that gives the automaton its zeros back.
        """
        from scipy.linalg import qr

        vectors = self._left[:, : learnt.size] * self.values[: learnt.size]
        basis = vectors[np.sort(qr(vectors.T, mode="r", pivoting=True)[1][: learnt.size])]
        inverse = np.linalg.pinv(basis)
        parts = learnt.initial @ inverse, basis @ learnt.transitions @ inverse, basis @ learnt.final
        largest = (np.abs(part).max(initial=0) for part in parts)
        return Learnt(
            *(part * (np.abs(part) > _NEARLY_ZERO * top) for part, top in zip(parts, largest, strict=True))
        )
