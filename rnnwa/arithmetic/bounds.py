"""Decimal bounds on exact numbers and balls, rounded outward so that they stay true."""

import math
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, Context, Decimal
from fractions import Fraction
from typing import Any

from rnnwa import limits
from rnnwa.arithmetic.weight import Weight
from rnnwa.errors import LimitError

DEFAULT_DIGITS = 17


def check_digits(digits: int) -> None:
    if not 1 <= digits <= limits.DIGITS:
        raise LimitError(f"the number of digits must be from 1 to {limits.DIGITS:,}")


def round_up(value: Any, digits: int = DEFAULT_DIGITS) -> Decimal:
    """A decimal of at most `digits` digits that is no less than `value`. It may be infinite.

    The value is an int, float, Fraction, Decimal, Weight, or a FLINT rational or ball.
    """
    return _round_up(value, 1, digits)


def round_down(value: Any, digits: int = DEFAULT_DIGITS) -> Decimal:
    """A decimal of at most `digits` digits that is no more than `value`. It may be minus infinity."""
    return _round_up(value, -1, digits).copy_negate() or Decimal(0)


def _round_up(value: Any, sign: int, digits: int) -> Decimal:
    """A bound from above on sign * value."""
    context = Context(digits, ROUND_CEILING, MIN_EMIN, MAX_EMAX, traps=[])
    if isinstance(value, int | float | Decimal):
        bound = context.multiply(Decimal(value), sign)
    elif isinstance(value, Weight):
        numerator, denominator = value.mantissa.as_integer_ratio()
        bound = _dyadic_up(sign * numerator, value.exponent - denominator.bit_length() + 1, context)
    elif isinstance(value, Fraction) or not hasattr(value, "rad"):
        bound = context.divide(sign * int(value.numerator), int(value.denominator))
    elif value.is_finite():
        from flint import ctx

        with ctx.workprec(4 * digits + 64):
            mantissa, exponent = (value * sign).upper().man_exp()
        bound = _dyadic_up(int(mantissa), int(exponent), context)
    else:
        bound = Decimal("Infinity")
    bound = context.normalize(bound) or Decimal(0)
    if bound == bound.to_integral_value() and bound.copy_abs() < 10**15:
        return Decimal(int(bound))  # 100, not 1E+2
    return bound


def _dyadic_up(mantissa: int, exponent: int, context: Context) -> Decimal:
    if abs(exponent) <= 50_000:
        return context.divide(mantissa << max(exponent, 0), 1 << max(-exponent, 0))
    if abs(exponent) > 2**58:
        # Beyond every Decimal, so any number on the right side will do.
        if exponent > 0:
            return Decimal("Infinity" if mantissa > 0 else "-1e9999999999999999")
        return Decimal("1e-9999999999999999" if mantissa > 0 else 0)
    from flint import arb, ctx

    power = math.floor(exponent * math.log10(2))
    with ctx.workprec(4 * context.prec + 192):
        scaled = (mantissa * arb(2) ** exponent / arb(10) ** power).upper().fmpq()
    return context.scaleb(context.divide(int(scaled.p), int(scaled.q)), power)
