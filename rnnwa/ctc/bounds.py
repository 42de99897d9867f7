"""The search of a CTC matrix: the order in which its methods are tried, and its bound for the shared search.

A `Sweep` proves most matrices. If its strings are out of scope or match no pattern, it runs again under that
constraint. Where it has too many prefixes, beams find good strings, and branch and bound goes on under the
bound of `backward`.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Estimate, Scope, SearchBounds, Stage, children_at_most
from rnnwa.algorithms.search.incumbents import SYMBOL, Incumbents, one_prefix
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget
from rnnwa.ctc.backward import Completions, completions, constrained_completions
from rnnwa.ctc.beam import GuidedTrie, PrefixTrie, frame_beam
from rnnwa.ctc.constraints import constraint_of
from rnnwa.ctc.forward import Frames
from rnnwa.ctc.stepper import Alignments, CtcStepper
from rnnwa.ctc.sweep import WIDEST, Sweep, SweepResult, TooManyPrefixesError
from rnnwa.indices import Indices, starts_run
from rnnwa.model import Children, Stepper
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above, log_times_above
from rnnwa.products.bounds import ProductBound
from rnnwa.products.pattern import Pattern
from rnnwa.products.scopes import of_scope

if TYPE_CHECKING:
    from rnnwa.ctc.model import BestAlignments, Ctc

_FIRST_SPREAD = math.log(20)
"""How far below the best bound the first sweep looks. It has a proof if the bound is no looser than that."""
_FIRST_ROOM, _ROOM = 2**19, 2**23
"""How many masses the first sweep may hold at once, and how many the later ones may."""
_BELOW = 0.02
"""A sweep's floor is this far below the best log weights known, to allow for what its windows lose."""
_BEAM, _WIDE_BEAM, _BEAM_STRINGS = 100, 1024, 16
_NODES = 20
"""Branch and bound expands this many prefixes for each frame and each result before the wide beam runs."""
_LONG = 2000
"""From this many frames on, a sweep may be stopped, so the string of the best alignment is offered first."""


