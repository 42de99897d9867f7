"""Semirings: how the weights of a string's paths combine (Mohri, 2002).

In both semirings here a path weighs the product of its arcs, and 0 and 1 are the usual numbers. They differ
in their sum. An `Arithmetic` says how the numbers are held, so any semiring goes with any arithmetic.
"""

import operator
from abc import ABC, abstractmethod
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import ArcMatrix, Arithmetic, WeightArray
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers, is_ball, object_array
from rnnwa.numeric.rounding import log_plus_above, log_sums_above
from rnnwa.numeric.wide import Wide


class Semiring(ABC):
    idempotent: bool
    """Whether x + x = x, so that paths compete instead of adding up."""

    @abstractmethod
    def sum_runs(self, arithmetic: Arithmetic, weights: WeightArray, starts: Indices) -> WeightArray:
        """The sum of each run of a vector, from one of the increasing `starts` up to the next."""

    @abstractmethod
    def star(self, arithmetic: Arithmetic, matrix: ArcMatrix) -> WeightArray:
        """I + M + M² + ..., row by row, for a strongly connected M. Raises `InputError` if that diverges."""

    @abstractmethod
    def log_sums_above(self, logs: Floats, starts: Indices) -> Floats:
        """An upper bound on the same sums, with all weights given as logarithms."""

    @abstractmethod
    def log_plus_above(self, first: Floats, second: Floats) -> Floats:
        """An upper bound on the sum of two arrays of logarithms."""


class _Real(Semiring):
    """A string weighs the sum of its paths."""

    idempotent = False

    def sum_runs(self, arithmetic: Arithmetic, weights: WeightArray, starts: Indices) -> WeightArray:
        return arithmetic.sum_runs(weights, starts)

    def star(self, arithmetic: Arithmetic, matrix: ArcMatrix) -> WeightArray:
        return arithmetic.star(matrix)

    def log_sums_above(self, logs: Floats, starts: Indices) -> Floats:
        return log_sums_above(logs, starts)

    def log_plus_above(self, first: Floats, second: Floats) -> Floats:
        return log_plus_above(first, second)


class _Viterbi(Semiring):
    """A string weighs its best path. No weight may be negative."""

    idempotent = True

    def sum_runs(self, arithmetic: Arithmetic, weights: WeightArray, starts: Indices) -> WeightArray:
        if isinstance(weights, Wide):
            return weights.reduce_runs(np.maximum, starts)
        if isinstance(weights, LogBounds):
            return LogBounds(
                np.maximum.reduceat(weights.lower, starts), np.maximum.reduceat(weights.upper, starts)
            )
        return object_array([reduce(_larger, run) for run in np.split(weights, starts[1:]) if len(run)])

    def star(self, arithmetic: Arithmetic, matrix: ArcMatrix) -> WeightArray:
        return arithmetic.weights(viterbi_star(matrix, Budget()), matrix.scale)

    def log_sums_above(self, logs: Floats, starts: Indices) -> Floats:
        return np.maximum.reduceat(logs, starts) if len(logs) else logs

    def log_plus_above(self, first: Floats, second: Floats) -> Floats:
        return np.maximum(first, second)


REAL: Semiring = _Real()
VITERBI: Semiring = _Viterbi()


def viterbi_star(matrix: ArcMatrix, budget: Budget) -> Numbers:
    """The best path between each two states, exactly, in at most states² * arcs steps (Bellman, 1958)."""
    times, one = (operator.mul, Fraction(1)) if matrix.scale == "real" else (operator.add, Fraction(0))
    better = operator.lt if matrix.scale == "neglog" else operator.gt
    states, paths = range(matrix.size), []
    leaving: list[list[tuple[int, Fraction]]] = [[] for _ in states]
    for source, target, weight in zip(
        matrix.rows, matrix.columns.tolist(), matrix.numbers.fractions(), strict=True
    ):
        leaving[source].append((target, weight))
    for start in states:
        best, improved = {start: one}, {start}
        for _ in states:
            sources, improved = improved, set()
            for source in sources:
                budget.check()
                for target, weight in leaving[source]:
                    path = times(best[source], weight)
                    if target not in best or better(path, best[target]):
                        best[target] = path
                        improved.add(target)
        if improved:  # a path of as many arcs as there are states goes round a loop
            raise InputError("has a loop of weight above 1, so no path is best")
        paths += [best[target] for target in states]
    return Numbers(object_array(paths))


def _larger(first: Any, second: Any) -> Any:
    """The maximum of two rationals, balls or formal sums of exponentials."""
    if hasattr(first, "monomial"):
        if not (first and second) or first == second:
            return first or second
        # A path's real weight is a coefficient with the power 0, and its cost a power with the coefficient 1.
        one, other = first.monomial, second.monomial
        if one and other and (one[0] == other[0] or one[1] == other[1] > 0):
            return first if one > other else second
        raise OverflowError("formal arithmetic can compare only the weights of single paths")
    return first.max(second) if is_ball(first) else max(first, second)
