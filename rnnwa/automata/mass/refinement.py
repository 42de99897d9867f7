"""Iterative refinement (Wilkinson, 1963) of x = Mx + b on a large block.

It solves in doubles, finds the residual at full precision, and repeats. No proof rests on the doubles.

Two changes of variable keep the doubles accurate. Each node is measured in a unit near its own mass, so
weights of any range fit. And x[-1] is taken from every equation, which moves the eigenvalue of I - M that
slow stopping brings near 0. The Sherman-Morrison formula undoes that at full precision: if c solves the
shifted equations for b = 1 and a solves them for b, then x = a + c · a[-1] / (1 - c[-1]).
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from flint import arb, ctx
from scipy import sparse

from rnnwa.automata.mass.block_methods import PRODUCT_WORK, Block, UnsolvedError, is_clear
from rnnwa.automata.mass.linear_systems import shifted_solver
from rnnwa.automata.mass.solver import log_times
from rnnwa.budget import Budget
from rnnwa.check.paths import PathGraph
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.numbers import Floats, Objects, object_array

_SCALING_ROUNDS = 40
_MODERATE_LOG = 300
_REFINEMENTS = 40


class Refinement(Block):
    """Its methods raise `UnsolvedError` when the doubles make no progress."""

    def __init__(self, graph: PathGraph, weights: Objects, inflow: Objects, signed: bool, budget: Budget):
        """`inflow` is a typical b, which sets the units."""
        self._graph, self._weights, self._budget, self._signed = graph, weights, budget, signed
        sources, targets = graph.edges.sources, graph.edges.targets
        # A loop near 1 would cancel in doubles, so each equation is first divided by 1 minus its loop.
        loops = sources == targets
        gaps = np.full(graph.size, arb(1), object)
        np.subtract.at(gaps, sources[loops], weights[loops])
        if not all(map(is_clear, gaps[sources[loops]])):
            raise UnsolvedError
        self._least_gap = min(gaps[sources[loops]], key=arb.mid, default=arb(1))
        log_gaps = np.zeros(graph.size)
        log_gaps[sources[loops]] = _logs(gaps[sources[loops]])
        logs = np.where(loops, -np.inf, graph.logs - log_gaps[sources])
        units = _log_units(graph, logs, _logs(inflow) - log_gaps)
        self._units = _exps(units)
        self._row_units = _exps(units + log_gaps) if loops.any() else self._units
        signs = np.sign(each(arb.sgn, weights).astype(float)) if signed else 1
        with _doubles():
            scaled = signs * np.exp(logs + units[targets] - units[sources])
            if not np.isfinite(scaled).all():
                raise UnsolvedError
            self._solve = shifted_solver(graph, scaled, 0.0 if signed else 1.0, budget)
        self._mode: tuple[Objects, arb] | None = None

    def slow_mode(self) -> tuple[Objects, arb]:
        """c and 1 - c[-1]. If c > 0, then Mc < c or Mc > c as the second is positive or negative."""
        if self._mode is None:
            mode, residual, error = np.full(self._graph.size, arb(0), object), self._row_units, arb(1)
            while True:
                mode = mode + self._correction(*self._rounded(residual))
                gap = (1 - mode[-1] / self._units[-1]).mid()
                residual = self._residual(mode, self._row_units * gap)
                previous, error = error, self._rounded(residual)[1]
                if error < abs(gap) * 1e-9:
                    break
                if error < arb(2) ** (24 - ctx.prec):
                    gap = arb(0)  # as far as this precision can tell
                    break
                if not error < previous / 16:
                    raise UnsolvedError
            self._mode = each(arb.mid, mode), gap
        return self._mode

    def solve(self, inflow: Objects, bits: int) -> Objects:
        values = np.full(self._graph.size, arb(0), object)
        mode, gap = (values, arb(1)) if self._signed else self.slow_mode()
        if not (gap > 0 and (mode >= 0).all()):  # only then does Mc < c show that the sum converges
            raise UnsolvedError
        allowed = max(gap * self._least_gap * arb(2) ** -bits, arb(2) ** (24 - ctx.prec))
        residual, error = self._rounded(inflow)
        for _ in range(_REFINEMENTS + bits // 8):
            step = self._correction(residual, error)
            values = each(arb.mid, values + step + mode * (step[-1] / self._units[-1] / gap))
            sizes = self._units * _normalised(values / self._units)[1] if self._signed else np.abs(values)
            # Residuals that are small enough are dropped, as they would drown those of far lighter nodes.
            left = self._residual(values, inflow)
            unmet = np.abs(left) > sizes * allowed
            if not unmet.any():
                return values
            previous, (residual, error) = error, self._rounded(np.where(unmet, left, arb(0)))
            if not error < previous / 16:
                break
        raise UnsolvedError

    def _residual(self, values: Objects, inflow: Objects) -> Objects:
        self._budget.spend(2 * PRODUCT_WORK * len(self._weights))
        residual: Objects = self._graph.times(self._weights, values) + inflow - values
        return residual

    def _rounded(self, residual: Objects) -> tuple[Floats, arb]:
        return _normalised(residual / self._row_units)

    def _correction(self, residual: Floats, factor: arb) -> Objects:
        with _doubles():
            step = self._solve(residual)
        if not np.isfinite(step).all():
            raise UnsolvedError
        correction: Objects = self._units * step.astype(object) * factor
        return correction


@contextmanager
def _doubles() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except RuntimeError:  # SciPy's word for a singular matrix
        raise UnsolvedError from None


def _normalised(values: Objects) -> tuple[Floats, arb]:
    """Doubles of which the largest is ±1, and the factor that makes them the values."""
    doubles = values.astype(float)
    if 1e-200 < (top := np.abs(doubles).max()) < 1e200:
        return doubles / top, arb(top)
    largest = max(abs(value.mid()) for value in values)
    return (values / largest).astype(float) if largest > 0 else doubles, largest


def _logs(values: Objects) -> Floats:
    logs, nonzero = np.full(len(values), -np.inf), values != arb(0)
    logs[nonzero] = [float(abs(arb(value)).mid().log()) for value in values[nonzero]]
    return logs


def _exps(logs: Floats) -> Objects:
    if np.abs(logs).max() < 700:
        return each(arb, np.exp(logs).astype(object))
    return object_array([arb(log).exp().mid() for log in logs.tolist()])


def _log_units(graph: PathGraph, logs: Floats, inflow: Floats) -> Floats:
    """The logarithms of the masses, roughly and up to a common term: some rounds of x <- |M|x + |b|."""
    units = np.full(graph.size, inflow.max() if inflow.max() > -np.inf else 0.0)
    moderate = np.abs(logs[logs > -np.inf]).max(initial=0) < _MODERATE_LOG
    rows = np.exp(logs.clip(None, _MODERATE_LOG)), graph.edges.targets, graph.offsets
    matrix = sparse.csr_array(rows, (graph.size, graph.size))
    for _ in range(_SCALING_ROUNDS):
        if moderate and np.ptp(units) < _MODERATE_LOG:  # plain doubles are quicker, and stay in range
            image = np.log(matrix @ np.exp(units - units[0])) + units[0]
        else:
            image = log_times(graph, logs, units)
        previous, units = units, np.logaddexp(image, inflow)
        if np.ptp(units - previous) < 0.5:
            break
    return units
