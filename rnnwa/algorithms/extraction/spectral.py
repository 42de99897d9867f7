"""Spectral learning: the matrices of an automaton from a Hankel block (Hsu, Kakade and Zhang 2009; Balle,
Carreras, Luque and Quattoni 2014).

The rank of the Hankel matrix is the size of the minimal automaton. If a block H = U Σ V' has that rank, and
H[a] is the block with the symbol a between prefix and suffix, then M[a] = Σ⁻¹ U' H[a] V are the matrices of
such an automaton. Dropping small singular values gives a smaller one that is near it, in the sense that the
block's scaling decides. The cost is that of one singular value decomposition. Nothing here is proved.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.algorithms.extraction.hankel import Hankel
from rnnwa.alphabet import Strings
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import TINY
from rnnwa.numeric.wide import Wide

_NOISE = 1e-14
"""A singular value this far below the largest is rounding error."""
_NEARLY_ZERO = 1e-11
_FLOOR = 1e-6
"""The probability that `read` shares out among symbols that would have less."""
_ODDS_AT_ONCE, _POSITIONS_AT_ONCE = 2**16, 2**12
_CALL_ENTRIES = 10_000
"""Copying this many entries of matrices costs about as much as one more matrix product."""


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


@np.errstate(over="ignore", invalid="ignore")
def read(learnt: Learnt, strings: Strings) -> tuple[Wide, Floats]:
    """The weights of some strings, and their log-probabilities.

    A next-symbol probability is a ratio of prefix masses. Some may be negative, so their absolute values
    are taken, raised to a floor and made to sum to 1. That is a true distribution, whatever the automaton.
    """
    transitions, end = np.ascontiguousarray(learnt.transitions), len(learnt.transitions)
    masses = np.linalg.lstsq(np.identity(learnt.size) - transitions.sum(axis=0), learnt.final)[0]
    onward = np.vstack([transitions @ masses, learnt.final]).T
    weights, logs = Wide.zeros(len(strings)), np.zeros(len(strings))
    rows = max(_ODDS_AT_ONCE // (end + 1), 16)
    for members, symbols, vectors, exponents in _positions(learnt.initial, transitions, strings):
        for first in range(0, len(members), rows):
            block = slice(first, first + rows)
            np.add.at(
                logs, members[block], _log_probabilities(np.abs(vectors[block] @ onward), symbols[block])
            )
        ended = symbols == end
        weights[members[ended]] = Wide.of(vectors[ended] @ learnt.final, exponents[ended])
    return weights, logs


def _positions(initial: Floats, transitions: Floats, strings: Strings) -> Iterator[tuple[Any, ...]]:
    """Columns with a row for each position: its string, the next symbol, its forward vector and exponent.

    The end of a string is the symbol after the last of the alphabet. Several steps may come together.
    """
    text = np.insert(strings.symbols, strings.offsets[1:], len(transitions))
    members = np.argsort(-strings.lengths, kind="stable")
    starts, longer = strings.offsets[members] + members, len(strings) - np.bincount(strings.lengths).cumsum()
    vectors, exponents = np.tile(initial, (len(strings), 1)), np.zeros(len(strings))
    steps = []
    for length, going in enumerate(longer.tolist()):
        symbols = text[starts + length]
        steps.append((members, symbols, vectors, exponents))
        if not going or len(steps) * len(members) >= _POSITIONS_AT_ONCE:
            yield tuple(map(np.concatenate, zip(*steps, strict=True)))
            steps = []
        vectors = _moved(vectors[:going], transitions, symbols[:going])
        bits = np.frexp(np.abs(vectors).max(axis=1))[1]
        vectors, exponents = np.ldexp(vectors, -bits[:, None]), exponents[:going] + bits
        members, starts = members[:going], starts[:going]


def _log_probabilities(odds: Floats, symbols: Indices) -> Floats:
    """The log share of each row's symbol. This overwrites `odds`, and takes odds that overflow as equal."""
    floors = np.fmax(odds.sum(axis=1, keepdims=True), TINY) * (_FLOOR / odds.shape[1])
    np.fmax(odds, floors, out=odds)
    shares = odds[np.arange(len(odds)), symbols] / odds.sum(axis=1)
    logs: Floats = np.log(np.where(shares > 0, shares, 1 / odds.shape[1]))
    return logs


def _moved(vectors: Floats, transitions: Floats, symbols: Indices) -> Floats:
    if vectors.shape[1] ** 2 * len(vectors) <= _CALL_ENTRIES * min(len(vectors), len(transitions)):
        return (vectors[:, None] @ transitions[symbols])[:, 0]
    moved = np.empty_like(vectors)
    for symbol in np.unique(symbols).tolist():
        rows = symbols == symbol
        moved[rows] = vectors[rows] @ transitions[symbol]
    return moved
