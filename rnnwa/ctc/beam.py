"""The prefix beam search of CTC decoders (Hannun et al., 2014), which finds good strings and proves nothing.

`algorithms.beam` compares prefixes of one length. This beam compares prefixes after one number of frames, so
it needs no estimate of the frames to come. It is the baseline of `--compare`, and it supplies good strings
where the exact search has too many prefixes.
Cost: the width times the tokens that matter, for each frame.
"""

import itertools
import math
from array import array
from typing import Any, NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.alphabet import String
from rnnwa.budget import STEP, Budget
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK
from rnnwa.products.factor import FactorStepper

_LEAST_SYMBOLS = 64
"""Even a narrow beam tries this many symbols of each frame, since a factor may favour an unlikely one."""
_REMEMBERED = 2**19
"""Only this many prefixes are remembered. An older one that comes back to the beam gets a new number."""


class PrefixTrie:
    """It numbers the prefixes that the beam has met. The empty prefix is 0."""

    def __init__(self, symbols: int) -> None:
        self._size = symbols
        self._steps = array("q", [-1])
        """For each prefix, its parent's number times the symbols, plus its last symbol."""
        self._numbers: dict[int, int] = {}

    def extend(self, parents: Indices, symbols: Indices) -> Indices:
        if len(self._numbers) > _REMEMBERED:
            self._numbers.clear()
        steps, numbers = (parents * self._size + symbols).tolist(), self._numbers
        new = [step for step in steps if step not in numbers]
        numbers.update(zip(new, itertools.count(len(self._steps))))
        self._steps.extend(new)
        return np.array([numbers[step] for step in steps], np.int64)

    def string(self, number: int) -> String:
        backward = []
        while number:
            number, symbol = divmod(self._steps[number], self._size)
            backward.append(symbol)
        return tuple(reversed(backward))

    def child_scores(self, numbers: Indices, symbols: Indices) -> Floats:
        """(prefixes, symbols): what is added to the log mass of each child, to rank it."""
        return np.zeros((len(numbers), len(symbols)))

    def end_scores(self, numbers: Indices) -> Floats:
        """(prefixes,): what is added to the log weight of each prefix as a whole string, to rank it."""
        return np.zeros(len(numbers))


class GuidedTrie(PrefixTrie):
    """A trie whose prefixes keep to a scope, and are ranked with the bounds of a factor."""

    def __init__(self, symbols: int, scope: Scope, factor: FactorStepper[Any], budget: Budget) -> None:
        """The factor starts from the empty prefix."""
        super().__init__(symbols)
        self._scope, self._factor, self._budget = scope, factor, budget
        self._known = {0: self._entry(factor.start(), 0)}
        """The factor's state, the length and the `child_scores` of each prefix in the last beam."""

    def _entry(self, state: Any, length: int) -> tuple[Any, int, Floats]:
        self._budget.check()
        symbols, prefix = np.arange(self._size), self._scope.prefix
        guide_scores = self._factor.upper(state, 0 * symbols, symbols, -np.inf).clip(max=1e9)
        if length == self._scope.max_len:
            guide_scores[:] = -np.inf
        elif length < len(prefix):
            guide_scores[symbols != prefix[length]] = -np.inf
        return state, length, guide_scores

    def child_scores(self, numbers: Indices, symbols: Indices) -> Floats:
        return np.array([entry[2] for entry in self._entries(numbers)])[:, symbols]

    def end_scores(self, numbers: Indices) -> Floats:
        return np.array(
            [
                self._factor.weight(state, FIRST_ROW).lower[0] if length >= self._scope.min_len else -np.inf
                for state, length, _ in self._entries(numbers)
            ]
        )

    def _entries(self, numbers: Indices) -> list[tuple[Any, int, Floats]]:
        """Each prefix must be empty, or be one that the last call asked for, or a child of one."""
        known = {0: self._known[0]}
        for number in numbers.tolist():
            if (entry := self._known.get(number)) is None:
                parent, symbol = divmod(self._steps[number], self._size)
                state, length, _ = self._known[parent]
                entry = self._entry(self._factor.extend(state, FIRST_ROW, np.array([symbol])), length + 1)
            known[number] = entry
        self._known = known
        return [known[number] for number in numbers.tolist()]


class BeamResult(NamedTuple):
    strings: list[String]
    """The likeliest first."""
    reached: Floats
    """For each number of frames, a lower bound on the log mass of some one prefix."""


def frame_beam(
    logs: Floats, trie: PrefixTrie, width: int, count: int, budget: Budget, spread: float = math.inf
) -> BeamResult:
    """The best `count` strings of a beam, which also drops prefixes `spread` below its best log score.

    The last column of `logs` is the blank.
    """
    numbers, parents, last = np.zeros(1, np.int64), np.full(1, -1), np.full(1, -1)
    in_blank, in_symbol, total, guide_scores = np.zeros(1), np.full(1, -np.inf), np.zeros(1), np.zeros(1)
    reached = np.zeros(len(logs) + 1)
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

        symbols = np.argsort(-row[:-1])[: max(width + 1, _LEAST_SYMBOLS)]
        entering = np.where(last[:, None] == symbols, in_blank[:, None], total[:, None]) + row[symbols]
        known, columns = np.nonzero(last[children, None] == symbols)
        entering[places[known], columns] = -np.inf

        guide_scores, size = np.append(guide_scores, trie.child_scores(numbers, symbols)), len(numbers)
        scores = np.append(np.logaddexp(in_symbol, paused), entering) + guide_scores
        if not len(chosen := np.flatnonzero(scores > scores.max() - spread)):
            return BeamResult([], np.full(len(reached), -np.inf))
        if len(chosen) > width:
            chosen = np.sort(chosen[np.argpartition(scores[chosen], -width)[-width:]])
        kept, (rows, columns) = chosen[chosen < size], np.divmod(chosen[chosen >= size] - size, len(symbols))
        parents, last = np.append(parents[kept], numbers[rows]), np.append(last[kept], symbols[columns])
        numbers = np.append(numbers[kept], trie.extend(numbers[rows], symbols[columns]))
        in_symbol = np.append(in_symbol[kept], entering[rows, columns])
        in_blank = np.append(paused[kept], np.full(len(rows), -np.inf))
        total, guide_scores = np.logaddexp(in_symbol, in_blank), guide_scores[chosen]
        reached[frame] = total.max() - frame * SLACK * (abs(total.max()) + 100)
    scores = total + trie.end_scores(numbers)
    best = np.argsort(-scores)[: min(count, np.count_nonzero(scores > -np.inf))]
    return BeamResult(list(dict.fromkeys(map(trie.string, numbers[best].tolist()))), reached)