class CtcBounds(SearchBounds):
    """The stages of the search in the real semiring: sweeps, then branch and bound, then a wide beam."""

    wants_estimate = False
    model: "Ctc"

    def __init__(self, model: "Ctc", budget: Budget, pattern: Pattern | None = None) -> None:
        super().__init__(model, budget)
        self._frames, self._pattern, self._symbols = model.frames, pattern, len(model.alphabet)
        self._margin = max(1e-6, 1e-9 * len(self._frames.logs))
        self._first: tuple[float, Floats] | None = None
        """The best log weight and the masses that the first sweep reached, once it has run."""

    @property
    def _table(self) -> Completions:
        return self._frames.completions(self.budget)

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        bound = BestCompletions(self.model, scope, self._table.after, self._table.error, self.budget)
        yield ProductBound(bound, self._pattern.bounds(scope, self.budget), 0) if self._pattern else bound

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        logs, nothing = self._frames.logs, _NoStrings(self._symbols)
        if scope.min_len > len(logs):
            yield Stage(nothing)
            return
        yield Stage(nothing, cutoff=float(above(self._table.unit, self._table.error)))
        if len(logs) >= _LONG and self._first is None:
            self._offer([_greedy(self._frames)], scope, incumbents)
        for unseen in self._sweeps(scope, incumbents):
            yield Stage(nothing, cutoff=unseen)
        bound = next(self.steppers(scope))
        yield Stage(bound, _NODES * (incumbents.top + len(logs)), dive=0)
        self._beam(scope, incumbents, _WIDE_BEAM)
        yield Stage(bound, dive=0)

    def _sweeps(self, scope: Scope, incumbents: Incumbents) -> Iterator[float]:
        """Run sweeps with ever lower floors, and yield bounds on the strings that they have not offered."""
        constraint = constraint_of(scope, self._pattern, len(self._frames.logs), self._symbols)
        if constraint is not None:
            table = constrained_completions(self._frames, constraint, self.budget)
            best, _, unseen = self._first_sweep(table, scope, incumbents)
            yield unseen
        else:
            if self._first is None:
                best, reached, unseen = self._first_sweep(self._table, scope, incumbents)
                self._first = best, reached
                yield unseen
            best, reached = self._first
            if best > -math.inf:
                table = completions(self._frames, self.budget, reached, best)
        spread = 2.0
        with suppress(TooManyPrefixesError):
            while spread < WIDEST and best > -math.inf and self._margin < _BELOW:
                known, margin = min(incumbents.floor, best), self._margin
                outcome = self._sweep(
                    table, incumbents.top, _ROOM, max(known, best - spread) - _BELOW, WIDEST
                )
                self._offer(outcome.strings, scope, incumbents)
                yield outcome.unseen
                if self._margin == margin:
                    if known >= best - spread or len(outcome.strings) >= incumbents.top:
                        break
                    spread += max(1.5, spread / 4)
        if incumbents.floor == -math.inf and (self._pattern or scope != Scope()):
            self._beam(scope, incumbents)

    def _first_sweep(
        self, table: Completions, scope: Scope, incumbents: Incumbents
    ) -> tuple[float, Floats, float]:
        """The best log weight found, the masses reached, and a bound on the strings that were not offered."""
        try:
            outcome = self._sweep(table, 1, _FIRST_ROOM, -math.inf, _FIRST_SPREAD)
        except TooManyPrefixesError:
            return *self._beam(scope, incumbents), math.inf
        return self._offer(outcome.strings, scope, incumbents), outcome.reached, outcome.unseen

    def _sweep(self, table: Completions, top: int, room: int, floor: float, spread: float) -> SweepResult:
        outcome = Sweep(table, top, self._margin, room, self.budget).run(floor, spread)
        if self._margin < 8 * outcome.error:
            self._margin = 16 * outcome.error
        return outcome

    def _beam(self, scope: Scope, incumbents: Incumbents, width: int = _BEAM) -> tuple[float, Floats]:
        """Offer a beam's strings, and give the best log weight and the masses that the beam reached."""
        trie = PrefixTrie(self._symbols)
        if self._pattern or scope != Scope():
            pattern = self._pattern or of_scope(Scope(), self._symbols)
            trie = GuidedTrie(self._symbols, scope, pattern.bounds(Scope(), self.budget), self.budget)
        count = _BEAM_STRINGS if len(self._frames.logs) < _LONG else 1
        strings, reached = frame_beam(self._frames.logs, trie, width, count, self.budget)
        return self._offer(strings, scope, incumbents), reached

    def _offer(self, strings: list[String], scope: Scope, incumbents: Incumbents) -> float:
        return _offer(self._frames, strings, scope, self._pattern, incumbents, self.budget)


class AlignmentBounds(SearchBounds):
    """In the Viterbi semiring a prefix's mass is its best string's weight, so a dive needs no beam."""

    wants_estimate = False
    model: "BestAlignments"

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        frames = self.model.frames
        if frames.logs.shape[1] > 1:
            # Any other string's alignment takes less than the likeliest token in some frame.
            greedy, (seconds, firsts) = _greedy(frames), np.sort(frames.logs)[:, -2:].T
            _offer(frames, [greedy], scope, None, incumbents, self.budget)
            best = frames.bounds(one_prefix(greedy), self.budget)
            others = best.upper[0] - (firsts - seconds).min(initial=1)
            error = best.upper[0] - best.lower[0]
            yield Stage(_NoStrings(len(self.model.alphabet)), cutoff=float(above(others, error)))
        yield Stage(next(self.steppers(scope)), beam=1, dive=limits.SEARCHED_LENGTH)


def _greedy(frames: Frames) -> String:
    """The string of the likeliest token of each frame."""
    tokens = frames.logs.argmax(axis=1)
    return tuple(tokens[starts_run(tokens) & (tokens != frames.logs.shape[1] - 1)].tolist())


