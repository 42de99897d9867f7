"""Exact comparison of numbers whose exponents are too large to multiply out, such as 1e-999999999999.

Cost: it grows with the digits of the numbers and of their exponents, and not with the exponents' values.
"""

import math
import numbers
from decimal import Decimal
from typing import Any, NamedTuple

_SHORT_POWER = 1000
"""A power of five up to this one is quicker to multiply out than to enclose."""


class Scaled(NamedTuple):
    """numerator / denominator * 2^twos * 5^fives, with a positive denominator."""

    numerator: int
    denominator: int = 1
    twos: int = 0
    fives: int = 0

    def nearly_binary(self) -> tuple[int, int, int]:
        """A numerator, a denominator and an exponent of two: exact, or else right to over 100 bits."""
        if abs(self.fives) <= _SHORT_POWER:
            return self._multiplied_out()
        from flint import ctx

        with ctx.workprec(256):
            mantissa, exponent = self._ball().mid().man_exp()
        return int(mantissa), 1, int(exponent)

    def _multiplied_out(self) -> tuple[int, int, int]:
        up, down = 5 ** max(self.fives, 0), 5 ** max(-self.fives, 0)
        return self.numerator * up, self.denominator * down, self.twos

    def _ball(self) -> Any:
        from flint import arb

        return arb(self.numerator) / self.denominator * arb(2) ** self.twos * arb(5) ** self.fives


def scaled(value: object) -> Scaled | float | None:
    """The exact value of a real number of Python or NumPy; a float if it is not finite; else None."""
    if isinstance(value, numbers.Rational):
        return Scaled(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal):
        sign, digits, exponent = value.as_tuple()
        if isinstance(exponent, int):
            return Scaled(int(Decimal((sign, digits, 0))), 1, exponent, exponent)
        return math.nan if value.is_nan() else float(value)
    if isinstance(value, numbers.Real) and hasattr(value, "as_integer_ratio"):
        try:
            return Scaled(*value.as_integer_ratio())
        except (OverflowError, ValueError):
            return float(value)
    return None


def compare(one: Scaled, other: Scaled) -> int:
    """-1, 0 or 1, as the first is less than, equal to or greater than the second."""
    left, right = one.numerator * other.denominator, other.numerator * one.denominator
    if not (left and right) or (left < 0) != (right < 0):
        return (left > right) - (left < right)
    ratio = Scaled(abs(left), abs(right), one.twos - other.twos, one.fives - other.fives)
    return _compare_with_one(ratio) if left > 0 else -_compare_with_one(ratio)


def _compare_with_one(ratio: Scaled) -> int:
    if abs(ratio.fives) > max(_SHORT_POWER, ratio.numerator.bit_length(), ratio.denominator.bit_length()):
        return _compare_by_balls(ratio)
    top, bottom, twos = ratio._multiplied_out()
    if abs(bits := top.bit_length() - bottom.bit_length() + twos) > 1:
        return 1 if bits > 0 else -1
    top, bottom = top << max(twos, 0), bottom << max(-twos, 0)
    return (top > bottom) - (top < bottom)


def _compare_by_balls(ratio: Scaled) -> int:
    """The power of five is too large to cancel, so the ratio is not 1, and some precision shows that."""
    from flint import ctx

    bits = 128
    while True:
        with ctx.workprec(bits):
            ball = ratio._ball()
            if ball > 1 or ball < 1:
                return 1 if ball > 1 else -1
        bits *= 2
