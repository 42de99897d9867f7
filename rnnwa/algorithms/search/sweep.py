"""The search for models that tie everywhere, where no rounded bound can prune.

It takes the prefixes by length and then in the alphabet's order, with their exact states beside them. If
two prefixes have the same state up to a factor, each completion of the one with the larger factor beats
the same completion of the other, and the earlier wins a tie. So only `top` prefixes need go on from each
state, which makes the search polynomial on deterministic automata whatever their ties.
"""

import time
from bisect import insort
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import Children, Prefixes, Scope, Tree, extended, root_prefixes
from rnnwa.algorithms.search.leaderboard import Leaderboard
from rnnwa.algorithms.search.signatures import Signatures
from rnnwa.algorithms.search.walk import Frontier, chosen
from rnnwa.budget import Budget

_MOST_ENTRIES = 1 << 21


@dataclass(frozen=True)
class _Block:
    state: Any
    exact: Any
    prefixes: Prefixes


class Sweep(Frontier):
    def __init__(
        self, tree: Tree[Any], scope: Scope, board: Leaderboard, budget: Budget, signatures: Signatures
    ) -> None:
        super().__init__(tree, scope, board, budget)
        self._signatures = signatures
        self._factors: dict[Hashable, list[Any]] = {}
        """For each state, the largest factors that have gone on from it, in rising order."""
        self._entries = self._seen = self._merged = 0
        self._overrun = 0.0
        self._level: deque[tuple[_Block, Any]] = deque()
        """The blocks of the present length that are yet to be expanded, and which of their rows may go on."""
        self._waiting: deque[tuple[_Block, Children]] = deque()
        self._following: list[_Block] = []
        """The blocks of the next length."""
        self.proved = self._gave_up = False

    @property
    def merging(self) -> bool:
        """Whether enough prefixes turn out alike to pay for exact arithmetic, or it is too soon to say."""
        return self._seen < 30 or self._merged * 5 > self._seen

    def advance(self, seconds: float) -> None:
        """Work for that long, less any earlier overrun. It does nothing once it has had to give up."""
        deadline = time.perf_counter() + seconds - self._overrun
        try:
            while time.perf_counter() < deadline and not self.proved and not self._gave_up:
                self.budget.check()
                self._take_step()
        except OverflowError:
            self._gave_up = True
            self._factors, self._level, self._waiting, self._following = {}, deque(), deque(), []
        self._overrun = max(0.0, time.perf_counter() - deadline)

    def _take_step(self) -> None:
        """Step some waiting children, or else expand the next block, or else go on to the next length."""
        if self._waiting:
            self._following.append(self._step(*self._waiting.popleft()))
        elif self._level:
            block, alive = self._level.popleft()
            children = self.expand(block.state, block.prefixes)
            children, width = chosen(children, alive[children.rows]), min(self.tree.block, 64)
            for first in range(0, len(children.rows), width):
                self._waiting.append((block, chosen(children, slice(first, first + width))))
        elif self._following:
            self._level = deque(zip(self._following, self._survivors(self._following), strict=True))
            self._following = []
        elif self._seen:
            self.proved = True
        else:
            language = self._signatures.language
            exact = language.run(language.start(), np.array(self.scope.prefix, np.int64))
            self._following = [_Block(self.tree.root(), exact, root_prefixes(self.scope))]

    def _step(self, block: _Block, children: Children) -> _Block:
        rows, symbols, _ = children
        prefixes = extended(block.prefixes, rows, symbols)
        state = self.tree.extend(block.state, rows, prefixes)
        self._entries += self.tree.bytes_held(state) // 16 + len(rows) + prefixes.size // 64
        if self._entries > _MOST_ENTRIES:
            raise OverflowError("the exact states would not fit in memory")
        return _Block(state, self._signatures.language.extend(block.exact, rows, symbols), prefixes)

    def _survivors(self, level: list[_Block]) -> list[Any]:
        """For each block of one length, which rows may go on."""
        length = level[0].prefixes.shape[1]
        if length <= self.scope.min_len:
            self._factors.clear()  # a shorter prefix cannot stand in: its completions may be too short
        found = []
        for block in level:
            self.budget.check()
            found += self._signatures.of(block.exact, len(block.prefixes))
        alive = np.zeros(len(found), bool)
        self.board.saw_zero |= None in found
        self._merged += found.count(None)
        contenders = [(place, *entry) for place, entry in enumerate(found) if entry]
        for place, state, factor in sorted(contenders, key=lambda entry: entry[2], reverse=True):
            self._merged += state in self._factors
            factors = self._factors.setdefault(state, [])
            if len(factors) < self.board.top or factor > factors[0]:
                alive[place] = True
                insort(factors, factor)
                del factors[: -self.board.top]
        self._seen += len(alive)
        return np.split(alive, np.cumsum([len(block.prefixes) for block in level[:-1]]).astype(int))