def _offer(
    frames: Frames,
    strings: list[String],
    scope: Scope,
    pattern: Pattern | None,
    incumbents: Incumbents,
    budget: Budget,
) -> float:
    """Offer the incumbents the strings that may join them, and return about the best log weight."""
    best = -math.inf
    for length, group in groupby(sorted(strings, key=len), len):
        prefixes = np.array(alike := list(group), SYMBOL)
        weights = frames.bounds(prefixes, budget)
        best = max(best, float(weights.lower.max()))
        if scope.min_len <= length <= (length if scope.max_len is None else scope.max_len):
            fits = (prefixes[:, : len(scope.prefix)] == scope.prefix).all(axis=1) & weights.may_be_nonzero
            if pattern:
                fits &= pattern.matches(Strings.of(alike))
            incumbents.offer(prefixes[fits], weights[fits])
    incumbents.raise_floor()
    return best


class _NoStrings(Stepper[range]):
    """A stepper with no strings. It serves a stage that only reports a cutoff for the strings not offered."""

    def __init__(self, symbols: int) -> None:
        super().__init__(Intervals(), symbols)

    def start(self) -> range:
        return range(1)

    def extend(self, state: range, rows: Indices, symbols: Indices) -> range:
        return range(len(rows))

    def weight(self, state: range, rows: Indices) -> LogBounds:
        return LogBounds.zeros(len(rows))

    def children(self, state: range, floor: float = -np.inf) -> Children:
        return children_at_most(np.zeros((len(state), 0)))


@dataclass(frozen=True, eq=False)
class _BonusAlignments(Alignments):
    bonus: Floats
    """At least the sum of the bonuses of each prefix's symbols."""


class BestCompletions(CtcStepper):
    """The model in intervals, whose children are bounded by one matrix product."""

    def __init__(
        self,
        model: "Ctc",
        scope: Scope,
        after: Floats,
        error: float,
        budget: Budget,
        bonuses: Floats | None = None,
    ) -> None:
        """`after[t, c]` bounds the log weight of the completions after frame t has emitted c, to `error`.

        The bounds, but not the weights, gain `bonuses[c]` for each symbol c.
        """
        super().__init__(model.spec, Intervals())
        self._prefix, self._budget = scope.prefix, budget
        self._bonuses = np.zeros(self.end) if bonuses is None else bonuses
        logs = self._table.upper[:, :-1] + after
        self._peaks = logs.max(axis=1, initial=-np.inf)
        self._shares = _shares(logs, self._peaks[:, None])
        self._error = error + (self._frames + 1000) * SLACK

    def start(self) -> Alignments:
        state: Alignments = _BonusAlignments(**vars(super().start()), bonus=np.zeros(1))
        for symbol in self._prefix:
            self._budget.check()
            state = self.run(state, np.array([symbol]))
        return state

    def extend(self, state: Alignments, rows: Indices, symbols: Indices) -> Alignments:
        assert isinstance(state, _BonusAlignments)
        bonus = log_times_above(state.bonus[rows], self._bonuses[symbols])
        return _BonusAlignments(**vars(super().extend(state, rows, symbols)), bonus=bonus)

    def children(self, state: Alignments, floor: float = -np.inf) -> Children:
        assert isinstance(state, _BonusAlignments)
        total, in_blank = (part.upper[:-1].T + self._peaks for part in (state.total, state.in_blank))
        top = total.max(axis=1, initial=-np.inf, keepdims=True)
        sums = _shares(total, top) @ self._shares
        rows = np.flatnonzero(state.last >= 0)
        repeats = _shares(in_blank[rows], top[rows]) * self._shares[:, state.last[rows]].T
        sums[rows, state.last[rows]] = repeats.sum(axis=1)
        bonuses = above(state.bonus[:, None] + self._bonuses)
        return children_at_most(log_times_above(bonuses, above(np.log(sums) + top, self._error)))


def _shares(logs: Floats, top: Floats) -> Floats:
    """About e^(logs - top) or more. Only 0 gives 0, and no product of two underflows."""
    return np.where(logs > -np.inf, np.exp(np.maximum(logs - top, -350)), 0.0)
