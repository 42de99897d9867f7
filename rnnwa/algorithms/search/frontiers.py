"""The two orders in which branch and bound takes prefixes. Both drop a child whose bound is below the floor.

`BestFirst` is A* (Hart, Nilsson and Raphael, 1968) on blocks of prefixes. It first dives like a beam search,
to raise the floor. When memory runs short it goes depth first, and at worst it abandons blocks.

`Dominance` (Ibaraki, 1977) is for models that tie everywhere, where no rounded bound can prune. It takes
the prefixes by length and then in the alphabet's order, with their exact states. If two states are equal up
to a factor, each completion of the prefix with the larger factor beats the same completion of the other, and
the earlier prefix wins a tie. So only `top` prefixes need go on from each state, which makes the search
polynomial on deterministic automata whatever their ties. Where a string weighs its best path, the same holds
for each path of a prefix by itself, so the search is polynomial on every automaton.
"""

import heapq
import math
from bisect import insort
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Scope, Stage, bytes_of
from rnnwa.algorithms.search.incumbents import PRINTED_ERROR, Prefixes, Shortlist, extended, one_prefix
from rnnwa.budget import STEP, Budget
from rnnwa.indices import Indices, Mask
from rnnwa.model import StateKey, Stepper
from rnnwa.numeric.numbers import Floats

_BEST_FIRST_BYTES = 150 << 20
_MOST_BYTES = 400 << 20
_MOST_EXACT_BYTES = 32 << 20
"""The most that `Dominance` steps through, as measured in doubles. Its exact states are far larger."""
_LEAST_BLOCK, _EXACT_BLOCK = 64, 64
_CLOSE = 1e-10
"""The relative gap below which two bounds count as tied."""
_BLOCK_WORK = 5 * STEP
_EXACT_COST = 40
"""About how many steps in doubles take as long as one in exact numbers."""


@dataclass
class Problem:
    """What the frontiers of one search share."""

    scope: Scope
    incumbents: Shortlist
    budget: Budget
    step_work: float
    nodes: int = 0
    """The prefixes that have been expanded."""
    pruned: float = -math.inf
    """A bound on the log weight of every string that was passed over as below the floor."""
    saw_zero: bool = False
    """Whether some string weighs 0. It can be trusted only while the floor is minus infinity."""


class _Branches(NamedTuple):
    """Children, with an upper bound on the log weight of every string in scope that begins with each."""

    rows: Indices
    symbols: Indices
    bounds: Floats

    def take(self, index: Indices | Mask | slice) -> "_Branches":
        return _Branches(self.rows[index], self.symbols[index], self.bounds[index])

    def split(self, most: int) -> "tuple[_Branches, _Branches]":
        """The `most` with the highest bounds, and the others. Both keep their order, which breaks ties."""
        if len(self.rows) <= most:
            return self, self.take(slice(0))
        last = np.partition(self.bounds, -most)[-most]
        best = self.bounds > last
        best[np.flatnonzero(self.bounds == last)[: most - np.count_nonzero(best)]] = True
        return self.take(best), self.take(~best)


