"""Which trees to search, in order: cheap bounds first, and dearer ones for as long as no proof comes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import Scope, Stage
from rnnwa.algorithms.search.leaderboard import Leaderboard
from rnnwa.automata.bounds.cover_tree import CoverTree
from rnnwa.automata.bounds.covers import Covers
from rnnwa.automata.bounds.dense import DenseAutomaton
from rnnwa.automata.bounds.gram import gram_matrices
from rnnwa.automata.bounds.gram_tree import GramTree
from rnnwa.automata.bounds.sparse_tree import Forward, SparseTree
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.numeric.numbers import Floats

_COVER_SIZES = (16, 64, 256, 1024, 2048, 4096, 8192)
_COVER_BYTES = 250 << 20
FAR = 200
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
        lifted = self.forward.values.table
        crowded = len(lifted.sources) > max(100, 4 * lifted.size * lifted.symbols)
        sparse = None
        if self._seems_endless(scope):
            endless = self.sparse_tree(replace(scope, max_len=None), board.top)
            endless.ignores_max_len = True
            yield Stage(endless, max(nodes, 1000))
            if (scope.max_len or 0) > limits.SEARCHED_LENGTH:  # too many lengths to give each a bound
                sparse = endless
        if not crowded and sparse is None:
            sparse = self.sparse_tree(scope, board.top)
            yield Stage(sparse, nodes)
        if (dense := self._dense(scope)) is not None:
            yield from (self._gram_stages if self.automaton.signed else self._cover_stages)(
                dense, scope, board
            )
        # Reached only if there is no dense bound, or its numbers left the range of a double.
        yield Stage(sparse or self.sparse_tree(scope, board.top), math.inf)

    def _seems_endless(self, scope: Scope) -> bool:
        """Whether one bound for all lengths is worth trying before a bound for each."""
        if scope.max_len is None:
            return False
        large = self.forward.completions.size > 1000
        return scope.max_len > scope.min_len + FAR or (large and self.bounded(scope))

    def _dense(self, scope: Scope) -> DenseAutomaton | None:
        """None where the one-vector bound is exact, or the automaton is too large."""
        exact = self.automaton.semiring.idempotent or self.forward.deterministic
        return None if exact else DenseAutomaton.of(self.forward, scope)

    def _gram_stages(self, dense: DenseAutomaton, scope: Scope, board: Leaderboard) -> Iterator[Stage]:
        """Neither the Gram bound nor that of absolute weights is always better, so they take turns."""
        grams = gram_matrices(dense, scope, self._budget)
        if grams is None and scope.max_len is not None:
            grams = gram_matrices(dense, replace(scope, max_len=None), self._budget)
        if grams is not None:
            tree = GramTree(dense, grams, board.top)
            yield Stage(tree, 20_000 + 200 * board.top)
            if scope.max_len is not None or self.bounded(scope):
                yield Stage(self.sparse_tree(scope, board.top), 500)
            yield Stage(tree, math.inf)

    def _cover_stages(self, dense: DenseAutomaton, scope: Scope, board: Leaderboard) -> Iterator[Stage]:
        last, tail = scope.max_len, None
        if last is None or last > scope.min_len + FAR:
            if np.isfinite(self._endless[dense.states]).all():
                last, tail = scope.min_len + 1, self._endless
            elif last is None:
                return
        covers, lengths = Covers(dense, scope, last, tail), last - len(scope.prefix) + 1
        room = _COVER_BYTES // (24 * len(dense.states) * (lengths + len(dense.transitions.values)))
        sizes = [size for size in _COVER_SIZES if size <= room]
        for size in sizes:
            covers.build(size, board.floor, self._budget)
            board.discard(board.floor)
            tree = CoverTree(dense, covers, max(size, 32, board.top))
            yield Stage(tree, math.inf if size == sizes[-1] else (4 * size + 4 * board.top) * lengths)
            if tree.out_of_range:
                return
