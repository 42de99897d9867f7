"""The search of a CTC matrix: the order in which its methods are tried, and its bound for the shared search.

A `Sweep` proves most matrices. Where it has too many prefixes, or its strings are out of scope, beams find
good strings, and branch and bound goes on under the bound of `backward`.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.algorithms.search.bounds import Estimate, Scope, SearchBounds, Stage, children_at_most
from rnnwa.algorithms.search.incumbents import SYMBOL, Incumbents
from rnnwa.alphabet import String
from rnnwa.budget import Budget
from rnnwa.ctc.backward import Completions, completions
from rnnwa.ctc.beam import frame_beam
from rnnwa.ctc.stepper import Alignments, CtcStepper
from rnnwa.ctc.sweep import WIDEST, Sweep, TooManyPrefixesError
from rnnwa.indices import Indices, starts_run
from rnnwa.model import Children, Stepper
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above

if TYPE_CHECKING:
    from rnnwa.ctc.model import Ctc

_FIRST_SPREAD = math.log(30)
"""How far below the best bound the first sweep looks. It has a proof if the bound is no looser than that."""
_FIRST_ROOM, _ROOM = 2**19, 2**23
"""The masses that the first sweep may hold at once, and those of the later ones."""
_BELOW = 0.02
"""How far below the incumbents' log weight a floor is put, for what the windows lose."""
_FRAME_BEAM, _SYMBOL_BEAM, _GUESSES = 256, 100, 16
_LONG = 2000
"""From so many frames on, a sweep may be stopped, so the string of the best alignment is offered first."""


class CtcBounds(SearchBounds):
    wants_estimate = False
    model: "Ctc"

    def __init__(self, model: "Ctc", budget: Budget) -> None:
        super().__init__(model, budget)
        self._frames = model.frames
        self._margin = max(1e-6, 1e-9 * len(self._frames.logs))
        self._capped: Completions | None = None

    @cached_property
    def _table(self) -> Completions:
        return completions(self._frames, self.budget)

    def steppers(self, scope: Scope) -> Iterator[Stepper[Any]]:
        table = self._table
        after = table.bounds[:-1, 1:] + (table.root - table.shifts[1:])
        yield BestCompletions(self.model, scope, after.T, table.error, self.budget)

    def stages(
        self, scope: Scope, incumbents: Incumbents, estimate: Estimate | None = None
    ) -> Iterator[Stage]:
        logs, nothing = self._frames.logs, _Nothing(len(self.model.alphabet))
        if scope.min_len > len(logs):
            yield Stage(nothing)
            return
        yield Stage(nothing, cutoff=float(above(self._table.root, self._table.error)))
        if len(logs) >= _LONG and self._capped is None:
            tokens = logs.argmax(axis=1)
            tokens = tokens[starts_run(tokens) & (tokens != nothing.end)]
            self._offer([tuple(tokens.tolist())], scope, incumbents)
        for unseen in self._sweeps(scope, incumbents):
            yield Stage(nothing, cutoff=unseen)
        # The bound favours prefixes that leave many frames, so a beam does better under the prefix masses.
        masses = BestCompletions(
            self.model, scope, self._frames.surplus[1:, None], self._table.error, self.budget
        )
        yield Stage(masses, _SYMBOL_BEAM * len(logs), beam=_SYMBOL_BEAM, dive=len(logs), any_length=True)
        yield Stage(next(self.steppers(scope)), dive=0, any_length=True)

    def _sweeps(self, scope: Scope, incumbents: Incumbents) -> Iterator[float]:
        """Offer ever more strings. Each bound that is given holds for all others in scope."""
        if self._capped is None:
            try:
                outcome = Sweep(self._table, 1, self._margin, _FIRST_ROOM, self.budget).run(
                    -np.inf, _FIRST_SPREAD
                )
            except TooManyPrefixesError:
                strings, reached = frame_beam(self._frames.logs, _FRAME_BEAM, _GUESSES, self.budget)
                best = self._offer(strings, scope, incumbents)
            else:
                best, reached = self._offer(outcome.strings, scope, incumbents), outcome.reached
                self._margin = max(self._margin, 16 * outcome.error)
                yield outcome.unseen
            if best == -math.inf or self._margin > _BELOW:
                return
            self._capped = completions(self._frames, self.budget, reached, best)
        best, spread = self._capped.best, 2.0
        with suppress(TooManyPrefixesError):
            while spread < WIDEST:
                known = min(incumbents.floor, best)
                sweep = Sweep(self._capped, incumbents.top, self._margin, _ROOM, self.budget)
                outcome = sweep.run(max(known, best - spread) - _BELOW)
                self._offer(outcome.strings, scope, incumbents)
                yield outcome.unseen
                if self._margin < 8 * outcome.error < _BELOW:
                    self._margin = 16 * outcome.error
                elif known >= best - spread or len(outcome.strings) >= incumbents.top:
                    return
                else:
                    spread += max(1.5, spread / 4)

    def _offer(self, strings: list[String], scope: Scope, incumbents: Incumbents) -> float:
        """Offer those that are in scope. The result is about the log weight of the heaviest of all."""
        best = -math.inf
        for length, group in groupby(sorted(strings, key=len), len):
            prefixes = np.array(list(group), SYMBOL)
            weights = self._frames.bounds(prefixes, self.budget)
            best = max(best, float(weights.lower.max()))
            if scope.min_len <= length <= (length if scope.max_len is None else scope.max_len):
                fits = (prefixes[:, : len(scope.prefix)] == scope.prefix).all(axis=1) & weights.may_be_nonzero
                incumbents.offer(prefixes[fits], weights[fits])
        incumbents.raise_floor()
        return best


class _Nothing(Stepper[range]):
    """The bound of a stage whose strings have been offered already, so that only its cutoff is left."""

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


class BestCompletions(CtcStepper):
    """The model in intervals, whose children are bounded by one matrix product."""

    def __init__(self, model: "Ctc", scope: Scope, after: Floats, error: float, budget: Budget) -> None:
        """`after[t, c]` bounds the log weight of the completions after frame t has emitted c, to `error`."""
        super().__init__(model.spec, Intervals())
        self._prefix, self._budget = scope.prefix, budget
        logs = self._table.upper[:, :-1] + after
        self._peaks = logs.max(axis=1, initial=-np.inf)
        self._shares = _shares(logs, self._peaks[:, None])
        self._error = error + (self._frames + 1000) * SLACK

    def start(self) -> Alignments:
        state = super().start()
        for symbol in self._prefix:
            self._budget.check()
            state = self.run(state, np.array([symbol]))
        return state

    def children(self, state: Alignments, floor: float = -np.inf) -> Children:
        total, in_blank = (part.upper[:-1].T + self._peaks for part in (state.total, state.in_blank))
        top = total.max(axis=1, initial=-np.inf, keepdims=True)
        sums = _shares(total, top) @ self._shares
        rows = np.flatnonzero(state.last >= 0)
        repeats = _shares(in_blank[rows], top[rows]) * self._shares[:, state.last[rows]].T
        sums[rows, state.last[rows]] = repeats.sum(axis=1)
        return children_at_most(above(np.log(sums) + top, self._error))


def _shares(logs: Floats, top: Floats) -> Floats:
    """About e^(logs - top) or more. Only 0 gives 0, and no product of two underflows."""
    return np.where(logs > -np.inf, np.exp(np.maximum(logs - top, -350)), 0.0)
