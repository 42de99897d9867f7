"""The prefix beam search of CTC decoders (Hannun et al., 2014), which finds good strings and proves nothing.

`algorithms.beam` compares prefixes of one length. This compares prefixes after one number of frames, which
needs no estimate of the frames to come.
Cost: the width times the tokens that matter, for each frame.
"""

from typing import NamedTuple

import numpy as np

from rnnwa.alphabet import String
from rnnwa.budget import STEP, Budget
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats


class PrefixTree:
    """A number for each prefix that has been met. The empty prefix is 0."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, int], int] = {}
        self._steps = [(-1, -1)]

    def extend(self, parents: Indices, symbols: Indices) -> Indices:
        numbers = []
        for step in zip(parents.tolist(), symbols.tolist(), strict=True):
            numbers.append(number := self._numbers.setdefault(step, len(self._steps)))
            if number == len(self._steps):
                self._steps.append(step)
        return np.array(numbers, np.int64)

    def string(self, number: int) -> String:
        backward = []
        while number:
            number, symbol = self._steps[number]
            backward.append(symbol)
        return tuple(reversed(backward))


class Guesses(NamedTuple):
    strings: list[String]
    """The likeliest first."""
    reached: Floats
    """For each number of frames, the largest log mass that a prefix had."""


def frame_beam(logs: Floats, width: int, count: int, budget: Budget) -> Guesses:
    """The best `count` strings of a beam. The last column of `logs` is the blank."""
    tree, reached = PrefixTree(), np.zeros(len(logs) + 1)
    numbers, parents, last = np.zeros(1, np.int64), np.full(1, -1), np.full(1, -1)
    in_blank, total = np.zeros(1), np.zeros(1)
    in_symbol = np.full(1, -np.inf)
    for frame, row in enumerate(logs, 1):
        budget.spend(3 * STEP + 20 * width * min(width, len(row)))
        # A prefix of the beam also gains from its parent, if that is in the beam.
        order = numbers.argsort()
        places = order[np.minimum(numbers.searchsorted(parents, sorter=order), len(order) - 1)]
        children = np.flatnonzero(numbers[places] == parents)
        places = places[children]
        ready = np.where(last[places] == last[children], in_blank[places], total[places])
        in_symbol[children] = np.logaddexp(in_symbol[children], ready)
        in_symbol, paused = in_symbol + row[last], total + row[-1]
        staying = np.logaddexp(in_symbol, paused)

        least = staying.min() if len(staying) == width else -np.inf
        symbols = np.flatnonzero(row[:-1] > least - total.max())
        symbols = np.sort(symbols[np.argsort(-row[symbols])[: width + 1]])
        entering = np.where(last[:, None] == symbols, in_blank[:, None], total[:, None]) + row[symbols]
        known, columns = np.nonzero(last[children, None] == symbols)
        entering[places[known], columns] = -np.inf

        scores = np.append(staying, entering)
        chosen = np.flatnonzero(scores > -np.inf)
        if len(chosen) > width:
            chosen = chosen[np.argpartition(scores[chosen], -width)[-width:]]
        kept, cells = chosen[chosen < len(staying)], chosen[chosen >= len(staying)] - len(staying)
        rows, columns = np.unravel_index(cells, entering.shape) if len(cells) else (cells, cells)
        parents, last = np.append(parents[kept], numbers[rows]), np.append(last[kept], symbols[columns])
        numbers = np.append(numbers[kept], tree.extend(numbers[rows], symbols[columns]))
        in_symbol = np.append(in_symbol[kept], entering[rows, columns])
        in_blank = np.append(paused[kept], np.full(len(rows), -np.inf))
        total = np.logaddexp(in_symbol, in_blank)
        reached[frame] = total.max()
    return Guesses([tree.string(number) for number in numbers[np.argsort(-total)[:count]].tolist()], reached)
