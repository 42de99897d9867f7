"""The least solution of a grammar's equations x = f(x), between bounds that meet the checker's conditions.

Method: Newton's method on each strongly connected part, from below (Etessami and Yannakakis, 2009). The
polynomials are evaluated in FLINT, and the linear systems of a large part are solved in doubles. A solution
that is a short fraction is recognised and checked exactly, which also settles a critical part.
Cost: about ten passes over the rules. At a critical point each pass gains only one bit.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import isqrt, prod
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat

from rnnwa.budget import Budget
from rnnwa.check import grammars as conditions
from rnnwa.check.claims import Certificate
from rnnwa.check.grammars import Equations, Point, value, write_point
from rnnwa.numeric.balls import Enclosure, as_fraction, is_tight
from rnnwa.numeric.graphs import Graph
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.precision import FIRST_BITS, ball_rungs

_EXACT_BITS = 2**14
"""A longer rational is rounded."""
_SPARE_BITS = 2**12
"""How far past the wanted accuracy the precision is raised, for a part that is nearly critical."""
_SMALL, _MEDIUM, _DENSE = 16, 300, 1000
"""The largest parts that are solved in FLINT at once, in FLINT when doubles fail, and as a dense matrix."""
_SWEEPS = 12
"""The most rounds of plain iteration, x = f(x), that prepare the first step of Newton's method."""
_ONE = fmpq(1)


@dataclass
class Solution:
    """Bounds on the masses of the nonterminals, with the parts of a certificate (see docs/grammars.md).

    A nonterminal that is missing from `lower` or `upper` has no such bound.
    """

    bits: int
    parts: list[list[int]] = field(default_factory=list)
    lower: Point = field(default_factory=dict)
    upper: Point = field(default_factory=dict)
    vector: Point = field(default_factory=dict)
    divergence: dict[str, Any] | None = None

    def enclosure(self, left: int) -> Enclosure:
        """The rational, or a ball at the working precision."""
        if left not in self.upper:
            return arb("nan")
        lower, upper = self.lower[left], self.upper[left]
        return lower if isinstance(lower, fmpq) and lower == upper else arb(lower).union(arb(upper))

    def is_tight(self, lefts: Any, bits: int) -> bool:
        with ctx.workprec(self.bits):
            return all(is_tight(self.enclosure(left), bits) for left in lefts)

    def certificate(self) -> Certificate:
        parts = [
            {
                "nonterminals": part,
                "lower": write_point(self.lower, part),
                "vector": write_point(self.vector, part),
                "upper": write_point(self.upper, part) if part[0] in self.upper else None,
            }
            for part in self.parts
        ]
        return Certificate(
            conditions.METHOD, {"bits": self.bits, "parts": parts, "divergence": self.divergence}
        )


def solutions(equations: Equations, bits: int, budget: Budget) -> Iterator[Solution]:
    """Solutions at ever higher precision, of which the first is usually good to `bits` bits."""
    parts, first = strong_parts(equations), max(bits + 32, FIRST_BITS)
    for rung in ball_rungs(first=first, most=2 * first + _SPARE_BITS):
        bits = rung.bits
        solution = Solution(2 * bits + 64)
        with ctx.workprec(solution.bits), np.errstate(all="ignore"):
            for part in parts:
                in_flint = len(part) <= (_SMALL if bits == first else _MEDIUM)
                if not _Part(equations, part, bits, in_flint, budget).solve(solution):
                    break
        yield solution
        if solution.divergence:
            return


def strong_parts(equations: Equations) -> list[list[int]]:
    """The strongly connected parts, each after those that it uses. Within one, the equations' order stays."""
    places = {left: place for place, left in enumerate(equations)}
    arcs = [(places[a], places[b]) for a, terms in equations.items() for b in set().union(*terms)]
    sources, targets = np.array(arcs, np.int64).reshape(-1, 2).T
    lefts = list(equations)
    return [[lefts[at] for at in part] for part in Graph(len(lefts), sources, targets).ordered_components()]


@dataclass
class _Estimate:
    """Where Newton's method has ended. With K = J scaled by the point, (I - K) `reach` is all ones."""

    point: Point
    reach: list[Any]
    residual: Any
    """At least the largest relative difference between the point and its image."""
    error: Any
    """The relative size of the next step."""


