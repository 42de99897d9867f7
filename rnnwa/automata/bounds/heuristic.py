"""An admissible heuristic: for each state of an automaton, a bound on the weight of its best completion.

It solves u = max(F, max over a of |M[a]|·u) from above, in logarithms, so a forward vector x gives the
bound x·u. For a deterministic automaton this is the best completion itself (Mohri and Riley, 2002). It is
found by value iteration, in which each step costs the arcs.
"""

import math
import operator
from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from itertools import count

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.automata.failures import Backoff
from rnnwa.automata.intervals import IntervalState, IntervalStepper
from rnnwa.automata.model import Automaton
from rnnwa.automata.operations import sort_arcs
from rnnwa.budget import Budget
from rnnwa.indices import Indices, distinct, expand_ranges, run_starts
from rnnwa.model import FIRST_ROW, Children, Stepper
from rnnwa.numeric.arithmetic import ArcMatrix
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers, Scale
from rnnwa.numeric.rounding import SLACK, above, log_times_above
from rnnwa.numeric.semirings import VITERBI
from rnnwa.spec.records import EPSILON, FAILURE

FAR = 200
"""A `max_len` that is this far beyond `min_len` is first searched as if there were none."""

_MOST_ENTRIES = 1 << 24
_DEEPEST_BACKOFF = 30


class _LogsAbove(Doubles):
    """Bounds on the logarithms of absolute weights. A weight of at most 1 is never bounded above 1."""

    def weights(self, numbers: Numbers, scale: Scale = "real") -> Floats:  # type: ignore[override]
        if scale != "real":
            return above(
                numbers.floats * (-1 if scale == "neglog" else math.log(10)), 1e-300 * numbers.out_of_range
            )
        logs = above(super().weights(numbers).log(), SLACK)
        near = np.flatnonzero(np.abs(logs) < 4 * SLACK)
        logs[near[(numbers.values[near] >= -1) & (numbers.values[near] <= 1)]] = 0
        return logs

    def concatenate(self, parts: list[Floats]) -> Floats:  # type: ignore[override]
        return np.concatenate(parts)

    def star(self, matrix: ArcMatrix) -> Floats:  # type: ignore[override]
        return above(super().star(matrix).log(), SLACK)


