"""Linear algebra on a rational automaton modulo random primes, where numbers keep one size.

`modular_span` finds strings with independent forward vectors, in O(symbols · states³) operations on doubles.
Vectors that are independent modulo a prime are independent over the rationals.

`random_witness` finds the first string of nonzero weight in O(length · arcs) (Kiefer and others, 2011). All
strings of one length are summed at once, each times a random factor for every symbol and position. A sum
other than 0 proves that one of them has weight. The converse can fail, though very seldom, so the search is
made twice, and finding nothing proves nothing.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from rnnwa.alphabet import String
from rnnwa.automata.algebra.linear import RationalTable
from rnnwa.budget import Budget
from rnnwa.indices import Indices, distinct, expand_ranges, run_starts
from rnnwa.numeric.numbers import Floats

# Residues


_CANDIDATES = 200


@dataclass(frozen=True, eq=False)
class Residues:
    prime: int
    initial: Indices
    weights: Indices
    final: Indices


def primes(bits: int, rng: np.random.Generator) -> Iterator[int]:
    while True:
        if fmpz(number := int(rng.integers(2 ** (bits - 1), 2**bits))).is_prime():
            yield number


def residues(linear: RationalTable, bits: int, rng: np.random.Generator) -> Residues:
    """Modulo a prime of `bits` bits, at most 62, that divides no denominator.

    If none is found, all are 0. That proves nothing, like the residues modulo any other unlucky prime.
    """
    numbers = np.concatenate([linear.initial, linear.weights, linear.final]).tolist()
    denominators = [int(number.q) for number in numbers]
    different = set(denominators)
    inverses = dict.fromkeys(different, 0)
    for prime in islice(primes(bits, rng), _CANDIDATES):
        if all(denominator % prime for denominator in different):
            inverses = {denominator: pow(denominator, -1, prime) for denominator in different}
            break
    values = [
        int(number.p) * inverses[denominator] % prime
        for number, denominator in zip(numbers, denominators, strict=True)
    ]
    return Residues(prime, *np.split(np.array(values, np.int64), [linear.size, len(values) - linear.size]))


def reconstructed(values: list[int], modulus: int) -> list[fmpq] | None:
    """The rationals with these residues, if all are so small that chance cannot explain it."""
    bound, common, rationals = math.isqrt(modulus >> 32), 1, []
    for value in values:
        # Neighbours tend to share a denominator, which saves running Euclid's algorithm for each.
        numerator, denominator = (value * common + bound) % modulus - bound, common
        if numerator > bound:
            numerator, denominator, earlier = value, 1, (modulus, 0)
            while numerator > bound:
                quotient, remainder = divmod(earlier[0], numerator)
                following = remainder, earlier[1] - quotient * denominator
                earlier, (numerator, denominator) = (numerator, denominator), following
            if abs(denominator) > bound:
                return None
            common = multiple if (multiple := math.lcm(common, denominator)) <= bound else abs(denominator)
        rationals.append(fmpq(numerator, denominator))
    return rationals


# Spans


DENSE_STATES = 2_500
DENSE_ENTRIES = 25_000_000
SPAN_STATES = 20_000
SPAN_ENTRIES = 2_000_000_000

_PRIME_BITS = 20
"""A sum of `SPAN_STATES` products of such residues, each at most half the prime, is exact in a double."""
_ROWS_AT_ONCE = 512


def _entries(linear: RationalTable) -> int:
    return len(distinct(linear.labels)) * linear.size**2


def fits_dense(linear: RationalTable) -> bool:
    """Whether the matrices can be held whole, as rationals."""
    return linear.size <= DENSE_STATES and _entries(linear) <= DENSE_ENTRIES


def fits_span(linear: RationalTable) -> bool:
    return linear.size <= SPAN_STATES and _entries(linear) <= SPAN_ENTRIES


def is_dense(linear: RationalTable) -> bool:
    """Whether the automaton has so many arcs for its states that sparse methods would waste time."""
    return len(linear.sources) > max(5_000, linear.size**2 // 8) and fits_dense(linear)


@dataclass(frozen=True)
class Span:
    strings: list[String]
    """Shortest first, and closed under prefixes."""
    pivots: Indices
    """States on which the vectors of the strings are independent."""
    free: Indices
    """States that take part in no linear relation, so that their unit vectors are in the span."""


def modular_span(linear: RationalTable, budget: Budget, rng: np.random.Generator) -> Span:
    """Strings with independent forward vectors. Unless the prime is unlucky, they span all the others."""
    modular = residues(linear, _PRIME_BITS, rng)
    echelon = _Echelon(linear.size, modular.prime)
    symbols, labels = np.unique(linear.labels, return_inverse=True)
    moves = _side_by_side(linear, labels, echelon.modulo(modular.weights.astype(float)))
    start = echelon.modulo(modular.initial[None].astype(float))
    strings: list[String] = [()] * len(echelon.add(start))
    waiting = deque(start[: len(strings)])
    while waiting and len(strings) < linear.size:
        budget.check()
        done, count = len(strings) - len(waiting), _ROWS_AT_ONCE // max(len(symbols), 1) + 1
        parents = np.array([waiting.popleft() for _ in range(min(count, len(waiting)))], float)
        children = (parents @ moves).reshape(-1, linear.size)
        nonzero = np.flatnonzero(children.any(axis=1))
        children = echelon.modulo(children[nonzero])
        taken = echelon.add(children)
        waiting.extend(children[taken].astype(np.float32))
        for child in nonzero[taken].tolist():
            parent, label = divmod(child, len(symbols))
            strings.append((*strings[done + parent], int(symbols[label])))
    return Span(strings, echelon.pivots, echelon.pivots[~echelon.rows.any(axis=1)])


def _side_by_side(linear: RationalTable, labels: Indices, weights: Floats) -> Any:
    """The (states, labels · states) matrix of the arcs. It is sparse if it would be large and mostly 0."""
    shape = linear.size, (labels.max(initial=0) + 1) * linear.size
    places = linear.sources, labels * linear.size + linear.targets
    if math.prod(shape) > max(2**21, 32 * len(weights)):
        from scipy.sparse import csr_array

        return csr_array((weights, places), shape)
    matrix = np.zeros(shape)
    matrix[places] = weights
    return matrix


class _Echelon:
    """Rows modulo a prime, each with 1 at its own pivot and 0 at the others.

    `rows` holds only the columns that are no pivots. All the work is in matrix products.
    """

    def __init__(self, size: int, prime: int) -> None:
        self._prime = prime
        self.rows = np.zeros((0, size))
        self.pivots, self._others = np.arange(0), np.arange(size)

    def modulo(self, values: Floats) -> Floats:
        """Residues of either sign and at most about half the prime, of whole numbers below 2^53."""
        multiples = values / self._prime
        np.rint(multiples, out=multiples)
        multiples *= self._prime
        return np.subtract(values, multiples, out=multiples)

    def add(self, rows: Floats) -> Indices:
        """Take in those rows that are independent of all before them, and give their numbers."""
        rest = rows.take(self._others, axis=1) - rows.take(self.pivots, axis=1) @ self.rows
        taken, pivots, new = self._reduced(self.modulo(rest))
        if len(taken):
            kept = np.delete(np.arange(len(self._others)), pivots)
            self.rows = self._joined(self.rows.take(kept, 1), self.rows.take(pivots, 1), new.take(kept, 1))
            self.pivots, self._others = np.append(self.pivots, self._others[pivots]), self._others[kept]
        return taken

    def _reduced(self, rows: Floats) -> tuple[Indices, Indices, Floats]:
        """The numbers of the rows that are independent of earlier ones, their pivots and echelon form."""
        numbers = np.flatnonzero(rows.any(axis=1))
        if len(numbers) == 0:
            return numbers, numbers, rows[:0]
        if len(numbers) == 1:
            row = rows[numbers[0]]
            pivot = (row != 0).argmax(keepdims=True)
            return numbers, pivot, self.modulo(row[None] * pow(int(row[pivot[0]]), -1, self._prime))
        first, second = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
        taken, pivots, upper = self._reduced(rows[first])
        rest = rows[second]
        later, later_pivots, lower = self._reduced(self.modulo(rest - rest[:, pivots] @ upper))
        joined = self._joined(upper, upper[:, later_pivots], lower)
        return np.concatenate([first[taken], second[later]]), np.concatenate([pivots, later_pivots]), joined

    def _joined(self, upper: Floats, factors: Floats, lower: Floats) -> Floats:
        """The upper rows less `factors` times the lower rows, and then those. This overwrites `upper`."""
        changed = np.flatnonzero(factors.any(axis=1))
        upper[changed] = self.modulo(upper[changed] - factors[changed] @ lower)
        return np.concatenate([upper, lower])


# Witnesses


def random_witness(linear: RationalTable, longest: int, budget: Budget) -> String | None:
    first = _Fingerprints(linear, budget).witness(longest)
    if first is None:
        return None
    second = _Fingerprints(linear, budget).witness(len(first))
    return first if second is None else min(first, second, key=lambda string: (len(string), string))


class _Fingerprints:
    """The fingerprint of length k has, for each state, the random sum over its completions of that length."""

    def __init__(self, linear: RationalTable, budget: Budget) -> None:
        rng = np.random.default_rng()
        self._linear, self._budget = linear, budget
        self._modular = residues(linear, 31, rng)
        self._seed = int(rng.integers(2**62))
        self._symbols = int(linear.labels.max(initial=0)) + 1
        self._starts = run_starts(linear.sources)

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
            _, arcs = expand_ranges(linear.offsets[states], linear.offsets[states + 1])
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
