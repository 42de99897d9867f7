"""The branch-and-bound driver.

It expands prefixes a block at a time and drops a child whose bound is below the leaderboard's floor. It
first dives like a beam search, to raise the floor, then takes the most promising block. When memory runs
short it goes depth first, and at worst it abandons blocks, whose bounds then stay in `upper`.
"""

import heapq
import math
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import (
    Candidates,
    Children,
    Prefixes,
    Scope,
    Tree,
    extended,
    root_prefixes,
)
from rnnwa.algorithms.search.leaderboard import Leaderboard
from rnnwa.budget import Budget

_BEST_FIRST_BYTES = 150 << 20
_MOST_BYTES = 400 << 20
_LEAST_BLOCK = 32
_OFFERED = 1 << 16
"""The most strings that go to the leaderboard between two looks at the budget."""
_CLOSE = 1e-10


@dataclass(frozen=True)
class Pending:
    """Children of one batch that wait to be expanded, best first."""

    state: Any
    prefixes: Prefixes
    children: Children
    size: int
    """In bytes."""

    @property
    def bound(self) -> float:
        return float(self.children.bounds[0])


class Frontier:
    """The part of a search that is the same in whatever order prefixes are taken."""

    def __init__(self, tree: Tree[Any], scope: Scope, board: Leaderboard, budget: Budget) -> None:
        self.tree, self.scope, self.board, self.budget = tree, scope, board, budget
        self.beyond = -math.inf if tree.ignores_max_len else math.inf
        """A bound on the strings that were cut off for being too long."""

    def expand(self, state: Any, prefixes: Prefixes) -> Children:
        """Offer a batch's own strings to the leaderboard, and give the children that still matter."""
        board, (size, length) = self.board, prefixes.shape
        board.nodes += size
        if length >= self.scope.min_len:
            rows, lower, upper = self.tree.weigh(state)
            board.saw_zero |= len(rows) < size
            for first in range(0, len(rows), _OFFERED):
                if first:
                    self.budget.check()
                part = slice(first, first + _OFFERED)
                board.offer(prefixes, Candidates(rows[part], lower[part], upper[part]))
        none = np.zeros(0, np.int64)
        if length == self.scope.max_len:
            if self.tree.ignores_max_len:
                bounds = self.tree.branch(state, prefixes, board.floor).bounds
                self.beyond = max(self.beyond, bounds.max(initial=-1e308) if len(bounds) else -math.inf)
            return Children(none, none, np.zeros(0))
        children = self.tree.branch(state, prefixes, board.floor)
        board.saw_zero |= len(children.rows) < size * board.symbols
        return self.promising(children)

    def promising(self, children: Children) -> Children:
        low = children.bounds < self.board.floor  # written so that a NaN is kept
        if not low.any():
            return children
        self.board.discard(float(children.bounds[low].max()))
        return chosen(children, np.flatnonzero(~low))


def chosen(children: Children, index: Any) -> Children:
    return Children(children.rows[index], children.symbols[index], children.bounds[index])


