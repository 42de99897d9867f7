"""The tree of a network: no string weighs more than the probability of its prefix.

Prefixes are run in interval arithmetic. Its radii grow with every step, so a prefix whose probabilities
have become vague is run again in balls. Deep in the tree, a proof that most of a prefix's mass never
ends lowers its bound, which lets the search finish on a network that leaks.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa.alphabet import Indices
from rnnwa.arithmetic.intervals import Interval, Intervals
from rnnwa.arithmetic.numbers import Floats
from rnnwa.budget import Budget
from rnnwa.models.network import Network, NetworkState
from rnnwa.search.logs import SLACK, above
from rnnwa.search.precise import PreciseRuns
from rnnwa.search.tree import Candidates, Children, Prefixes, Scope, Tree, last_symbols, root_prefixes

_VAGUE = 1e-3
"""The radius of a logarithm beyond which a prefix is run again."""

_LEAK_DEPTH = 16
_LEAK_TRIES = 4


@dataclass(frozen=True)
class _Batch:
    state: NetworkState
    lower: Floats
    """(batch, symbols + 1): bounds on the prefix followed by each symbol, or ending."""
    upper: Floats


class NetworkTree(Tree[_Batch]):
    ignores_max_len = True

    def __init__(self, network: Network, scope: Scope, top: int, budget: Budget) -> None:
        self._network, self._scope, self._budget = network, scope, budget
        self._language = network.language(Intervals())
        self._precise = PreciseRuns(network, budget)
        self._leak_tries: Counter[int] = Counter()
        self.block = min(max(self._language.batch, 32), 1024, max(1, (1 << 21) // (network.end + 1)))
        self.beam = min(max(32, top), self.block)

    def root(self) -> _Batch:
        state = self._language.run(self._language.start(), np.array(self._scope.prefix, np.int64))
        return self._sharpened(state, root_prefixes(self._scope))

    def step(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        return self._sharpened(self._language.step(state.state, rows, last_symbols(prefixes)), prefixes)

    def _sharpened(self, state: NetworkState, prefixes: Prefixes) -> _Batch:
        onward = state.weight[:, None] + state.log_next
        lower, upper = onward.ends()
        sharp = onward.radius <= _VAGUE * np.maximum(1, np.abs(onward.middle) * 1e-9)
        vague = np.flatnonzero(~(sharp & np.isfinite(onward.radius)).all(axis=1))
        if len(vague):
            for row, precise in zip(vague.tolist(), self._precise.states(prefixes[vague]), strict=True):
                lower[row], upper[row] = _overwrite(state, row, precise)
        return _Batch(state, lower, np.minimum(upper, 0))

    def weigh(self, state: _Batch) -> Candidates:
        return Candidates(np.arange(len(state.upper)), state.lower[:, -1], state.upper[:, -1])

    def branch(self, state: _Batch, prefixes: Prefixes, floor: float) -> Children:
        bounds = state.upper[:, :-1]
        length = prefixes.shape[1]
        if length >= _LEAK_DEPTH and length.bit_count() == 1 and not self._network.smooth and bounds.size:
            bounds = self._less_leaks(bounds, state, prefixes, floor)
        rows, symbols = np.indices(bounds.shape)
        return Children(rows.ravel(), symbols.ravel(), bounds.ravel())

    def _less_leaks(self, bounds: Floats, state: _Batch, prefixes: Prefixes, floor: float) -> Floats:
        from rnnwa.mass.networks.leaks import ending_bound

        bounds, heaviest, length = bounds.copy(), bounds.max(axis=1), prefixes.shape[1]
        for row in np.argsort(-heaviest)[:_LEAK_TRIES].tolist():
            # Mass that stays together, on a run that is unlikely to stop, is the sign of a leak.
            stays = heaviest[row] > max(floor, state.state.weight.middle[row] - 0.01)
            if stays and self._leak_tries[length] < _LEAK_TRIES:
                self._leak_tries[length] += 1
                ending = ending_bound(self._network, tuple(prefixes[row].tolist()), self._budget.portion(2))
                share = above(max(float(ending.ln()), -1e300), SLACK)
                bounds[row] = np.minimum(bounds[row], above(state.state.weight.ends()[1][row] + share))
        return bounds

    def bytes_held(self, state: _Batch) -> int:
        parts = [part for memory in state.state.memories for part in memory]
        return 16 * (sum(part.middle.size for part in parts) + 2 * state.upper.size)


def _overwrite(state: NetworkState, row: int, precise: NetworkState) -> tuple[Floats, Floats]:
    """Put a prefix that was run in balls into its row, and give the bounds on its ways to go on."""
    for memory, balls in zip(state.memories, precise.memories, strict=True):
        for part, values in zip(memory, balls, strict=True):
            part[row] = _interval(values[0])
    weight = _interval([precise.weight[0].log()])
    state.weight[[row]], state.log_next[row] = weight, _interval(precise.log_next[0])
    lower, upper = (weight + state.log_next[row]).ends()
    # A logarithm too large for a double is still known to be far below 0.
    far = np.array([bool(value < -1e300) for value in precise.log_next[0] + precise.weight[0].log()])
    return np.where(far, -np.inf, lower), np.where(far, -1e300, upper)


def _interval(values: Any) -> Interval:
    from flint import arb

    balls = [arb(value) for value in values]
    middle = np.array([float(ball.mid()) for ball in balls])
    radius = above(np.array([float(ball.rad()) for ball in balls]) + np.abs(middle) * 2.0**-51)
    return Interval(middle, radius + [0 if ball.is_zero() else 2.0**-500 for ball in balls])
