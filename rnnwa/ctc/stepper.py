"""A CTC matrix in any arithmetic: the prefix search of Graves et al. (2006), section 3.2.

A prefix's state holds, for each number of frames, the mass of the alignments that spell just that prefix.
Cost: a step is linear in the frames, and the children of a prefix cost the whole matrix.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnwa.ctc.spec import CtcSpec
from rnnwa.indices import Indices
from rnnwa.model import Children, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.semirings import REAL, Semiring

_BLOCK = 2**19
"""About how many weights one array operation takes."""


@dataclass(frozen=True, eq=False)
class Alignments:
    """Row t of each table is the mass after t frames, and each column is a prefix."""

    last: Indices
    """The last symbol of each prefix, or -1."""
    in_blank: WeightArray
    """The alignments that end in a blank, or are empty. Only they can take the last symbol again."""
    total: WeightArray

    def __len__(self) -> int:
        return len(self.last)

    @property
    def nbytes(self) -> int:
        return 32 * len(self.total) * len(self.last)


def frame_weights(spec: CtcSpec, arithmetic: Arithmetic) -> WeightArray:
    """(frames, symbols + 1): the probability of each token, with the blank last."""
    frames, width = spec.matrix.shape
    matrix = spec.matrix[:, spec.blank_last]
    if not spec.logits:
        return arithmetic.weights(Numbers(matrix.values.ravel())).reshape(frames, width)
    table, possible = arithmetic.zeros(frames * width).reshape(frames, width), matrix.floats > -np.inf
    counts = possible.sum(axis=1)
    for count in set(counts.tolist()):
        rows, columns = np.nonzero(possible & (counts == count)[:, None])
        cells = rows.reshape(-1, count), columns.reshape(-1, count)
        table[cells] = arithmetic.probabilities(arithmetic.log_softmax(arithmetic.lift(matrix[cells])))
    return table


class CtcStepper(Stepper[Alignments]):
    def __init__(self, spec: CtcSpec, arithmetic: Arithmetic, semiring: Semiring = REAL) -> None:
        super().__init__(arithmetic, len(spec.alphabet))
        self._semiring = semiring
        self._spec, self._frames = spec, len(spec.matrix)
        self.batch = max(1, min(1024, _BLOCK // (self._frames + 1)))

    @cached_property
    def _table(self) -> WeightArray:
        return frame_weights(self._spec, self.arithmetic)

    def _zeros(self, rows: int, columns: int) -> WeightArray:
        return self.arithmetic.zeros(rows * columns).reshape(rows, columns)

    def _plus(self, first: WeightArray, second: WeightArray) -> WeightArray:
        """The semiring's sum of two tables."""
        if not self._semiring.idempotent:
            return first + second
        pairs = self._zeros(size := len(first.reshape(-1)), 2)
        pairs[:, 0], pairs[:, 1] = first.reshape(-1), second.reshape(-1)
        sums = self._semiring.sum_runs(self.arithmetic, pairs.reshape(-1), 2 * np.arange(size))
        return sums.reshape(len(first), -1)

    def _scan(self, factors: WeightArray, terms: WeightArray) -> WeightArray:
        """Overwrite `terms` with x, where x[t] = x[t - 1] * factors[t] + terms[t] (Blelloch, 1990).

        Pairs of steps are joined, so the work is linear and takes a logarithmic number of array operations.
        """
        if (size := len(terms)) > 1:
            even, odd = slice(0, size - 1, 2), slice(1, size, 2)
            joined = self._plus(terms[even] * factors[odd], terms[odd])
            terms[odd] = self._scan(factors[even] * factors[odd], joined)
        if size > 2:
            terms[2::2] = self._plus(terms[1 : size - 1 : 2] * factors[2::2], terms[2::2])
        return terms

    def _products(self, factors: WeightArray) -> WeightArray:
        """1, and then the running products of a vector."""
        one = self.arithmetic.weights(Numbers.of([1]))
        terms = self.arithmetic.concatenate([one, self.arithmetic.zeros(len(factors))])
        factors = self.arithmetic.concatenate([one, factors])
        return self._scan(factors.reshape(-1, 1), terms.reshape(-1, 1)).reshape(-1)

    @cached_property
    def _entries(self) -> WeightArray:
        """(symbols, frames): each probability, times the total mass of the frames after it."""
        frames, symbols = np.arange(self._frames), np.arange(self.end)[:, None]
        if self._spec.logits and not self._semiring.idempotent:
            return self._table[frames, symbols]
        sums = self._semiring.sum_runs(self.arithmetic, self._table.reshape(-1), frames * (self.end + 1))
        return self._table[frames, symbols] * self._products(sums[:0:-1])[::-1]

    def start(self) -> Alignments:
        masses = self._products(self._table[:, self.end]).reshape(-1, 1)
        return Alignments(np.full(1, -1), masses, masses)

    def extend(self, state: Alignments, rows: Indices, symbols: Indices) -> Alignments:
        repeats = np.flatnonzero(state.last[rows] == symbols)
        ready = state.total[:-1, rows]
        ready[:, repeats] = state.in_blank[:-1, rows[repeats]]
        own, blank = self._table[:, symbols], self._table[:, self.end :]
        in_symbol = self._zeros(self._frames + 1, len(rows))
        in_blank = self._zeros(self._frames + 1, len(rows))
        in_symbol[1:] = self._scan(own, ready * own)
        in_blank[1:] = self._scan(blank, in_symbol[:-1] * blank)
        return Alignments(symbols, in_blank, self._plus(in_blank, in_symbol))

    def weight(self, state: Alignments, rows: Indices) -> WeightArray:
        return state.total[-1, rows]

    def children(self, state: Alignments, floor: float = -np.inf) -> Children:
        masses, frames = self.arithmetic.zeros(len(state) * self.end), np.arange(self._frames)
        size = max(1, _BLOCK // (self._frames + 1))
        for first in range(0, len(masses) if self._frames else 0, size):
            cells = np.arange(first, min(first + size, len(masses)))
            rows, symbols = np.divmod(cells, self.end)
            repeats = np.flatnonzero(state.last[rows] == symbols)
            ready = state.total[frames, rows[:, None]]
            ready[repeats] = state.in_blank[frames, rows[repeats, None]]
            terms = (ready * self._entries[symbols]).reshape(-1)
            masses[cells] = self._semiring.sum_runs(
                self.arithmetic, terms, np.arange(len(cells)) * self._frames
            )
        return Children.of_table(masses.reshape(len(state), self.end), self.arithmetic)