class Heuristic:
    """A vector of bounds is for a state that has just been entered, before any epsilon arc is taken."""

    def __init__(self, automaton: Automaton) -> None:
        lifted = automaton.lifted(_LogsAbove())
        self.table = table = sort_arcs(lifted.take(np.flatnonzero(lifted.weights > -np.inf)))
        """Its weights are upper bounds on logarithms."""
        self.semiring = automaton.semiring
        self._final = np.full(table.size, -np.inf)
        self._final[table.final_states] = table.final_weights
        silent, failures = table.labels < 0, table.labels == FAILURE
        self._levels = _by_level(Graph(table.size, table.targets[silent], table.sources[silent]).levels())
        self.silent_depth = len(self._levels) - 1
        """The most epsilon or failure arcs in a row."""
        self._backoff = None
        # Taking a failure arc for any symbol is sound, but makes false cycles if it weighs more than 1.
        if (table.weights[failures] > 0).any() and self.silent_depth <= _DEEPEST_BACKOFF:
            arcs = table.take(np.flatnonzero(failures))
            self._backoff = Backoff(table.size, arcs.sources, arcs.targets, arcs.weights)
            self._levels = [np.arange(table.size)]  # it takes all the states at once

    def _update(self, states: Indices, later: Floats, now: Floats, may_stop: bool = True) -> Floats:
        """Bounds for some states, from those one symbol `later`, and those `now` behind silent arcs."""
        if self._backoff is not None:
            return self._backed_off(self._backoff, later, may_stop)[states]
        table, best = self.table, self._final[states] if may_stop else np.full(len(states), -np.inf)
        owners, arcs = expand_ranges(table.offsets[states], table.offsets[states + 1])
        labels, targets = table.labels[arcs], table.targets[arcs]
        paths = log_times_above(table.weights[arcs], np.where(labels < 0, now[targets], later[targets]))
        starts = run_starts(owners * (labels.max(initial=0) + 1 - FAILURE) + labels)
        sums = self.semiring.log_sums_above(paths, starts)
        owners, epsilon = owners[starts], labels[starts] == EPSILON
        np.maximum.at(best, owners[~epsilon], sums[~epsilon])
        if epsilon.any():
            best[owners[epsilon]] = self.semiring.log_plus_above(best[owners[epsilon]], sums[epsilon])
        return best

    def _backed_off(self, backoff: Backoff, later: Floats, may_stop: bool) -> Floats:
        """Stopping is one more label, which a state with a final weight hides from its fallbacks."""
        table, end = self.table, self.table.symbols
        arcs, finals = np.flatnonzero(table.labels >= 0), table.final_states[: None if may_stop else 0]
        starts = run_starts(table.sources[arcs] * end + table.labels[arcs])
        paths = log_times_above(table.weights[arcs], later[table.targets[arcs]])
        return backoff.best(
            np.concatenate([table.sources[arcs[starts]], finals]),
            np.concatenate([table.labels[arcs[starts]], np.full(len(finals), end)]),
            np.concatenate([self.semiring.log_sums_above(paths, starts), self._final[finals]]),
        )

    def _earlier(self, later: Floats, may_stop: bool) -> Floats:
        """The bounds one symbol earlier."""
        now = np.full(self.table.size, -np.inf)
        for states in self._levels:
            now[states] = self._update(states, later, now, may_stop)
        return now

    def for_all_lengths(self, budget: Budget) -> Floats:
        """Bounds that no step raises, so they hold at every length. Infinite where none was found."""
        table = self.table
        bounds, backwards = np.full(table.size, -np.inf), Graph(table.size, table.targets, table.sources)
        levels = backwards.levels() if self._backoff is None else np.full(table.size, -1)
        for states in _by_level(levels):
            budget.check()
            bounds[states] = self._update(states, bounds, bounds)
        states, work = np.flatnonzero(levels < 0), 0
        twice = (np.diff(table.sources) == 0) & (np.diff(table.labels) == 0)
        adding = (twice.any() or table.has_epsilons) and not self.semiring.idempotent
        cyclic, last_rise = len(states), np.inf
        for turn in count():
            budget.check()
            raised = self._update(states, bounds, bounds)
            rising = raised > bounds[states]
            if turn > cyclic and turn % 16 == 0:  # every simple path is counted, so the rise should be fading
                rise = (raised - bounds[states])[rising].max(initial=0)
                if rise > 0.97 * last_rise:
                    break
                last_rise = rise
            # Sums approach their limit for ever, so overshoot it: by very little at first, then by more.
            bounds[states[rising]] = raised[rising] + (10.0 ** min(turn // 25 - 11, -3) if adding else 0)
            work += len(states)
            if self._backoff is None or not rising.any():  # or a rise may matter several failure arcs away
                states = distinct(backwards.targets[backwards.arcs_from(states[rising])])
            if not len(states):
                return bounds
            if work > 100 * table.size + 10**7 * table.size / (len(table.sources) + 1):
                break
        bounds[backwards.reachable(states)] = np.inf
        return bounds

    def layers(self, scope: Scope, endless: Floats | None, budget: Budget) -> "Layers":
        """Bounds by length of prefix. `endless` is `for_all_lengths`, or None if there is a `max_len`."""
        last = np.full(self.table.size, -np.inf) if endless is None else endless
        return Layers.backwards(self._earlier, last, scope, budget)


class Layers:
    """A vector for each length. Where they would not fit in memory, neighbours share their maximum."""

    def __init__(self, length: int, bounds: Floats) -> None:
        self.lengths, self._vectors = [length], [bounds]
        """In falling order, the shortest length that each vector serves."""

    @staticmethod
    def backwards(
        earlier: Callable[[Floats, bool], Floats], bounds: Floats, scope: Scope, budget: Budget
    ) -> "Layers":
        """The layers that `earlier` gives, from `bounds` past `max_len`, or else at `min_len` and beyond."""
        layers = Layers(scope.min_len if scope.max_len is None else scope.max_len + 1, bounds)
        length = layers.lengths[0] - 1
        while length >= len(scope.prefix):
            budget.check()
            may_stop = length >= scope.min_len
            later, bounds = bounds, earlier(bounds, may_stop)
            if (later == bounds).all():  # nothing changes until the rule for stopping does
                length = scope.min_len if may_stop else len(scope.prefix)
            layers._prepend(length, bounds)
            length -= 1
        return layers

    def _prepend(self, length: int, bounds: Floats) -> None:
        self.lengths.append(length)
        self._vectors.append(bounds)
        if len(self._vectors) > max(4, _MOST_ENTRIES // (bounds.size + 20)):
            head = len(self._vectors) % 2
            pairs = range(head, len(self._vectors), 2)
            self._vectors[head:] = [np.maximum(*self._vectors[first : first + 2]) for first in pairs]
            self.lengths[head:] = [self.lengths[first + 1] for first in pairs]

    def __getitem__(self, length: int) -> Floats:
        return self._vectors[bisect_left(self.lengths, -length, key=operator.neg)]


class HeuristicStepper(Stepper[IntervalState]):
    """Sparse forward vectors, whose children are bounded by their products with the heuristic."""

    def __init__(
        self, intervals: IntervalStepper, heuristic: Heuristic, layers: Layers, scope: Scope
    ) -> None:
        super().__init__(intervals.arithmetic, intervals.end)
        self._intervals, self._table, self._layers, self._scope = intervals, heuristic.table, layers, scope
        self._semiring = VITERBI if intervals.deterministic else heuristic.semiring
        counts = np.diff(self._table.offsets)
        # A deterministic automaton is in one state, and backs off through a few others.
        arcs = (np.sort(counts)[-1 - heuristic.silent_depth :] if intervals.deterministic else counts).sum()
        self.most_rows = max(1, (1 << 21) // (int(arcs) + 1))
        """How many prefixes' arcs fit in memory together."""
        self.batch = min(1024, self.most_rows)

    def start(self) -> IntervalState:
        return after_prefix(self._intervals, self._scope)

    def extend(self, state: IntervalState, rows: Indices, symbols: Indices) -> IntervalState:
        return self._intervals.extend(state, rows, symbols)

    def weight(self, state: IntervalState, rows: Indices) -> LogBounds:
        return self._intervals.weight(state, rows)

    def children(self, state: IntervalState, floor: float = -np.inf) -> Children:
        """The arcs behind a failure arc are counted even where the state has its own, which only adds.

        They may be thousands, so a deterministic automaton skips them where all are below the floor.
        """
        table, now, later = self._table, self._layers[state.length], self._layers[state.length + 1]
        floor = floor if self._intervals.deterministic else -np.inf
        entries = state.sizes.entries[np.flatnonzero(state.sizes.entries.weights.mantissa)]
        rows, states = entries.rows, entries.states
        logs = above(entries.weights.log(), self._intervals.error(state.length))
        keys, paths, rest = [np.zeros(0, np.int64)], [np.zeros(0)], np.full(len(state), -np.inf)
        while len(states):
            ends = table.offsets[states + 1]
            if floor > -np.inf and (ends - table.offsets[states]).sum() > len(table.sources):
                bounds = above(logs + self._best_arcs(later)[states])
                low = bounds < floor
                rest[rows[low]] = np.maximum(rest[rows[low]], bounds[low])
                ends = np.where(low, self._silent_ends[states], ends)
            owners, arcs = expand_ranges(table.offsets[states], ends)
            labels = table.labels[arcs]
            live = np.flatnonzero((labels >= 0) & (later[table.targets[arcs]] > -np.inf))
            keys.append(rows[owners[live]] * self.end + labels[live])
            onward = above(table.weights[arcs[live]] + later[table.targets[arcs[live]]])
            paths.append(above(logs[owners[live]] + onward))
            owners, arcs = owners[labels == FAILURE], arcs[labels == FAILURE]
            rows, states, logs = rows[owners], table.targets[arcs], above(logs[owners] + table.weights[arcs])
            bounds = above(logs + now[states])
            low = bounds < floor
            rest[rows[low]] = np.maximum(rest[rows[low]], bounds[low])
            rows, states, logs = rows[~low], states[~low], logs[~low]
        return self._summed(np.concatenate(keys), np.concatenate(paths), LogBounds.at_most(rest))

    def _best_arcs(self, later: Floats) -> Floats:
        """For each state, a bound on the completions that begin with a symbol on one of its own arcs."""
        table, best = self._table, np.full(self._table.size, -np.inf)
        arcs = np.flatnonzero(table.labels >= 0)
        onward = log_times_above(table.weights[arcs], later[table.targets[arcs]])
        np.maximum.at(best, table.sources[arcs], onward)
        return best

    @cached_property
    def _silent_ends(self) -> Indices:
        """Where each state's failure and epsilon arcs end. They come before its other arcs."""
        table = self._table
        return table.offsets[:-1] + np.bincount(table.sources[table.labels < 0], minlength=table.size)

    def _summed(self, keys: Indices, paths: Floats, rest: LogBounds) -> Children:
        """The children, from a bound for each arc and a key that is its row times `end`, plus its symbol."""
        if not (keys[1:] >= keys[:-1]).all():
            order = np.argsort(keys, kind="stable")
            keys, paths = keys[order], paths[order]
        starts = run_starts(keys)
        rows, symbols = np.divmod(keys[starts], max(self.end, 1))
        return Children(rows, symbols, LogBounds.at_most(self._semiring.log_sums_above(paths, starts)), rest)


def after_prefix(intervals: IntervalStepper, scope: Scope) -> IntervalState:
    """The forward vector of the scope's prefix, by single steps, whose rounding error is known."""
    state = intervals.start()
    for symbol in scope.prefix:
        state = intervals.extend(state, FIRST_ROW, np.array([symbol]))
    return state


def _by_level(levels: Indices) -> list[Indices]:
    """The states of level 0, 1 and so on."""
    order = np.argsort(levels, kind="stable")
    order = order[levels[order] >= 0]
    return np.split(order, run_starts(levels[order])[1:])
