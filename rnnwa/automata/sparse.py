"""The forward algorithm on sparse vectors, in any arithmetic. A step costs the arcs that it takes."""

import heapq
from bisect import bisect_left
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rnnwa.automata import long_runs
from rnnwa.automata.keys import VectorKeys
from rnnwa.automata.lifted import LiftedAutomaton, lift_automaton
from rnnwa.indices import Indices, Mask, expand_ranges, offsets_of, run_starts
from rnnwa.model import FIRST_ROW, Children, StateKey, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import EPSILON, FAILURE

if TYPE_CHECKING:
    from rnnwa.automata.model import Automaton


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

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return 32 * len(self.entries) + self.offsets.nbytes

    def select(self, rows: Indices) -> Entries:
        """The entries of some rows, which are numbered anew."""
        owners, positions = expand_ranges(self.offsets[rows], self.offsets[rows + 1])
        return Entries(owners, self.entries.states[positions], self.entries.weights[positions])


class SparseStepper(Stepper[SparseState]):
    def __init__(
        self, model: "Automaton", arithmetic: Arithmetic, table: LiftedAutomaton | None = None
    ) -> None:
        self.model = model
        self.table = self.automaton = automaton = table or lift_automaton(model.spec, arithmetic)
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
        self._fan_out = int(np.diff(self._offsets).max())
        self._table = None
        if (cells := automaton.size * self._stride) <= min(2**24, 64 * len(keys)):
            self._table = np.full(cells, len(starts), np.int32)  # a look-up is quicker than a search
            self._table[self._keys[:-1]] = np.arange(len(starts))

    def batch_after(self, state: SparseState) -> int:
        if self._has_epsilons or self._has_failures:
            return self.batch
        entries = int(np.diff(state.offsets).max()) * self._fan_out + 1
        return min(max(2**22 // entries, self.batch), 2**14)

    def _key(self, states: Indices, labels: Indices | int) -> Indices:
        return states * self._stride + (labels - FAILURE)

    def start(self) -> SparseState:
        states = self.automaton.initial_states
        return self.settle(Entries(np.zeros_like(states), states, self.automaton.initial_weights), 1)

    def extend(self, state: SparseState, rows: Indices, symbols: Indices) -> SparseState:
        return self.settle(self.read(state.select(rows), symbols), len(rows))

    def weight(self, state: SparseState, rows: Indices) -> WeightArray:
        ends = self.merge([self.read(state.select(rows), np.full(len(rows), self.end))])
        weights = self.arithmetic.zeros(len(rows))
        weights[ends.rows] = ends.weights
        return weights

    def units(self, states: Indices) -> SparseState:
        """A row for each of some states, with all its weight there."""
        ones = self.arithmetic.weights(Numbers(np.ones(len(states))))
        return SparseState(Entries(np.arange(len(states)), states, ones), np.arange(len(states) + 1))

    def children(self, state: SparseState, floor: float = -np.inf) -> Children:
        options = self.choices(state.entries, self._choice_masses)
        # The strings after a prefix of a signed automaton may have weights that cancel.
        live = self.model.signed | self.arithmetic.may_be_nonzero(options.weights)
        options = options[np.flatnonzero(live & (options.states != self.end))]
        return Children(options.rows, options.states, options.weights)

    def probabilities(self, state: SparseState) -> WeightArray:
        return self.shares(state, self._choice_masses)

    def shares(self, state: SparseState, choice_masses: WeightArray) -> WeightArray:
        """`probabilities` under given `choice_masses`."""
        arithmetic, width = self.arithmetic, self.end + 1
        options = self.choices(state.entries, choice_masses)
        options = options[np.flatnonzero(arithmetic.may_be_nonzero(options.weights))]
        starts = run_starts(options.rows)
        totals = arithmetic.zeros(len(state))
        totals[options.rows[starts]] = arithmetic.sum_runs(options.weights, starts)
        options = options[np.flatnonzero(arithmetic.may_be_nonzero(totals)[options.rows])]
        table = arithmetic.zeros(len(state) * width)
        table[options.rows * width + options.states] = options.weights / totals[options.rows]
        return table.reshape(len(state), width)

    def keys(self, state: SparseState) -> list[StateKey | None] | None:
        return self.vector_keys.of(state) if self.vector_keys.exact else None

    @cached_property
    def vector_keys(self) -> VectorKeys:
        return VectorKeys(self.model, self)

    @cached_property
    def _choice_masses(self) -> WeightArray:
        return self.choice_masses(self.model.masses.of(self.arithmetic))

    @cached_property
    def silent_depth(self) -> int:
        """The most epsilon or failure arcs in a row."""
        table, silent = self.table, self.table.labels < 0
        return int(Graph(table.size, table.sources[silent], table.targets[silent]).levels().max(initial=0))

    def run(self, state: SparseState, symbols: Indices) -> SparseState:
        if (
            not isinstance(self.arithmetic, Doubles)
            or self.model.semiring.idempotent
            or len(symbols) < long_runs.FEW
        ):
            return self.run_by_steps(state, symbols)
        waiting = iter(symbols.tolist())
        for symbol in waiting:
            state = self.extend(state, FIRST_ROW, np.array([symbol]))
            if len(state.entries) <= long_runs.FEW // 2:
                vector = long_runs.to_vector(state.entries.states, state.entries.weights)
                states, weights = long_runs.from_vector(self._runner.run(vector, waiting))
                state = SparseState(
                    Entries(np.zeros_like(states), states, weights), np.array([0, len(states)])
                )
        return state

    @cached_property
    def _runner(self) -> long_runs.LongRunner:
        keys, offsets, targets = self._keys.tolist(), self._offsets.tolist(), self._targets.tolist()
        mantissas, exponents = self._weights.mantissa.tolist(), self._weights.exponent.tolist()

        def arcs(state: int, label: int) -> list[tuple[int, Decimal]]:
            place = bisect_left(keys, key := state * self._stride + label - FAILURE)
            found = range(offsets[place], offsets[place + (keys[place] == key)])
            return [(targets[arc], long_runs.decimal_of(mantissas[arc], exponents[arc])) for arc in found]

        def closure(state: int) -> long_runs.Vector:
            entries = self.settle(Entries(FIRST_ROW, np.array([state]), Wide.of(np.ones(1))), 1).entries
            return long_runs.to_vector(entries.states, entries.weights)

        return long_runs.LongRunner(arcs, closure, self.end)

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
        entries = self.merge(self._closure(entries) if self._has_epsilons and len(entries) else [entries])
        return SparseState(entries, offsets_of(np.bincount(entries.rows, minlength=size)))

    def _closure(self, entries: Entries) -> list[Entries]:
        """States are taken in topological order, so each passes its weight on once, when it has all of it."""
        waiting: dict[int, list[Entries]] = {}
        queue: list[int] = []
        parts: list[Entries] = []
        while True:
            levels = self._epsilon_levels[entries.states]
            order = np.argsort(levels, kind="stable")
            for places in np.split(order, run_starts(levels[order])[1:]) if len(order) else []:
                if (level := int(levels[places[0]])) not in waiting:
                    heapq.heappush(queue, level)
                waiting.setdefault(level, []).append(entries[places])
            if not queue:
                return parts
            parts.append(self.merge(waiting.pop(heapq.heappop(queue))))
            entries, _ = self._follow(parts[-1], EPSILON)

    @cached_property
    def _epsilon_levels(self) -> Indices:
        """The states that no epsilon arc leaves share the last level."""
        automaton = self.automaton
        sources, targets = (
            ends[automaton.labels == EPSILON] for ends in (automaton.sources, automaton.targets)
        )
        levels = np.full(automaton.size, automaton.size)
        levels[sources] = Graph(automaton.size, sources, targets).levels()[sources]
        return levels

    def combine(self, weights: WeightArray, starts: Indices) -> WeightArray:
        """What each run of paths into one state comes to."""
        return self.model.semiring.sum_runs(self.arithmetic, weights, starts)

    def merge(self, parts: list[Entries]) -> Entries:
        """Entries in order of row and state, with those in the same place added up."""
        entries = self._concatenate(parts)
        keys = entries.rows * max(self.automaton.size, self._stride) + entries.states
        if (keys[1:] > keys[:-1]).all():
            return entries
        order = np.argsort(keys, kind="stable")
        starts = run_starts(keys[order])
        firsts = order[starts]
        weights = self.combine(entries.weights[order], starts)
        return Entries(entries.rows[firsts], entries.states[firsts], weights)

    def roundings(self) -> float:
        """In doubles, and with no negative weight: at most how many roundings one step adds to a weight.

        A step takes a chain of failure or epsilon arcs and one more arc. Each brings the error of its weight,
        a product, and sums with at most as many terms as there are arcs at one state.
        """
        automaton = self.automaton
        silent = automaton.labels < 0
        chain = Graph(automaton.size, automaton.sources[silent], automaton.targets[silent]).levels().max() + 2
        terms = (
            np.bincount(automaton.sources, minlength=1).max()
            + np.bincount(automaton.targets, minlength=1).max()
        )
        weights = Wide.concatenate([self._weights, automaton.initial_weights])
        size = np.abs(weights.log()[weights.mantissa != 0]).max(initial=0)
        return float(chain * (terms + chain + 4 * size + 10) + automaton.size)

    def readers(self, states: Indices, labels: Indices) -> Indices:
        """The first state with an arc for each label, down each state's failure arcs. There must be one."""
        states, waiting = states.copy(), np.arange(len(states))
        while len(waiting := waiting[~self._find(states[waiting], labels[waiting])[1]]):
            states[waiting] = self._targets[self._offsets[self._find(states[waiting], FAILURE)[0]]]
        return states

    def choice_masses(self, masses: WeightArray) -> WeightArray:
        """For `choices`: each state's arcs of each label, summed with the `masses` of their targets."""
        copies = self.arithmetic.zeros(self.table.size - len(masses))  # no symbol leads to these
        masses, offsets = self.arithmetic.concatenate([masses, copies]), self._offsets[:-1]
        onward = np.flatnonzero((self._keys[:-1] % self._stride != self._stride - 1).repeat(np.diff(offsets)))
        products = self.arithmetic.concatenate([self._weights])
        products[onward] = products[onward] * masses[self._targets[onward]]
        return self.arithmetic.sum_runs(products, offsets[:-1])

    def choices(self, entries: Entries, choice_masses: WeightArray) -> Entries:
        """Each row's mass by its next symbol or `end`, which stands in place of the state."""
        rows, parts = entries.rows, []
        entries = Entries(np.arange(len(entries)), entries.states, entries.weights)
        seen = np.array([np.iinfo(np.int64).max])
        while True:
            firsts, ends = (
                self._keys.searchsorted(self._key(entries.states, at)) for at in (0, self.end + 1)
            )
            owners, places = expand_ranges(firsts, ends)
            labels = self._keys[places] % self._stride + FAILURE
            keys = self._key(entries.rows[owners], labels)
            fresh = np.flatnonzero(seen[seen.searchsorted(keys)] != keys)
            owners, weights = owners[fresh], choice_masses[places[fresh]]
            parts.append(
                Entries(rows[entries.rows[owners]], labels[fresh], entries.weights[owners] * weights)
            )
            if not len(entries := self._follow(entries, FAILURE)[0]):
                return self.merge(parts)
            seen = np.sort(np.append(seen, keys[fresh]))

    def _find(self, states: Indices, labels: Indices | int) -> tuple[Indices, Mask]:
        """Which run of arcs each state has for its label, and whether it has one."""
        keys = self._key(states, labels)
        places = self._keys.searchsorted(keys) if self._table is None else self._table[keys].astype(np.int64)
        return places, self._keys[places] == keys

    def _follow(self, entries: Entries, labels: Indices | int) -> tuple[Entries, Indices]:
        """The entries moved along their arcs of one label each, and the positions of those that have none."""
        places, matched = self._find(entries.states, labels)
        owners, arcs = expand_ranges(self._offsets[places], self._offsets[places + matched])
        weights = entries.weights[owners] * self._weights[arcs]
        return Entries(entries.rows[owners], self._targets[arcs], weights), (~matched).nonzero()[0]

    def _concatenate(self, parts: list[Entries]) -> Entries:
        if len(parts) == 1:
            return parts[0]
        rows = np.concatenate([part.rows for part in parts])
        states = np.concatenate([part.states for part in parts])
        return Entries(rows, states, self.arithmetic.concatenate([part.weights for part in parts]))
