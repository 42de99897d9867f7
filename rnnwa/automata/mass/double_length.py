"""The masses of a large graph with no negative weight, enclosed to about 20 digits without balls.

Method: iterative refinement of x = Mx + e on the whole graph. Each step is solved in doubles, while x, the
weights and the residual are sums of two doubles (Dekker, 1971). The sums of a residual are split so that
their leading parts are exact (Rump, Ogita and Oishi, 2008). The enclosure is that of the checker: if z > 0
and |Mx + e - x| <= t(z - Mz), the masses lie in x ± tz. Here t includes every rounding error.
Cost: a few sparse solves, and some dozens of array operations on the edges for each.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from flint import arb

from rnnwa.automata.mass.block_methods import UnsolvedError
from rnnwa.automata.mass.linear_systems import TOLERANCE, WholeSolver
from rnnwa.automata.mass.solver import log_times
from rnnwa.budget import Budget
from rnnwa.check.paths import PathGraph
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.numbers import Floats, Objects, object_array
from rnnwa.numeric.rounding import SLACK, TINY, UNIT
from rnnwa.numeric.wide import Wide, shifted

_BITS = 192
"""The precision of the balls that give the weights. The checker's first rung can reuse them."""

_GOAL, _USEFUL = 2.0**-68, 2.0**-56
"""The relative error that is aimed at, and the largest that is returned."""
_ROUGH = 1e-6
"""The tolerance of a step towards z, which needs only a digit or two."""
_MODERATE_LOG, _LARGEST_LOG = 300, 1e9
_SCALING_ROUNDS = 40
_SPLITTER = 2.0**27 + 1


class EnclosedMasses(NamedTuple):
    """The mass of each node lies in (high + low ± error * margins) * 2^exponent."""

    high: Floats
    low: Floats
    margins: tuple[Floats, Floats]
    """z, as a sum of two doubles."""
    error: float
    exponents: Floats

    def middles_and_radii(self) -> tuple[Wide, Wide]:
        """Each is rounded to a double."""
        return Wide.of(self.high, self.exponents), Wide.of(self.error * self.margins[0], self.exponents)

    def total(self) -> arb:
        """A ball that holds the mass of the first node."""
        ball = arb(self.high[0]) + arb(self.low[0]) + arb(0, self.error) * self.margins[0][0]
        return ball * arb(2) ** int(self.exponents[0])

    def certificate(self) -> tuple[Objects, Objects]:
        """x and z as balls of radius 0, at the working precision."""
        vectors = [
            each(arb, high.astype(object)) + low.astype(object)
            for high, low in ((self.high, self.low), self.margins)
        ]
        if self.exponents.any():
            units = _powers_of_two(self.exponents)
            vectors = [vector * units for vector in vectors]
        return each(arb.mid, vectors[0]), each(arb.mid, vectors[1])


def enclose(graph: PathGraph, budget: Budget) -> EnclosedMasses | None:
    """The graph must be trimmed. None if the sum diverges, or if doubles cannot solve its equations."""
    if np.abs(graph.logs).max() > _LARGEST_LOG:
        return None
    with suppress(UnsolvedError, RuntimeError), np.errstate(all="ignore"):  # SciPy's singular matrices
        exponents = _exponents(graph)
        equations = _Equations(graph, exponents, budget)
        masses = equations.approximations(np.zeros(graph.size), TOLERANCE)
        x = next(step for step in masses if step.relative_error(step.high) < 2.0**-8)
        margins = equations.approximations(x.high, _ROUGH)
        z = next(step for step in margins if step.relative_error(x.high) < 1 / 16)
        # The residual of z for the inflow x shows that z - Mz is above 0.9 x.
        slack, spread = 0.9 * x.high, (z.high / x.high).max()
        with suppress(UnsolvedError):
            while x.relative_error(slack) * spread > _GOAL:
                x = next(masses)
        if (error := x.relative_error(slack)) * spread <= _USEFUL:
            return EnclosedMasses(x.high, x.low, (z.high, z.low), error, exponents)
    return None


class _Approximation(NamedTuple):
    """high + low, which is 1 at the last node, and a bound on its absolute residual at each other node."""

    high: Floats
    low: Floats
    residuals: Floats

    def relative_error(self, sizes: Floats) -> float:
        """At least the largest residual over its size. It is infinite unless every number is positive."""
        error = float((self.residuals / sizes[:-1]).max()) * (1 + SLACK)
        return error if (self.high > TINY).all() and (sizes > TINY).all() and error >= 0 else np.inf


