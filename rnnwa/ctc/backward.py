"""Bounds on the best completion of a CTC alignment, from one pass backward over the frames.

Let h[t, d] bound the best completion that begins with the symbol d, after a blank at frame t - 1, and let
u[t, c] bound the best of all completions after frame t has emitted c. Then

    h[t, d] = p[t, d] u[t, d] + p[t, blank] h[t + 1, d]
    u[t - 1, c] = p[t, c] u[t, c] + the largest h[t, d], where d = c needs a blank at frame t first

and stopping counts as one more d. Different frames may choose different completions, so u is loose by a
factor that multiplies along the utterance. A cap removes that: if some prefix has the mass a in a blank at
frame t - 1, no completion from there weighs more than B / a, where B is the weight of the best string.
Cost: linear in the size of the matrix.
"""

import math
from dataclasses import dataclass

import numpy as np

from rnnwa.budget import Budget
from rnnwa.ctc.forward import Frames
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import UNIT

LEAST_LOG = -200.0
"""Lighter entries are raised to this, which keeps every number finite and every upper bound true."""
_DEEPEST_CAP = -30.0
"""The log of the most that one frame's cap lowers a bound by."""


@dataclass(frozen=True, eq=False)
class Completions:
    """Tables of (symbols + 1, frames + 1). The last row is the blank, which fills a frame put in front.

    Each frame is divided by a factor, such that u is 1 after a blank.
    """

    logs: Floats
    """log p"""
    bounds: Floats
    """log u"""
    shifts: Floats
    """For each frame, the log of the product of the factors up to it."""
    error: float
    """A bound on the rounding error in the logarithm of any product along the frames."""
    best: float = math.inf
    """The log weight that was taken for B in the caps. If B is larger, the bounds grow in proportion."""

    @property
    def root(self) -> float:
        """The log of the bound on all strings, before rounding."""
        return float(self.shifts[-1])


def completions(
    frames: Frames, budget: Budget, reached: Floats | None = None, best: float = math.inf
) -> Completions:
    """For the caps, `reached` has the log mass of some one prefix after each number of frames."""
    count, width = len(frames.logs) + 1, frames.logs.shape[1]
    logs = np.full((count, width), LEAST_LOG)
    logs[0, -1] = 0
    np.maximum(frames.logs, LEAST_LOG, out=logs[1:])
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
    logs -= factors[:, None]
    shifts = factors.cumsum()
    error = frames.error + 8 * UNIT * count * (np.abs(shifts).max() - 2 * LEAST_LOG)
    return Completions(logs.T.copy(), np.log(table, out=table).T.copy(), shifts, error, best)
