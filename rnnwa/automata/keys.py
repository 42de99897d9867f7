"""Keys of forward vectors, which are equal only if the prefixes have proportional completions.

Exact vectors are divided by their first entry. A small automaton first multiplies them by a basis of its
backward space, so that vectors which no completion tells apart get one key. A vector of rounded numbers has
a known direction only if it has a single entry. In the Viterbi semiring, each entry has a key too.
"""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.automata.operations import useful_states
from rnnwa.indices import Indices, offsets_of
from rnnwa.model import StateKey
from rnnwa.numeric.numbers import Objects
from rnnwa.spec.records import EPSILON

if TYPE_CHECKING:
    from rnnwa.automata.sparse import SparseState, SparseStepper

_MOST_ENTRIES, _MOST_SIGNED_ENTRIES = 1000, 10_000
"""The size up to which the backward space is worked out. It matters more where weights can cancel."""


class VectorKeys:
    def __init__(self, stepper: "SparseStepper") -> None:
        from rnnwa.numeric.balls import Rationals
        from rnnwa.numeric.formal import Formal

        self._arithmetic, self._signed, table = stepper.arithmetic, stepper.signed, stepper.table
        self._live = np.zeros(table.size, bool)
        """The states that lead to a string without an epsilon arc first, as vectors have taken those."""
        self._live[table.sources[table.labels != EPSILON]] = self._live[table.final_states] = True
        self._live &= useful_states(table)
        self._real_scale, self._viterbi = stepper.rational, stepper.semiring.idempotent
        self._rational = rational = isinstance(self._arithmetic, Rationals) and stepper.rational
        self.exact = rational or isinstance(self._arithmetic, Formal)
        small = stepper.end * table.size**2 <= (_MOST_SIGNED_ENTRIES if self._signed else _MOST_ENTRIES)
        self._basis = _backward_basis(stepper) if rational and small and not self._viterbi else None

    def of(self, state: "SparseState") -> list[StateKey | None]:
        entries = state.entries
        kept = self._live[entries.states] & self._arithmetic.may_be_nonzero(entries.weights)
        entries = entries[np.flatnonzero(kept)]
        offsets = offsets_of(np.bincount(entries.rows, minlength=len(state))).tolist()
        key = self._rounded_key if not self.exact else self._paths_key if self._viterbi else self._exact_key
        return [
            key(entries.states[first:end], entries.weights[first:end]) if first < end else None
            for first, end in pairwise(offsets)
        ]

    def _rounded_key(self, states: Indices, weights: Any) -> StateKey | None:
        return StateKey(int(states[0]) if len(states) == 1 and not self._signed else object(), object())

    def _exact_key(self, states: Indices, weights: Any) -> StateKey | None:
        return (self._rational_key if self._rational else self._formal_key)(states, weights)

    def _paths_key(self, states: Indices, weights: Any) -> StateKey | None:
        paths = [self._exact_key(states[[place]], weights[[place]]) for place in range(len(states))]
        return StateKey(tuple(paths), 0, parts=tuple(filter(None, paths)))

    def _formal_key(self, states: Indices, weights: Any) -> StateKey | None:
        if len(states) == 1 and not self._signed and (monomial := weights[0].monomial):
            power, coefficient = monomial
            direction, factor = (power, coefficient) if self._real_scale else (coefficient, power)
            return StateKey((int(states[0]), direction), factor, True)
        return StateKey(tuple(zip(states.tolist(), weights, strict=True)), 0, not self._signed)

    def _rational_key(self, states: Indices, weights: Any) -> StateKey | None:
        if self._basis is not None:
            weights = weights @ self._basis[states]
            states = np.flatnonzero(weights != 0)
            if not len(weights := weights[states]):
                return None
        factor = weights[0] if self._signed else abs(weights[0])
        return StateKey((states.tobytes(), *map(str, weights / factor)), factor, not self._signed)


def _backward_basis(stepper: "SparseStepper") -> Objects:
    """(states, rank): columns that span all the backward vectors."""
    from flint import fmpq_mat

    from rnnwa.automata.dense import dense_matrices

    matrices = dense_matrices(stepper)
    steps = [fmpq_mat(matrix.T.tolist()) for matrix in matrices.transitions]
    rows, rank = [matrices.final.tolist()], -1
    while rows and len(rows) not in (rank, len(matrices.final)):
        rank = len(rows)
        basis = fmpq_mat(rows)
        reduced, count = fmpq_mat(rows + [row for step in steps for row in (basis * step).tolist()]).rref()
        rows = reduced.tolist()[:count]
    return np.array(rows, object).reshape(len(rows), len(matrices.final)).T
