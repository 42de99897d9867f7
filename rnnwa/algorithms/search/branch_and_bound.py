"""Branch and bound (Land and Doig, 1960): a model's stages of bounds are tried until one ends with a proof.

A search that is held up by ties takes turns with one by dominance. A long list is proved several times
sooner if its last weight is known beforehand. That weight is extrapolated from the first results, and where
a proof is costly, `estimate` first runs the same search in single precision.
Run all of it under `np.errstate(all="ignore")`.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, Literal

import numpy as np

from rnnwa.algorithms.search.bounds import Estimate, OutOfRangeError, Scope, Stage, bounded_children
from rnnwa.algorithms.search.frontiers import BestFirst, Dominance, Frontier, Problem
from rnnwa.algorithms.search.incumbents import Incumbents, Shortlist, strings_of
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, Children, LanguageModel, Stepper
from rnnwa.numeric.doubles import Singles
from rnnwa.numeric.formal import SHORT_SUM, Formal
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, is_ball
from rnnwa.numeric.precision import FIRST_BITS
from rnnwa.scheduler import Task, take_turns

_SLICE = 20_000
"""The most prefixes between two pauses, unless there are more incumbents."""
_ESTIMATED_NODES = 200
"""The prefixes for each string asked for, after which an estimate is given up."""
_ESTIMATED_DEPTH = 500
"""How far past `min_len` an estimate looks. Floats cannot show that a run never ends."""
_MARGIN = 1e-3
"""How far an estimate's cutoff lies below its last log weight, to allow for rounding."""

_Turn = Literal["slice", "end", "step"]
"""The best-first search has done a slice or come to the end of its stage, or dominance has taken a step."""


