"""Which trees to search, in order: cheap bounds first, and dearer ones for as long as no proof comes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from rnnwa.arithmetic.numbers import Floats
from rnnwa.budget import Budget
from rnnwa.models.automaton import Automaton
from rnnwa.search.best_path import BestPaths
from rnnwa.search.cover_tree import CoverTree
from rnnwa.search.covers import Covers
from rnnwa.search.dense import DenseAutomaton
from rnnwa.search.gram_tree import GramTree, gram_matrices
from rnnwa.search.leaderboard import Leaderboard
from rnnwa.search.sparse_tree import Forward, SparseTree
from rnnwa.search.tree import OutOfRangeError, Scope, Stage

_COVER_SIZES = (16, 64, 256, 1024, 2048, 4096, 8192)
_COVER_BYTES = 250 << 20
_FAR = 200
"""A `max_len` that is this far beyond `min_len` is first searched as if there were none."""


class AutomatonPlans:
    """The bounds of one automaton. What does not depend on the scope is worked out once."""

    def __init__(self, automaton: Automaton, budget: Budget) -> None:
        self.automaton, self._budget = automaton, budget
        self.forward = Forward(automaton)

    @cached_property
    def _endless(self) -> Floats:
        return self.forward.completions.for_all_lengths(self._budget)

    def bounded(self, scope: Scope) -> bool:
        """Whether the one-vector bound is finite for strings of every length."""
        entries = self.forward.after(self.forward.sizes, scope).entries
        return bool((self._endless[entries.states[entries.weights.mantissa != 0]] < np.inf).all())

    def sparse_tree(self, scope: Scope, top: int) -> SparseTree:
        endless = self._endless if scope.max_len is None else None
        return SparseTree(
            self.forward, scope, self.forward.completions.layers(scope, endless, self._budget), top
        )

    def stages(self, scope: Scope, board: Leaderboard) -> Iterator[Stage]:
        nodes = 100 + 4 * board.top * (scope.min_len - len(scope.prefix) + 16)
        yield from self._sparse_stages(scope, board, nodes)
        if (dense := self._dense(scope)) is not None:
            yield from (self._gram_stages if self.automaton.signed else self._cover_stages)(
                dense, scope, board
            )

    def _sparse_stages(self, scope: Scope, board: Leaderboard, nodes: int) -> Iterator[Stage]:
        large = self.forward.completions.size > 1000
        if (
            scope.max_len is not None
            and (large or scope.max_len > scope.min_len + _FAR)
            and self.bounded(scope)
        ):
            tree = self.sparse_tree(replace(scope, max_len=None), board.top)
            tree.ignores_max_len = True
            yield Stage(tree, nodes)
        yield Stage(self.sparse_tree(scope, board.top), nodes)

    def _dense(self, scope: Scope) -> DenseAutomaton | None:
        """None where the one-vector bound is exact, or the automaton too large or its weights too uneven."""
        several = self.forward.completions.branching or len(self.automaton.spec.initial.states) > 1
        if isinstance(self.automaton, BestPaths) or not several or not DenseAutomaton.fits(self.forward):
            return None
        try:
            return DenseAutomaton.of(self.forward, scope)
        except OutOfRangeError:
            return None

    def _gram_stages(self, dense: DenseAutomaton, scope: Scope, board: Leaderboard) -> Iterator[Stage]:
        if grams := gram_matrices(dense, scope, self._budget):
            yield Stage(GramTree(dense, grams, board.top), 50_000)

    def _cover_stages(self, dense: DenseAutomaton, scope: Scope, board: Leaderboard) -> Iterator[Stage]:
        last, tail = scope.max_len, None
        if last is None or last > scope.min_len + _FAR:
            if np.isfinite(self._endless[dense.states]).all():
                last, tail = scope.min_len + 1, self._endless
            elif last is None:
                return
        covers, lengths = Covers(dense, scope, last, tail), last - len(scope.prefix) + 1
        for size in _COVER_SIZES:
            if 24 * size * len(dense.states) * (lengths + len(dense.transitions.values)) > _COVER_BYTES:
                return
            covers.build(size, board.floor, self._budget)
            if board.floor > -math.inf:
                board.discard(board.floor)
            yield Stage(
                CoverTree(dense, covers, max(2 * size, board.top)), (8 * size + 4 * board.top) * lengths
            )
