"""The best transcripts of a CTC matrix, by a prefix search that moves through the frames once.

Result: some strings, and a proved bound on the weight of every other string.
Method: a prefix is a vector x, which holds for each frame the mass of the alignments that enter the prefix's
last symbol there. `backward` gives a vector u such that x·u bounds the weight of every string that begins
with the prefix. Prefixes are expanded in order of the frame at which x is heaviest, and two rules drop them.

1. Bound. A prefix is dropped if x·u is below the *floor*, the least weight that the search still looks for.
2. Dominance. Take another prefix y with the same last symbol, some λ < 1, and r = (x - λy)⁺·u. A completion
   weighs at most r more after x than λ times its weight after y. So after x it weighs at most r / (1 - λ),
   or else less than after y. The prefix x is dropped if r / (1 - λ) is below the floor. For the best K
   strings, y is the least of K other prefixes at each frame.

Vectors are kept only for a *window* of frames. What lies outside the window is added to the bound on the
other strings. docs/ctc.md has the proof in full.
Cost: linear in the frames, if the prefixes that survive at any one time are few.
"""

import math
from typing import NamedTuple

import numpy as np

from rnnwa.alphabet import String
from rnnwa.budget import STEP, Budget
from rnnwa.ctc.backward import Completions
from rnnwa.indices import Indices, Mask, starts_run
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import UNIT, above
from rnnwa.products.minimal import DEAD

WIDEST = 300.0
"""The log of the greatest ratio between a bound and the floor, at which underflow is still negligible."""
_LAMBDA = 0.2
"""λ is chosen at this share of the way from x·u / y·u to 1. Any choice is sound."""
_REACH = 50.0
"""A new window reaches as far as blanks alone take to lower a log mass by this much."""


class TooManyPrefixesError(Exception):
    """The prefixes that survive need more memory than the sweep was allowed."""


class SweepResult(NamedTuple):
    strings: list[String]
    """The best strings found, with any that come within the margin of them."""
    unseen: float
    """A bound on the log weight of every other string. It may be infinite."""
    reached: Floats
    """For each number of frames, a lower bound on the log mass of some one prefix."""
    error: float
    """A bound on the rounding error in the logarithm of a mass."""


class _Pool(NamedTuple):
    """The prefixes that are still to be expanded, and expanded ones that may still dominate them."""

    masses: Floats
    """(prefixes, window): x times u at each frame."""
    scores: Floats
    """The bound x·u, which is the sum of a row of `masses`."""
    times: Indices
    """The frame at which each row of `masses` is heaviest."""
    last: Indices
    """The row of the table of bounds, which tells the last symbol and the state of the constraint."""
    parents: Indices
    """The number that each prefix's parent got when it was expanded."""
    waiting: Mask
    """Whether each prefix is still to be expanded."""

    def take(self, rows: Indices) -> "_Pool":
        masses, scores, times, last, parents, waiting = self
        return _Pool(masses[rows], scores[rows], times[rows], last[rows], parents[rows], waiting[rows])


