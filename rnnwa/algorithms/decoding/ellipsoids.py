"""Ellipsoids that hold the state of a flow along a run.

Plain intervals grow at every step, even where the flow contracts, because they forget how their entries
depend on each other. An ellipsoid is mapped by the flow's derivative, so it shrinks when the flow does.
Cost: cubic in the size of the state, for each step.
"""

import math
from dataclasses import dataclass

import numpy as np

from rnnwa.algorithms.decoding.flows import Flow
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.intervals import Interval
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.slopes import Sloped, point

_UP = 1 + 2.0**-20
"""Makes up for the rounding of a norm."""
_LEAST = 1e-100
"""Added to every norm, so that squares lose nothing that matters to underflow."""


def _norm(values: Floats) -> float:
    """At least the Frobenius norm, and so at least the most that a matrix stretches a vector."""
    return float(np.linalg.norm(values)) * _UP + _LEAST


def _column_norms(values: Floats) -> Floats:
    norms: Floats = np.linalg.norm(values, axis=0, keepdims=True) * _UP + _LEAST
    return norms


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The points `center + y @ axes` for |y| <= 1."""

    center: Floats
    """(1, size)"""
    axes: Floats
    """(size, size)"""

    @staticmethod
    def ball(center: Floats, radius: float) -> "Ellipsoid":
        return Ellipsoid(center, np.identity(center.shape[1]) * radius)

    @staticmethod
    def around(box: Interval) -> "Ellipsoid":
        return Ellipsoid.ball(box.middle, _norm(box.radius))

    @property
    def box(self) -> Interval:
        return Interval(self.center, _column_norms(self.axes))

    def reach(self, origin: Floats) -> float:
        """At least the distance of each of its points from the origin."""
        return (_norm(self.center - origin) + _norm(self.axes)) * _UP

    def image(self, flow: Flow, symbol: int) -> "Ellipsoid | None":
        """One that holds all these states after a symbol, or None if the numbers have overflowed.

        By the mean value theorem they lie within a distance `error` of the ellipsoid with the axes S, the
        middle of the slopes. For any t > 0, such points lie in the one whose axes A have
        A'A >= (1 + t) S'S + (1 + 1/t) error² I.
        """
        center = flow.extend(point(self.center), FIRST_ROW, np.array([symbol]))
        slopes = flow.slopes(Sloped(self.box, point(self.axes)), symbol)
        error, size = _norm(center.radius + _column_norms(slopes.radius)), len(self.axes)
        share = error * math.sqrt(size) / _norm(slopes.middle)
        if not (0 < share < math.inf and error < 1e100 and _norm(slopes.middle) < 1e100):
            return None
        shape = (1 + share) * (slopes.middle.T @ slopes.middle)
        shape += np.identity(size) * ((1 + 1 / share) * error**2 * _UP)
        # Rounding moves each of the two products by less than a quarter of the slack.
        slack = (size + 8) * 2.0**-49 * float(shape.trace())
        shape += np.identity(size) * slack
        try:
            axes = np.linalg.cholesky(shape).T
        except np.linalg.LinAlgError:
            return None
        sound = _norm((axes.T @ axes - shape) / slack) < 0.25
        return Ellipsoid(center.middle, np.ascontiguousarray(axes)) if sound else None
