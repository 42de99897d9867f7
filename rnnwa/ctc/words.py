"""A search bound for a CTC matrix times a word model, in which both see the same completions.

The recurrence of `backward` runs over the chains of a `Lexicon`. It gives, for each frame and chain, a bound
on the completions that enter the chain at that frame. A failure arc counts as a free choice there, which can
only raise the bound. A prefix's bound is the best among the words that its last letters may still become.
Cost: the frames times the letters of all chains, once. Then each finished word costs one pass over the words.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rnnwa.algorithms.search.bounds import Scope, children_at_most
from rnnwa.budget import Budget
from rnnwa.ctc.backward import LEAST_LOG, best_of_others
from rnnwa.ctc.forward import Frames
from rnnwa.ctc.lexicon import Following, Lexicon
from rnnwa.ctc.stepper import Alignments
from rnnwa.indices import Indices
from rnnwa.model import Children, Stepper
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, SMALL, above

if TYPE_CHECKING:
    from rnnwa.ctc.model import Ctc

MOST_ENTRIES = 2**26
"""The most frames times chains."""
_WINDOW = -40.0
"""The log share of a prefix's best frame below which its frames are bounded together."""


class Entries(NamedTuple):
    """Bounds on the completions that begin at each frame, times e^shifts[frame]."""

    chains: Floats
    """(frames, chains), with no entry above 1."""
    open: Floats
    """(open chains, frames, symbols): those that go on with each symbol in an unknown word."""
    shifts: Floats
    spaces: Floats
    """The log of the bound on those that begin with a space, in any state. It has no shift."""
    error: float


def entries_of(frames: Frames, lexicon: Lexicon, budget: Budget) -> Entries:
    """`letter` and `space` are u for the letters of the chains and for a space in each state of the model.

    `to_letter` and `to_space` are h, for entering those after a blank. `free` and `to_free` are the same for
    any letter of an open chain. Bounds are raised to `SMALL` times their frame's largest, so none underflows.
    """
    count, letters, states = len(frames.logs), lexicon.letters, len(lexicon.finals)
    weights, finals, falls = (
        np.exp(np.maximum(logs, LEAST_LOG)) for logs in (lexicon.logs, lexicon.finals, lexicon.fallback_logs)
    )
    levels = [(rows, lexicon.fallbacks[rows], falls[rows]) for rows in lexicon.levels]
    firsts, lasts, targets = lexicon.edges[:-1], lexicon.edges[1:] - 1, lexicon.targets
    doubled = np.setdiff1d(np.flatnonzero(letters[:-1] == letters[1:]), lasts, assume_unique=True)
    arc_firsts = firsts[lexicon.chains]
    table, shifts, spaces = np.empty((count, len(firsts))), np.zeros(count), np.zeros(count)
    letter, to_letter, staying = np.zeros((3, len(letters)))
    space, to_space, stop, scale = finals.copy(), np.zeros(states), 1.0, 0.0
    letter[lasts] = finals[targets]
    open_targets, symbols = targets[lexicon.first_open :], frames.logs.shape[1] - 1
    free, to_free = finals[open_targets, None].repeat(symbols, axis=1), np.zeros((len(open_targets), symbols))
    open_table = np.empty((len(open_targets), count, symbols))
    for frame in range(count - 1, -1, -1):
        budget.spend(8 * len(letters) + 10 * len(weights))
        top = max(letter.max(), space.max(), free.max(initial=0))
        scale += math.log(top)
        shares = np.exp(np.maximum(frames.logs[frame], LEAST_LOG)) / top
        np.maximum(letter, top * SMALL, out=letter)
        letter *= shares.take(letters, out=staying, mode="clip")
        space = np.maximum(space, top * SMALL) * shares[lexicon.space]
        free = np.maximum(free, top * SMALL) * shares[:-1]
        free[:, lexicon.space] = space[open_targets]
        peak = max(letter.take(firsts, out=table[frame], mode="clip").max(), free.max(initial=0))
        table[frame] /= peak
        open_table[:, frame], free[:, lexicon.space] = free / peak, 0
        shifts[frame], spaces[frame] = scale + math.log(peak), scale + math.log(space.max())

        stop = max(stop, top * SMALL * SMALL) * shares[-1]
        to_letter *= shares[-1]
        repeats, stays = to_letter[doubled + 1] + letter[doubled], letter[lasts]
        to_letter += letter
        letter[:-1] += to_letter[1:]
        letter[doubled] = repeats
        paused = to_space * shares[-1]
        to_space, ending = paused + space, finals * stop
        finished = np.maximum(to_space, ending)[targets]
        letter[lasts] = stays + finished
        if len(free):
            free_paused = to_free * shares[-1]
            to_free = free_paused + free
            others = best_of_others(to_free, free_paused)
            free += np.maximum(others, finished[lexicon.first_open :, None])
            to_letter[firsts[lexicon.first_open :]] = to_free.max(axis=1)
        best = np.zeros(states)
        np.maximum.at(best, lexicon.sources, to_letter[arc_firsts] * weights)
        for rows, fallbacks, factors in levels:
            best[rows] = np.maximum(best[rows], best[fallbacks] * factors)
        space += np.maximum(np.maximum(best, ending), paused)
    size = np.abs(shifts).max(initial=0) + (len(levels) + 2) * (lexicon.least_size - 2 * LEAST_LOG)
    return Entries(table, open_table, shifts, spaces, frames.error + (count + 1) * SLACK * size)


@dataclass(frozen=True, eq=False)
class _History:
    """A prefix that is empty or ends in a space."""

    state: int
    log: float
    """The word model's log weight so far, which is within `error`."""
    error: float
    following: Following
    bounds: Floats
    """For each next word, the log of a bound on the whole strings."""
    space: float
    """The log of a bound on the strings that go on with one more space."""


