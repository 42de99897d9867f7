"""Solvers of x = Mx + b in doubles, for the steps of iterative refinement. No proof rests on them.

Sparse LU factors suit chains, grids and other graphs with narrow cuts. Krylov iteration (van der Vorst, 1992)
with a Gauss-Seidel sweep suits the well connected ones. A singular matrix may be a `RuntimeError`.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, bicgstab, lgmres, splu

from rnnwa.budget import Budget
from rnnwa.check.paths import PathGraph
from rnnwa.indices import Indices, run_starts
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Floats
from rnnwa.spec.records import EPSILON

Solve = Callable[[Floats], Floats]
TOLERANCE = 1e-13
"""About the least relative residual that iteration reaches."""

_DIRECT_SIZE, _ITERATIONS = 500, 80
_HUB_EDGES = 100
_SILENT_LEVELS, _SCALING_SWEEPS = 64, 30
_CHEAP_WORK = 3e8
_BEARABLE_WORK = 5e10
_LAST_RESORT_WORK = 3e11
"""LU factors of such work come before iteration, after a short one, and after a longer one."""


class WholeSolver:
    """A solver for a whole trimmed graph, in which x is 0 at the last node.

    It tries iteration first, since that needs the least setting up. Its sweep passes values down every chain
    of edges that read nothing, so that an iteration goes a whole symbol further.
    """

    def __init__(self, graph: PathGraph, weights: Floats, budget: Budget) -> None:
        self._graph, self._budget = graph, budget
        (sources, labels, targets, _), shape = graph.edges, (graph.size, graph.size)
        self._matrix = sparse.csr_array((weights, (sources, targets)), shape)
        silent = sparse.csr_array(((labels == EPSILON) * 1.0, (sources, targets)), shape)
        levels, deeper = np.zeros(graph.size, np.int64), np.ones(graph.size, bool)
        while levels.max() < _SILENT_LEVELS and (deeper := silent @ deeper > 0).any():
            levels += deeper
        self._order = np.argsort(levels, kind="stable")
        ordered, ends = self._matrix[self._order][:, self._order], run_starts(levels[self._order])
        self._levels = [(slice(*rows), ordered[slice(*rows)]) for rows in pairwise([*ends, graph.size])]
        # The light nodes count as much as the heavy ones once each is measured in about its own mass.
        self._units = np.zeros(graph.size)
        for _ in range(_SCALING_SWEEPS):
            self._units = self._swept(self._units, (self._order == graph.size - 1) * 1.0)
        self._iterates = bool(self._units.all())

    def solve(self, inflow: Floats, tolerance: float) -> Floats:
        """`inflow` must be 0 at the last node. Iteration stops at the relative residual `tolerance`."""
        values = np.zeros(len(inflow))
        if self._iterates and (found := self._iterate(inflow[self._order], tolerance)) is not None:
            values[self._order] = found
        else:
            self._iterates = False
            inner, solve = self._elimination
            values[inner] = solve(inflow[inner])
            values[0] = inflow[0] + (self._matrix @ values)[0]
        values[-1] = 0
        return values

    def _swept(self, values: Floats, inflow: Floats | None = None) -> Floats:
        values = values.copy()
        for rows, matrix in self._levels:
            values[rows] = matrix @ values if inflow is None else matrix @ values + inflow[rows]
        return values

    def _iterate(self, inflow: Floats, tolerance: float) -> Floats | None:
        units = self._units
        system = LinearOperator(self._matrix.shape, lambda x: x - self._swept(x * units) / units, dtype=float)
        spend = _spending(self._matrix, self._budget)
        found = _iterated(system, self._swept(0 * inflow, inflow) / units, None, spend, tolerance)
        return None if found is None else found * units

    @cached_property
    def _elimination(self) -> tuple[Indices, Solve]:
        """The nodes between the first and the last, and a solver for them."""
        # A large graph's components are numbered after those that they lead to, which suits a sweep.
        components = Graph(
            self._graph.size, self._graph.edges.sources, self._graph.edges.targets
        ).components()
        inner = np.argsort(components[1:-1], kind="stable") + 1
        matrix = sparse.eye_array(len(inner)) - self._matrix[inner][:, inner]
        return inner, _reduced(sparse.csr_array(matrix), self._budget)


def shifted_solver(graph: PathGraph, weights: Floats, shift: float, budget: Budget) -> Solve:
    """A solver of x = Mx + b - shift · x[-1], where the last term is taken from every entry."""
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
    # Neighbours cannot go at once, so of two the one with the higher random rank waits.
    ranks, rivals = np.random.default_rng(0).permutation(size), cheap[sources] & cheap[targets]
    cheap[np.where(ranks[sources] > ranks[targets], sources, targets)[rivals]] = False
    if cheap.sum() < 10 or not rounds:
        return _SparseSolver(matrix, budget).solve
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


class _SparseSolver:
    def __init__(self, matrix: Any, budget: Budget) -> None:
        self._matrix, self._spend = matrix, _spending(matrix, budget)
        self._work = _band_work(matrix)
        self._factors = _factorised(matrix) if self._work <= _CHEAP_WORK else None
        self._easy = True

    def solve(self, inflow: Floats) -> Floats:
        values: Floats
        if self._factors is None and self._easy:
            if (found := _iterated(self._matrix, inflow, self._sweep, self._spend, TOLERANCE)) is not None:
                return found
            self._easy = False
        if self._factors is None and self._work > _BEARABLE_WORK:
            only_way = self._work > _LAST_RESORT_WORK
            options = {"rtol": 1e-8, "maxiter": 40 if only_way else 8, "callback": self._spend}
            values, failed = lgmres(self._matrix, inflow, M=self._sweep, **options)
            if only_way or not failed:
                return values
        self._factors = self._factors or _factorised(self._matrix)
        solution: Floats = self._factors.solve(inflow)
        return solution

    @cached_property
    def _sweep(self) -> Any:
        """One Gauss-Seidel sweep."""
        lower = sparse.tril(self._matrix, format="csc")
        factors = splu(lower, "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)
        return LinearOperator(lower.shape, factors.solve, dtype=float)


def _factorised(matrix: Any) -> Any:
    """LU factors. Minimum degree gives a grid the least fill, but is slow to find if a node is a hub."""
    matrix = matrix.tocsc()
    if max(np.diff(matrix.indptr).max(), np.bincount(matrix.indices).max()) > _HUB_EDGES:
        return splu(matrix)
    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.01, options={"SymmetricMode": True})


def _iterated(
    system: Any, inflow: Floats, sweep: Any, spend: Callable[[Any], None], tolerance: float
) -> Floats | None:
    """The solution by BiCGSTAB, or None if that does not find it soon."""
    if not (size := np.abs(inflow).max()):
        return inflow
    # The method breaks down on a sparse first residual, so it starts from a small dense guess.
    inflow, guess = inflow / size, np.random.default_rng(0).random(len(inflow)) / len(inflow) ** 0.5
    values: Floats = bicgstab(
        system, inflow, guess, rtol=tolerance, maxiter=_ITERATIONS, M=sweep, callback=spend
    )[0]
    solved = np.abs(system @ values - inflow).max() <= 1e3 * tolerance + 1e-14 * np.abs(values).max()
    return values * size if solved else None


def _spending(matrix: Any, budget: Budget) -> Callable[[Any], None]:
    return lambda _: budget.spend(20 * matrix.nnz)


def _band_work(matrix: Any) -> float:
    """At most about the operations that LU factors take."""
    sources, targets = _edges(matrix)
    pattern = sparse.csr_matrix((np.ones(len(sources)), (sources, targets)), matrix.shape)
    position = np.argsort(reverse_cuthill_mckee(pattern))
    ends = position[sources], position[targets]
    widths = np.zeros(matrix.shape[0], np.int64)
    np.maximum.at(widths, np.maximum(*ends), np.abs(ends[0] - ends[1]))
    return float(np.square(widths, dtype=float).sum())