class Walk(Frontier):
    """One search of one tree, which can be carried on in parts."""

    def __init__(
        self, tree: Tree[Any], scope: Scope, board: Leaderboard, budget: Budget, guess: float = -math.inf
    ) -> None:
        """Children below `guess` are abandoned."""
        super().__init__(tree, scope, board, budget)
        self._guess = guess
        self._heap: list[tuple[float, int, Pending]] = []
        self._stack: list[Pending] = []
        self._ticket = count(0, -1)  # among equal bounds, the newest goes first
        self._held = 0
        self._abandoned = -math.inf
        self._blocks = self._taken = self._twins = 0
        self._fruitful_length = scope.min_len
        """The greatest length at which the floor has risen."""
        self._diving = self._visit(tree.root(), root_prefixes(scope))

    @property
    def upper(self) -> float:
        """A bound on every string that has been neither offered nor discarded."""
        waiting = [*self._stack, *[entry[2] for entry in self._heap[:1]], *filter(None, [self._diving])]
        return max([self._abandoned, *(pending.bound for pending in waiting)])

    @property
    def exhausted(self) -> bool:
        return not (self._diving or self._stack or self._heap)

    @property
    def proved(self) -> bool:
        return self.exhausted and (self._abandoned == -math.inf or self._abandoned < self.board.floor)

    @property
    def tied(self) -> bool:
        """Whether the search drags on over bounds that doubles cannot tell from each other or the floor."""
        needed = 64 + 2 * self._fruitful_length  # by a search with perfect bounds, for each string
        overdue = (
            self._blocks > 2 * needed and not self._diving_to_first
        ) or self._taken > 2000 + self.board.top * needed
        return overdue and self._twins * 4 > self._taken

    @property
    def _diving_to_first(self) -> bool:
        return self._diving is not None and self._diving.bound < math.inf and self.board.floor == -math.inf

    @property
    def _must_dive(self) -> bool:
        """Whether a dive is under way that is bound to reach the first strings."""
        return self._diving is not None and self._diving.prefixes.shape[1] < self.scope.min_len

    def advance(self, nodes: float) -> None:
        """Expand about that many more prefixes, or all that are left."""
        target = self.board.nodes + nodes
        while not self.exhausted and (self.board.nodes < target or self._must_dive):
            self.budget.check()
            dive = self._diving is not None
            pending = self._diving or (self._stack[-1] if self._stack else self._heap[0][2])
            width = self.tree.beam if dive else min(self.tree.block, self._room(pending))
            width = max(1, min(width, (1 << 22) // (pending.prefixes.shape[1] + 1)))
            live = self.promising(pending.children)
            found = self._descend(pending, chosen(live, slice(width)))
            # Only now is `pending` removed: a time-out in the step above must not lose its bound.
            self._remove_next()
            if len(live.rows) > width:
                self._put(replace(pending, children=chosen(live, slice(width, None))))
            if found and dive and found.prefixes.shape[1] < self.scope.min_len + self.tree.dive:
                self._diving = found
            elif found:
                self._put(found)

    def _room(self, pending: Pending) -> int:
        """How many children to take at once, so that the blocks of a deep descent fit in memory together."""
        free = (_MOST_BYTES - self._held) // 8
        return max(_LEAST_BLOCK, free * len(pending.prefixes) // pending.size)

    def _descend(self, pending: Pending, taken: Children) -> Pending | None:
        if not len(taken.rows):
            return None
        margin = _CLOSE * (1 + np.abs(taken.bounds))
        distinct = taken.bounds - np.append(taken.bounds[1:], self.board.floor) > margin
        self._blocks += 1
        self._taken += len(distinct)
        self._twins += len(distinct) - int(distinct.sum())
        rows, symbols, _ = chosen(taken, np.argsort(taken.rows, kind="stable"))
        prefixes = extended(pending.prefixes, rows, symbols)
        return self._visit(self.tree.extend(pending.state, rows, prefixes), prefixes)

    def _visit(self, state: Any, prefixes: Prefixes) -> Pending | None:
        floor = self.board.floor
        children = self.expand(state, prefixes)
        if self.board.floor - floor > _CLOSE * 100:
            self._fruitful_length = max(self._fruitful_length, prefixes.shape[1])
        children = children._replace(bounds=np.fmin(children.bounds, np.inf))
        if self._guess > self.board.floor:
            low = children.bounds < self._guess
            self._abandoned = max(self._abandoned, float(children.bounds[low].max(initial=-np.inf)))
            children = chosen(children, np.flatnonzero(~low))
        if not len(children.rows):
            return None
        size = self.tree.bytes_held(state) + prefixes.nbytes + 24 * len(children.rows) + 2000
        return Pending(state, prefixes, chosen(children, np.argsort(-children.bounds, kind="stable")), size)

    def _remove_next(self) -> None:
        if self._diving:
            self._diving = None
        else:
            self._held -= (self._stack.pop() if self._stack else heapq.heappop(self._heap)[2]).size

    def _put(self, pending: Pending) -> None:
        self._held += pending.size
        if self._held <= _BEST_FIRST_BYTES and not self._stack:
            heapq.heappush(self._heap, (-pending.bound, next(self._ticket), pending))
            return
        self._stack.append(pending)
        if self._held > _MOST_BYTES:
            self._abandon_half()

    def _abandon_half(self) -> None:
        middle = sorted(pending.bound for pending in self._stack)[len(self._stack) // 2]
        self._held -= sum(pending.size for pending in self._stack if pending.bound <= middle)
        self._stack = [pending for pending in self._stack if pending.bound > middle]
        self._abandoned = max(self._abandoned, middle)
