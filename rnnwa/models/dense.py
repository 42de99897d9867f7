"""The forward algorithm by matrix products in doubles, for automata that are small or well connected.

A forward vector has one exponent for all its entries. If they drift so far apart that one could underflow,
the vector becomes NaN, and the caller turns to the sparse algorithm, where each has its own.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rnnwa.alphabet import Indices
from rnnwa.arithmetic.base import Arithmetic
from rnnwa.arithmetic.numbers import Floats
from rnnwa.arithmetic.wide import Wide
from rnnwa.models.graphs import run_starts
from rnnwa.models.language import Language
from rnnwa.models.matrices import Matrices, dense_matrices
from rnnwa.models.sparse import SparseLanguage

_SPREAD_BITS = 400
"""How far below the largest entry of a vector the others may lie."""

_DRIFT_BITS = 600
"""How far entries may move between rescalings. With the spread, that is within the range of a double."""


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


class DenseLanguage(Language[DenseState]):
    def __init__(self, matrices: Matrices, bits: float, arithmetic: Arithmetic) -> None:
        """One step changes the size of no entry by more than `bits` bits."""
        self.arithmetic = arithmetic
        self.initial: Floats = matrices.initial.floats()
        self.transitions: Floats = matrices.transitions.floats()
        self.final: Floats = matrices.final.floats()
        self._period = int(_DRIFT_BITS // bits) - 1  # the final weights count as one more step
        self.batch = min(max(2**18 // len(self.initial), 128 * len(self.transitions)), 2**15)

    @staticmethod
    def from_sparse(sparse: SparseLanguage) -> "DenseLanguage | None":
        """None if the weights are too far from 1 for plain doubles."""
        matrices = dense_matrices(sparse)
        parts = (matrices.initial, matrices.transitions, matrices.final)
        bits = max(np.abs(part.exponent[part.mantissa != 0]).max(initial=0) for part in parts)
        bits += 1 + math.log2(sparse.automaton.size)
        if any((part.mantissa < 0).any() for part in parts):
            bits += 53  # a sum may cancel down to its last bit
        return DenseLanguage(matrices, bits, sparse.arithmetic) if 2 * bits <= _DRIFT_BITS else None

    def start(self) -> DenseState:
        return _rescaled(self.initial[None], np.zeros(1), np.zeros(1, np.int64))

    def step(self, state: DenseState, rows: Indices, symbols: Indices) -> DenseState:
        order = np.argsort(symbols.astype(np.min_scalar_type(len(self.transitions))), kind="stable")
        kept, symbols = state.places[rows[order]], symbols[order]
        before = state.vectors.take(kept, axis=0)
        after = np.empty_like(before)
        for first, end in pairwise([*run_starts(symbols).tolist(), len(symbols)]):
            np.matmul(before[first:end], self.transitions[symbols[first]], out=after[first:end])
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        if state.age + 1 < self._period:
            return DenseState(after, state.exponents[kept], places, state.age + 1)
        return _rescaled(after, state.exponents[kept], places)

    def stop(self, state: DenseState, rows: Indices) -> Wide:
        kept = state.places[rows]
        return Wide.of(state.vectors[kept] @ self.final, state.exponents[kept])

    def run(self, state: DenseState, symbols: Indices) -> DenseState:
        matrices, labels = list(self.transitions), symbols.tolist()
        state = _rescaled(state.vectors, state.exponents, state.places)
        for first in range(0, len(labels), self._period):
            vectors = state.vectors
            for label in labels[first : first + self._period]:
                vectors = vectors.dot(matrices[label])
            state = _rescaled(vectors, state.exponents, state.places)
        return state


def _rescaled(vectors: Floats, exponents: Floats, places: Indices) -> DenseState:
    sizes = np.abs(vectors)
    largest = sizes.max(axis=1)
    bits = np.frexp(largest)[1]
    factors = np.ldexp(1.0, -bits)
    sizes[sizes == 0] = np.inf
    factors[sizes.min(axis=1) * factors < 2.0**-_SPREAD_BITS] = np.nan
    return DenseState(vectors * factors[:, None], exponents + bits, places, 0)
