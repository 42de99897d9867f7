"""The forward algorithm by FLINT's matrix products, for well connected automata in balls or rationals."""

from typing import Any

import numpy as np

from rnnwa.automata.matrices import dense_matrices
from rnnwa.automata.sparse import Entries, SparseState, SparseStepper
from rnnwa.indices import Indices, distinct
from rnnwa.model import Children, StateKey, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.numbers import Objects


class ProductStepper(Stepper[Objects]):
    """A state is a (batch, states) array of forward vectors."""

    batch = 1024

    def __init__(self, sparse: SparseStepper, matrix_type: Any) -> None:
        self.sparse, self.arithmetic, self.end = sparse, sparse.arithmetic, sparse.end
        matrices = dense_matrices(sparse)
        self._initial: Objects = matrices.initial[None]
        self._transitions = [matrix_type(matrix.tolist()) for matrix in matrices.transitions]
        self._final = matrix_type(matrices.final[:, None].tolist())

    def children(self, state: Objects, floor: float = -np.inf) -> Children:
        return self.sparse.children(self._sparse_state(state), floor)

    def probabilities(self, state: Objects) -> WeightArray:
        return self.sparse.probabilities(self._sparse_state(state))

    def keys(self, state: Objects) -> list[StateKey | None]:
        return self.sparse.keys(self._sparse_state(state))

    def _sparse_state(self, state: Objects) -> SparseState:
        weights = state
        rows, states = np.nonzero(self.arithmetic.may_be_nonzero(weights))
        return SparseState(
            Entries(rows, states, weights[rows, states]), rows.searchsorted(np.arange(len(state) + 1))
        )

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
