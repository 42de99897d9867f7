"""A network's best strings, from a search in plain doubles.

It proves nothing. The last of their weights lets the rigorous search, which costs several times more for
each prefix, skip what cannot matter and work in large blocks from the start.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import (
    Candidates,
    Children,
    Key,
    Prefixes,
    Scope,
    Tree,
    every_child,
    last_symbols,
)
from rnnwa.algorithms.search.leaderboard import Leaderboard, strings_of
from rnnwa.algorithms.search.walk import Walk
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.indices import Indices
from rnnwa.recurrent.model import Network, NetworkState

_MARGIN = 1e-6
_NODES = 200
"""The prefixes for each string asked for, after which the search is given up."""
_DEPTH = 500
"""How far past `min_len` it looks. Doubles cannot show that a run never ends."""


class _SketchTree(Tree[NetworkState]):
    dive = 0

    def __init__(self, network: Network, scope: Scope) -> None:
        self._language, self._scope = network.doubles, scope
        self.block = min(self._language.batch, 1024)

    def root(self) -> NetworkState:
        return self._language.run(self._language.start(), np.array(self._scope.prefix, np.int64))

    def extend(self, state: NetworkState, rows: Indices, prefixes: Prefixes) -> NetworkState:
        return self._language.extend(state, rows, last_symbols(prefixes))

    def weigh(self, state: NetworkState) -> Candidates:
        logs = state.weight.log() + state.log_next[:, -1]
        rows = np.flatnonzero(logs > -np.inf)
        return Candidates(rows, logs[rows], logs[rows])

    def branch(self, state: NetworkState, prefixes: Prefixes, floor: float) -> Children:
        return every_child(state.weight.log()[:, None] + state.log_next[:, :-1])

    def bytes_held(self, state: NetworkState) -> int:
        return int(sum(part.nbytes for memory in state.memories for part in memory) + state.log_next.nbytes)


class _RoughJudge:
    """Takes the doubles as they come."""

    def narrow(self, keys: list[Key]) -> list[tuple[float, float] | None]:
        return [None] * len(keys)

    def order(self, keys: list[Key]) -> tuple[list[Key], bool]:
        return keys, False

    def reaches(self, key: Key, threshold: Fraction) -> bool | None:
        return None


class Sketch(NamedTuple):
    keys: list[Key]
    """The strings that seem to be the best, best first."""
    floor: float
    """Just below the logarithm of the least weight that matters."""
    long_string: Indices
    """One of those strings, longer than nine in ten of them."""


def sketch(network: Network, scope: Scope, proof: Leaderboard, budget: Budget) -> Sketch | None:
    """Foresee what the leaderboard `proof` will hold. None if the search does not finish.

    The strings that it holds already must be the best so many. They suggest how far down to search.
    """
    board = Leaderboard(_RoughJudge(), proof.symbols, proof.top, proof.threshold, proof.shortlist)
    known = sorted((lower for lower, _ in proof.spans.values() if lower > -math.inf), reverse=True)
    if scope.max_len is None or scope.max_len > scope.min_len + _DEPTH:
        scope = replace(scope, max_len=scope.min_len + _DEPTH)
    tree, drop = _SketchTree(network, scope), _likely_drop(known, board.top)
    with suppress(OutOfTimeError, LimitError):
        while board.nodes < _NODES * board.top:
            walk = Walk(tree, scope, board, budget, known[-1] - drop if known else -math.inf)
            walk.advance(_NODES * board.top - board.nodes)
            if walk.proved:
                keys = board.leaders()
                if not keys or board.floor == -math.inf:
                    break
                long_key = sorted(keys, key=len)[len(keys) * 9 // 10]
                return Sketch(keys, board.floor - _MARGIN, strings_of([long_key]).symbols)
            if not known:
                break
            drop *= 2
    return None


def _likely_drop(logs: Sequence[float], top: int) -> float:
    """How far below the last of the best log weights the one of rank `top` lies, a little overestimated.

    By Zipf's law, the logarithm of a weight falls in step with that of its rank.
    """
    if len(logs) < 4:
        return math.inf
    slope = (logs[len(logs) // 4 - 1] - logs[-1]) / math.log(4)
    return 1.25 * slope * math.log(top / len(logs)) + 0.25
