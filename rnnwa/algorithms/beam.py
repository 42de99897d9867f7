"""Beam search (Lowerre 1976) over any stepper, under any score.

Result: at each length, the `width` ways to go on or stop that score highest. Nothing here is proved; a caller
proves bounds by keeping account of what leaves the beam.
Cost: one step and one row of scores for each prefix in the beam, at each length.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rnnwa.alphabet import String
from rnnwa.budget import Budget
from rnnwa.indices import Indices, Mask, offsets_of
from rnnwa.model import Stepper
from rnnwa.numeric.numbers import Floats

Score = Callable[[Any, slice], Floats]
"""From a state and its rows in the beam, a (batch, symbols + 1) table of scores with stopping last.

A score of minus infinity or NaN rules a choice out.
"""

_BLOCK_SCORES = 2**20
"""The most scores that are computed between two looks at the budget."""


class Choices(NamedTuple):
    """Ways for the rows of a beam to go on, in order of row. The symbol `stepper.end` stands for stopping."""

    rows: Indices
    symbols: Indices
    scores: Floats

    def where(self, kept: Mask) -> "Choices":
        return Choices(self.rows[kept], self.symbols[kept], self.scores[kept])


class Beam:
    """Prefixes of one length. A search calls `choose` and `advance` in turn, inside the stepper's arithmetic.

    Both raise `OutOfTimeError` when the budget is spent, and then leave the beam as it was.
    """

    def __init__(self, stepper: Stepper[Any], budget: Budget, step_work: float, start: Any = None) -> None:
        """`step_work` is counted for each prefix. `start` is a batch of one, by default the empty prefix."""
        self._stepper, self._budget, self._step_work = stepper, budget, step_work
        self._blocks = [stepper.start() if start is None else start]
        self._offsets = offsets_of([1])
        self._history: list[tuple[Indices, Indices]] = []
        self.scores: Floats = np.zeros(1)
        """The score with which each row was chosen."""

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def length(self) -> int:
        """How many symbols each prefix has after the start."""
        return len(self._history)

    def prefix(self, row: int) -> String:
        """The symbols of a row after the start."""
        backward = []
        for rows, symbols in reversed(self._history):
            backward.append(int(symbols[row]))
            row = int(rows[row])
        return tuple(reversed(backward))

    def state(self, row: int) -> tuple[Any, int]:
        """The stepper's state that holds a row, and the row's place in it."""
        block = int(self._offsets.searchsorted(row, "right")) - 1
        return self._blocks[block], row - int(self._offsets[block])

    def choose(self, score: Score, width: int) -> Choices:
        """The `width` best choices. A tie goes to the earlier row, then to stopping, then by the alphabet."""
        columns = self._stepper.end + 1
        places, scores, floor = np.zeros(0, np.int64), np.zeros(0), -np.inf
        for state, first in zip(self._blocks, self._offsets.tolist(), strict=False):
            self._budget.check()
            table = np.roll(score(state, slice(first, first + len(state))), 1, axis=1).ravel()
            live = np.flatnonzero(table > floor)
            places, scores = np.append(places, live + first * columns), np.append(scores, table[live])
            if len(scores) > width:
                floor = np.partition(scores, -width)[-width] if width else np.inf
                kept = scores > floor
                kept[np.flatnonzero(scores == floor)[: width - kept.sum()]] = True
                places, scores = places[kept], scores[kept]
        return Choices(places // columns, (places - 1) % columns, scores)

    def advance(self, choices: Choices) -> None:
        """Make row i of the beam the prefix that choice i gives. None of the choices may be to stop."""
        stepper, edges, blocks = self._stepper, choices.rows.searchsorted(self._offsets), []
        size = max(1, min(stepper.batch, _BLOCK_SCORES // (stepper.end + 1)))
        for state, offset, start, end in zip(self._blocks, self._offsets, edges, edges[1:], strict=False):
            for first in range(start, end, size):
                part = slice(first, min(first + size, end))
                self._budget.spend((part.stop - first) * self._step_work)
                blocks.append(stepper.extend(state, choices.rows[part] - offset, choices.symbols[part]))
        self._blocks, self._offsets, self.scores = blocks, offsets_of(map(len, blocks)), choices.scores
        self._history.append((choices.rows, choices.symbols))
