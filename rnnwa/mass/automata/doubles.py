"""Linear systems in doubles, each by the method that suits its graph. Nothing here is relied on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, bicgstab, lgmres, splu

from rnnwa.arithmetic.numbers import Floats
from rnnwa.budget import Budget
from rnnwa.mass.automata.blocks import UnsolvedError
from rnnwa.proofs.automata.paths import PathGraph

Solve = Callable[[Floats], Floats]
_DIRECT_WORK = 1e10
_ACCURACY = 1e-13


def log_times(graph: PathGraph, logs: Floats, vector: Floats) -> Floats:
    """log(Mx), from the logarithms of the edges' weights and of x. Every node must have an edge."""
    terms = logs + vector[graph.edges.targets]
    top = np.fmax(np.maximum.reduceat(terms, graph.offsets[:-1]), -1e300)
    with np.errstate(divide="ignore"):
        sums = np.log(np.add.reduceat(np.exp(terms - top[graph.edges.sources]), graph.offsets[:-1]))
    result: Floats = top + sums
    return result


def linear_solver(graph: PathGraph, weights: Floats, shift: float, budget: Budget) -> Solve:
    """A solver of x = Mx + b - shift · x[-1], where the last term is taken from every entry."""
    size = graph.size
    if not np.isfinite(weights).all():
        raise UnsolvedError
    moves = sparse.csr_array((weights, (graph.edges.sources, graph.edges.targets)), (size, size))
    matrix = sparse.eye_array(size, format="csr") - moves
    column = sparse.csr_array(
        (np.full(size, shift), (np.arange(size), np.full(size, size - 1))), (size, size)
    )
    try:
        if _band_work(graph) <= min(_DIRECT_WORK, 1e6 * size):
            return splu((matrix + column).tocsc()).solve  # type: ignore[no-any-return]
        sweep = splu(sparse.tril(matrix, format="csc"), "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)
    except RuntimeError:  # singular
        raise UnsolvedError from None
    return _krylov(matrix + column, LinearOperator((size, size), sweep.solve, dtype=float), budget)


def _band_work(graph: PathGraph) -> float:
    """About what LU factors cost: little on chains and grids, and too much on a large random graph."""
    sources, targets = graph.edges.sources, graph.edges.targets
    pattern = sparse.csr_matrix((np.ones(len(sources)), (sources, targets)), (graph.size, graph.size))
    position = np.argsort(reverse_cuthill_mckee(pattern))
    ends = position[sources], position[targets]
    widths = np.zeros(graph.size, np.int64)
    np.maximum.at(widths, np.maximum(*ends), np.abs(ends[0] - ends[1]))
    return float(np.square(widths, dtype=float).sum())


def _krylov(matrix: Any, sweep: Any, budget: Budget) -> Solve:
    """Iteration with Gauss-Seidel sweeps, which is quick just where LU factors are not."""

    def solve(inflow: Floats) -> Floats:
        options = {"rtol": _ACCURACY, "M": sweep, "callback": lambda _: budget.check()}
        values: Floats = bicgstab(matrix, inflow, maxiter=300, **options)[0]
        if not np.abs(matrix @ values - inflow).max() <= 1e-5 * np.abs(inflow).max():
            values = lgmres(matrix, inflow, maxiter=30, **options | {"rtol": 1e-8})[0]
        return values

    return solve