class Search:
    """Fills the incumbents with the best strings of a scope."""

    def __init__(
        self,
        stages: Iterator[Stage],
        scope: Scope,
        incumbents: Incumbents,
        budget: Budget,
        exact: Callable[[], Stepper[Any] | None] = lambda: None,
        step_work: float = LanguageModel.step_work,
        guesses: int = 0,
    ) -> None:
        """`exact` gives the model's `keyed_stepper`, and is called only if there are many ties.

        If the incumbents are the first strings of the list, its last weight can be guessed from theirs, so
        that there is something to prune with from the start. That is tried up to `guesses` times.
        """
        self._guesses = guesses
        self._stages, self._incumbents, self._exact = stages, incumbents, exact
        self._problem = Problem(scope, incumbents, budget, step_work)
        self._frontier: BestFirst | None = None
        self._upper = math.inf
        self._proof: Frontier | None = None
        self.gave_up = False
        """Whether the last stage ended with no proof, having abandoned prefixes."""

    @property
    def nodes(self) -> int:
        return self._problem.nodes

    @property
    def finished(self) -> bool:
        """Whether every string that may be among the best has been offered to the incumbents."""
        return self._proof is not None

    @property
    def holds_beyond(self) -> bool:
        """Whether the search has also shown that no string longer than `max_len` is among the best."""
        return self._proof is not None and self._proof.beyond < self._incumbents.floor

    @property
    def saw_zero(self) -> bool:
        return self._problem.saw_zero or self._incumbents.cancelled

    @property
    def unseen(self) -> float:
        """A bound on the log weight of every string that has been neither offered nor ruled out."""
        if self._proof:
            return -math.inf
        return min(self._upper, self._frontier.upper if self._frontier else math.inf)

    @property
    def passed_over(self) -> float:
        """A bound on the log weight of every string that has been ruled out."""
        cutoff = self._proof.stage.cutoff if self._proof else -math.inf
        return max(self._problem.pruned, cutoff, self._incumbents.dropped)

    @property
    def upper(self) -> float:
        """A bound on the log weight of every string in scope."""
        return max(self.unseen, self.passed_over, self._incumbents.upper)

    def proved_lead(self) -> int:
        """How many strings of the incumbents' ranking, which has just been made, are proved to lead."""
        if self.finished and self._incumbents.certain:
            return len(self._incumbents)
        return self._incumbents.proved_lead(self.unseen, self._problem.pruned)

    def slices(self) -> Iterator[None]:
        """Do the search, pausing now and then. It ends `finished`, unless it had to give up."""
        for stage in chain.from_iterable(map(self._with_guesses, self._stages)):
            self._leave_frontier()
            try:
                self._frontier = BestFirst(stage, self._problem)
                yield from self._try(self._frontier)
            except OutOfRangeError:
                continue
            if self._proof or (stage.nodes == math.inf and stage.cutoff <= self._incumbents.floor):
                break
        self.gave_up = not self._proof

    def _with_guesses(self, stage: Stage) -> Iterator[Stage]:
        """A stage under a guessed cutoff, and under lower ones for as long as it finds too few strings."""
        while self._guesses:
            known = self._incumbents.lower_bounds()
            drop = _likely_drop(known, self._incumbents.top)
            cutoff = float(known[-1]) - drop if drop < math.inf else -math.inf
            if not cutoff > max(stage.cutoff, self._incumbents.floor):
                break
            yield stage._replace(cutoff=cutoff)
            if not (self._frontier and self._frontier.exhausted):
                return
            self._guesses = self._guesses - 1 if len(self._incumbents) > len(known) else 0
        yield stage

    def _try(self, frontier: BestFirst) -> Iterator[None]:
        steps, before = self._best_first_steps(frontier), self._problem.budget.work
        while next(steps) == "slice":
            yield
            all_zero = self._incumbents.floor == -math.inf and self._incumbents.cancelled
            if (frontier.tied or all_zero) and (exact := self._exact()):
                ahead = Task(steps, work=self._problem.budget.work - before)
                yield from self._with_dominance(ahead, Dominance(frontier.stage, self._problem, exact))
                break
        self._proof = self._proof or (frontier if frontier.proved else None)

    def _best_first_steps(self, frontier: BestFirst) -> Iterator[_Turn]:
        target = self.nodes + frontier.stage.nodes
        while self.nodes < target and not frontier.exhausted:
            most = max(_SLICE, len(self._incumbents) // 2)  # each pause goes through all the incumbents
            frontier.advance(min(target - self.nodes, 16 + self.nodes, most))
            if not frontier.exhausted:
                self._incumbents.sharpen()
                yield "slice"
        yield "end"

    def _with_dominance(self, best_first: Task[_Turn], dominance: Dominance) -> Iterator[None]:
        """The two frontiers take turns until the stage is over, or dominance has the proof."""
        task = Task[_Turn](chain(("step" for _ in dominance.steps()), ["step"]))
        for turn in take_turns([best_first, task], self._problem.budget):
            task.share = 1 if dominance.merging else 0.1
            if dominance.proved:
                self._proof = dominance
            if dominance.proved or turn == "end":
                break
            if turn == "slice":
                yield

    def _leave_frontier(self) -> None:
        self._upper, self._frontier = self.unseen, None


def keyed_stepper(model: LanguageModel) -> Stepper[Any] | None:
    """The model in the quickest arithmetic in which it can tell equal states, if there is one."""
    if model.basis == "floating-point" and model.may_leak:  # its states are a program's floats
        return None
    for arithmetic in (model.exact_arithmetic(FIRST_BITS), Formal(SHORT_SUM)):
        with arithmetic, suppress(OverflowError):
            stepper = model.stepper(arithmetic)
            start = stepper.start()
            # A ball cannot show that the factors of two states are equal.
            if not is_ball(stepper.weight(start, FIRST_ROW)[0]) and stepper.keys(start) is not None:
                return stepper
    return None


def estimate(
    model: LanguageModel, scope: Scope, known: Floats, found: Shortlist, budget: Budget
) -> Estimate | None:
    """Fill `found` by a search in single precision. None if that search does not finish or finds too few.

    The `known` log weights are those of the first results, in order. They suggest how far down to search.
    """
    if scope.max_len is None or scope.max_len > scope.min_len + _ESTIMATED_DEPTH:
        scope = replace(scope, max_len=scope.min_len + _ESTIMATED_DEPTH)
    problem, stepper = Problem(scope, found, budget, model.step_work), _RoughMasses(model, scope)
    drop, most = _likely_drop(known, found.top), _ESTIMATED_NODES * found.top
    while problem.nodes < most:
        cutoff = known[-1] - drop if len(known) else -math.inf
        frontier = BestFirst(Stage(stepper, cutoff=cutoff, dive=0), problem)
        frontier.advance(most - problem.nodes)
        if frontier.proved or cutoff == -math.inf:
            keys = found.leaders()
            if not (frontier.proved and keys and found.floor > -math.inf):
                break
            return Estimate(found.floor - _MARGIN, strings_of(keys))
        if problem.pruned == -math.inf:  # there are too few strings in all
            break
        drop, problem.pruned = 2 * drop, -math.inf
    return None


def _likely_drop(logs: Floats, top: int) -> float:
    """How far below the last of the best log weights the one of rank `top` lies, a little overestimated.

    By Zipf's law, the logarithm of a weight falls in step with that of its rank.
    """
    if len(logs) < 4:
        return math.inf
    slope = (logs[len(logs) // 4 - 1] - logs[-1]) / math.log(4)
    return float(1.25 * slope * math.log(top / len(logs)) + 0.25)


class _RoughMasses(Stepper[Any]):
    """A model's prefix masses in single precision, passed off as bounds."""

    def __init__(self, model: LanguageModel, scope: Scope) -> None:
        self._inner, self._prefix = model.stepper(Singles()), np.array(scope.prefix, np.int64)
        super().__init__(self._inner.arithmetic, self._inner.end)
        self.batch = min(4 * self._inner.batch, 2048)

    def start(self) -> Any:
        return self._inner.run(self._inner.start(), self._prefix)

    def extend(self, state: Any, rows: Indices, symbols: Indices) -> Any:
        return self._inner.extend(state, rows, symbols)

    def weight(self, state: Any, rows: Indices) -> LogBounds:
        return self.arithmetic.log_bounds(self._inner.weight(state, rows))

    def children(self, state: Any, floor: float = -np.inf) -> Children:
        return bounded_children(self._inner, state, floor)
