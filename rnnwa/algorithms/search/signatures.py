"""Exact states of prefixes, as values that are equal only if the prefixes have the same completions."""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np

from rnnwa.automata.dense import dense_matrices
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.model import LanguageModel, Stepper
from rnnwa.numeric.formal import Formal

Signature = tuple[Hashable, Any] | None
"""A state, and a number that rises with the factor on all completions. None if they all weigh 0."""

_MOST_ENTRIES, _MOST_SIGNED_ENTRIES = 1000, 10_000
"""The size up to which the backward space is worked out. It matters more where weights can cancel."""


class Signatures:
    def __init__(self, model: LanguageModel, budget: Budget) -> None:
        self._model = model
        self._basis = None
        self.language: Stepper[Any]
        if not isinstance(model, Automaton):
            self.language = model.stepper(Formal())
        elif not model.rational:
            self.language = model.sparse(Formal())
        else:
            from rnnwa.numeric.balls import Rationals

            self.language = sparse = model.sparse(Rationals())
            most = _MOST_SIGNED_ENTRIES if model.signed else _MOST_ENTRIES
            if not model.semiring.idempotent and sparse.end * sparse.table.size**2 <= most:
                self._basis = _backward_basis(dense_matrices(sparse), budget)

    def of(self, state: Any, size: int) -> list[Signature]:
        if not isinstance(self._model, Automaton):
            values = np.concatenate([part for memory in state.memories for part in memory], axis=1)
            prediction = self._model.spec.prediction.values
            if (prediction == prediction[0]).all():  # the neurons have no say in the probabilities
                values = values[:, :0]
            return [((*values[row], state.weight[row]), 0) for row in range(size)]
        entries = state.entries
        return [
            self._of_vector(entries.states[first:end], entries.weights[first:end], self._model)
            for first, end in pairwise(state.offsets.tolist())
        ]

    def _of_vector(self, states: Any, weights: Any, automaton: Automaton) -> Signature:
        if self._basis is not None and len(states):
            # What matters of a vector is its product with the backward vectors, which may cancel to 0.
            states, weights = np.arange(self._basis.shape[1]), weights @ self._basis[states]
        vector = {state: weight for state, weight in zip(states.tolist(), weights, strict=True) if weight}
        if not vector:
            return None
        first = next(iter(vector.values()))
        if not automaton.rational:
            power = first.power() if len(vector) == 1 else None
            return (tuple(vector.items()), 0) if power is None else (tuple(vector), power)
        # A larger factor makes a negative completion worse, so signed vectors must match whole.
        factor = 1 if automaton.signed else abs(first)
        return tuple((state, str(weight / factor)) for state, weight in vector.items()), factor


def _backward_basis(matrices: Any, budget: Budget) -> Any:
    """(states, rank): columns that span all the backward vectors."""
    from flint import fmpq_mat

    steps = [fmpq_mat(matrix.T.tolist()) for matrix in matrices.transitions]
    rows, rank = [matrices.final.tolist()], -1
    while rows and len(rows) not in (rank, len(matrices.final)):
        budget.check()
        rank = len(rows)
        basis = fmpq_mat(rows)
        reduced, count = fmpq_mat(rows + [row for step in steps for row in (basis * step).tolist()]).rref()
        rows = reduced.tolist()[:count]
    return np.array(rows, object).reshape(len(rows), len(matrices.final)).T