class Sweep:
    """One search. Its masses are in units of e^`_scale`, and its window begins at the frame `_first`."""

    def __init__(self, table: Completions, top: int, margin: float, room: int, budget: Budget) -> None:
        """Prepare a search for the `top` best strings, which holds at most `room` masses at once.

        Dominance drops a string only if another is heavier by the share `margin`, which must exceed all
        rounding errors.
        """
        self._table, self._top, self._margin, self._room, self._budget = table, top, margin, room, budget
        width, self._frames = table.logs.shape
        self._blank = width - 1
        self._entries = np.exp(table.bounds.reshape(-1, width, self._frames) + table.logs).reshape(
            -1, self._frames
        )
        """The probability of each token at each frame, times the bound u after it."""
        moves = table.constraint.moves
        self._moves = np.where(moves == DEAD, self._blank, moves * width + np.arange(width - 1))
        """The row that each symbol leads to from each state. No prefix enters that of the blank."""
        self._start, self._entries[self._blank] = self._entries[self._blank, :1].copy(), 0
        self._pauses = np.exp(table.logs[-1])
        """The probability of the blank at each frame."""
        self._sizes = np.append(0, np.maximum(table.logs.max(axis=0), -table.logs.min(axis=0)).cumsum())
        """Running sums of each frame's largest absolute logarithm, which limit the rounding errors."""
        losses = np.maximum(-table.logs[-1], 0).cumsum()
        self._reach = np.minimum(losses.searchsorted(losses + _REACH) + 2, self._frames)
        """For each frame, where a window that is opened there first ends."""
        self._negligible = margin / self._frames / 2000
        """The share of the floor that one step may lose at each end of the window."""
        self._reached = np.full(self._frames, -np.inf)
        self._first, self._scale, self._error = 0, 0.0, table.error
        self._parents: list[int] = []
        self._symbols: list[int] = []
        """The parent and the last symbol of each expanded prefix, by its number."""
        self._ended: list[tuple[float, int]] = []
        """The log weight and the number of each whole string that reached the floor."""

    def run(self, floor: float, spread: float = WIDEST) -> SweepResult:
        """Find the best strings whose log weight is at least `floor`.

        The floor rises to stay within `spread` of the log of the best bound, or of the best string so far.
        """
        one = np.ones(1, np.int64)
        pool = _Pool(self._start[None], self._start, 0 * one, self._blank * one, -one, one > 0)
        floor -= self._table.unit
        highest, ended, steps = floor, -math.inf, 0
        while len(pool.scores):
            self._budget.spend(4 * STEP + 30 * pool.masses.size)
            leader = (pool.scores * pool.waiting).argmax()
            if not (pool.waiting[leader] and (best := pool.scores.item(leader))):
                break
            least = max(floor, max(math.log(best) + self._scale, ended) - spread)
            highest, steps = max(highest, least), steps + 1
            if math.log(best) + self._scale < least:
                break
            if best < 1e-50:  # rescale before the masses underflow
                pool = pool._replace(masses=pool.masses / best, scores=pool.scores / best)
                self._scale += math.log(best)
            now, count = pool.times.item(leader), len(self._ended)
            pool = self._step(pool, now, math.exp(least - self._scale))
            ended = max([ended, *(weight for weight, _ in self._ended[count:])])
        return self._result(highest, 2 * steps * self._negligible)

    def _step(self, pool: _Pool, now: int, floor: float) -> _Pool:
        """Expand the prefixes that are heaviest by the frame `now`, and give the pool that survives."""
        due = (pool.waiting & (pool.times <= now)).nonzero()[0]
        (states, last), number = np.divmod(pool.last[due], self._blank + 1), len(self._parents)
        self._parents += pool.parents[due].tolist()
        self._symbols += last.tolist()
        pool.waiting[due] = False
        totals = self._totals(pool.masses[due], pool.last[due], last, now, floor)
        first, (_, width) = self._first, totals.shape
        if first + width == self._frames:
            for row in np.flatnonzero((totals[:, -1] >= floor) & self._table.constraint.accepting[states]):
                self._ended.append((math.log(totals[row, -1]) + self._scale, number + int(row)))

        entries = self._entries[:, first + 1 : first + width]
        if len(self._moves) == 1:
            self._check_room(len(due) * self._blank // 8)
            scores = (totals[:, :-1] @ entries.T).take(self._moves[0], axis=1)
        else:
            self._check_room(len(due) * self._blank * width // 4)
            scores = (entries[self._moves[states]] @ totals[:, :-1, None])[..., 0]
        rows, symbols = (scores >= floor).nonzero()
        targets = self._moves[states[rows], symbols]
        old, size = len(pool.scores), len(pool.scores) + len(rows)
        self._check_room(size * width)
        masses = np.zeros((size, width))
        masses[:old, : pool.masses.shape[1]] = pool.masses
        new = masses[old:]
        new[:, 1:] = totals[rows, :-1]
        if len(repeats := (symbols == last[rows]).nonzero()[0]):  # a blank must come between
            new[repeats, 2:] = new[repeats, 1:-1] * self._pauses[first + 1 : first + width - 1]
            new[repeats, 1] = 0
        new[:, 1:] *= entries[targets]
        pool = _Pool(
            masses,
            np.concatenate([pool.scores, new.sum(axis=1)]),
            np.concatenate([pool.times, new.argmax(axis=1) + first]),
            np.concatenate([pool.last, targets]),
            np.concatenate([pool.parents, rows + number]),
            np.concatenate([pool.waiting, rows >= 0]),
        )
        return self._narrowed(pool.take(self._survivors(pool, floor)), floor)

    def _check_room(self, masses: int) -> None:
        if masses > self._room:
            raise TooManyPrefixesError

    def _totals(self, masses: Floats, rows: Indices, last: Indices, now: int, floor: float) -> Floats:
        """(prefixes, window): the mass of the alignments that spell each prefix, after each frame.

        The window is made longer until what could go on beyond its end is negligible.
        """
        table, first, known = self._table, self._first, masses.shape[1]
        entering = np.log(masses) - table.bounds[rows, first : first + known]
        end = max(first + known, self._reach.item(now))
        while True:
            self._check_room(len(last) * (end - first))
            # A recurrence x[t] = x[t - 1] p[t] + e[t] is a running sum, once divided by the products of p.
            products = table.logs[last, first:end].cumsum(axis=1)
            logs: Floats = np.full(products.shape, -np.inf)
            np.subtract(entering, products[:, :known], out=logs[:, :known])
            logs = np.logaddexp.accumulate(logs, axis=1) + products
            if len(self._parents) > 1:  # the empty prefix has only blanks
                pauses = table.logs[-1, first:end].cumsum()
                logs = np.logaddexp.accumulate(logs - pauses, axis=1) + pauses
            beyond = (logs[:, -1] + table.bounds[rows, end - 1]).max()
            if end == self._frames or beyond < math.log(floor * self._negligible):
                break
            end = min(self._frames, end + 4 + (end - first) // 4)
        size = self._sizes.item(end) - self._sizes.item(first)
        self._error += 8 * UNIT * ((end - first + 4) * (size + 1500) + abs(self._scale))
        reached = self._reached[first:end]
        np.maximum(reached, logs.max(axis=0) + self._scale, out=reached)
        totals: Floats = np.exp(logs, out=logs)
        return totals

    def _survivors(self, pool: _Pool, floor: float) -> Indices:
        """The rows that reach the floor and are not dominated.

        Rows with the same heaviest frame and last symbol form a group, whose best `top` are compared with its
        others. An expanded row is dropped once all waiting rows are heaviest at a later frame.
        """
        keys, top, margin = pool.times * len(self._entries) + pool.last, self._top, self._margin
        order = np.lexsort((-pool.scores, keys))
        alive = pool.scores >= floor
        alive &= pool.times >= pool.times.min(where=alive & pool.waiting, initial=self._frames)
        order = order[alive[order]]
        fresh = starts_run(keys[order])
        places = np.arange(len(order))
        heads = np.maximum.accumulate(places * fresh)
        if not len(later := (places - heads >= top).nonzero()[0]):
            return order
        rows, heads = order[later], heads[later]
        if top == 1:
            dominating = pool.masses[order[heads]]
        else:
            distinct, groups = np.unique(heads, return_inverse=True)
            dominating = pool.masses[order[distinct[:, None] + np.arange(top)]].min(axis=1)[groups]
        shares = pool.scores[rows] / pool.scores[order[heads + (top - 1)]]
        lambdas = np.minimum(shares * (1 - _LAMBDA) + _LAMBDA, 1 - 2 * margin)
        rests = np.maximum(pool.masses[rows] - dominating * lambdas[:, None], 0).sum(axis=1)
        kept = np.ones(len(order), bool)
        kept[later] = rests >= (1 - margin - lambdas) * floor
        return order[kept]

    def _narrowed(self, pool: _Pool, floor: float) -> _Pool:
        """The pool without the first frames of its window, where the waiting prefixes have almost no mass."""
        cut = int((pool.waiting @ pool.masses).cumsum().searchsorted(floor * self._negligible))
        self._first += cut
        return _Pool(pool.masses[:, cut:], *pool[1:])

    def _result(self, floor: float, lost: float) -> SweepResult:
        """The strings that ended, and a bound on those that were dropped by either rule or by the windows.

        `floor` is the highest that was used. The windows took at most the share `lost` of it from any string.
        """
        table, margin, top, error = self._table, self._margin, self._top, self._error
        ended = sorted(self._ended, reverse=True)
        # Rounding moves both masses of a comparison, and the floor and the caps, by `error` each.
        first, last = (
            np.logaddexp(ended[place][0], floor + math.log(lost)) + 4 * error
            if place < len(ended)
            else -np.inf
            for place in (0, top - 1)
        )
        dropped = floor + math.log1p(2 * lost / margin) + 4 * error
        if table.best < math.inf:
            best = table.best - table.unit
            dropped = dropped + max(0, first - best) if dropped < best else math.inf
        unseen = above(max(dropped, last + math.log1p(-margin)) + table.unit, error)
        least = ended[top - 1][0] + math.log1p(-2 * margin) if top <= len(ended) else -math.inf
        strings = [self._string(number) for weight, number in ended if weight >= least]
        return SweepResult(strings, float(unseen), self._reached + table.shifts - error, error)

    def _string(self, number: int) -> String:
        backward = []
        while number:
            backward.append(self._symbols[number])
            number = self._parents[number]
        return tuple(reversed(backward))
