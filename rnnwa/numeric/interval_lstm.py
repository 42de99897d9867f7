"""A step of an LSTM in intervals, with few passes over the arrays and with radii in single precision.

The candidate's tanh(z) is 2 σ(2z) - 1, so one pass of σ(z) = 1 / (1 + e^-z) serves all four gates. Their
weights are scaled beforehand by -1, or -2 for the candidate, which is exact. With u the unit roundoff:

- A gate's argument is the sum of two products and a bias. The radius of each term includes `_SUMS` times
  its size, which pays for the two additions.
- Within r of a point, the slope of σ or tanh is at most its slope there plus r. The computed σ is within
  10 u of the true one, and the computed tanh within 21 u.
- If a and b are within r and s of the computed a' and b', then |ab - a'b'| ≤ r (|b'| + s) + |a'| s.
- The roundings of f c + i g and of o tanh(c) come to at most 3 u (|c| + |g|) and u |tanh(c)|. So they are
  paid for by counting the error of σ as `_SIGMOID_ERROR`.
- A radius is made of sums and products of positive numbers, with fewer than 32 roundings in a row, which
  `_UP` makes up for. It is above u², so underflow loses less than one more rounding. Overflow makes it
  infinite or NaN.
"""

from typing import Any

import numpy as np

from rnnwa.numeric.blas import product
from rnnwa.numeric.intervals import CoarseIntervals, Interval
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.rounding import LIBRARY_ULPS, SINGLE_SMALL, SINGLE_UNIT, UNIT

_SUMS = 3 * UNIT
_SIGMOID_ERROR = (2 * LIBRARY_ULPS + 8) * UNIT
_SLOPE_ERROR = 8 * SINGLE_UNIT
_UP = 1 + 64 * SINGLE_UNIT


def _scales(width: int) -> Floats:
    return np.repeat([-1.0, -1.0, -2.0, -1.0], width // 4)


def _single(values: Floats) -> Any:
    return values.astype(np.float32)


def term(values: Interval) -> Interval:
    """One term of the gates' arguments, as `cell` takes it."""
    scales = _scales(values.shape[-1])
    radius = (values.radius + np.abs(values.middle) * _SUMS) * -scales + SINGLE_SMALL
    return Interval(values.middle * scales, _single(radius))


class Projection:
    """The product of some rows with a layer's weights, plus a bias, as `cell` takes it."""

    def __init__(self, weights: Numbers, bias: Interval | None = None) -> None:
        middle, sizes, error = CoarseIntervals().matrix(weights)
        scales = _scales(len(weights))
        self._middle, self._sizes, self._error = middle * scales, sizes * _single(-scales), error + _SUMS
        self._bias = None if bias is None else term(bias)

    def __call__(self, rows: Interval) -> Interval:
        radius = np.abs(rows.middle)
        radius *= self._error
        radius += rows.radius
        radius += SINGLE_SMALL
        total = Interval(product(rows.middle, self._middle), product(_single(radius), self._sizes))
        if self._bias is not None:
            total.middle += self._bias.middle
            total.radius += self._bias.radius
        return total


def cell(inputs: Interval, recurrent: Interval, old: Interval) -> tuple[Interval, Interval]:
    """The new state and cell. The arrays of `recurrent` are overwritten."""
    gates, reach = recurrent.middle, recurrent.radius
    gates += inputs.middle
    reach += inputs.radius
    np.exp(gates, out=gates)
    gates += 1
    np.divide(1, gates, out=gates)
    sizes = _single(gates)
    radii = 1 - sizes
    radii *= sizes
    _moved(radii, reach, _SIGMOID_ERROR)
    (i, f, g, o), (i_size, f_size, _, o_size) = _quarters(gates), _quarters(sizes)
    i_radius, f_radius, g_radius, o_radius = _quarters(radii)

    g, g_radius = 2 * g - 1, 2 * g_radius
    radius = _product_radius(f_size, f_radius, _single(old.middle), _single(old.radius))
    radius += _product_radius(i_size, i_radius, _single(g), g_radius)
    radius *= _UP
    g *= i
    new = f * old.middle
    new += g

    state = np.exp(-2 * new)
    state += 1
    np.divide(2, state, out=state)
    state -= 1
    squashed = _single(state)
    squashed_radius = _moved(1 - squashed * squashed, radius, 2 * _SIGMOID_ERROR)
    state_radius = _product_radius(o_size, o_radius, squashed, squashed_radius)
    state_radius *= _UP
    state *= o
    return Interval(state, state_radius.astype(np.float64)), Interval(new, radius.astype(np.float64))


def _quarters(values: Any) -> Any:
    return values.reshape(len(values), 4, values.shape[1] // 4).swapaxes(0, 1)


def _moved(slope: Any, radius: Any, error: float) -> Any:
    """The radius of an activation, in the place of its slope."""
    slope += _SLOPE_ERROR
    slope += radius
    slope *= radius
    slope += error
    return slope


def _product_radius(gate: Any, gate_radius: Any, value: Any, value_radius: Any) -> Any:
    radius = np.abs(value)
    radius += value_radius
    radius *= gate_radius
    radius += gate * value_radius
    return radius
