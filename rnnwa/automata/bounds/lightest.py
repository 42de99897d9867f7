"""The search bounds of a `Reciprocal`, which are lower bounds on the nonzero weights of its automaton.

Two vectors bound the backward vectors of the completions that read at least one symbol: t is below all of
them, and s is below all their entries that are not 0. So after the forward vector x, a completion of nonzero
weight weighs at least x·t, and at least the smallest x[q] s[q]. The second bound is exact for a deterministic
automaton. Both vectors are found by value iteration, in which each step costs the arcs.

Every number here is an upper bound on the logarithm of a reciprocal. So +inf stands for a weight that may be
0, and -inf for no completion at all.
"""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import Estimate, Growth, Scope, SearchBounds, Stage
from rnnwa.algorithms.search.incumbents import Incumbents
from rnnwa.alphabet import String
from rnnwa.automata.algebra.linear import as_automaton
from rnnwa.automata.bounds.growth import find_decay
from rnnwa.automata.bounds.heuristic import FAR, Layers, after_prefix
from rnnwa.automata.intervals import IntervalState, IntervalStepper
from rnnwa.automata.model import Automaton
from rnnwa.automata.operations import remove_silent_arcs, sort_arcs
from rnnwa.automata.reciprocal import Reciprocal, ReciprocalStepper
from rnnwa.automata.table import ArcTable
from rnnwa.budget import STEP, Budget
from rnnwa.indices import Indices, expand_ranges, run_starts
from rnnwa.model import FIRST_ROW, Children, Stepper
from rnnwa.numeric.balls import Rationals
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import above, log_sums_below, log_times_above

_STOP, _EVERY, _NONZERO = range(3)
"""The columns of a (states, 3) table of bounds: for the empty completion, for t and for s."""
_ROUNDS, _MOST_WORK = 200, 10**7
"""Bounds that still rise after `_ROUNDS` overshooting rounds become infinite. Exact rounds come first, one
for each state, but on at most `_MOST_WORK` arcs in all."""


