"""The forward algorithm on one string in Python's own floats, for forward vectors with few entries.

Result: that of the sparse stepper in doubles and the real semiring, with an exponent for each entry.
Cost: about a microsecond for each arc that is taken, where a step on arrays costs 40 before its first arc.
"""

import heapq
from math import frexp, ldexp

import numpy as np

from rnnwa.automata.failures import ArcIndex
from rnnwa.automata.table import Entries
from rnnwa.indices import Indices
from rnnwa.numeric.wide import ZERO_EXPONENT, Wide
from rnnwa.spec.records import EPSILON, FAILURE

MOST_ARCS = 64
"""A step that takes more arcs is quicker on arrays."""

Vector = dict[int, tuple[float, float]]
"""The mantissa and the exponent of the weight at each state."""


class ScalarSteps:
    def __init__(self, index: ArcIndex, epsilon_levels: Indices | None) -> None:
        """If there are epsilon arcs, each leads to a state of a higher level."""
        self._arcs_of = index.scalar_lookup()
        self._columns = index.targets.data, index.weights.mantissa.data, index.weights.exponent.data
        self._levels = None if epsilon_levels is None else epsilon_levels.data
        self._arcs_left = 0

    def run(self, entries: Entries, symbols: Indices) -> tuple[Entries, int]:
        """One row's entries after the symbols before the first costly step, and the number of those."""
        weights = zip(entries.weights.mantissa.tolist(), entries.weights.exponent.tolist(), strict=True)
        vector, done = dict(zip(entries.states.tolist(), weights, strict=True)), 0
        for symbol in symbols.data:
            if (after := self._step(vector, symbol)) is None:
                break
            vector, done = after, done + 1
        states = sorted(vector)
        mantissas, exponents = (np.array([vector[state][part] for state in states], float) for part in (0, 1))
        rows = np.zeros(len(states), np.int64)
        return Entries(rows, np.array(states, np.int64), Wide(mantissas, exponents)), done

    def _step(self, vector: Vector, symbol: int) -> Vector | None:
        after: Vector = {}
        self._arcs_left = MOST_ARCS
        for state, weight in vector.items():
            while not self._follow(state, weight, symbol, after):
                backed_off: Vector = {}
                if not self._follow(state, weight, FAILURE, backed_off):
                    break
                ((state, weight),) = backed_off.items()
        if self._levels is not None:
            self._close(after, self._levels)
        return after if self._arcs_left >= 0 else None

    def _close(self, vector: Vector, levels: memoryview) -> None:
        """States are taken in topological order, so each passes its weight on once, when it has all of it."""
        queue = sorted((levels[state], state) for state in vector)
        while queue:
            state, known = heapq.heappop(queue)[1], len(vector)
            self._follow(state, vector[state], EPSILON, vector)
            for target in list(vector)[known:]:
                heapq.heappush(queue, (levels[target], target))

    def _follow(self, state: int, weight: tuple[float, float], label: int, into: Vector) -> bool:
        """Add a weight along a state's arcs of one label. This is False if it has none, or too many."""
        arcs, (targets, mantissas, exponents) = self._arcs_of(state, label), self._columns
        self._arcs_left -= len(arcs)
        if self._arcs_left < 0:
            return False
        for arc in arcs:
            mantissa, exponent = weight[0] * mantissas[arc], weight[1] + exponents[arc]
            if earlier := into.get(target := targets[arc]):
                top = max(exponent, earlier[1])
                mantissa = _shifted(mantissa, exponent - top) + _shifted(earlier[0], earlier[1] - top)
                exponent = top
            mantissa, bits = frexp(mantissa)
            into[target] = mantissa, exponent + bits if mantissa else ZERO_EXPONENT
        return bool(arcs)


def _shifted(mantissa: float, bits: float) -> float:
    return ldexp(mantissa, int(max(-2200, bits)))