class _Equations:
    """x = Mx + b, with each node measured in its own power of 2. The last node has the value 1."""

    def __init__(self, graph: PathGraph, exponents: Floats, budget: Budget) -> None:
        self._budget, self._edges, self._starts = budget, graph.edges, graph.offsets[:-2]
        self._counts = np.diff(graph.offsets[:-1])
        shifts = exponents[graph.edges.targets] - exponents[graph.edges.sources]
        self._high, self._low = _weights(graph, shifts)
        if not np.isfinite(self._high).all():
            raise UnsolvedError
        self._halves = _halves(self._high)
        self._solve = WholeSolver(graph, self._high, budget).solve

    def approximations(self, inflow: Floats, tolerance: float) -> Iterator[_Approximation]:
        """Ever better solutions. This raises `UnsolvedError` once they stop getting better."""
        high, low, error, stalls = np.append(0 * inflow[:-1], 1), 0 * inflow, np.inf, 0
        residuals, rounding = self._residuals(high, low, inflow)
        while stalls < 2:
            # Residuals that are down to rounding are dropped, as they would drown those of lighter nodes.
            unmet = np.append(np.where(np.abs(residuals) > rounding, residuals, 0), 0)
            high, carry = _two_sum(high, self._solve(unmet, tolerance))
            high, low = _two_sum(high, low + carry)
            residuals, rounding = self._residuals(high, low, inflow)
            yield (found := _Approximation(high, low, np.abs(residuals) + rounding))
            previous, error = error, found.relative_error(high)
            stalls += not error < previous / 16
        raise UnsolvedError

    def _residuals(self, high: Floats, low: Floats, inflow: Floats) -> tuple[Floats, Floats]:
        """Mx + b - x at all nodes but the last, and a bound on its error if x is not negative."""
        self._budget.spend(50 * len(self._high))
        targets, starts, counts = self._edges.targets, self._starts, self._counts
        values, (top, bottom), (upper, lower) = high[targets], self._halves, _halves(high[targets])
        products = self._high * values
        small = ((top * upper - products) + top * lower + bottom * upper) + bottom * lower  # this is exact
        small += self._high * low[targets] + self._low * values
        # The leading parts are multiples of the last place of a power of 2 above their sum, so that is exact.
        sizes = np.add.reduceat(np.abs(products), starts)
        powers = np.ldexp(2.0, np.frexp(sizes)[1]).repeat(counts)
        leading = (powers + products) - powers
        gaps = np.add.reduceat(leading, starts) - high[:-1]
        parts = (products - leading) + small
        rest = np.add.reduceat(parts, starts) - low[:-1]
        rounding = 1.01 * UNIT * (counts + 4) * (np.add.reduceat(np.abs(parts), starts) + np.abs(low[:-1]))
        rounding += 20 * UNIT**2 * sizes  # for the weights and for `small`
        rounding += 4 * UNIT * (np.abs(gaps) + inflow[:-1]) + TINY * counts * (1 + np.abs(high).max())
        return gaps + rest + inflow[:-1], rounding


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Two parts of at most 26 bits each, whose products are exact."""
    spread = _SPLITTER * values
    top = spread - (spread - values)
    return top, values - top


def _two_sum(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The rounded sum, and its exact error (Knuth)."""
    total = first + second
    part = total - first
    return total, (first - (total - part)) + (second - part)


def _weights(graph: PathGraph, shifts: Floats) -> tuple[Floats, Floats]:
    """Each edge's weight times 2^shift as a sum of two doubles, within 5u² of it or else underflowing."""
    if graph.scale == "real" and graph.numbers.binary:
        return shifted(graph.numbers.floats[graph.edges.places], shifts), 0 * shifts
    kinds = graph.numbers.distinct()[1][graph.edges.places]
    _, firsts, kinds = np.unique(kinds, return_index=True, return_inverse=True)
    logs = graph.logs[firsts]
    bits = np.where(np.abs(logs) > _MODERATE_LOG, np.round(logs / np.log(2)), 0)
    with Balls(_BITS) as balls:
        weights = graph.weights(balls)[firsts]
        far = np.flatnonzero(bits)
        weights[far] *= _powers_of_two(-bits[far])
        high = weights.astype(float)
        low = (weights - high.astype(object)).astype(float)
    return shifted(high[kinds], bits[kinds] + shifts), shifted(low[kinds], bits[kinds] + shifts)


def _powers_of_two(exponents: Floats) -> Objects:
    values, places = np.unique(exponents, return_inverse=True)
    return object_array([arb((1, int(exponent))) for exponent in values.tolist()])[places]


def _exponents(graph: PathGraph) -> Floats:
    """Powers of 2 near the masses if weights are far from 1: some rounds of x <- Mx, in logarithms."""
    logs, last = np.zeros(graph.size), graph.size - 1
    for _ in range(_SCALING_ROUNDS if np.abs(graph.logs).max() > _MODERATE_LOG else 0):
        previous = logs.copy()
        logs[:last] = log_times(graph, graph.logs, logs)
        # The rounds find the masses only up to a common factor, which the final weights settle.
        ending = graph.edges.targets == last
        logs[last] = (logs[graph.edges.sources[ending]] - graph.logs[ending]).min()
        if np.ptp(logs - previous) < 2:
            break
    exponents: Floats = np.round((logs - logs[last]) / np.log(2))
    return exponents
