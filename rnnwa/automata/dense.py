"""An automaton as a matrix for each symbol, and the forward algorithm by matrix products.

These steppers suit automata that are small or well connected, and cost states² a step. In doubles a forward
vector has one exponent for all its entries. If they drift so far apart that one could underflow, the batch
goes on as sparse vectors, where each entry has its own.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rnnwa.automata.sparse import WIDE_STEPS, SparseState, SparseStepper
from rnnwa.automata.table import Entries
from rnnwa.indices import Indices, distinct, run_starts
from rnnwa.model import FIRST_ROW, Children, State, StateKey, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats, Objects
from rnnwa.numeric.wide import ZERO_EXPONENT, Wide

_SPREAD_BITS = 400
"""How far below the largest entry of a vector the others may lie."""

_DRIFT_BITS = 600
"""How far entries may move between rescalings. With the spread, that is within the range of a double."""

_MOST_ENTRIES = 2**24
"""The most numbers in all the matrices, or in a batch of dense vectors."""

_ENTRIES_BEFORE_SCIPY = 200_000
"""Sparse steps to this many entries take about as long as loading SciPy does."""


class Matrices(NamedTuple):
    """The string a1...ak weighs initial · transitions[a1] ··· transitions[ak] · final."""

    initial: WeightArray
    """(states,)"""
    transitions: WeightArray
    """(symbols, states, states)"""
    final: WeightArray
    """(states,)"""


def dense_matrices(stepper: SparseStepper) -> Matrices:
    """A stepper's table with its epsilon and failure arcs resolved, in symbols * states² weights."""
    size, symbols = stepper.table.size, stepper.end
    states = np.arange(size)
    units = stepper.units(states)

    def filled(entries: Entries, rows: int) -> WeightArray:
        weights = stepper.arithmetic.zeros(rows * size)
        weights[entries.rows * size + entries.states] = entries.weights
        return weights

    moves = stepper.extend(units, np.tile(states, symbols), np.arange(symbols).repeat(size)).entries
    transitions = filled(moves, symbols * size).reshape(symbols, size, size)
    return Matrices(filled(stepper.start().entries, 1), transitions, stepper.weight(units, states))


class _MatrixStepper(Stepper[State]):
    """Prefix masses and keys are left to the sparse stepper."""

    def __init__(self, sparse: SparseStepper) -> None:
        super().__init__(sparse.arithmetic, sparse.end)
        self._sparse = sparse

    @abstractmethod
    def _as_sparse(self, state: State) -> SparseState: ...

    def children(self, state: State, floor: float = -np.inf) -> Children:
        return self._sparse.children(self._as_sparse(state), floor)

    def probabilities(self, state: State) -> WeightArray:
        return self._sparse.probabilities(self._as_sparse(state))

    def keys(self, state: State) -> list[StateKey | None] | None:
        return self._sparse.keys(self._as_sparse(state))

    def _nonzeros(self, vectors: WeightArray) -> SparseState:
        rows, states = np.nonzero(self.arithmetic.may_be_nonzero(vectors))
        return SparseState.of(Entries(rows, states, vectors[rows, states]), len(vectors))


class FlintStepper(_MatrixStepper[Objects]):
    """FLINT's matrix products, in balls or rationals. A state is the array of forward vectors."""

    def __init__(self, sparse: SparseStepper, matrix_type: Any) -> None:
        super().__init__(sparse)
        matrices = dense_matrices(sparse)
        self._initial: Objects = matrices.initial[None]
        self._transitions = [matrix_type(matrix.tolist()) for matrix in matrices.transitions]
        self._final = matrix_type(matrices.final[:, None].tolist())

    def start(self) -> Objects:
        return self._initial

    def extend(self, state: Objects, rows: Indices, symbols: Indices) -> Objects:
        after = np.empty((len(rows), state.shape[1]), object)
        for symbol in distinct(symbols):
            chosen = symbols == symbol
            after[chosen] = self.arithmetic.matmul(state[rows[chosen]], self._transitions[symbol])
        return after

    def weight(self, state: Objects, rows: Indices) -> WeightArray:
        return self.arithmetic.matmul(state[rows], self._final)[:, 0]

    def _as_sparse(self, state: Objects) -> SparseState:
        return self._nonzeros(state)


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

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + 16 * len(self)


