"""The product of two automata, in which each string weighs the product of its two weights.

Method: the pairs of states that can be reached, breadth first (Mohri, 2009, "Weighted automata algorithms").
Between two symbols the first automaton takes all its epsilon arcs before the second takes any, so that no
pair of paths is counted twice. Failure arcs stay unexpanded, unless the other automaton has epsilon arcs.
Cost: for each pair, one look-up for each arc of the state that has fewer.
"""

from dataclasses import dataclass, replace
from decimal import localcontext
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.union import Pair, positions
from rnnwa.automata.failures import ArcIndex
from rnnwa.automata.operations import trim, useful_states
from rnnwa.automata.table import ArcTable, Entries, SpecNumbers, Weights
from rnnwa.budget import Budget
from rnnwa.errors import LimitError
from rnnwa.indices import Indices, KeySet, Mask, distinct, expand_ranges, offsets_of
from rnnwa.numeric.numbers import EXACT, Numbers, Scale, zero_weights
from rnnwa.products.minimal import DEAD
from rnnwa.products.pattern import Pattern
from rnnwa.spec.records import EPSILON, FAILURE, AutomatonSpec

if TYPE_CHECKING:
    from rnnwa.automata.model import Automaton

_PAIRS_AT_ONCE, _LOOKUPS_AT_ONCE = 1 << 16, 1 << 20


@dataclass(frozen=True)
class Terms:
    """Exact numbers on a scale, whose `*` multiplies the weights that they stand for."""

    numbers: Numbers
    scale: Scale

    @staticmethod
    def ones(count: int, scale: Scale) -> "Terms":
        return Terms(Numbers(np.full(count, float(scale == "real"))), scale)

    def __getitem__(self, index: Any) -> "Terms":
        return Terms(self.numbers[index], self.scale)

    def __mul__(self, other: "Terms") -> "Terms":
        for unit, rest in ((other, self), (self, other)):
            if unit.numbers.binary and (unit.numbers.values == (self.scale == "real")).all():
                return rest
        operation = np.multiply if self.scale == "real" else np.add
        left, right = (Numbers.of(part.numbers.values.astype(object)) for part in (self, other))
        try:
            with localcontext(EXACT):
                return Terms(Numbers(operation(left.values, right.values)), self.scale)
        except TypeError:  # a decimal has met a fraction
            values = np.where(zero_weights(left, self.scale), left.values, right.values)
            live = ~(zero_weights(left, self.scale) | zero_weights(right, self.scale))
            values[live] = operation(left[live].fractions(), right[live].fractions())
            return Terms(Numbers(values), self.scale)


class _TermOperations(SpecNumbers):
    def concatenate(self, parts: Any) -> Any:
        filled = [part.numbers for part in parts if len(part.numbers)] or [parts[0].numbers]
        return Terms(Numbers.concatenate(filled), self.scale)


class Operand(Protocol):
    """An automaton as `intersect` reads it. Stopping is the label after the last symbol."""

    size: int
    has_epsilons: bool
    has_failures: bool

    def start(self) -> Entries: ...

    def counts(self, states: Indices) -> Indices:
        """How many labels each state has, stopping included."""

    def labels(self, states: Indices) -> tuple[Indices, Indices]:
        """For each label of each state: the position of the state, and the label."""

    def moves(self, states: Indices, labels: Indices, failing: bool = False) -> Entries:
        """The arcs of each state with its label, in order. If `failing`, failure arcs are taken."""


