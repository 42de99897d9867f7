"""Linear systems in doubles, each by the method that suits its graph. Nothing here is relied on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, bicgstab, lgmres, splu

from rnnwa.budget import Budget
from rnnwa.check.automata.paths import PathGraph
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats

Solve = Callable[[Floats], Floats]
_DIRECT_SIZE = 500
_CHEAP_WORK = 3e8
_BEARABLE_WORK = 5e10
_LAST_RESORT_WORK = 3e11
"""LU factors of such work come before iteration, after a short one, and after a longer one."""


def log_times(graph: PathGraph, logs: Floats, vector: Floats) -> Floats:
    """log(Mx), from the logarithms of the edges' weights and of x. Every node must have an edge."""
    terms = logs + vector[graph.edges.targets]
    top = np.fmax(np.maximum.reduceat(terms, graph.offsets[:-1]), -1e300)
    with np.errstate(divide="ignore"):
        sums = np.log(np.add.reduceat(np.exp(terms - top[graph.edges.sources]), graph.offsets[:-1]))
    result: Floats = top + sums
    return result


def linear_solver(graph: PathGraph, weights: Floats, shift: float, budget: Budget) -> Solve:
    """A solver of x = Mx + b - shift · x[-1], where the last term is taken from every entry.

    It may raise `RuntimeError` on a singular matrix.
    """
    size, nodes = graph.size, np.arange(graph.size)
    entries = np.concatenate([-weights, np.ones(size), np.full(size, shift)])
    rows = np.concatenate([graph.edges.sources, nodes, nodes])
    columns = np.concatenate([graph.edges.targets, nodes, np.full(size, size - 1)])
    return _reduced(sparse.csr_array((entries, (rows, columns)), (size, size)), budget)


def _reduced(matrix: Any, budget: Budget, rounds: int = 30) -> Solve:
    """Eliminate nodes of few edges, many at a time. That shortens the chains that slow iteration down."""
    size = matrix.shape[0]
    if size <= _DIRECT_SIZE:
        return splu(matrix.tocsc()).solve  # type: ignore[no-any-return]
    sources, targets = _edges(matrix)
    entering, leaving = np.bincount(targets, minlength=size), np.bincount(sources, minlength=size)
    cheap = entering * leaving <= entering + leaving + 1
    cheap[-1] = False
    # Neighbours cannot go at once, so of two the one with the higher lot waits.
    lots, rivals = np.random.default_rng(0).permutation(size), cheap[sources] & cheap[targets]
    cheap[np.where(lots[sources] > lots[targets], sources, targets)[rivals]] = False
    if cheap.sum() < 10 or not rounds:
        return _Core(matrix, budget).solve
    gone, kept = np.flatnonzero(cheap), np.flatnonzero(~cheap)
    pivots, others, onward = matrix.diagonal()[gone], matrix[kept], matrix[gone][:, kept]
    shares = others[:, gone] @ sparse.diags_array(1 / pivots)
    solve_rest = _reduced(sparse.csr_array(others[:, kept] - shares @ onward), budget, rounds - 1)

    def solve(inflow: Floats) -> Floats:
        values = np.empty(size)
        values[kept] = solve_rest(inflow[kept] - shares @ inflow[gone])
        values[gone] = (inflow[gone] - onward @ values[kept]) / pivots
        return values

    return solve


def _edges(matrix: Any) -> tuple[Indices, Indices]:
    """The rows and columns of the entries outside the diagonal and the last column."""
    rows, columns = matrix.tocoo().coords
    kept = (rows != columns) & (columns != matrix.shape[0] - 1)
    return rows[kept], columns[kept]


class _Core:
    """LU factors suit grids and other graphs with narrow cuts. Iteration suits the well connected ones."""

    def __init__(self, matrix: Any, budget: Budget) -> None:
        self._matrix, self._budget = matrix, budget
        self._work = _band_work(matrix)
        self._factors = splu(matrix.tocsc()) if self._work <= _CHEAP_WORK else None
        self._easy = True

    def solve(self, inflow: Floats) -> Floats:
        values: Floats
        options = {"callback": lambda _: self._budget.check()}
        if self._factors is None and self._easy:
            values = bicgstab(self._matrix, inflow, rtol=1e-13, maxiter=60, M=self._sweep, **options)[0]
            self._easy = np.abs(self._matrix @ values - inflow).max() <= 1e-10 * np.abs(inflow).max()
            if self._easy:
                return values
        if self._factors is None and self._work > _BEARABLE_WORK:
            only_way = self._work > _LAST_RESORT_WORK
            rounds = 40 if only_way else 8
            values, failed = lgmres(self._matrix, inflow, rtol=1e-8, maxiter=rounds, M=self._sweep, **options)
            if only_way or not failed:
                return values
        self._factors = self._factors or splu(self._matrix.tocsc())
        values = self._factors.solve(inflow)
        return values

    @cached_property
    def _sweep(self) -> Any:
        """One Gauss-Seidel sweep."""
        lower = sparse.tril(self._matrix, format="csc")
        factors = splu(lower, "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)
        return LinearOperator(lower.shape, factors.solve, dtype=float)


def _band_work(matrix: Any) -> float:
    """At most about the operations that LU factors take."""
    sources, targets = _edges(matrix)
    pattern = sparse.csr_matrix((np.ones(len(sources)), (sources, targets)), matrix.shape)
    position = np.argsort(reverse_cuthill_mckee(pattern))
    ends = position[sources], position[targets]
    widths = np.zeros(matrix.shape[0], np.int64)
    np.maximum.at(widths, np.maximum(*ends), np.abs(ends[0] - ends[1]))
    return float(np.square(widths, dtype=float).sum())