class DenseStepper(_MatrixStepper[DenseState | SparseState]):
    """NumPy's matrix products, in doubles."""

    def __init__(self, sparse: SparseStepper, matrices: Matrices, bits: float) -> None:
        """The matrices hold floats, and one step changes the size of no entry by more than `bits` bits."""
        super().__init__(sparse)
        self._initial, self._transitions, self._final = matrices
        self._period = int(_DRIFT_BITS // bits) - 1  # the final weights count as one more step
        self._size = size = len(self._initial)
        self.batch = self._dense_batch = min(max(2**19 // size, 64 * self.end), 2**15, 2**21 // size + 1)

    @staticmethod
    def of(sparse: SparseStepper) -> "DenseStepper | None":
        """None if the weights are too far from 1 for plain doubles."""
        matrices = dense_matrices(sparse)
        if (bits := _step_bits(matrices, sparse.table.size)) is None:
            return None
        initial, transitions, final = (part.floats() for part in matrices)
        return DenseStepper(sparse, Matrices(initial, list(transitions), final), bits)

    def batch_after(self, state: DenseState | SparseState) -> int:
        return (
            self._sparse.batch_after(state)
            if isinstance(state, SparseState)
            else min(self.batch, self._dense_batch)
        )

    def start(self) -> DenseState | SparseState:
        return self._rescaled(DenseState(self._initial[None], np.zeros(1), FIRST_ROW, 0))

    def extend(
        self, state: DenseState | SparseState, rows: Indices, symbols: Indices
    ) -> DenseState | SparseState:
        if isinstance(state, SparseState) or len(rows) * self._size > _MOST_ENTRIES:
            return self._extend_sparse(self._as_sparse(state), rows, symbols)
        order = np.argsort(symbols.astype(np.min_scalar_type(self.end)), kind="stable")
        kept, symbols = state.places[rows[order]], symbols[order]
        vectors, starts = np.empty((len(rows), self._size)), run_starts(symbols)
        ends = pairwise([*starts.tolist(), len(symbols)])
        for symbol, (first, end) in zip(symbols[starts].tolist(), ends, strict=True):
            self._multiply(state.vectors.take(kept[first:end], axis=0), symbol, vectors[first:end])
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        after = DenseState(vectors, state.exponents[kept], places, state.age + 1)
        return after if after.age < self._period else self._rescaled(after)

    def weight(self, state: DenseState | SparseState, rows: Indices) -> WeightArray:
        if isinstance(state, SparseState):
            return self._sparse.weight(state, rows)
        kept = state.places[rows]
        return Wide.of(state.vectors[kept] @ self._final, state.exponents[kept])

    def run(self, state: DenseState | SparseState, symbols: Indices) -> DenseState | SparseState:
        labels, done = symbols.tolist(), 0
        while done < len(labels):
            if isinstance(state, SparseState):
                state, narrow = self._sparse.run_narrow(state, symbols[done:])
                state = super().run(state, symbols[done + narrow : (done := done + narrow + WIDE_STEPS)])
                continue
            vectors, spare = state.vectors.copy(), np.empty_like(state.vectors)
            for label in labels[done : (done := done + self._period - state.age)]:
                self._multiply(vectors, label, spare)
                vectors, spare = spare, vectors
            state = self._rescaled(DenseState(vectors, state.exponents, state.places, 0))
        return state

    def _multiply(self, vectors: Floats, symbol: int, out: Floats) -> None:
        vectors.dot(self._transitions[symbol], out)

    def _extend_sparse(self, state: SparseState, rows: Indices, symbols: Indices) -> DenseState | SparseState:
        """A batch that suits dense vectors may take too many arcs for one sparse step."""
        if len(rows) <= self._sparse.batch or len(rows) <= (most := self._sparse.batch_after(state)):
            return self._sparse.extend(state, rows, symbols)
        parts = []
        for first in range(0, len(rows), most):
            part = self._sparse.extend(state, rows[first : first + most], symbols[first : first + most])
            parts.append(replace(part.entries, rows=part.entries.rows + first))
        return SparseState.of(Entries.concatenate(parts, self.arithmetic), len(rows))

    def _as_sparse(self, state: DenseState | SparseState) -> SparseState:
        if isinstance(state, SparseState):
            return state
        return self._nonzeros(Wide.of(state.vectors[state.places], state.exponents[state.places, None]))

    def _rescaled(self, state: DenseState) -> DenseState | SparseState:
        sizes = np.abs(state.vectors)
        bits = np.frexp(sizes.max(axis=1))[1]
        factors = np.ldexp(1.0, -bits)
        sizes[sizes == 0] = np.inf
        if not (sizes.min(axis=1) * factors >= 2.0**-_SPREAD_BITS).all():
            return self._as_sparse(state)
        return DenseState(state.vectors * factors[:, None], state.exponents + bits, state.places, 0)


class CompressedStepper(DenseStepper):
    """For a large automaton with no epsilon or failure arcs. Vectors are sparse until they fill in.

    From then on they are dense, and are multiplied by SciPy's sparse matrices.
    """

    def __init__(self, sparse: SparseStepper, bits: float) -> None:
        table = sparse.table
        super().__init__(sparse, Matrices(table.initial.floats(), None, table.final.floats()), bits)
        self.batch, self._filled_entries = sparse.batch, 0

    @staticmethod
    def of(sparse: SparseStepper) -> "CompressedStepper | None":
        bits = _step_bits(sparse.table.all_weights, len(sparse.table.sources) + 1)
        return None if bits is None else CompressedStepper(sparse, bits)

    def start(self) -> SparseState:
        return self._sparse.start()

    def _extend_sparse(self, state: SparseState, rows: Indices, symbols: Indices) -> DenseState | SparseState:
        after = self._sparse.extend(state, rows, symbols)
        entries = after.entries
        if len(entries) <= len(rows) * max(self._size / 40, 16) or len(rows) * self._size > _MOST_ENTRIES:
            return after
        self._filled_entries += len(entries)
        if self._filled_entries < _ENTRIES_BEFORE_SCIPY:
            return after
        live = entries[np.flatnonzero(entries.weights.mantissa)]
        tops = np.full(len(rows), ZERO_EXPONENT)
        np.maximum.at(tops, live.rows, live.weights.exponent)
        if (tops[live.rows] - live.weights.exponent >= _SPREAD_BITS).any():
            return after
        vectors = np.zeros((len(rows), self._size))
        vectors[live.rows, live.states] = live.weights.floats(tops[live.rows])
        return DenseState(vectors, tops, np.arange(len(rows)), 0)

    def _multiply(self, vectors: Floats, symbol: int, out: Floats) -> None:
        matrices = self._coordinates if len(vectors) == 1 else self._transposes
        out[:] = (matrices[symbol] @ vectors.T).T

    @cached_property
    def _coordinates(self) -> list[Any]:
        """With one vector, a plain list of entries is twice as quick as short rows of varying length."""
        return [matrix.tocoo() for matrix in self._transposes]

    @cached_property
    def _transposes(self) -> list[Any]:
        from scipy.sparse import csr_array

        table, size = self._sparse.table, self._size
        places = table.labels * size + table.targets, table.sources
        stacked = csr_array((table.weights.floats(), places), (table.symbols * size, size))
        return [stacked[first : first + size] for first in range(0, stacked.shape[0], size)]


def quickest(sparse: SparseStepper) -> Stepper[Any]:
    """The stepper that suits the size of a table in the real semiring, and its arithmetic."""
    table, arithmetic = sparse.table, sparse.arithmetic
    entries, arcs = table.symbols * table.size**2, len(table.sources)
    if not isinstance(arithmetic, Doubles):
        matrix_type = getattr(arithmetic, "matrix_type", None)
        return FlintStepper(sparse, matrix_type) if matrix_type and 500 < entries <= 10 * arcs else sparse
    with np.errstate(all="ignore"):
        if 0 < entries <= max(2**16, min(_MOST_ENTRIES, 40 * arcs)):
            return DenseStepper.of(sparse) or sparse
        plain = not (table.has_epsilons or table.has_failures)
        if plain and 0 < table.symbols * table.size <= _MOST_ENTRIES and sparse.branches:
            return CompressedStepper.of(sparse) or sparse
    return sparse


def _step_bits(parts: Sequence[Wide], terms: int) -> float | None:
    """How far a sum of `terms` products of these weights can move an entry. None if that is too far."""
    widest = max(np.abs(part.exponent[part.mantissa != 0]).max(initial=0) for part in parts)
    bits = widest + 1 + math.log2(terms)
    if any((part.mantissa < 0).any() for part in parts):
        bits += 53  # a sum may cancel down to its last bit
    return float(bits) if 2 * bits <= _DRIFT_BITS else None
