"""Bounds on the best completion of a CTC alignment, from one pass backward over the frames.

Let h[t, d] bound the best completion that begins with the symbol d, after a blank at frame t - 1, and let
u[t, c] bound the best of all completions after frame t has emitted c. Then

    h[t, d] = p[t, d] u[t, d] + p[t, blank] h[t + 1, d]
    u[t - 1, c] = p[t, c] u[t, c] + the largest h[t, d], where d = c needs a blank at frame t first

and stopping counts as one more d. Different frames may choose different completions, so u is loose by a
factor that multiplies along the utterance. A cap removes that: if some prefix has the mass a in a blank at
frame t - 1, no completion from there weighs more than B / a, where B is the weight of the best string.
Under a constraint, h and u also depend on its state.
Cost: the size of the matrix, times those states.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rnnwa.budget import Budget
from rnnwa.ctc.constraints import Constraint
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import UNIT
from rnnwa.products.minimal import DEAD

if TYPE_CHECKING:
    from rnnwa.ctc.forward import Frames

LEAST_LOG = -200.0
"""Lighter entries are raised to this, which keeps every number finite and every upper bound true."""
MOST_BONUS = 100.0
"""The largest bonus for a symbol that cannot overflow."""
_LEAST_BOUND = math.exp(2 * LEAST_LOG)
_DEEPEST_CAP = -30.0
"""The log of the most that one frame's cap lowers a bound by."""


@dataclass(frozen=True, eq=False)
class Completions:
    """Tables with a column for each frame, after one in front that holds only a blank.

    Each frame is divided by a factor that keeps the largest u near 1.
    """

    constraint: Constraint
    logs: Floats
    """log p, with a row for each symbol and then the blank."""
    bounds: Floats
    """log u, with such rows for each state of the constraint in turn."""
    shifts: Floats
    """For each frame, the log of the product of the factors up to it."""
    error: float
    """A bound on the rounding error in the logarithm of any product along the frames."""
    best: float = math.inf
    """The log weight that was taken for B in the caps. If B is larger, the bounds grow in proportion."""

    @property
    def unit(self) -> float:
        """The log of the product of all the factors."""
        return float(self.shifts[-1])

    @property
    def after(self) -> Floats:
        """(frames, symbols): log u in the first state, with no factors taken out."""
        return (self.bounds[: len(self.logs) - 1, 1:] + (self.unit - self.shifts[1:])).T

    @property
    def ahead(self) -> Floats:
        """After each number of frames, at least the log weight of any completion."""
        logs: Floats = self.bounds.max(axis=0) + (self.unit - self.shifts) + self.error
        return logs


def _padded_logs(frames: Frames) -> Floats:
    logs = np.full((len(frames.logs) + 1, frames.logs.shape[1]), LEAST_LOG)
    logs[0, -1] = 0
    np.maximum(frames.logs, LEAST_LOG, out=logs[1:])
    return logs


def _tables(
    frames: Frames, constraint: Constraint, logs: Floats, bounds: Floats, factors: Floats, best: float
) -> Completions:
    logs -= factors[:, None]
    shifts = factors.cumsum()
    error = frames.error + 8 * UNIT * len(logs) * (np.abs(shifts).max() - 2 * LEAST_LOG)
    return Completions(constraint, logs.T.copy(), np.log(bounds, out=bounds).T.copy(), shifts, error, best)


def completions(
    frames: Frames, budget: Budget, reached: Floats | None = None, best: float = math.inf
) -> Completions:
    """For the caps, `reached` has the log mass of some one prefix after each number of frames."""
    logs = _padded_logs(frames)
    count, width = logs.shape
    caps = np.full(count, np.inf)
    if reached is not None:
        caps[2:] = best - reached[:-2] - logs[1:-1, -1]
    table, factors = np.exp(logs), np.zeros(count)
    blanks, table[:, -1] = table[:, -1].tolist(), 0
    after, starting, scale = np.ones(width), np.zeros(width), 0.0
    starting[-1] = 1
    for frame, cap in zip(range(count - 1, -1, -1), caps[::-1].tolist(), strict=True):
        if frame % 256 == 255:
            budget.spend(256 * (8000 + 5 * width))
        staying, paused = table[frame] * after, starting * blanks[frame]
        table[frame] = after
        starting = staying + paused
        first = starting.argmax()
        top = starting.item(first)
        if (excess := cap - scale - math.log(top)) < 0:
            top *= math.exp(max(excess, _DEEPEST_CAP))
            np.minimum(starting, top, out=starting)
        starting[first] = 0
        other = max(starting.item(starting.argmax()), paused.item(first))
        starting[first] = top
        after = staying + top
        after[first] = max(staying.item(first) + min(other, top), top)
        after /= top
        starting /= top
        factors[frame] = factor = math.log(top)
        scale += factor
    return _tables(frames, Constraint.none(width - 1), logs, table, factors, best)


def best_of_others(starting: Floats, paused: Floats) -> Floats:
    """For each entry, the largest h in its row, where its own counts only after a blank, as in `paused`."""
    first, others = (np.arange(len(starting)), starting.argmax(axis=1)), starting.copy()
    others[first] = paused[first]
    seconds = others.max(axis=1)
    others[:] = starting[first][:, None]
    others[first] = seconds
    return others


def constrained_completions(
    frames: Frames, constraint: Constraint, budget: Budget, bonuses: Floats | float = 0.0
) -> Completions:
    """The same recurrence with no caps, for all states at once. Symbols add bonuses to the log weight."""
    logs, (moves, accepting) = _padded_logs(frames), constraint
    count, width = logs.shape
    cells, gains = moves * width + np.arange(width - 1), (moves != DEAD) * np.exp(bonuses)
    table, factors = np.empty((count, len(moves) * width)), np.zeros(count)
    after, starting = np.zeros((2, len(moves), width))
    after[accepting] = starting[accepting, -1] = 1
    for frame in range(count - 1, -1, -1):
        budget.spend(20 * after.size)
        table[frame] = np.maximum(after, _LEAST_BOUND, out=after).ravel()
        np.maximum(starting[:, -1], _LEAST_BOUND, out=starting[:, -1])  # nothing may underflow
        shares = np.exp(logs[frame])
        staying, paused = after * shares, starting * shares[-1]
        starting = paused.copy()
        starting[:, :-1] += staying.take(cells) * gains
        tops = starting.max(axis=1)
        after = np.maximum(staying + best_of_others(starting, paused), tops[:, None])
        after[:, -1] = np.maximum(tops, shares[-1] * _LEAST_BOUND)
        top = after.max()
        after /= top
        starting /= top
        factors[frame] = math.log(top)
    return _tables(frames, constraint, logs, table, factors, math.inf)