@dataclass(frozen=True, eq=False)
class _State:
    alignments: Alignments
    rows: list[tuple[_History | None, tuple[int, ...]]]
    """The last history of each prefix, or None if it weighs 0, and the letters since."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        own = (history for history, letters in self.rows if history and not letters)
        return self.alignments.nbytes + sum(4 * history.bounds.nbytes for history in own)


class BestWords(Stepper[_State]):
    def __init__(self, model: "Ctc", lexicon: Lexicon, entries: Entries, scope: Scope) -> None:
        super().__init__(Intervals(), len(model.alphabet))
        self._inner, self._lexicon, self._entries = model.stepper(self.arithmetic), lexicon, entries
        self._prefix = np.array(scope.prefix, np.int64)
        self.batch = min(self._inner.batch, 32)

    def start(self) -> _State:
        alignments, log = self._inner.start(), self._lexicon.start_log
        history = self._history(alignments, 0, self._lexicon.start, log, self._error(log, 0))
        return self.run(_State(alignments, [(history, ())]), self._prefix)

    def extend(self, state: _State, rows: Indices, symbols: Indices) -> _State:
        result = _State(self._inner.extend(state.alignments, rows, symbols), [])
        for place, (row, symbol) in enumerate(zip(rows.tolist(), symbols.tolist(), strict=True)):
            history, letters = state.rows[row]
            if symbol != self._lexicon.space:
                result.rows.append((history, (*letters, symbol)))
            else:
                result.rows.append(
                    (self._history(result.alignments, place, *self._finish(history, letters)), ())
                )
        return result

    def weight(self, state: _State, rows: Indices) -> LogBounds:
        factors, lexicon = LogBounds.zeros(len(rows)), self._lexicon
        for place, row in enumerate(rows.tolist()):
            last, log, error = self._finish(*state.rows[row])
            if (log := log + lexicon.finals[last]) > -np.inf:
                error += self._error(log, lexicon.final_sizes[last])
                factors.lower[place], factors.upper[place] = log - error, log + error
        weights: LogBounds = self._inner.weight(state.alignments, rows) * factors
        return weights

    def children(self, state: _State, floor: float = -np.inf) -> Children:
        table = np.full((len(state), self.end), -np.inf)
        for place, (row, (history, letters)) in enumerate(zip(table, state.rows, strict=True)):
            if history is None:
                continue
            word, symbols, edges = self._lexicon.ranges(letters)
            row[symbols] = np.maximum.reduceat(history.bounds[: edges[-1]], edges[:-1])
            if not letters:
                row[self._lexicon.space] = history.space
            elif word != self._lexicon.unknown:
                row[self._lexicon.space] = history.bounds[word]
            if self._lexicon.unknown >= 0 and history.following.logs[-1] > -np.inf:
                step, size, chain = (column[-1] for column in history.following)
                window, shares, rest, log = self._weighted(
                    state.alignments, place, history.log, history.error
                )
                sums = shares @ self._entries.open[chain - self._lexicon.first_open, window]
                np.maximum(row, np.log(sums + rest) + (log + step + 8 * SLACK * size), out=row)
        return children_at_most(table)

    def _weighted(
        self, alignments: Alignments, row: int, log: float, error: float
    ) -> tuple[slice, Floats, float, float]:
        """A prefix's masses, for the entries: a window, its shares, all other shares, and a log scale.

        The scale includes the word model's `log` and `error`, and the rounding of the product.
        """
        logs = alignments.total.upper[:-1, row] + self._entries.shifts
        if (top := logs.max(initial=-np.inf)) == -np.inf:
            return slice(0), np.zeros(0), 0, -np.inf
        heavy, shares = np.flatnonzero(logs >= top + _WINDOW), np.exp(logs - top)
        first, end = heavy[0], heavy[-1] + 1
        error += self._entries.error + 8 * SLACK * (abs(top) + abs(log) + len(logs) - LEAST_LOG)
        rest = shares[:first].sum() + shares[end:].sum() + SMALL
        return slice(first, end), shares[first:end], rest, top + log + error

    def _error(self, log: float, size: float) -> float:
        """A bound on what rounding adds to a log weight, from terms whose sizes add up to `size`."""
        return 4 * SLACK * (abs(log) + size + self._lexicon.least_size)

    def _finish(self, history: _History | None, letters: tuple[int, ...]) -> tuple[int, float, float]:
        """The word model's state, log weight and error, once the letters have been read as a word."""
        if history is not None and not letters:
            return history.state, history.log, history.error
        if history is None or (word := self._lexicon.ranges(letters)[0]) < 0:
            return 0, -math.inf, 0
        step, size, chain = (column[word] for column in history.following)
        log = history.log + step
        return self._lexicon.targets[chain], log, history.error + self._error(log, size)

    def _history(
        self, alignments: Alignments, row: int, state: int, log: float, error: float
    ) -> _History | None:
        if log == -math.inf:
            return None
        entries, following = self._entries, self._lexicon.following(state)
        window, shares, rest, scale = self._weighted(alignments, row, log, error)
        sums = shares @ entries.chains[window].take(following.chains, axis=1)
        sizes = np.where(following.logs > -np.inf, following.sizes, 0)
        bounds = np.log(sums + rest) + (scale + following.logs + 8 * SLACK * sizes)
        # A second space needs a blank before it. Every alignment of the empty prefix counts as one.
        ready = alignments.in_blank.upper[:-1, row] + entries.spaces
        space = above(
            np.logaddexp.reduce(ready) + log, error + entries.error + len(ready) * self._error(log, 0)
        )
        return _History(state, log, error, following, bounds, float(space))
