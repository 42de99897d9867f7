"""The first string of non-zero weight, by random evaluation modulo a prime, in O(length · arcs).

All strings of one length are summed at once, each times a random factor for every symbol and position.
A sum other than 0 proves that one of them has weight. The converse can fail, though
very seldom, so the search is made twice, and finding nothing proves nothing.
"""

import math
from collections.abc import Iterator

import numpy as np

from rnnwa.alphabet import String
from rnnwa.automata.algebra.linear import Linear
from rnnwa.automata.algebra.residues import residues
from rnnwa.budget import Budget
from rnnwa.indices import Indices, expand_ranges, offsets_of, run_starts


def random_witness(linear: Linear, longest: int, budget: Budget) -> String | None:
    first = _Fingerprints(linear, budget).witness(longest)
    if first is None:
        return None
    second = _Fingerprints(linear, budget).witness(len(first))
    return first if second is None else min(first, second, key=lambda string: (len(string), string))


class _Fingerprints:
    """The fingerprint of length k has, for each state, the random sum over its completions of that length."""

    def __init__(self, linear: Linear, budget: Budget) -> None:
        rng = np.random.default_rng()
        self._linear, self._budget = linear, budget
        self._modular = residues(linear, 31, rng)
        self._seed = int(rng.integers(2**62))
        self._symbols = int(linear.labels.max(initial=0)) + 1
        self._starts = run_starts(linear.sources)
        self._offsets = offsets_of(np.bincount(linear.sources, minlength=linear.size))

    def witness(self, longest: int) -> String | None:
        # Only some fingerprints are kept, and the rest made again, since all would fill the memory.
        stride, kept = math.isqrt(longest) + 1, {}
        for length, fingerprint in enumerate(self._series(self._modular.final, 0, longest + 1)):
            if length % stride == 0:
                kept[length] = fingerprint
            if self._modulo(self._modulo(self._modular.initial * fingerprint).sum()):
                descending = (
                    fingerprint
                    for first in reversed(kept)
                    for fingerprint in list(self._series(kept[first], first, min(first + stride, length)))[
                        ::-1
                    ]
                )
                return self._spell(descending)
        return None

    def _series(self, fingerprint: Indices, first: int, end: int) -> Iterator[Indices]:
        """From the fingerprint of length `first`, those of the lengths below `end`."""
        linear = self._linear
        for length in range(first, end):
            yield fingerprint
            self._budget.check()
            rng = np.random.default_rng([self._seed, length])
            factors = rng.integers(1, self._modular.prime, self._symbols)
            terms = self._modulo(self._modular.weights * fingerprint.take(linear.targets))
            terms = self._modulo(terms * factors.take(linear.labels))
            fingerprint = np.zeros_like(fingerprint)
            fingerprint[linear.sources[self._starts]] = self._modulo(np.add.reduceat(terms, self._starts))

    def _spell(self, descending: Iterator[Indices]) -> String:
        """At each position, take the first symbol after which some completion still has weight."""
        linear, vector, string = self._linear, self._modular.initial, []
        for fingerprint in descending:
            states = np.flatnonzero(vector)
            _, arcs = expand_ranges(self._offsets[states], self._offsets[states + 1])
            labels, targets = linear.labels[arcs], linear.targets[arcs]
            moved = self._modulo(vector[linear.sources[arcs]] * self._modular.weights[arcs])
            totals = self._sums(labels, self._modulo(moved * fingerprint[targets]), self._symbols)
            string.append(int(np.flatnonzero(totals)[0]))
            chosen = labels == string[-1]
            vector = self._sums(targets[chosen], moved[chosen], linear.size)
        return tuple(string)

    def _sums(self, places: Indices, terms: Indices, size: int) -> Indices:
        sums = np.zeros(size, np.int64)
        np.add.at(sums, places, terms)
        return self._modulo(sums)

    def _modulo(self, values: Indices) -> Indices:
        return values - values // self._modular.prime * self._modular.prime  # NumPy's % is slower
