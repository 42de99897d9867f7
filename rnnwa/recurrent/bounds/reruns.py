"""Running a network's prefixes again, more finely, when their intervals have become too wide.

More limbs are tried first, a batch at a time. What they cannot hold, such as an exploding state or a long
tape, is run in balls or rationals.
"""

from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import Prefixes
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.numeric.intervals import Interval, Intervals
from rnnwa.numeric.long_intervals import MOST_LIMBS, LongInterval, LongIntervals
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import above
from rnnwa.recurrent.bounds.precise import PreciseRuns, log_of
from rnnwa.recurrent.model import Network, NetworkState, NetworkStepper

_VAGUE = 1e-3
"""The radius of a logarithm beyond which a prefix is run again."""
_LIMBS = (2, 3, 5, 8, MOST_LIMBS)
_LONGEST = 128
"""Longer prefixes go straight to balls, which remember their states and need not start from the root."""


def _logs(state: NetworkState) -> Interval:
    lower, upper = state.weight.lower, state.weight.upper
    return Interval.rounded((lower + upper) / 2, (upper - lower) / 2, 2)


def vague_rows(state: NetworkState, most: float = _VAGUE) -> Indices:
    onward = _logs(state)[:, None] + state.log_next
    sharp = (onward.radius <= most * np.maximum(1, np.abs(onward.middle) * 1e-6)) & np.isfinite(onward.radius)
    return np.flatnonzero(~sharp.all(axis=1))


class Reruns:
    def __init__(self, network: Network, budget: Budget) -> None:
        self.network, self.budget = network, budget
        self._languages: dict[int, NetworkStepper] = {}
        self._limbs = list(_LIMBS)
        """The numbers of limbs that have not yet proved too few."""
        self._precise = PreciseRuns(network, budget)

    @property
    def limbs_help(self) -> bool:
        return bool(self._limbs)

    def stepper(self, limbs: int) -> NetworkStepper:
        if limbs not in self._languages:
            self._languages[limbs] = self.network.stepper(Intervals() if limbs == 1 else LongIntervals(limbs))
        return self._languages[limbs]

    def sharpen(
        self, state: NetworkState, rows: Indices, prefixes: Prefixes, limbs: int
    ) -> tuple[Floats, Floats]:
        """Overwrite some rows of a state of so many limbs, and bound every row's ways to go on or end."""
        self._limbs = [count for count in self._limbs if count > limbs]
        while len(rows) and self._limbs and prefixes.shape[1] <= _LONGEST:
            finer, places = self._run(self.stepper(self._limbs[0]), prefixes)
            _overwrite(state, rows, finer, places)
            left = np.isin(places, vague_rows(finer, _VAGUE / 100))
            rows, prefixes = rows[left], prefixes[left]
            del self._limbs[: bool(len(rows))]
        far = np.zeros(state.log_next.shape, bool)
        for row, precise in zip(
            rows.tolist(), self._precise.states(prefixes) if len(rows) else [], strict=True
        ):
            logs = log_of(precise.weight[0])
            memories = tuple(tuple(map(_interval, memory)) for memory in precise.memories)
            rounded = NetworkState(
                memories, _interval(precise.log_next), Intervals().exp(_interval(np.array([logs])))
            )
            _overwrite(state, np.array([row]), rounded, np.zeros(1, np.int64))
            # A logarithm that is too large for a double is still known to be far below 0.
            far[row] = [bool(value + logs < -1e300) for value in precise.log_next[0]]
        lower, upper = (_logs(state)[:, None] + state.log_next).ends()
        return np.where(far, -np.inf, lower), np.where(far, -1e300, upper)

    def _run(self, language: NetworkStepper, prefixes: Prefixes) -> tuple[NetworkState, Indices]:
        """The states of some prefixes, and the row of each. Common beginnings are run once."""
        state, rows = language.start(), np.zeros(len(prefixes), np.int64)
        for symbols in prefixes.T.astype(np.int64):
            self.budget.check()
            steps, rows = np.unique(rows * language.end + symbols, return_inverse=True)
            state = language.extend(state, *np.divmod(steps, language.end))
        return state, rows


def _overwrite(state: NetworkState, rows: Indices, finer: NetworkState, places: Indices) -> None:
    for memory, finer_memory in zip(state.memories, finer.memories, strict=True):
        for part, source in zip(memory, finer_memory, strict=True):
            if isinstance(part, LongInterval):
                part[rows] = (
                    source[places]
                    if isinstance(source, LongInterval)
                    else LongInterval.of(source[places], len(part.limbs))
                )
            else:
                part[rows] = source[places].short() if isinstance(source, LongInterval) else source[places]
    state.weight[rows], state.log_next[rows] = finer.weight[places], finer.log_next[places]


def _interval(values: Any) -> Interval:
    from flint import arb

    balls = [arb(value) for value in values.flat]
    middle = np.array([float(ball.mid()) for ball in balls])
    radius = above(np.array([float(ball.rad()) for ball in balls]) + np.abs(middle) * 2.0**-51)
    radius += [0 if ball.is_zero() else 2.0**-500 for ball in balls]
    return Interval(middle.reshape(values.shape), radius.reshape(values.shape))
