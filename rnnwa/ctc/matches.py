"""A CTC matrix under a pattern: the mass of the matches, and samples of them, however rare they are.

Method: one pass backward sums the alignments of the remaining frames that end in a match, for each state of
the pattern and each last token.
Cost: the size of the matrix, times the states.
"""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.budget import Budget
from rnnwa.ctc.constraints import Constraint
from rnnwa.ctc.sampling import collapsed
from rnnwa.ctc.stepper import frame_weights
from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.model import LanguageModel
from rnnwa.numeric.numbers import Floats
from rnnwa.products.minimal import DEAD
from rnnwa.products.model import Matches
from rnnwa.products.pattern import Pattern

if TYPE_CHECKING:
    from rnnwa.algorithms.consistency import Consistency
    from rnnwa.algorithms.sample import Samples
    from rnnwa.ctc.model import Ctc

_EXACT_CELLS, _BALL_CELLS = 2**11, 2**19
"""The most states times entries that are summed in rationals, and in balls. Doubles take the rest."""


def remaining_masses(
    rows: Any, constraint: Constraint, ends: Any, plus: np.ufunc, times: np.ufunc, budget: Budget
) -> Iterator[Any]:
    """Tables of (states, last tokens), from after the last frame to before the first.

    `rows` has the blank last, and `ends` is the 0 and the 1 of `plus` and `times`.
    """
    (moves, accepting), width = constraint, rows.shape[1]
    cells, dead = moves * width + np.arange(width - 1), moves == DEAD
    yield (masses := ends[accepting.astype(np.int64)][:, None].repeat(width, axis=1))
    for row in rows[::-1]:
        budget.spend(masses.size * (2500 if masses.dtype == object else 150))
        staying = times(masses, row)
        entering = np.full((len(moves), width + 1), ends[0])
        entering[:, 1:-1] = np.where(dead, ends[0], staying.take(cells))
        # A symbol cannot follow itself. Sums from both sides leave it out without a subtraction.
        before = plus.accumulate(entering, axis=1)[:, :-1]
        after = plus.accumulate(entering[:, :1:-1], axis=1)[:, ::-1]
        masses = plus(before, staying[:, -1:])
        masses[:, :-1] = plus(masses[:, :-1], plus(after, staying[:, :-1]))
        yield masses


class CtcMatches(Matches):
    def __init__(self, first: LanguageModel, pattern: Pattern, ctc: "Ctc", constraint: Constraint) -> None:
        """`first` is `ctc`, perhaps under other patterns. The constraint holds them all."""
        super().__init__(first, pattern)
        self._ctc, self._constraint = ctc, constraint

    def matching(self, pattern: Pattern, budget: Budget) -> "CtcMatches | None":
        constraint = self._constraint.within(pattern, len(self._ctc.spec.matrix))
        return None if constraint is None else CtcMatches(self, pattern, self._ctc, constraint)

    def _log_masses(self, budget: Budget) -> Iterator[Floats]:
        ends = np.array([-np.inf, 0])
        return remaining_masses(self._ctc.frames.logs, self._constraint, ends, np.logaddexp, np.add, budget)

    def total_mass(self, budget: Budget, digits: int) -> "Consistency":
        from flint import arb, fmpq

        from rnnwa.algorithms.consistency import Consistency
        from rnnwa.check.claims import finite_claim
        from rnnwa.numeric.balls import Balls, Rationals

        spec, frames, bits = self._ctc.spec, self._ctc.frames, 4 * digits + 64
        cells = spec.matrix.size * len(self._constraint.moves)
        with Rationals(bits) if cells <= _EXACT_CELLS and not spec.logits else Balls(bits) as balls:
            if cells <= _BALL_CELLS:
                rows, ends = frame_weights(spec, balls), np.array([balls.zero, balls.zero + 1], object)
                tables = remaining_masses(rows, self._constraint, ends, np.add, np.multiply, budget)
                mass = deque(tables, 1)[0][0, -1]
            elif (log := deque(self._log_masses(budget), 1)[0][0, -1]) > -np.inf:
                roundings = (len(frames.logs) + 1) * (len(self.alphabet) + 8)
                mass = arb(log, float(frames.rounding_error(log, roundings))).exp()
            else:
                mass = balls.zero
            claim = finite_claim(fmpq(0) if mass == 0 else mass, digits)
        return Consistency(**vars(claim), method="backward-sums")

    def sampler(self, budget: Budget) -> "MatchSampler":
        tables = list(self._log_masses(budget))[::-1]
        if tables[0][0, -1] == -np.inf:
            raise InputError("the strings that match have a total weight of 0")
        return MatchSampler(self._ctc.frames.logs, self._constraint, tables[1:])


class MatchSampler:
    """This draws each frame's token in proportion to the mass of the matches that it leaves."""

    def __init__(self, logs: Floats, constraint: Constraint, tables: list[Floats]) -> None:
        self._logs, self._moves, self._tables = logs, constraint.moves, tables

    def sample(self, count: int, rng: np.random.Generator, max_length: int, budget: Budget) -> "Samples":
        return collapsed(self._tokens(count, rng, budget), count, self._moves.shape[1], max_length)

    def _tokens(self, count: int, rng: np.random.Generator, budget: Budget) -> Iterator[Indices]:
        width = self._logs.shape[1]
        cells = np.full(count, width - 1)
        for row, table in zip(self._logs, self._tables, strict=True):
            budget.spend(50 * count * width)
            distinct, groups = np.unique(cells, return_inverse=True)
            states, last = np.divmod(distinct, width)
            targets = np.column_stack([self._moves[states], states])
            targets[np.arange(len(states)), last] = states
            logs = np.where(targets == DEAD, -np.inf, table[targets, np.arange(width)] + row)
            sums = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)[groups]
            tokens = (sums < (1 - rng.random((count, 1))) * sums[:, -1:]).sum(axis=1)
            cells = targets[groups, tokens] * width + tokens
            yield tokens
