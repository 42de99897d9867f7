"""The forward algorithm by matrix products in doubles, for automata that are small or well connected.

A forward vector has one exponent for all its entries. If they drift so far apart that one could underflow,
the vector becomes NaN, and the caller turns to the sparse algorithm, where each has its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.automata.matrices import Matrices, dense_matrices
from rnnwa.automata.sparse import Entries, SparseState, SparseStepper
from rnnwa.indices import Indices, expand_ranges, offsets_of, run_starts
from rnnwa.model import Children, StateKey, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.wide import Wide

_SPREAD_BITS = 400
"""How far below the largest entry of a vector the others may lie."""

_DRIFT_BITS = 600
"""How far entries may move between rescalings. With the spread, that is within the range of a double."""

_WORDS = 128
_WORD_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class DenseState:
    vectors: Floats
    """(batch, states), in an order that suits the products."""
    exponents: Floats
    """(batch,): a forward vector is its row of `vectors` times 2^exponent."""
    places: Indices
    """(batch,): where each row is kept."""
    age: int
    """Steps since the last rescaling."""

    def __len__(self) -> int:
        return len(self.places)


class DenseStepper(Stepper[DenseState]):
    def __init__(
        self, initial: Floats, transitions: Sequence[Any], final: Floats, bits: float, sparse: SparseStepper
    ) -> None:
        """One step changes the size of no entry by more than `bits` bits."""
        self.sparse, self.arithmetic, self.end = sparse, sparse.arithmetic, sparse.end
        self.initial, self.transitions, self.final, self._bits = initial, transitions, final, bits
        self._period = int(_DRIFT_BITS // bits) - 1  # the final weights count as one more step
        self.batch = min(max(2**18 // len(initial), 64 * len(transitions)), 2**15, 2**21 // len(initial) + 1)

    @staticmethod
    def from_sparse(sparse: SparseStepper) -> "DenseStepper | None":
        """None if the weights are too far from 1 for plain doubles."""
        matrices = dense_matrices(sparse)
        if (bits := _step_bits(matrices, sparse.automaton.size)) is None:
            return None
        initial, transitions, final = (part.floats() for part in vars(matrices).values())
        return DenseStepper(initial, list(transitions), final, bits, sparse)

    def prepared(self, strings: Strings) -> tuple[Stepper[Any], Strings]:
        """With much to read, it pays to multiply out the matrices of short words, and read word by word."""
        size, symbols = len(self.initial), len(self.transitions)
        room = min(_WORDS, _WORD_ENTRIES // size**2, len(strings.symbols) // (16 * size + 1000))
        words, longest, length = list(self.transitions), self.transitions, 1
        while len(words) + len(longest) * symbols <= room and 4 * (length + 1) * self._bits <= _DRIFT_BITS:
            longest, length = [word @ matrix for word in longest for matrix in self.transitions], length + 1
            words += longest
        if length == 1:
            return self, strings
        language = DenseStepper(self.initial, words, self.final, length * self._bits, self.sparse)
        return language, _in_words(strings, symbols, length)

    def children(self, state: DenseState, floor: float = -np.inf) -> Children:
        return self.sparse.children(self._sparse_state(state), floor)

    def probabilities(self, state: DenseState) -> WeightArray:
        return self.sparse.probabilities(self._sparse_state(state))

    def keys(self, state: DenseState) -> list[StateKey | None]:
        return self.sparse.keys(self._sparse_state(state))

    def _sparse_state(self, state: DenseState) -> SparseState:
        weights = Wide.of(state.vectors[state.places], state.exponents[state.places, None])
        rows, states = np.nonzero(self.arithmetic.may_be_nonzero(weights))
        return SparseState(
            Entries(rows, states, weights[rows, states]), rows.searchsorted(np.arange(len(state) + 1))
        )

    def start(self) -> DenseState:
        return _rescaled(self.initial[None], np.zeros(1), np.zeros(1, np.int64))

    def extend(self, state: DenseState, rows: Indices, symbols: Indices) -> DenseState:
        order = np.argsort(symbols.astype(np.min_scalar_type(len(self.transitions))), kind="stable")
        kept, symbols = state.places[rows[order]], symbols[order]
        after, starts = np.empty((len(rows), len(self.initial))), run_starts(symbols)
        ends = pairwise([*starts.tolist(), len(symbols)])
        for symbol, (first, end) in zip(symbols[starts].tolist(), ends, strict=True):
            self._multiply(state.vectors.take(kept[first:end], axis=0), symbol, after[first:end])
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        if state.age + 1 < self._period:
            return DenseState(after, state.exponents[kept], places, state.age + 1)
        return _rescaled(after, state.exponents[kept], places)

    def weight(self, state: DenseState, rows: Indices) -> Wide:
        kept = state.places[rows]
        return Wide.of(state.vectors[kept] @ self.final, state.exponents[kept])

    def run(self, state: DenseState, symbols: Indices) -> DenseState:
        labels = symbols.tolist()
        state = _rescaled(state.vectors, state.exponents, state.places)
        for first in range(0, len(labels), self._period):
            vectors, spare = state.vectors, np.empty_like(state.vectors)
            if np.isnan(vectors[0, 0]):
                break
            for label in labels[first : first + self._period]:
                self._multiply(vectors, label, spare)
                vectors, spare = spare, vectors
            state = _rescaled(vectors, state.exponents, state.places)
        return state

    def _multiply(self, vectors: Floats, symbol: int, out: Floats) -> None:
        vectors.dot(self.transitions[symbol], out)


class CompressedStepper(DenseStepper):
    """Dense vectors and sparse matrices, for a large automaton that is in many of its states at once."""

    @staticmethod
    def from_sparse(sparse: SparseStepper) -> "CompressedStepper | None":
        """The automaton must have no epsilon or failure arcs."""
        from scipy.sparse import csr_array

        automaton, size = sparse.automaton, sparse.automaton.size
        initial, final = Wide.zeros(size), Wide.zeros(size)
        initial[automaton.initial_states] = automaton.initial_weights
        final[automaton.final_states] = automaton.final_weights
        bits = _step_bits(Matrices(initial, automaton.weights, final), len(automaton.weights) + 1)
        if bits is None:
            return None
        places = automaton.labels * size + automaton.targets, automaton.sources
        stacked = csr_array((automaton.weights.floats(), places), (automaton.symbols * size, size))
        transposes = [stacked[first : first + size] for first in range(0, stacked.shape[0], size)]
        return CompressedStepper(initial.floats(), transposes, final.floats(), bits, sparse)

    def prepared(self, strings: Strings) -> tuple[Stepper[Any], Strings]:
        return self, strings

    def _multiply(self, vectors: Floats, symbol: int, out: Floats) -> None:
        out[:] = (self.transitions[symbol] @ vectors.T).T


def _step_bits(matrices: Matrices, terms: int) -> float | None:
    """How far a sum of so many products can move an entry. None if that is too far."""
    parts = vars(matrices).values()
    bits = (
        max(np.abs(part.exponent[part.mantissa != 0]).max(initial=0) for part in parts) + 1 + math.log2(terms)
    )
    if any((part.mantissa < 0).any() for part in parts):
        bits += 53  # a sum may cancel down to its last bit
    return float(bits) if 2 * bits <= _DRIFT_BITS else None


def _in_words(strings: Strings, symbols: int, length: int) -> Strings:
    """Strings cut into words of up to `length` symbols. Words are numbered shortest first, then in order."""
    counts = -(-strings.lengths // length)
    owners, numbers = expand_ranges(np.zeros_like(counts), counts)
    places, ends = strings.offsets[owners] + numbers * length, strings.offsets[owners + 1]
    words = strings.symbols[places]
    for _ in range(length - 1):
        places += 1
        words = np.where(
            places < ends, (words + 1) * symbols + strings.symbols.take(places, mode="clip"), words
        )
    return Strings(words, offsets_of(counts))


def _rescaled(vectors: Floats, exponents: Floats, places: Indices) -> DenseState:
    sizes = np.abs(vectors)
    largest = sizes.max(axis=1)
    bits = np.frexp(largest)[1]
    factors = np.ldexp(1.0, -bits)
    sizes[sizes == 0] = np.inf
    factors[~(sizes.min(axis=1) * factors >= 2.0**-_SPREAD_BITS)] = np.nan
    return DenseState(vectors * factors[:, None], exponents + bits, places, 0)