class _Part:
    """The equations of one strongly connected part. The nonterminals of earlier parts are its inputs."""

    def __init__(
        self, equations: Equations, part: list[int], bits: int, in_flint: bool, budget: Budget
    ) -> None:
        self.equations, self.part, self.bits = equations, part, bits
        self.in_flint, self.budget = in_flint, budget
        self.places = {left: place for place, left in enumerate(part)}
        products = [product for left in part for product in equations[left]]
        self.inputs = set().union(*products).difference(part)
        self.degree = max(sum(map(self.places.__contains__, product)) for product in products)
        self.work = 2000 * len(products)
        self.noise = arb((1, 32 - ctx.prec))
        """More than the relative error of a polynomial's value."""
        self.divergence: dict[str, Any] | None = None

    def solve(self, solution: Solution) -> bool:
        """Add the part's bounds to the solution. False means that it has no lower bound, or diverges."""
        self.budget.spend(self.work)
        low = {item: solution.lower[item] for item in self.inputs}
        bounded = all(item in solution.upper for item in self.inputs)
        high = {item: solution.upper[item] for item in self.inputs} if bounded else None
        lower, vector, upper = self._direct(low, high) if self.degree == 0 else self._recursive(low, high)
        if lower is None or vector is None:
            solution.divergence = self.divergence
            return False
        solution.parts.append(self.part)
        solution.vector |= vector
        for left in self.part:
            solution.lower[left] = lower[left]
            if upper is not None:
                solution.upper[left] = upper[left]
        return True

    def _direct(self, low: Point, high: Point | None) -> tuple[Point, Point, Point | None]:
        """The lower bound, vector and upper bound of one nonterminal whose rules do not use it."""
        [left] = self.part

        def rounded(point: Point, side: int) -> Point:
            total = value(self.equations[left], point)
            if _is_short(total):
                return {left: total}
            ball = arb(total) * (1 + side * self.noise)
            return {left: ball.lower() if side < 0 else ball.upper()}

        return rounded(low, -1), {left: _ONE}, None if high is None else rounded(high, 1)

    def _recursive(self, low: Point, high: Point | None) -> tuple[Point | None, Point | None, Point | None]:
        """The same for a recursive part. Exact solutions are tried first, and then Newton's method."""
        ones, exact = dict.fromkeys(self.part, _ONE), low == high
        if self.degree == 1:
            zero = low | dict.fromkeys(self.part, fmpq(0))
            for growth in self._eigenvectors(low | ones):
                if conditions.is_enlarged(self.equations, zero, growth):
                    self._diverges(0, [], growth)
                    return None, None, None
            if exact and (solved := self._linear_solution(zero)):
                return solved, solved, solved
        if exact and (vector := self._proof_of_solution(low | ones)):
            return ones, vector, ones
        if (estimate := self._newton(low, None)) is None:
            return None, None, None
        guess = self._fractions(estimate) if exact else None
        if guess and (vector := self._proof_of_solution(guess)):
            return guess, vector, guess
        lower, vector = self._moved(estimate, -1), self._scaled(estimate.point, estimate.reach)
        rising = conditions.is_rising(self.equations, self.part, lower)
        if not (rising and conditions.is_not_enlarged(self.equations, lower, vector)):
            return None, None, None
        if high is None:
            return lower, vector, None
        above = estimate if exact else self._newton(high, estimate.point)
        for upper in (above and self._moved(above, 1), guess, high | ones):
            if upper and conditions.is_upper_bound(self.equations, self.part, upper):
                return lower, vector, upper
        return lower, vector, None

    # Exact solutions

    def _proof_of_solution(self, point: Point) -> Point | None:
        """If the point is the least solution, a vector that shows it."""
        if not all(value(self.equations[left], point) == point[left] for left in self.part):
            return None
        own = {left: point[left] for left in self.part}
        if conditions.is_not_enlarged(self.equations, point, own):
            return own
        _, _, reach = self._linearised(point)
        if reach and all(entry > 0 for entry in reach):
            vector = self._scaled(point, reach)
            if conditions.is_not_enlarged(self.equations, point, vector):
                return vector
        elif reach and _largest(reach) < 2**30:  # the Jacobian is far from critical, and too large
            return None
        vectors = self._eigenvectors(point)
        return next((v for v in vectors if conditions.is_not_enlarged(self.equations, point, v)), None)

    def _exact_matrix(self, point: Point) -> Any:
        """I - J in rationals at a positive point, or None if that is irrational or too large."""
        if len(self.part) > _MEDIUM:
            return None
        matrix = np.identity(len(self.part), object)
        for row, left in enumerate(self.part):
            for product, weight in self.equations[left].items():
                for item in filter(self.places.__contains__, product):
                    entry = prod(map(point.__getitem__, product), start=weight) / point[item]
                    if not isinstance(entry, fmpq):
                        return None
                    matrix[row, self.places[item]] -= entry
        return matrix

    def _eigenvectors(self, point: Point) -> Iterator[Point]:
        """Candidates for the Jacobian J's leading eigenvector.

        The first is all ones. The second has v[0] = 1 and Jv = v in all other rows, so its row 0 shows
        whether the eigenvalue is above 1.
        """
        yield dict.fromkeys(self.part, _ONE)
        matrix = self._exact_matrix(point) if len(self.part) > 1 else None
        if matrix is not None and (rest := _solve_exactly(matrix[1:, 1:], list(-matrix[1:, 0]))):
            yield dict(zip(self.part, [_ONE, *rest], strict=True))

    def _linear_solution(self, zero: Point) -> Point | None:
        constants = [value(self.equations[left], zero) for left in self.part]
        if not all(isinstance(constant, fmpq) for constant in constants):
            return None
        matrix = self._exact_matrix(zero | dict.fromkeys(self.part, _ONE))
        solved = None if matrix is None else _solve_exactly(matrix, constants)
        return dict(zip(self.part, solved, strict=True)) if solved and all(map(_is_short, solved)) else None

    def _fractions(self, estimate: _Estimate) -> Point | None:
        """Short fractions within the estimate's error, if every entry has one."""
        point, error = dict(estimate.point), (8 * estimate.error + arb((1, -self.bits))).mid()
        for left in self.part:
            if not arb((1, -_EXACT_BITS)) < point[left] < arb((1, _EXACT_BITS)):
                return None
            near = as_fraction(point[left])
            gap = near * as_fraction(error)
            short = near.limit_denominator(isqrt(int(1 / (16 * gap))) + 1)
            if not short or abs(short - near) > gap:
                return None
            point[left] = fmpq(short.numerator, short.denominator)
        return point

    # Newton's method

    def _newton(self, inputs: Point, start: Point | None) -> _Estimate | None:
        """Newton's method from `start`, which is below the solution, or from 0 if that is None.

        Only a run from 0 can record a proof of divergence.
        """
        point = inputs | {left: start[left] if start else fmpq(0) for left in self.part}
        sweeps, estimate = 0, None
        steps: list[tuple[Point, Point]] = []
        accuracy = self.noise if self.in_flint else arb((1, -44))
        steepest = arb((1, 3 * self.bits // 2 if self.in_flint else 36))
        sweeping = start is None
        for _ in range(2 * self.bits + 200):
            if sweeping:
                conditions.sweep(self.equations, self.part, point)
                sweeps += 1
            residuals, step, reach = self._linearised(point)
            may_sweep = start is None and not steps and sweeps < _SWEEPS
            if not (reach and all(0 < entry < steepest for entry in reach)):
                growth = self._scaled(point, [max(-entry, arb(0)) for entry in reach] or [0] * len(self.part))
                if conditions.is_enlarged(self.equations, point, growth):
                    if start is None:
                        self._diverges(sweeps, steps, growth)
                    return None
                if sweeping := may_sweep:
                    continue
                break
            residual, error = _largest(residuals), _largest(step)
            estimate = _Estimate(dict(point), reach, residual, error)
            if sweeping := may_sweep and residual > 1000:  # so poor a point would scale the Jacobian badly
                continue
            if error < arb((1, -self.bits)):
                break
            # Each step stops a little short, so that the checker can replay it in spite of rounding.
            short = error * max(min(error, arb((1, -20))) / max(reach), accuracy) + self.noise
            factors = [
                1 + max((move - short * far).mid(), arb(0)) for move, far in zip(step, reach, strict=True)
            ]
            steps.append((self._scaled(point, reach), self._scaled(point, factors)))
            point |= steps[-1][1]
        return estimate

    def _linearised(self, point: Point) -> tuple[list[Any], list[Any], list[Any]]:
        """The relative residuals r, and the solutions of (I - K) x = r and = 1, or two empty lists."""
        self.budget.spend(self.work)
        residuals, entries, size = [], [], len(self.part)
        for row, left in enumerate(self.part):
            total, inverse = arb(-1), 1 / arb(point[left])
            for product, weight in self.equations[left].items():
                share = prod(map(point.__getitem__, product), start=inverse * weight)
                total += share
                entries += [(row, self.places[item], share) for item in product if item in self.places]
            residuals.append(total)
        if self.in_flint:
            matrix = arb_mat(size, size, 1)
            for row, column, share in entries:
                matrix[row, column] -= share
            with suppress(ZeroDivisionError):
                sides = arb_mat([[residual.mid(), 1] for residual in residuals])
                solved = matrix.solve(sides, algorithm="approx").mid().entries()
                return residuals, solved[::2], solved[1::2]
            return residuals, [], []
        scale = _largest(residuals) + self.noise
        sides = np.array([[float(residual / scale), 1.0] for residual in residuals])
        solved = _solve_in_doubles(np.array(entries, float).clip(max=1e100), sides)
        if not np.isfinite(solved).all():
            return residuals, [], []
        steps, reach = solved.T.tolist()
        return residuals, [(scale * step).mid() for step in steps], list(map(arb, reach))

    def _scaled(self, point: Point, factors: list[Any]) -> Point:
        return {left: arb(point[left] * by).mid() for left, by in zip(self.part, factors, strict=True)}

    def _moved(self, estimate: _Estimate, side: int) -> Point:
        """A point so far below or above the estimate that every polynomial leads back towards it."""
        shift = 2 * side * (estimate.residual + self.noise)
        return estimate.point | self._scaled(estimate.point, [1 + shift * far for far in estimate.reach])

    def _diverges(self, sweeps: int, steps: list[tuple[Point, Point]], growth: Point) -> None:
        self.divergence = {
            "nonterminals": self.part,
            "sweeps": sweeps,
            "steps": [[write_point(point, self.part) for point in step] for step in steps],
            "growth": write_point(growth, self.part),
        }


def _largest(balls: list[Any]) -> Any:
    return max(ball.abs_upper() for ball in balls)


def _is_short(number: Any) -> bool:
    return isinstance(number, fmpq) and number.height_bits() <= _EXACT_BITS


def _solve_exactly(matrix: Any, side: list[Any]) -> list[Any] | None:
    """The solution of a system of rationals, if it has just one and that is positive."""
    with suppress(ZeroDivisionError):
        solved: list[Any] = fmpq_mat(matrix.tolist()).solve(fmpq_mat(len(side), 1, side)).entries()
        if all(entry > 0 for entry in solved):
            return solved
    return None


def _solve_in_doubles(entries: Floats, sides: Floats) -> Floats:
    """Solve (I - K) x = sides, given the row, column and value of each entry of K. Failure gives NaN.

    A large K that plainly enlarges some vector is not solved: minus that vector stands for the solution.
    """
    size, places, shares = len(sides), tuple(entries[:, :2].T.astype(np.int64)), entries[:, 2]
    with suppress(np.linalg.LinAlgError, RuntimeError):
        if size <= _DENSE:
            dense = np.identity(size)
            np.subtract.at(dense, places, shares)
            return np.asarray(np.linalg.solve(dense, sides), float)
        from scipy.sparse import csc_matrix, identity
        from scipy.sparse.linalg import gmres, splu

        jacobian, vector = csc_matrix((shares, places), (size, size)), np.ones(size)
        for _ in range(100):
            vector = (image := vector + jacobian @ vector) / image.max()
        vector[jacobian @ vector <= vector] = 0
        if vector.any() and (jacobian @ vector > vector * (1 + 1e-9))[vector > 0].all():
            return -np.stack([vector, vector], axis=1)
        matrix = identity(size, format="csc") - jacobian
        solved = np.zeros(sides.shape)
        for column in (0, 1, 0):  # the step is refined once
            left = sides[:, column] - matrix @ solved[:, column]
            more, failed = gmres(matrix, left, rtol=1e-8, restart=60, maxiter=5)
            if failed:
                return np.asarray(splu(matrix).solve(sides), float)
            solved[:, column] += more
        return solved
    return np.full(sides.shape, np.nan)