class TableOperand:
    def __init__(self, table: ArcTable[Any], one: Any) -> None:
        """The table's weights must have `*`, and `one` is an array of them that holds 1."""
        self._table, self._one, self._index = table, one, ArcIndex(table)
        self.size, self.has_epsilons, self.has_failures = table.size, table.has_epsilons, table.has_failures

    @staticmethod
    def exact(table: ArcTable[Numbers], scale: Scale) -> "TableOperand":
        terms = table.map(lambda numbers: Terms(numbers, scale), _TermOperations(scale))
        return TableOperand(terms, Terms.ones(1, scale))

    def start(self) -> Entries:
        states = self._table.initial_states
        return Entries(np.arange(len(states)), states, self._table.initial_weights)

    def counts(self, states: Indices) -> Indices:
        return self._index.label_counts[states]

    def labels(self, states: Indices) -> tuple[Indices, Indices]:
        owners, groups = self._index.groups_of(states)
        return owners, self._index.labels[groups]

    def moves(self, states: Indices, labels: Indices, failing: bool = False) -> Entries:
        units = Entries(np.arange(len(states)), states, self._one[np.zeros_like(states)])
        if not (failing and self.has_failures):
            return self._index.follow(units, labels)[0]
        moved = self._index.read(units, labels)
        return moved[np.argsort(moved.rows, kind="stable")]


class PatternOperand:
    has_epsilons = has_failures = False

    def __init__(self, pattern: Pattern, one: Any) -> None:
        self._pattern, self._one, self._end, self.size = pattern, one, len(pattern.columns), pattern.size

    def start(self) -> Entries:
        states = np.arange(min(self.size, 1))
        return Entries(states, states, self._one[states])

    def counts(self, states: Indices) -> Indices:
        return self._pattern.symbol_counts(states) + 1

    def labels(self, states: Indices) -> tuple[Indices, Indices]:
        owners, symbols = self._pattern.symbols_from(states)
        return np.append(owners, np.arange(len(states))), np.append(symbols, np.full(len(states), self._end))

    def moves(self, states: Indices, labels: Indices, failing: bool = False) -> Entries:
        targets = np.where((labels == self._end) & self._pattern.accepting[states], 0, DEAD)
        reading = np.flatnonzero(labels < self._end)
        targets[reading] = self._pattern.step(states[reading], labels[reading])
        rows = np.flatnonzero(targets != DEAD)
        return Entries(rows, targets[rows], self._one[np.zeros_like(rows)])


