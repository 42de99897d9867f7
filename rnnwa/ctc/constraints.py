"""A scope and a pattern as one small deterministic automaton. `backward` gives each of its states a bound."""

from typing import NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.indices import Indices, Mask
from rnnwa.products.minimal import DEAD
from rnnwa.products.pattern import Pattern

_MOST_CELLS = 2**24
"""The most states times tokens times frames."""


class Constraint(NamedTuple):
    """A deterministic automaton of the strings that are allowed. Its initial state is 0."""

    moves: Indices
    """(states, symbols): the next state, or `DEAD`."""
    accepting: Mask

    @staticmethod
    def none(symbols: int) -> "Constraint":
        return Constraint(np.zeros((1, symbols), np.int64), np.ones(1, bool))

    def within(self, pattern: Pattern, frames: int) -> "Constraint | None":
        """The intersection with a pattern. None if the pattern has no states, or the two have too many."""
        size, (states, symbols) = pattern.size, self.moves.shape
        if not _fits(states * size, frames, symbols):
            return None
        own, steps = self.moves[:, None], pattern.step(*np.indices((size, symbols)).reshape(2, -1))
        steps = steps.reshape(size, symbols)
        moves = np.where((own == DEAD) | (steps == DEAD), DEAD, own * size + steps)
        accepting = np.outer(self.accepting, pattern.accepting[:size])
        return Constraint(moves.reshape(states * size, symbols), accepting.ravel())


def _fits(states: int, frames: int, symbols: int) -> bool:
    return 0 < states * (symbols + 1) * (frames + 1) <= _MOST_CELLS


def constraint_of(scope: Scope, pattern: Pattern | None, frames: int, symbols: int) -> Constraint | None:
    """None if every string is allowed or none is, or if there are too many states."""
    limited = scope.max_len is not None and scope.max_len < frames
    longest = scope.max_len if limited and scope.max_len is not None else scope.min_len
    if (pattern is None and not (longest or limited)) or not _fits(longest + 1, frames, symbols):
        return None
    lengths = np.arange(longest + 1)
    moves = np.append(lengths[1:], DEAD if limited else longest)[:, None].repeat(symbols, axis=1)
    moves[: len(scope.prefix)][np.array(scope.prefix, np.int64)[:, None] != np.arange(symbols)] = DEAD
    constraint = Constraint(moves, lengths >= scope.min_len)
    return constraint if pattern is None else constraint.within(pattern, frames)
