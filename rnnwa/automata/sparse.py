"""The forward algorithm on sparse vectors, in any semiring and arithmetic. A step costs the arcs it takes."""

import heapq
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.automata.failures import ArcIndex
from rnnwa.automata.keys import VectorKeys
from rnnwa.automata.table import ArcTable, Entries
from rnnwa.indices import Indices, expand_ranges, offsets_of, run_starts
from rnnwa.model import Children, StateKey, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import EPSILON

if TYPE_CHECKING:
    from rnnwa.automata.model import Automaton

_BATCH_ENTRIES = 2**22
WIDE_STEPS = 16
"""After a step that takes many arcs, one string makes this many steps on arrays."""


@dataclass(frozen=True, eq=False)
class SparseState:
    """Forward vectors, after any epsilon arcs. Entries are in order of row and state, each once."""

    entries: Entries
    offsets: Indices
    """Row i has the entries from `offsets[i]` up to `offsets[i + 1]`."""

    @staticmethod
    def of(entries: Entries, rows: int) -> "SparseState":
        return SparseState(entries, offsets_of(np.bincount(entries.rows, minlength=rows)))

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
        self, model: "Automaton", arithmetic: Arithmetic, table: ArcTable[Any] | None = None
    ) -> None:
        """A `table` takes the place of `model.lifted(arithmetic)`, and must have the same arcs."""
        # The model caches its steppers, so a reference back to it would keep both from being freed.
        self.semiring, self.signed, self.rational = model.semiring, model.signed, model.rational
        self._masses = model.masses
        self.table = table = table or model.lifted(arithmetic)
        super().__init__(arithmetic, table.symbols)
        self.arcs = ArcIndex(table)
        self.branches = self.arcs.largest_group > 1 or table.has_epsilons or len(table.initial_states) > 1
        """Whether a vector may have more than one entry."""
        self.batch = 2**15
        if self.branches:
            arcs_per_symbol = (len(table.sources) + len(table.final_states)) // (self.end + 1) + 1
            self.batch = min(max(_BATCH_ENTRIES // arcs_per_symbol, 16), 2**14)

    def batch_after(self, state: SparseState) -> int:
        if self.table.has_epsilons or self.table.has_failures:
            return self.batch
        entries = int(np.diff(state.offsets).max(initial=0)) * self.arcs.largest_group + 1
        return min(max(_BATCH_ENTRIES // entries, self.batch), 2**14)

    # Forward vectors

    def start(self) -> SparseState:
        states = self.table.initial_states
        return self.settle(Entries(np.zeros_like(states), states, self.table.initial_weights), 1)

    def units(self, states: Indices) -> SparseState:
        """A row for each of some states, with all its weight there and no epsilon arc taken."""
        ones = self.arithmetic.weights(Numbers(np.ones(1)))[np.zeros_like(states)]
        return SparseState(Entries(np.arange(len(states)), states, ones), np.arange(len(states) + 1))

    def extend(self, state: SparseState, rows: Indices, symbols: Indices) -> SparseState:
        return self.settle(self.arcs.read(state.select(rows), symbols), len(rows))

    def run(self, state: SparseState, symbols: Indices) -> SparseState:
        while len(symbols):
            state, done = self.run_narrow(state, symbols)
            state = super().run(state, symbols[done : done + WIDE_STEPS])
            symbols = symbols[done + WIDE_STEPS :]
        return state

    def run_narrow(self, state: SparseState, symbols: Indices) -> tuple[SparseState, int]:
        """`run` for as long as the steps take few arcs, and how many symbols that was."""
        weights = state.entries.weights
        if not isinstance(weights, Wide) or weights.mantissa.ndim > 1 or self.semiring.idempotent:
            return state, 0
        from rnnwa.automata.scalar import MOST_ARCS, ScalarSteps

        if len(state.entries) > MOST_ARCS:
            return state, 0
        steps = ScalarSteps(self.arcs, self._epsilon_levels if self.table.has_epsilons else None)
        entries, done = steps.run(state.entries, symbols)
        return SparseState.of(entries, 1), done

    def weight(self, state: SparseState, rows: Indices) -> WeightArray:
        ends = self.merge([self.arcs.read(state.select(rows), np.full(len(rows), self.end))])
        weights = self.arithmetic.zeros(len(rows))
        weights[ends.rows] = ends.weights
        return weights

    def settle(self, entries: Entries, size: int) -> SparseState:
        """A batch of `size` rows from entries in any order, with all that epsilon arcs lead to from them."""
        parts = self._closure(entries) if self.table.has_epsilons and len(entries) else [entries]
        return SparseState.of(self.merge(parts), size)

    def merge(self, parts: list[Entries]) -> Entries:
        """Entries in order of row and state, with those in the same place summed in the semiring."""
        entries = Entries.concatenate(parts, self.arithmetic)
        keys = entries.rows * max(self.table.size, self.end + 1) + entries.states
        if (keys[1:] > keys[:-1]).all():
            return entries
        order = np.argsort(keys, kind="stable")
        starts = run_starts(keys[order])
        firsts = order[starts]
        weights = self.semiring.sum_runs(self.arithmetic, entries.weights[order], starts)
        return Entries(entries.rows[firsts], entries.states[firsts], weights)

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
            entries, _ = self.arcs.follow(parts[-1], EPSILON)

    @cached_property
    def _epsilon_levels(self) -> Indices:
        """The states that no epsilon arc leaves share the last level."""
        table, epsilon = self.table, self.table.labels == EPSILON
        sources, levels = table.sources[epsilon], np.full(table.size, table.size)
        levels[sources] = Graph(table.size, sources, table.targets[epsilon]).levels()[sources]
        return levels

    # Prefix masses

    def children(self, state: SparseState, floor: float = -np.inf) -> Children:
        options = self.choices(state.entries, self._choice_masses)
        # The strings after a prefix of a signed automaton may have weights that cancel.
        live = self.signed | self.arithmetic.may_be_nonzero(options.weights)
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

    def choice_masses(self, masses: WeightArray) -> WeightArray:
        """What `choices` takes, from the mass of the paths that start at each state."""
        copies = self.arithmetic.zeros(self.table.size - len(masses))  # no symbol leads to these
        return self.arcs.group_masses(self.arithmetic.concatenate([masses, copies]))

    def choices(self, entries: Entries, choice_masses: WeightArray) -> Entries:
        """Each row's mass by its next symbol or `end`, which stands in place of the state."""
        separate = Entries(np.arange(len(entries)), entries.states, entries.weights)
        parts = []
        for reached, owners, groups in self.arcs.visible(separate):
            masses = reached.weights[owners] * choice_masses[groups]
            parts.append(Entries(entries.rows[reached.rows[owners]], self.arcs.labels[groups], masses))
        return self.merge(parts)

    @cached_property
    def _choice_masses(self) -> WeightArray:
        return self.choice_masses(self._masses.of(self.arithmetic))

    # Keys and rounding

    def keys(self, state: SparseState) -> list[StateKey | None] | None:
        return self.vector_keys.of(state) if self.vector_keys.exact else None

    @cached_property
    def vector_keys(self) -> VectorKeys:
        return VectorKeys(self)

    @cached_property
    def silent_depth(self) -> int:
        """The most epsilon or failure arcs in a row."""
        table, silent = self.table, self.table.labels < 0
        return int(Graph(table.size, table.sources[silent], table.targets[silent]).levels().max(initial=0))

    def roundings(self) -> float:
        """In doubles, and with no negative weight: at most how many roundings one step adds to a weight.

        A step takes a chain of failure or epsilon arcs and one more arc. Each brings the error of its weight,
        a product, and sums with at most as many terms as there are arcs at one state.
        """
        table, chain = self.table, self.silent_depth + 2
        terms = sum(np.bincount(ends, minlength=1).max() for ends in (table.sources, table.targets))
        weights = Wide.concatenate(table.all_weights)
        size = np.abs(weights.log()[weights.mantissa != 0]).max(initial=0)
        return float(chain * (terms + chain + 4 * size + 10) + table.size)