class _Pairs:
    """A pair of states is one number. It is odd if the second automaton has just taken an epsilon arc."""

    def __init__(self, first: Operand, second: Operand, end: int, expand: bool) -> None:
        self._first, self._second, self._end = first, second, end
        self._expands = expand or first.has_epsilons or second.has_epsilons

    def start(self) -> Entries:
        one, other = self._first.start(), self._second.start()
        return self._paired(replace(one, rows=one.rows * 0), replace(other, rows=other.rows * 0), 1)

    def lookups(self, pairs: Indices) -> Indices:
        """About how many labels `arcs` tries for each pair."""
        ones, others = np.divmod(pairs // 2, self._second.size)
        from_first, from_second = self._sides(ones, others)
        return self._first.counts(ones) * from_first + self._second.counts(others) * from_second + 1

    def arcs(self, pairs: Indices) -> list[tuple[Indices, Entries]]:
        """The labels and arcs that leave some pairs, in parts. An arc's row is the position of its pair."""
        ones, others = np.divmod(pairs // 2, self._second.size)
        keys, sides = [], self._sides(ones, others)
        for operand, states, side in zip((self._first, self._second), (ones, others), sides, strict=True):
            owners, labels = operand.labels(states[side])
            keys.append(np.flatnonzero(side)[owners] * (self._end + 1) + labels)
        both = sides[0] & sides[1]
        cells = distinct(np.concatenate(keys)) if both.any() else np.concatenate(keys)
        rows, labels = np.divmod(cells, self._end + 1)
        failing = self._expands or (self._first.has_failures and self._second.has_failures)
        one = self._first.moves(ones[rows], labels, failing)
        read = self._paired(one, self._second.moves(others[rows], labels, failing), len(rows))
        parts = [(labels[read.rows], replace(read, rows=rows[read.rows]))]
        silent = self._epsilons(pairs, ones, others) if self._expands else self._failures(ones, others)
        label = EPSILON if self._expands else FAILURE
        return parts + [(np.full(len(arcs), label), arcs) for arcs in silent]

    def _sides(self, ones: Indices, others: Indices) -> tuple[Mask, Mask]:
        """For each pair, whether the labels of its first state are tried, and whether those of its second."""
        first, second, every = self._first, self._second, np.ones(len(ones), bool)
        if first.has_failures and second.has_failures:
            falls = [~every, ~every]
            for falling, operand, states in zip(falls, (first, second), (ones, others), strict=True):
                falling[_silent(operand, states, FAILURE).rows] = True
            return ~falls[0] | falls[1], falls[0]
        if self._expands and (first.has_failures or second.has_failures):
            return every & second.has_failures, every & first.has_failures
        fewer = first.counts(ones) <= second.counts(others)
        return fewer, ~fewer

    def _failures(self, ones: Indices, others: Indices) -> list[Entries]:
        first, second = self._first, self._second
        if first.has_failures and second.has_failures:
            return [self._paired(_silent(first, ones, FAILURE), _silent(second, others, FAILURE), len(ones))]
        return self._alone(ones, others, FAILURE, first.has_failures, second.has_failures)

    def _epsilons(self, pairs: Indices, ones: Indices, others: Indices) -> list[Entries]:
        parts = self._alone(ones, others, EPSILON, self._first.has_epsilons, self._second.has_epsilons)
        if len(parts) < 2:
            return parts
        free = np.flatnonzero(pairs[parts[0].rows] % 2 == 0)
        return [parts[0][free], replace(parts[1], states=parts[1].states + 1)]

    def _alone(self, ones: Indices, others: Indices, label: int, first: bool, second: bool) -> list[Entries]:
        """The silent arcs of the first automaton, of the second or of each, while the other stays."""
        parts = []
        if first:
            arcs = _silent(self._first, ones, label)
            parts.append(replace(arcs, states=self._number(arcs.states, others[arcs.rows])))
        if second:
            arcs = _silent(self._second, others, label)
            parts.append(replace(arcs, states=self._number(ones[arcs.rows], arcs.states)))
        return parts

    def _paired(self, one: Entries, other: Entries, rows: int) -> Entries:
        """Each arc of one with each arc of the other in the same row."""
        offsets = offsets_of(np.bincount(other.rows, minlength=rows))
        if int(np.diff(offsets)[one.rows].sum()) > limits.PRODUCT_ARCS:
            raise _too_large()
        left, right = expand_ranges(offsets[one.rows], offsets[one.rows + 1])
        weights = one.weights[left] * other.weights[right]
        return Entries(one.rows[left], self._number(one.states[left], other.states[right]), weights)

    def _number(self, ones: Indices, others: Indices) -> Indices:
        return (ones * self._second.size + others) * 2


def _silent(operand: Operand, states: Indices, label: int) -> Entries:
    return operand.moves(states, np.full(len(states), label))


def _too_large() -> LimitError:
    return LimitError(f"the product has more arcs than the limit of {limits.PRODUCT_ARCS:,}")


def intersect(
    first: Operand, second: Operand, arithmetic: Any, symbols: int, budget: Budget, expand: bool = False
) -> ArcTable[Any]:
    """The product of two automata over the same symbols. It may have states that lead to no string.

    With `expand`, the failure arcs of one automaton are replaced, if the other has none.
    """
    product, count = _Pairs(first, second, symbols, expand), 0
    start = product.start()
    all_labels, all_arcs = [start.rows[:0]], [start[start.rows[:0]]]
    seen = KeySet()
    waiting = seen.add(start.states)
    while len(waiting):
        lookups = product.lookups(waiting[:_PAIRS_AT_ONCE]).cumsum()
        taken = min(int(lookups.searchsorted(_LOOKUPS_AT_ONCE)) + 1, len(lookups))
        budget.spend(100 * lookups[taken - 1])
        pairs, found = waiting[:taken], []
        for labels, arcs in product.arcs(pairs):
            if (count := count + len(arcs)) > limits.PRODUCT_ARCS:
                raise _too_large()
            all_labels.append(labels)
            all_arcs.append(replace(arcs, rows=pairs[arcs.rows]))
            found.append(arcs.states[labels != symbols])
        waiting = np.append(waiting[taken:], seen.add(np.concatenate(found)))
    states = seen.keys()
    labels, arcs = np.concatenate(all_labels), Entries.concatenate(all_arcs, arithmetic)
    stops = labels == symbols
    ends, arcs = arcs[np.flatnonzero(stops)], arcs[np.flatnonzero(~stops)]
    return ArcTable(
        *(arithmetic, max(len(states), 1), symbols),
        *(states.searchsorted(start.states), start.weights),
        *(states.searchsorted(arcs.rows), labels[~stops], states.searchsorted(arcs.states), arcs.weights),
        *(states.searchsorted(ends.rows), ends.weights),
    )


def exact_product(
    first: ArcTable[Numbers], second: ArcTable[Numbers] | Pattern, scale: Scale, budget: Budget
) -> ArcTable[Numbers]:
    """The product of a table with a pattern, or with another table on the same scale."""
    other: Operand = (
        PatternOperand(second, Terms.ones(1, scale))
        if isinstance(second, Pattern)
        else TableOperand.exact(second, scale)
    )
    table = intersect(TableOperand.exact(first, scale), other, _TermOperations(scale), first.symbols, budget)
    table = table.map(lambda terms: terms.numbers, SpecNumbers(scale))
    if table.has_failures:
        return table
    useful = useful_states(table)
    useful[0] |= not useful.any()  # a spec needs a state
    return trim(table, useful)


def relabelled(table: ArcTable[Weights], own: Indices) -> ArcTable[Weights]:
    """The table over another alphabet, whose symbol a reads as `own[a]`. An `UNKNOWN` symbol gets no arc."""
    order, silent = np.argsort(own, kind="stable"), np.flatnonzero(table.labels < 0)
    reading = np.flatnonzero(table.labels >= 0)
    ends = (own[order].searchsorted(table.labels[reading] + at) for at in (0, 1))
    arcs, places = expand_ranges(*ends)
    labels = np.concatenate([order[places], table.labels[silent]])
    return replace(table.take(np.concatenate([reading[arcs], silent])), labels=labels, symbols=len(own))


def product_spec(first: "Automaton", second: "Automaton", budget: Budget) -> AutomatonSpec:
    """The product of two automata on one scale, over the union of their alphabets."""
    alphabet, scale = Pair.of(first, second).alphabet, first.spec.scale
    one, other = (relabelled(side.table, positions(alphabet, side.alphabet)) for side in (first, second))
    return exact_product(one, other, scale, budget).spec(alphabet, scale)


def common_scale(first: "Automaton", second: "Automaton") -> tuple[Scale, bool]:
    """The scale of a product, and whether it holds the weights of both automata exactly."""
    for kept, converted in ((first, second), (second, first)):
        scale, weights = converted.spec.scale, converted.table.all_weights
        if scale == kept.spec.scale or all(
            (zero_weights(numbers, scale) | (numbers.values == (scale == "real"))).all()
            for numbers in weights
        ):
            return kept.spec.scale, True
    if not (first.signed or second.signed):
        return "neglog", False
    # Only the real scale has negative weights.
    logs = np.concatenate(
        [numbers.floats for numbers in (second if first.signed else first).table.all_weights]
    )
    if (np.abs(logs[np.isfinite(logs)]) > limits.NUMBER_DIGITS).any():
        raise LimitError(f"a weight has more than the limit of {limits.NUMBER_DIGITS:,} digits")
    return "real", False