class _ValueIteration:
    """The tables of bounds of an automaton that has no epsilon or failure arcs."""

    def __init__(self, automaton: Automaton) -> None:
        table = automaton.table.take(automaton.table.weights.signs != 0)
        self.table: ArcTable[Floats] = sort_arcs(table.map(lambda part: -Intervals().weights(part).lower))
        self._stops = np.full(table.size, np.inf)
        self._stops[table.final_states] = self.table.final_weights
        self.nothing = np.full((table.size, 3), -np.inf)

    def onward(self, logs: Floats, targets: Indices, starts: Indices, later: Floats) -> tuple[Floats, Floats]:
        """For each run of arcs with one symbol: the bound on all completions, and on the nonzero ones."""
        paths = log_times_above(logs[:, None], later[targets])
        stop, every = (-log_sums_below(-paths[:, column], starts) for column in (_STOP, _EVERY))
        nonzero = np.minimum(every, np.maximum.reduceat(paths[:, _NONZERO], starts))
        return np.maximum(every, stop), np.maximum(nonzero, np.where(stop < np.inf, stop, -np.inf))

    def earlier(self, later: Floats, may_stop: bool) -> Floats:
        """The bounds one symbol earlier."""
        table, now = self.table, self.nothing.copy()
        starts = run_starts(table.sources * table.symbols + table.labels)
        sources, bounds = table.sources[starts], self.onward(table.weights, table.targets, starts, later)
        for column, values in zip((_EVERY, _NONZERO), bounds, strict=True):
            np.maximum.at(now[:, column], sources, values)
        now[np.bincount(sources, minlength=table.size) < table.symbols, _EVERY] = np.inf
        now[:, _STOP] = self._stops if may_stop else -np.inf
        return now

    def for_all_lengths(self, budget: Budget) -> Floats:
        """Bounds that no step raises, so they hold at every length."""
        bounds = self.earlier(self.nothing, may_stop=True)
        for turn in count(-min(self.table.size, _MOST_WORK // (len(self.table.sources) + 1))):
            budget.check()
            raised = self.earlier(bounds, may_stop=True)
            if not (rising := raised > bounds).any():
                break
            # Sums approach their limit for ever, so overshoot it: by very little at first, then by more.
            margin = 0 if turn < 0 else 10.0 ** (turn // 20 - 12) if turn < _ROUNDS else np.inf
            bounds[rising] = raised[rising] + margin
        return bounds


class _BoundStepper(ReciprocalStepper):
    def __init__(self, intervals: IntervalStepper, values: _ValueIteration, layers: Layers, scope: Scope):
        super().__init__(intervals)
        self._intervals, self._values, self._layers, self._scope = intervals, values, layers, scope
        offsets = values.table.offsets
        arcs = np.diff(offsets).max() if intervals.deterministic else offsets[-1]
        self.batch = min(max((1 << 20) // (int(arcs) + 1), 1), 1024)

    def start(self) -> IntervalState:
        return after_prefix(self._intervals, self._scope)

    def children(self, state: IntervalState, floor: float = -np.inf) -> Children:
        table, entries = self._values.table, state.sizes.entries
        entries = entries[np.flatnonzero(entries.weights.mantissa)]
        owners, arcs = expand_ranges(table.offsets[entries.states], table.offsets[entries.states + 1])
        keys = entries.rows[owners] * self.end + table.labels[arcs]
        order = np.argsort(keys, kind="stable")
        owners, arcs, starts = owners[order], arcs[order], run_starts(keys[order])
        logs = above(-entries.weights.log(), self._intervals.error(state.length))
        paths, later = above(logs[owners] + table.weights[arcs]), self._layers[state.length + 1]
        bounds = self._values.onward(paths, table.targets[arcs], starts, later)[1]
        live = np.flatnonzero(bounds > -np.inf)
        rows, symbols = np.divmod(keys[order[starts[live]]], max(self.end, 1))
        return Children(rows, symbols, LogBounds.at_most(bounds[live]))


class ReciprocalBounds(SearchBounds):
    model: Reciprocal
    wants_estimate = False

    def __init__(self, model: Reciprocal, budget: Budget) -> None:
        super().__init__(model, budget)
        plain = model.automaton
        if not plain.linear:
            plain = as_automaton(remove_silent_arcs(plain.sparse(Rationals()), budget), plain.alphabet)
        self._intervals, self._values = IntervalStepper(plain, Intervals()), _ValueIteration(plain)

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        values = self._values
        last = values.nothing if scope.max_len is not None else self._endless
        layers = Layers.backwards(values.earlier, last, scope, self.budget)
        yield _BoundStepper(self._intervals, values, layers, scope)

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        if scope.max_len is not None and scope.max_len > scope.min_len + FAR and not self.may_grow(scope):
            scope = Scope(scope.prefix, scope.min_len)  # the search itself keeps to `max_len`
        dive = 512 + self._values.table.size
        yield Stage(next(self.steppers(scope)), beam=32 + incumbents.top, dive=dive)

    def may_grow(self, scope: Scope) -> bool:
        bound = next(self.steppers(Scope(scope.prefix, len(scope.prefix))))
        return bool((bound.children(bound.start()).masses.upper == np.inf).any())

    def growth(self, string: String, fixed: int) -> Growth | None:
        return find_decay(self._intervals.automaton, string, fixed, self.budget)

    def has_zero(self, scope: Scope) -> bool:
        """Whether a weight is 0 depends only on which states are reached, so each such set goes on once."""
        stepper = self._intervals.sizes
        waiting = deque([(after_prefix(self._intervals, scope).sizes, 0, len(scope.prefix))])
        seen, symbols = set[tuple[int, bytes]](), np.arange(stepper.end)
        while waiting:
            batch, row, length = waiting.popleft()
            self.budget.spend(STEP)
            entries = batch.select(FIRST_ROW + row)
            key = min(length, scope.min_len), entries.states[entries.weights.mantissa != 0].tobytes()
            if key in seen:
                continue
            seen.add(key)
            if length >= scope.min_len and not stepper.weight(batch, FIRST_ROW + row).mantissa[0]:
                return True
            if length != scope.max_len:
                children = stepper.extend(batch, np.full(len(symbols), row), symbols)
                waiting.extend((children, child, length + 1) for child in range(len(symbols)))
        return False

    @cached_property
    def _endless(self) -> Floats:
        return self._values.for_all_lengths(self.budget)
