"""The forward algorithm on sparse vectors, in any arithmetic. A step costs the arcs that it takes."""

from dataclasses import dataclass

import numpy as np

from rnnwa.alphabet import Indices, expand_ranges, offsets_of
from rnnwa.arithmetic.base import Arithmetic, WeightArray
from rnnwa.models.graphs import run_starts
from rnnwa.models.language import Language
from rnnwa.models.lifted import LiftedAutomaton
from rnnwa.spec.records import EPSILON, FAILURE


@dataclass(frozen=True, eq=False)
class Entries:
    """Entries of some sparse vectors: vector `rows[i]` has `weights[i]` at `states[i]`."""

    rows: Indices
    states: Indices
    weights: WeightArray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Indices) -> "Entries":
        return Entries(self.rows[index], self.states[index], self.weights[index])


@dataclass(frozen=True, eq=False)
class SparseState:
    """Forward vectors, after any epsilon arcs. Entries are in order of row and state, each once."""

    entries: Entries
    offsets: Indices
    """Row i has the entries from `offsets[i]` up to `offsets[i + 1]`."""

    def select(self, rows: Indices) -> Entries:
        """The entries of some rows, which are numbered anew."""
        owners, positions = expand_ranges(self.offsets[rows], self.offsets[rows + 1])
        return Entries(owners, self.entries.states[positions], self.entries.weights[positions])


class SparseLanguage(Language[SparseState]):
    def __init__(self, automaton: LiftedAutomaton, arithmetic: Arithmetic) -> None:
        self.automaton = automaton
        self.arithmetic = arithmetic
        # Stopping is one more symbol, whose arcs carry the final weights, so it fails over like the others.
        self.end = automaton.symbols
        self._stride = self.end + 1 - FAILURE
        finals = automaton.final_states
        keys = self._key(
            np.concatenate([automaton.sources, finals]),
            np.concatenate([automaton.labels, np.full(len(finals), self.end)]),
        )
        order = np.argsort(keys, kind="stable")
        self._targets = np.concatenate([automaton.targets, np.zeros_like(finals)])[order]
        self._weights = arithmetic.concatenate([automaton.weights, automaton.final_weights])[order]
        starts = run_starts(keys[order])
        self._keys = np.append(keys[order][starts], np.iinfo(np.int64).max)
        self._offsets = np.append(starts, [len(keys), len(keys)])
        self._has_epsilons = bool((automaton.labels == EPSILON).any())
        self._has_failures = bool((automaton.labels == FAILURE).any())
        branching = len(starts) < len(keys) or self._has_epsilons or len(automaton.initial_states) > 1
        self.batch = min(max(2**22 // (len(keys) // (self.end + 1) + 1), 16), 2**14) if branching else 2**15

    def _key(self, states: Indices, labels: Indices | int) -> Indices:
        return states * self._stride + (labels - FAILURE)

    def start(self) -> SparseState:
        states = self.automaton.initial_states
        return self.settle(Entries(np.zeros_like(states), states, self.automaton.initial_weights), 1)

    def step(self, state: SparseState, rows: Indices, symbols: Indices) -> SparseState:
        return self.settle(self.read(state.select(rows), symbols), len(rows))

    def stop(self, state: SparseState, rows: Indices) -> WeightArray:
        ends = self.merge([self.read(state.select(rows), np.full(len(rows), self.end))])
        weights = self.arithmetic.zeros(len(rows))
        weights[ends.rows] = ends.weights
        return weights

    def read(self, entries: Entries, symbols: Indices) -> Entries:
        """Where the entries go when row i reads `symbols[i]`, by way of failure arcs where they must."""
        parts = []
        while True:
            moved, unmatched = self._follow(entries, symbols[entries.rows])
            parts.append(moved)
            if not (self._has_failures and len(unmatched)):
                return self._concatenate(parts)
            entries, _ = self._follow(entries[unmatched], FAILURE)

    def settle(self, entries: Entries, size: int) -> SparseState:
        """A batch of `size` rows from entries in any order, with all that epsilon arcs lead to from them."""
        parts = [self.merge([entries])]
        while self._has_epsilons and len(parts[-1]):
            parts.append(self.merge([self._follow(parts[-1], EPSILON)[0]]))
        entries = parts[0] if len(parts) <= 2 else self.merge(parts)
        return SparseState(entries, offsets_of(np.bincount(entries.rows, minlength=size)))

    def merge(self, parts: list[Entries]) -> Entries:
        """Entries in order of row and state, with those in the same place added up."""
        entries = self._concatenate(parts)
        keys = entries.rows * self.automaton.size + entries.states
        if (keys[1:] > keys[:-1]).all():
            return entries
        order = np.argsort(keys, kind="stable")
        starts = run_starts(keys[order])
        firsts = order[starts]
        weights = self.arithmetic.sum_runs(entries.weights[order], starts)
        return Entries(entries.rows[firsts], entries.states[firsts], weights)

    def _follow(self, entries: Entries, labels: Indices | int) -> tuple[Entries, Indices]:
        """The entries moved along their arcs of one label each, and the positions of those that have none."""
        keys = self._key(entries.states, labels)
        places = self._keys.searchsorted(keys)
        matched = self._keys[places] == keys
        owners, arcs = expand_ranges(self._offsets[places], self._offsets[places + matched])
        weights = entries.weights[owners] * self._weights[arcs]
        return Entries(entries.rows[owners], self._targets[arcs], weights), (~matched).nonzero()[0]

    def _concatenate(self, parts: list[Entries]) -> Entries:
        if len(parts) == 1:
            return parts[0]
        rows, states = (
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.states for part in parts]),
        )
        return Entries(rows, states, self.arithmetic.concatenate([part.weights for part in parts]))
