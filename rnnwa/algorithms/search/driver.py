"""Runs the stages of a search until one ends with a proof."""

import math
import time
from collections.abc import Callable, Iterator

from rnnwa.algorithms.search.bounds import OutOfRangeError, Scope, Stage
from rnnwa.algorithms.search.leaderboard import Leaderboard
from rnnwa.algorithms.search.signatures import Signatures
from rnnwa.algorithms.search.sweep import Sweep
from rnnwa.algorithms.search.walk import Frontier, Walk
from rnnwa.budget import Budget

_SLICE = 20_000
"""The most prefixes between two pauses, unless the leaderboard is larger."""


class Search:
    """Fills a leaderboard with the best strings of a scope. Run it under `np.errstate(all="ignore")`."""

    def __init__(
        self,
        stages: Iterator[Stage],
        scope: Scope,
        board: Leaderboard,
        budget: Budget,
        signatures: Callable[[], Signatures] | None = None,
    ) -> None:
        """With `signatures`, a search that is held up by ties turns to exact states."""
        self._stages, self._scope, self._board, self._budget = stages, scope, board, budget
        self._signatures = signatures
        self._walk: Walk | None = None
        self._sweep: Sweep | None = None
        self._upper = math.inf
        self.proof: Frontier | None = None
        """The search that ran to its end, if one has."""
        self.gave_up = False
        """Whether the last stage ended with no proof, having abandoned prefixes to save memory."""

    @property
    def open_bound(self) -> float:
        """The logarithm of a bound on every string that the leaderboard neither holds nor has ruled out."""
        return -math.inf if self.proof else min(self._upper, self._walk.upper if self._walk else math.inf)

    @property
    def upper(self) -> float:
        """The logarithm of a bound on every string in scope."""
        return max(
            self.open_bound, self._board.discarded, *(upper for _, upper in self._board.spans.values())
        )

    def slices(self) -> Iterator[None]:
        """Do the search, pausing now and then. It ends with `proof` set, unless it had to give up."""
        for stage in self._stages:
            yield from self._try(stage)
            if self.proof or (stage.nodes == math.inf and stage.guess == -math.inf and self._walk):
                break
        self.gave_up = not self.proof

    def _try(self, stage: Stage) -> Iterator[None]:
        try:
            if self._walk is None or self._walk.tree is not stage.tree:
                self._leave_walk()
                self._walk = Walk(stage.tree, self._scope, self._board, self._budget, stage.guess)
            target = self._board.nodes + stage.nodes
            while self._board.nodes < target and not self._walk.exhausted and not self.proof:
                most = max(_SLICE, len(self._board.spans) // 2)  # each pause goes through the whole board
                self._advance(self._walk, min(target - self._board.nodes, 16 + self._board.nodes, most))
                yield
            self.proof = self.proof or (self._walk if self._walk.proved else None)
        except OutOfRangeError:
            self._leave_walk()
            self._sweep = None

    def _advance(self, walk: Walk, nodes: float) -> None:
        start = time.perf_counter()
        walk.advance(nodes)
        if walk.exhausted:
            return
        self._board.sharpen()
        if self._signatures and (walk.tied or (self._board.floor == -math.inf and self._board.cancelled)):
            if self._sweep is None or self._sweep.tree is not walk.tree:
                self._sweep = Sweep(walk.tree, self._scope, self._board, self._budget, self._signatures())
            self._sweep.advance((time.perf_counter() - start) * (1 if self._sweep.merging else 0.1))
            self.proof = self._sweep if self._sweep.proved else None

    def _leave_walk(self) -> None:
        self._upper = min(self._upper, self._walk.upper if self._walk else math.inf)
        self._walk = None
