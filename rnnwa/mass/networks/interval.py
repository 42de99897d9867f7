"""What can be said of the mass without a certificate: a proved bound from below, and an estimate."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from flint import arb

from rnnwa.arithmetic.balls import Balls
from rnnwa.arithmetic.bounds import round_down
from rnnwa.mass.networks.finding import NOTHING
from rnnwa.mass.networks.runs import Runs
from rnnwa.proofs.networks.core import Core

_ATTEMPTS = 11
_MOST_BALLS = 100_000
"""In one step of the beam, so that a turn stays short."""
_PARTICLES = 500
_SAMPLED_STEPS = 1000


@dataclass
class Interval:
    """Both fields improve for as long as `narrow` is given turns."""

    core: Core
    digits: int
    lower: Decimal = Decimal(0)
    estimate: float | None = None

    def narrow(self) -> Iterator[None]:
        network = self.core.network
        yield from self._add_up(1, 64)
        yield from self._sample()
        widest = max(1, _MOST_BALLS // (network.neurons + network.end))
        for attempt in range(1, _ATTEMPTS):
            width = min(4**attempt, widest)
            yield from self._add_up(width, 64 * 2**attempt)
            if width == widest and network.end > 1:
                return

    def _add_up(self, width: int, length: int) -> Iterator[None]:
        """Add up, in balls, the weights of the strings that a beam passes."""
        balls = Balls(4 * self.digits + 2 * length)
        with balls:
            language = self.core.network.language(balls)
            state, total = language.start(), arb(0)
        for _ in range(length):
            with balls:  # others change the precision between turns
                total += language.stop(state, np.arange(len(state.weight))).sum()
                self.lower = max(self.lower, round_down(total, self.digits))
                weights = state.weight.astype(float)
                if not (weights.sum() > float(1 - total) / 10**4 and total.rad() < 1e-6):
                    return  # there is nothing more to gain, or the balls have grown too wide to show it
                scores = state.log_next[:, :-1].astype(float) + np.log(weights)[:, None]
                best = np.sort(np.argsort(-scores, axis=None)[:width])
                state = language.step(state, *np.divmod(best, scores.shape[1]))
            yield None

    def _sample(self) -> Iterator[None]:
        """Runs draw among the symbols alone, and keep count of how likely they were to have stopped."""
        rng, symbols = np.random.default_rng(0), self.core.network.end
        runs = Runs.after(self.core, NOTHING).take(np.zeros(_PARTICLES if symbols > 1 else 1, int))
        alive = np.ones(len(runs))
        for _ in range(_SAMPLED_STEPS):
            alive *= np.nan_to_num(-np.expm1(runs.log_next[:, -1]), nan=1)
            if alive.mean() < 1e-9:
                break
            runs = runs.step((runs.log_next[:, :-1] + rng.gumbel(size=(len(runs), symbols))).argmax(axis=1))
            yield None
        self.estimate = float(1 - alive.mean())
