"""A scope and a pattern as one small deterministic automaton, whose states the backward bound can take in."""

from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.indices import Indices, Mask
from rnnwa.products.minimal import DEAD
from rnnwa.products.pattern import Pattern

_MOST_CELLS = 2**24
"""The most states times tokens times frames."""


class Constraint(NamedTuple):
    """State 0 starts."""

    moves: Indices
    """(states, symbols): the next state, or `DEAD`."""
    accepting: Mask

    @staticmethod
    def none(symbols: int) -> "Constraint":
        return Constraint(np.zeros((1, symbols), np.int64), np.ones(1, bool))


def constraint_of(scope: Scope, pattern: Pattern | None, frames: int, symbols: int) -> Constraint | None:
    """None if every string is allowed or none is, or if there are too many states."""
    limited = scope.max_len is not None and scope.max_len < frames
    longest = scope.max_len if limited and scope.max_len is not None else scope.min_len
    size = 1 if pattern is None else pattern.size
    if pattern is None and not (longest or limited):
        return None
    if not 0 < (longest + 1) * size * (symbols + 1) * (frames + 1) <= _MOST_CELLS:
        return None
    lengths = np.arange(longest + 1)
    counts = np.append(lengths[1:], DEAD if limited else longest)[:, None].repeat(symbols, axis=1)
    counts[: len(scope.prefix)][np.array(scope.prefix, np.int64)[:, None] != np.arange(symbols)] = DEAD
    moves, accepting = Constraint.none(symbols)
    if pattern is not None:
        moves = pattern.step(*np.divmod(np.arange(size * symbols), symbols)).reshape(size, symbols)
        accepting = pattern.accepting[:size]
    pairs = np.where((counts[:, None] == DEAD) | (moves == DEAD), DEAD, counts[:, None] * size + moves)
    return Constraint(
        pairs.reshape(len(lengths) * size, symbols), np.outer(lengths >= scope.min_len, accepting).ravel()
    )