class Frontier:
    """The part of a search that is the same in whatever order prefixes are taken."""

    def __init__(self, stage: Stage, problem: Problem) -> None:
        self.stage, self._problem = stage, problem
        self.beyond = stage.cutoff if stage.any_length else math.inf
        """A bound on the log weight of the strings that were cut off for being too long."""

    @property
    def _floor(self) -> float:
        return max(self._problem.incumbents.floor, self.stage.cutoff)

    def _expand(self, state: Any, prefixes: Prefixes) -> _Branches:
        """Offer a batch's own strings to the incumbents, and give the children that still matter."""
        problem, stepper, (size, length) = self._problem, self.stage.stepper, prefixes.shape
        problem.nodes += size
        problem.budget.count(_BLOCK_WORK + size * problem.step_work)
        branches = _Branches(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        if length != problem.scope.max_len or self.stage.any_length:
            floor = self._floor - 4 * PRINTED_ERROR  # so that `pruned` shows a string that may miss narrowly
            rows, symbols, masses, rest = stepper.children(state, floor)
            branches = _Branches(rows, symbols, masses.upper)
            if rest is not None:
                problem.pruned = max(problem.pruned, min(floor, float(rest.upper.max())))
        if length >= problem.scope.min_len:
            self._offer(state, prefixes)
        if length == problem.scope.max_len:
            self.beyond = float(branches.bounds.max(initial=self.beyond))
            return branches.take(slice(0))
        problem.saw_zero |= len(branches.rows) < size * stepper.end
        return self._promising(branches)

    def _offer(self, state: Any, prefixes: Prefixes) -> None:
        problem = self._problem
        weights = self.stage.stepper.weight(state, np.arange(len(prefixes)))
        possible, ignored = weights.may_be_nonzero, weights.upper < self.stage.cutoff
        problem.saw_zero |= not possible.all()
        problem.pruned = max(problem.pruned, float(weights.upper[ignored].max(initial=-np.inf)))
        rows = np.flatnonzero(possible & ~ignored)
        problem.incumbents.offer(prefixes[rows], weights[rows])

    def _promising(self, branches: _Branches) -> _Branches:
        low = branches.bounds < self._floor
        if not low.any():
            return branches
        self._problem.pruned = max(self._problem.pruned, float(branches.bounds[low].max()))
        return branches.take(np.flatnonzero(~low))


@dataclass(frozen=True)
class _Block:
    """The children of one batch that wait to be expanded, in order of row and then symbol."""

    state: Any
    prefixes: Prefixes
    branches: _Branches
    nbytes: int

    @cached_property
    def bound(self) -> float:
        return float(self.branches.bounds.max())


class BestFirst(Frontier):
    def __init__(self, stage: Stage, problem: Problem) -> None:
        super().__init__(stage, problem)
        self._heap: list[tuple[float, int, _Block]] = []
        self._stack: list[_Block] = []
        self._order = count(0, -1)  # among equal bounds, the newest block goes first
        self._held = 0
        self._abandoned = -math.inf
        self._blocks = self._taken = self._ties = 0
        self._deepest_gain = problem.scope.min_len
        """The greatest length at which the floor has risen."""
        self._diving = self._visit(stage.stepper.start(), one_prefix(problem.scope.prefix))

    @property
    def upper(self) -> float:
        """A bound on the log weight of every string that has been neither offered nor ruled out."""
        waiting = [*self._stack, *[entry[2] for entry in self._heap[:1]], *filter(None, [self._diving])]
        return max([self._abandoned, self.stage.cutoff, *(block.bound for block in waiting)])

    @property
    def exhausted(self) -> bool:
        return not (self._diving or self._stack or self._heap)

    @property
    def proved(self) -> bool:
        floor = self._problem.incumbents.floor
        nothing_lost = self._abandoned == -math.inf or self._abandoned < floor
        return self.exhausted and nothing_lost and self.stage.cutoff <= floor

    @property
    def tied(self) -> bool:
        """Whether the search drags on over bounds that doubles cannot tell from each other or the floor."""
        incumbents = self._problem.incumbents
        needed = 64 + 2 * self._deepest_gain  # by a search with perfect bounds, for each string
        to_first = (
            self._diving is not None and self._diving.bound < math.inf and incumbents.floor == -math.inf
        )
        overdue = (self._blocks > 2 * needed and not to_first) or self._taken > 2000 + incumbents.top * needed
        return (overdue and self._ties * 4 > self._taken) or incumbents.overflows > 2

    def advance(self, nodes: float) -> None:
        """Expand about that many more prefixes. A dive goes on until it reaches its first strings."""
        problem, stage = self._problem, self.stage
        target, min_len = problem.nodes + nodes, problem.scope.min_len
        while not self.exhausted:
            diving = self._diving
            if problem.nodes >= target and not (diving and diving.prefixes.shape[1] < min_len):
                break
            problem.budget.check()
            block = diving or (self._stack[-1] if self._stack else self._heap[0][2])
            width = min(stage.stepper.batch, stage.beam if diving else min(self._room(block), self._stride))
            width = max(1, min(width, (1 << 22) // (block.prefixes.shape[1] + 1)))
            taken, left = self._promising(block.branches).split(width)
            found = self._descend(block, taken)
            # The block is removed last, so that a time-out in the step above does not lose its bound.
            self._remove_next()
            if len(left.rows):
                self._put(replace(block, branches=left))
            if found and diving and found.prefixes.shape[1] < min_len + stage.dive:
                self._diving = found
            elif found:
                self._put(found)
        if self.exhausted:
            problem.incumbents.raise_floor()

    @property
    def _stride(self) -> int:
        """While the floor may still rise, costly prefixes are taken in blocks that grow with the search."""
        if self.stage.cutoff > -math.inf:
            return self.stage.stepper.batch
        problem = self._problem
        return max(_LEAST_BLOCK, problem.nodes // 2, int(100 * _BLOCK_WORK / (problem.step_work + 1)))

    def _room(self, block: _Block) -> int:
        """How many children to take at once, so that the blocks of a deep descent fit in memory together."""
        return max(_LEAST_BLOCK, (_MOST_BYTES - self._held) // 8 * len(block.prefixes) // block.nbytes)

    def _descend(self, block: _Block, taken: _Branches) -> _Block | None:
        if not len(taken.rows):
            return None
        rows, symbols, bounds = taken.rows, taken.symbols, np.sort(taken.bounds)
        gaps = bounds - np.append(self._problem.incumbents.floor, bounds[:-1])
        self._blocks += 1
        self._taken += len(gaps)
        self._ties += len(gaps) - int(np.count_nonzero(gaps > _CLOSE * (1 + np.abs(bounds))))
        state = self.stage.stepper.extend(block.state, rows, symbols)
        return self._visit(state, extended(block.prefixes, rows, symbols))

    def _visit(self, state: Any, prefixes: Prefixes) -> _Block | None:
        floor = self._problem.incumbents.floor
        branches = self._expand(state, prefixes)
        if self._problem.incumbents.floor - floor > _CLOSE * 100:
            self._deepest_gain = max(self._deepest_gain, prefixes.shape[1])
        if not len(branches.rows):
            return None
        nbytes = bytes_of(state) + prefixes.nbytes + 24 * len(branches.rows) + 2000
        return _Block(state, prefixes, branches, nbytes)

    def _remove_next(self) -> None:
        if self._diving:
            self._diving = None
        else:
            self._held -= (self._stack.pop() if self._stack else heapq.heappop(self._heap)[2]).nbytes

    def _put(self, block: _Block) -> None:
        self._held += block.nbytes
        if self._held <= _BEST_FIRST_BYTES and not self._stack:
            heapq.heappush(self._heap, (-block.bound, next(self._order), block))
            return
        self._stack.append(block)
        if self._held > _MOST_BYTES:
            middle = sorted(each.bound for each in self._stack)[len(self._stack) // 2]
            self._held -= sum(each.nbytes for each in self._stack if each.bound <= middle)
            self._stack = [each for each in self._stack if each.bound > middle]
            self._abandoned = max(self._abandoned, middle)


class _ExactBlock(NamedTuple):
    state: Any
    exact: Any
    prefixes: Prefixes


class Dominance(Frontier):
    def __init__(self, stage: Stage, problem: Problem, exact: Stepper[Any]) -> None:
        """The `exact` stepper is the model's own, in an arithmetic in which it has `keys`."""
        super().__init__(stage, problem)
        self._exact = exact
        self._factors: dict[Hashable, list[Any]] = {}
        """For each direction of state, the largest factors that have gone on from it, in rising order."""
        self._seen = self._merged = self._nbytes = 0
        self.proved = False

    @property
    def merging(self) -> bool:
        """Whether enough prefixes turn out alike to pay for exact arithmetic, or it is too soon to say."""
        return self._seen < 30 or self._merged * 5 > self._seen

    def steps(self) -> Iterator[None]:
        """Do the search, pausing after each block. It ends unproved if the exact states grow too large."""
        prefix = self._problem.scope.prefix
        try:
            with self._exact.arithmetic:
                exact = self._exact.run(self._exact.start(), np.array(prefix, np.int64))
            level = [_ExactBlock(self.stage.stepper.start(), exact, one_prefix(prefix))]
            while level:
                following = []
                for block, alive in zip(level, self._survivors(level), strict=True):
                    if not alive.any():
                        continue
                    branches = self._expand(block.state, block.prefixes)
                    branches = branches.take(alive[branches.rows])
                    width = min(self.stage.stepper.batch, _EXACT_BLOCK)
                    for first in range(0, len(branches.rows), width):
                        yield
                        following.append(self._step(block, branches.take(slice(first, first + width))))
                    yield
                level = following
        except OverflowError:
            self._factors.clear()
            return
        self._problem.incumbents.raise_floor()
        self.proved = self.stage.cutoff <= self._problem.incumbents.floor

    def _step(self, block: _ExactBlock, branches: _Branches) -> _ExactBlock:
        rows, symbols, _ = branches
        prefixes = extended(block.prefixes, rows, symbols)
        state = self.stage.stepper.extend(block.state, rows, symbols)
        self._nbytes += bytes_of(state) + 16 * len(rows) + prefixes.size // 4
        if self._nbytes > _MOST_EXACT_BYTES:
            raise OverflowError("the exact states would not fit in memory")
        self._problem.budget.count(_BLOCK_WORK + len(rows) * _EXACT_COST * self._problem.step_work)
        with self._exact.arithmetic:
            return _ExactBlock(state, self._exact.extend(block.exact, rows, symbols), prefixes)

    def _survivors(self, level: list[_ExactBlock]) -> list[Mask]:
        """For each block of one length, which rows may go on."""
        problem, top = self._problem, self._problem.incumbents.top
        keys: list[StateKey | None] = []
        if level[0].prefixes.shape[1] <= problem.scope.min_len:
            self._factors.clear()  # a shorter prefix cannot stand in: its completions may be too short
        for block in level:
            problem.budget.check()
            with self._exact.arithmetic:
                found = self._exact.keys(block.exact)
            if found is None:
                raise OverflowError("the states are too long to be exact")
            keys += found
        contenders = [
            (row, part.direction, part.factor) if part.ordered else (row, part, 0)
            for row, key in enumerate(keys)
            if key is not None
            for part in key.parts or [key]
        ]
        problem.saw_zero |= None in keys
        self._merged += keys.count(None)
        self._seen += keys.count(None) + len(contenders)
        alive = np.zeros(len(keys), bool)
        for row, direction, factor in sorted(contenders, key=lambda entry: entry[2], reverse=True):
            self._merged += direction in self._factors
            factors = self._factors.setdefault(direction, [])
            if len(factors) < top or factor > factors[0]:
                alive[row] = True
                insort(factors, factor)
                del factors[:-top]
        return np.split(alive, np.cumsum([len(block.prefixes) for block in level[:-1]], dtype=np.int64))
