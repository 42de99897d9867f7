"""The search bound of a network: no string weighs more than the probability of its prefix.

Deep in the search, a proof that most of a prefix's mass never ends lowers its bound. That lets the search
finish on a network that leaks. Each such proof costs a run of the prefix and a limited search for a
certificate, so few are tried.
"""

from collections import Counter
from typing import Any

import numpy as np

from rnnwa.algorithms.search.bounds import Estimate, Ladder, MassState, PrefixMasses, SearchBounds
from rnnwa.budget import SECOND, Budget
from rnnwa.indices import Indices
from rnnwa.model import Children, Stepper
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.rounding import SLACK, above, log_sums_above
from rnnwa.recurrent.model import Network
from rnnwa.recurrent.planned import PlannedStepper

_LEAK_DEPTH = 16
"""Leaks are looked for after prefixes whose length is this, or a greater power of two."""
_LEAK_TRIES = 4
"""The most prefixes of one length after which a leak is looked for."""
_LEAK_WORK = 2 * SECOND


class NetworkBounds(SearchBounds):
    model: Network

    def _ladder_for(self, estimate: Estimate) -> Ladder:
        return Ladder(self.model, first=PlannedStepper(self.model, estimate))

    def _bound(self, masses: PrefixMasses) -> Stepper[Any]:
        if self.model.smooth or self.model.basis == "floating-point":
            return masses
        return _EndingMasses(self.model, masses, self.budget)


class _EndingMasses(Stepper[MassState]):
    """Prefix masses, less the runs that are proved never to end."""

    def __init__(self, network: Network, masses: PrefixMasses, budget: Budget) -> None:
        super().__init__(masses.arithmetic, masses.end)
        self._network, self._masses, self._budget, self.batch = network, masses, budget, masses.batch
        self._tries: Counter[int] = Counter()

    def start(self) -> MassState:
        return self._masses.start()

    def extend(self, state: MassState, rows: Indices, symbols: Indices) -> MassState:
        return self._masses.extend(state, rows, symbols)

    def weight(self, state: MassState, rows: Indices) -> LogBounds:
        return self._masses.weight(state, rows)

    def children(self, state: MassState, floor: float = -np.inf) -> Children:
        children, length = self._masses.children(state, floor), state.prefixes.shape[1]
        if length < _LEAK_DEPTH or length.bit_count() > 1 or self._tries[length] >= _LEAK_TRIES:
            return children
        bounds = children.masses.upper.copy()
        for child in np.argsort(-bounds)[: _LEAK_TRIES - self._tries[length]].tolist():
            row = children.rows[child]
            siblings = children.rows == row
            parts = [children.masses.upper[siblings], self.weight(state, np.array([row])).upper]
            parts += [] if children.rest is None else [children.rest.upper[[row]]]
            mass = log_sums_above(np.concatenate(parts), np.zeros(1, np.int64))[0]
            # Mass that stays together, on a run that is unlikely to stop, is the sign of a leak.
            if bounds[child] > max(floor, mass - 0.01):
                self._tries[length] += 1
                ending = self._ending_share(tuple(state.prefixes[row].tolist()))
                bounds[siblings] = np.minimum(bounds[siblings], above(mass + ending))
        return children._replace(masses=LogBounds.at_most(bounds))

    def _ending_share(self, prefix: tuple[int, ...]) -> float:
        """A bound on the log probability that a run which has read the prefix ever stops."""
        from rnnwa.recurrent.consistency.leaks import ending_bound

        share = ending_bound(self._network, prefix, self._budget.allowing(_LEAK_WORK))
        return float(above(max(float(share.ln()), -1e300), SLACK))
