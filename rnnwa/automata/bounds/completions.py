"""For each state of an automaton, a bound on the weight of its best completion: the one-vector bound.

It solves u = max(F, max over a of |M[a]|·u) from above, in logarithms, so a forward vector x gives the
bound x·u. For a deterministic automaton this is the best completion itself. One step costs the arcs.
"""

import math
import operator
from bisect import bisect_left
from itertools import count

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.automata.bounds.backoff import Backoff
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.indices import Indices, distinct, expand_ranges, offsets_of, run_starts
from rnnwa.numeric.arithmetic import ArcMatrix
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Floats, Numbers, Scale
from rnnwa.numeric.rounding import SLACK, above, log_plus_above, log_sums_above, log_times_above
from rnnwa.spec.records import EPSILON, FAILURE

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


class Completions:
    """A vector of bounds is for a state that has just been entered, before any epsilon arc is taken."""

    def __init__(self, automaton: Automaton) -> None:
        lifted = automaton.lifted(_LogsAbove())
        self.size = lifted.size
        self.maximum = automaton.semiring.idempotent
        """Whether paths compete instead of adding up."""
        order = np.lexsort((lifted.labels, lifted.sources))
        order = order[lifted.weights[order] > -np.inf]
        self.sources, self.labels, self.targets = (
            lifted.sources[order],
            lifted.labels[order],
            lifted.targets[order],
        )
        self.weights: Floats = lifted.weights[order]
        self.offsets = offsets_of(np.bincount(self.sources, minlength=self.size))
        self.final = np.full(self.size, -np.inf)
        self.final[lifted.final_states] = lifted.final_weights
        twice = (np.diff(self.sources) == 0) & (np.diff(self.labels) == 0)
        self.branching = bool(twice.any() or (self.labels == EPSILON).any())
        """Whether a string can take several paths from one state."""
        silent = self.labels < 0
        self._levels = _by_level(Graph(self.size, self.targets[silent], self.sources[silent]).levels())
        self.silent_depth = len(self._levels) - 1
        """The most epsilon or failure arcs in a row."""
        failures = self.labels == FAILURE
        self._backoff = None
        if (self.weights[failures] > 0).any() and self.silent_depth <= _DEEPEST_BACKOFF:
            self._backoff = Backoff(
                self.size, self.sources[failures], self.targets[failures], self.weights[failures]
            )
            self._levels = [np.arange(self.size)]  # it takes all the states at once
            self._stops = lifted.final_states, lifted.symbols

    def total(self, logs: Floats, starts: Indices) -> Floats:
        """A bound on what each run of paths comes to."""
        return (
            np.maximum.reduceat(logs, starts) if self.maximum and len(logs) else log_sums_above(logs, starts)
        )

    def update(self, states: Indices, later: Floats, now: Floats, may_stop: bool = True) -> Floats:
        """Bounds for some states, from those one symbol `later`, and those `now` behind silent arcs."""
        if self._backoff is not None:
            return self._backed_off(self._backoff, later, may_stop)[states]
        best = self.final[states] if may_stop else np.full(len(states), -np.inf)
        owners, arcs = expand_ranges(self.offsets[states], self.offsets[states + 1])
        labels, targets = self.labels[arcs], self.targets[arcs]
        paths = log_times_above(self.weights[arcs], np.where(labels < 0, now[targets], later[targets]))
        starts = run_starts(owners * (labels.max(initial=0) + 1 - FAILURE) + labels)
        sums, owners, epsilon = self.total(paths, starts), owners[starts], labels[starts] == EPSILON
        np.maximum.at(best, owners[~epsilon], sums[~epsilon])
        if epsilon.any():
            combine = np.maximum if self.maximum else log_plus_above
            best[owners[epsilon]] = combine(best[owners[epsilon]], sums[epsilon])
        return best

    def _backed_off(self, backoff: Backoff, later: Floats, may_stop: bool) -> Floats:
        """Stopping is one more label, which a state with a final weight hides from its fallbacks."""
        (finals, end), arcs = self._stops, np.flatnonzero(self.labels >= 0)
        finals = finals if may_stop else finals[:0]
        starts = run_starts(self.sources[arcs] * end + self.labels[arcs])
        sums = self.total(log_times_above(self.weights[arcs], later[self.targets[arcs]]), starts)
        return backoff.best(
            np.concatenate([self.sources[arcs[starts]], finals]),
            np.concatenate([self.labels[arcs[starts]], np.full(len(finals), end)]),
            np.concatenate([sums, self.final[finals]]),
        )

    def back(self, later: Floats, may_stop: bool) -> Floats:
        """The bounds one symbol earlier."""
        now = np.full(self.size, -np.inf)
        for states in self._levels:
            now[states] = self.update(states, later, now, may_stop)
        return now

    def for_all_lengths(self, budget: Budget) -> Floats:
        """Bounds that no step raises, so they hold at every length. Infinite where none was found."""
        bounds = np.full(self.size, -np.inf)
        backwards = Graph(self.size, self.targets, self.sources)
        levels = backwards.levels() if self._backoff is None else np.full(self.size, -1)
        for states in _by_level(levels):
            budget.check()
            bounds[states] = self.update(states, bounds, bounds)
        states, work = np.flatnonzero(levels < 0), 0
        adding = self.branching and not self.maximum
        cyclic, last_rise = len(states), np.inf
        for turn in count():
            budget.check()
            raised = self.update(states, bounds, bounds)
            rising = raised > bounds[states]
            if turn > cyclic and turn % 16 == 0:  # every path has had its say, so the rise should be fading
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
            if work > 100 * self.size + 10**7 * self.size / (len(self.sources) + 1):
                break
        bounds[backwards.reachable(states)] = np.inf
        return bounds

    def layers(self, scope: Scope, endless: Floats | None, budget: Budget) -> "Layers":
        """Bounds for each length of prefix. With no `max_len`, `endless` must be `for_all_lengths`."""
        bounds = np.full(self.size, -np.inf) if scope.max_len is not None or endless is None else endless
        layers = Layers(scope.min_len if scope.max_len is None else scope.max_len + 1, bounds)
        length = layers.lengths[0] - 1
        while length >= len(scope.prefix):
            budget.check()
            may_stop = length >= scope.min_len
            earlier = self.back(bounds, may_stop)
            if (earlier == bounds).all():  # nothing changes until the rule for stopping does
                length = scope.min_len if may_stop else len(scope.prefix)
            layers.prepend(length, earlier)
            bounds, length = earlier, length - 1
        return layers


class Layers:
    """A vector for each length. Where they would not fit in memory, neighbours share their maximum."""

    def __init__(self, length: int, bounds: Floats) -> None:
        self.lengths, self._vectors = [length], [bounds]
        """In falling order, the shortest length that each vector serves."""

    def prepend(self, length: int, bounds: Floats) -> None:
        self.lengths.append(length)
        self._vectors.append(bounds)
        if len(self._vectors) > max(4, _MOST_ENTRIES // (len(bounds) + 20)):
            head = len(self._vectors) % 2
            pairs = range(head, len(self._vectors), 2)
            self._vectors[head:] = [np.maximum(*self._vectors[first : first + 2]) for first in pairs]
            self.lengths[head:] = [self.lengths[first + 1] for first in pairs]

    def __getitem__(self, length: int) -> Floats:
        return self._vectors[bisect_left(self.lengths, -length, key=operator.neg)]


def _by_level(levels: Indices) -> list[Indices]:
    """The states of level 0, 1 and so on."""
    order = np.argsort(levels, kind="stable")
    order = order[levels[order] >= 0]
    return np.split(order, run_starts(levels[order])[1:])
