"""A guess at the weight of a network's k-th best string, from a search in plain doubles.

It proves nothing. It lets the rigorous search, which costs several times more for each prefix, skip what
cannot matter and work in large blocks from the start.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.indices import Indices
from rnnwa.models.network import Network, NetworkState
from rnnwa.search.judge import WeightJudge
from rnnwa.search.leaderboard import Leaderboard, strings_of
from rnnwa.search.tree import Candidates, Children, Prefixes, Scope, Tree, every_child, last_symbols
from rnnwa.search.walk import Walk

_MARGIN = 1e-6


class _SketchTree(Tree[NetworkState]):
    dive = 0

    def __init__(self, network: Network, scope: Scope) -> None:
        self._language, self._scope = network.doubles, scope
        self.block = min(self._language.batch, 1024)

    def root(self) -> NetworkState:
        return self._language.run(self._language.start(), np.array(self._scope.prefix, np.int64))

    def step(self, state: NetworkState, rows: Indices, prefixes: Prefixes) -> NetworkState:
        return self._language.step(state, rows, last_symbols(prefixes))

    def weigh(self, state: NetworkState) -> Candidates:
        logs = state.weight.log() + state.log_next[:, -1]
        rows = np.flatnonzero(logs > -np.inf)
        return Candidates(rows, logs[rows], logs[rows])

    def branch(self, state: NetworkState, prefixes: Prefixes, floor: float) -> Children:
        return every_child(state.weight.log()[:, None] + state.log_next[:, :-1])

    def bytes_held(self, state: NetworkState) -> int:
        return int(sum(part.nbytes for memory in state.memories for part in memory) + state.log_next.nbytes)


class Sketch(NamedTuple):
    floor: float
    """Just below the logarithm of the k-th best weight."""
    long_string: Indices
    """One of the best strings, longer than nine in ten of them."""


def sketch(network: Network, scope: Scope, top: int, budget: Budget) -> Sketch | None:
    """None if the search does not finish."""
    board = Leaderboard(WeightJudge(network, budget), len(network.alphabet), top)
    with suppress(OutOfTimeError):
        walk = Walk(_SketchTree(network, scope), scope, board, budget)
        walk.advance(200 * top)
        if walk.exhausted and board.floor > -math.inf:
            keys = sorted(board.leaders(), key=len)
            return Sketch(board.floor - _MARGIN, strings_of([keys[len(keys) * 9 // 10]]).symbols)
    return None
