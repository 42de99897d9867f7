"""Linear matrix inequalities, by minimising the squared amount by which eigenvalues fall short of a margin.

Result: values of the unknowns that look feasible in floating point, or none. Nothing here is a proof.
Cost: an iteration takes one eigendecomposition for each inequality. A few hundred usually settle the matter.
Source: the S-procedure of Yakubovich (1971), and the L-BFGS method of Nocedal (1980).
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rnnwa.budget import Budget
from rnnwa.check.quadratic import Constraints
from rnnwa.indices import Mask
from rnnwa.numeric.numbers import Floats

Reals = NDArray[np.floating[Any]]

_MEMORY = 8
_ENOUGH = 0.02
"""The share of the margin that counts as success. It is there only to outlast rounding."""


@dataclass(eq=False)
class Unknown:
    """A symmetric matrix whose entries have lower bounds."""

    value: Reals
    lower: Reals
    step_scale: float = 1.0
    """The size of its steps, which should be smaller if it stands in many inequalities."""
    moving: Mask | None = None
    """The entries that may change, if not all."""


class Term(NamedTuple):
    """The matrix `sign * forms' unknown forms`."""

    sign: float
    forms: Reals
    unknown: Unknown


@dataclass(eq=False)
class Inequality:
    """The demand that a sum of terms be positive definite."""

    terms: Sequence[Term]
    lowest: float = -np.inf
    """The least eigenvalue, at the last `measure`."""
    shortfall: Reals = field(default_factory=lambda: np.zeros((0, 0)))
    """R, where R R' is what the sum lacks. Its columns are the directions in which the demand fails."""

    @property
    def work(self) -> float:
        """The counted work of the loss and its gradient."""
        order = self.terms[0].forms.shape[1]
        products = sum(forms.size * sum(forms.shape) for _, forms, _ in self.terms)
        return float(100_000 + 70 * order**2 + order**3 / 8 + products / 24)

    def measure(self, margin: float) -> float:
        """Half the sum of the squared amounts by which eigenvalues are below the margin."""
        total = sum(sign * (forms.T @ unknown.value @ forms) for sign, forms, unknown in self.terms)
        values, vectors = np.linalg.eigh(total)
        lack = margin - values[values < margin]
        self.lowest, self.shortfall = float(values[0]), vectors[:, : len(lack)] * np.sqrt(lack)
        return float(lack @ lack) / 2


class Multipliers:
    """The multipliers of the S-procedure as an unknown. Each constraint gets length 1 in a new basis."""

    def __init__(self, constraints: Constraints, basis: Reals, dtype: type[np.floating[Any]]) -> None:
        forms = (basis @ constraints.forms).T
        lengths = np.linalg.norm(forms, axis=1)
        lengths[lengths == 0] = 1
        self._pairs, self._scales = (
            np.array(constraints.pairs, int).reshape(-1, 2).T,
            np.outer(lengths, lengths),
        )
        lower = np.where(constraints.paired, -np.inf, 0).astype(dtype)
        self.unknown = Unknown(np.zeros_like(lower), lower)
        self.term = Term(-1, (forms / lengths[:, None]).astype(dtype), self.unknown)

    @property
    def matrix(self) -> Floats:
        """The multipliers of the constraints in their own basis."""
        return np.asarray(self.unknown.value / self._scales, float)

    @matrix.setter
    def matrix(self, matrix: Floats) -> None:
        self.unknown.value = (matrix * self._scales).astype(self.unknown.lower.dtype)

    def violations(self, inequality: Inequality) -> Reals:
        """For each ReLU, how much the inequality's failure relies on its being both on and off."""
        sizes = np.linalg.norm(self.term.forms @ inequality.shortfall, axis=1)
        output, excess = self._pairs
        violations: Reals = sizes[output] * sizes[excess] * np.abs(self.unknown.value[output, excess])
        return violations


class Problem:
    """Inequalities, and a scale: the entries of `first`, weighted by `gauge`, keep their sum."""

    def __init__(
        self, inequalities: Sequence[Inequality], first: Unknown, gauge: Reals, margin: float
    ) -> None:
        self.inequalities, self.margin = inequalities, margin
        self._first, self._gauge = first, gauge / np.linalg.norm(gauge)
        self._scale = np.vdot(self._gauge, first.value)
        self._unknowns = list(dict.fromkeys(term.unknown for each in inequalities for term in each.terms))
        self._cuts = np.cumsum([unknown.value.size for unknown in self._unknowns])[:-1]

    def holds(self, inequality: Inequality) -> bool:
        return inequality.lowest > _ENOUGH * self.margin

    @property
    def solved(self) -> bool:
        return all(map(self.holds, self.inequalities))

    def descend(self, budget: Budget) -> Iterator[float]:
        """Projected L-BFGS, which yields the loss at each step and ends when solved or stuck.

        SciPy's L-BFGS-B spends longer on the bounds of this many variables than the eigenvalues take.
        """
        lower = np.concatenate([unknown.lower.ravel() for unknown in self._unknowns])
        point = np.concatenate([unknown.value.ravel() / unknown.step_scale for unknown in self._unknowns])
        loss, slope = self._evaluate(point, budget)
        history: deque[tuple[Reals, Reals]] = deque(maxlen=_MEMORY)
        while not self.solved:
            yield loss
            loose = (point > lower) | (slope < 0)
            direction = _newton_step(slope * loose, history) * loose
            for size in 0.4 ** np.arange(12):
                trial = np.maximum(point - float(size) * direction, lower)
                trial_loss, trial_slope = self._evaluate(trial, budget)
                if trial_loss < loss or self.solved:
                    break
            else:
                if not history:
                    return
                history.clear()
                continue
            move, change = trial - point, (trial_slope - slope) * loose
            if move @ change > 0:
                history.append((move, change))
            point, loss, slope = trial, trial_loss, trial_slope

    def _evaluate(self, point: Reals, budget: Budget) -> tuple[float, Reals]:
        """Set the unknowns, and return the loss and its gradient."""
        budget.count(20 * len(point) + sum(inequality.work for inequality in self.inequalities))
        slopes = {}
        for unknown, part in zip(self._unknowns, np.split(point, self._cuts), strict=True):
            unknown.value = part.reshape(unknown.value.shape) * unknown.step_scale
            slopes[unknown] = np.zeros_like(unknown.value)
        drift = np.vdot(self._gauge, self._first.value) - self._scale
        loss = float(drift) ** 2 / 2
        slopes[self._first] += drift * self._gauge
        for inequality in self.inequalities:
            loss += inequality.measure(self.margin)
            for sign, forms, unknown in inequality.terms:
                lack = forms @ inequality.shortfall
                slopes[unknown] -= sign * (lack @ lack.T)
        for unknown, slope in slopes.items():
            slope *= unknown.step_scale if unknown.moving is None else unknown.step_scale * unknown.moving
        return loss, np.concatenate([slope.ravel() for slope in slopes.values()])


def _newton_step(slope: Reals, history: deque[tuple[Reals, Reals]]) -> Reals:
    """The two-loop recursion, over pairs of a move and the change of gradient that it made."""
    if not history:
        return slope / 10
    step, shares = slope.copy(), []
    for move, change in reversed(history):
        shares.append((move @ step) / (move @ change))
        step -= shares[-1] * change
    move, change = history[-1]
    step *= (move @ change) / (change @ change)
    for (move, change), share in zip(history, reversed(shares), strict=True):
        step += (share - (change @ step) / (move @ change)) * move
    return step
