"""Directed rounding: how far floating point can be off, and bounds that are moved outward by that much.

Every proved bound in doubles rests on the constants here, and docs/proofs.md states what they assume. Run
the array functions under `np.errstate(all="ignore")`.
"""

import math
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.errors import LimitError
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats, is_ball
from rnnwa.numeric.weight import Weight

UNIT = 2.0**-53
"""The unit roundoff: the relative error of one rounding to a double."""
SINGLE_UNIT = 2.0**-24
"""The same in single precision."""
LIBRARY_ULPS = 4
"""The units in the last place within which NumPy's `exp`, `log` and `tanh` are taken to be."""
SLACK = 32 * UNIT
"""More than the relative error of a short sum, or of one library function of an exact argument."""
TINY = 1e-290
"""The size below which a double may have lost digits to underflow."""
SMALL = 1e-100
"""A product of up to three numbers of at least this size does not underflow."""
SINGLE_SMALL = 2.0**-60
"""A product of two numbers of at least this size does not underflow in single precision."""
UNDERFLOW, SINGLE_UNDERFLOW = 2.0**-500, 2.0**-100
"""Far more than underflow can lose in one operation, in doubles and in single precision."""

DEFAULT_DIGITS = 17


def decimal_context(digits: int, rounding: str = ROUND_HALF_EVEN) -> Context:
    """Decimal arithmetic to `digits` digits, with the widest range of exponents and no exceptions."""
    return Context(digits, rounding, MIN_EMIN, MAX_EMAX, traps=[])


DOWN, UP = decimal_context(DEFAULT_DIGITS, ROUND_FLOOR), decimal_context(DEFAULT_DIGITS, ROUND_CEILING)
"""Decimal contexts that round down and up."""


# Doubles


def above(values: Any, error: Any = 0.0) -> Floats:
    """An upper bound on numbers that `values` are within a few roundings and `error` of. Infinities stay."""
    bounds: Floats = np.maximum(values * (1 - SLACK), values * (1 + SLACK)) + error
    return bounds


def below(values: Any, error: Any = 0.0) -> Floats:
    return -above(-values, error)


def dot_error(roundings: int, unit: float = UNIT) -> float:
    """Higham's γ: a sum's error over the sum of its terms' sizes, if each is rounded `roundings` times."""
    return roundings * unit / (1 - roundings * unit) * (1 + SLACK) if roundings * unit < 0.5 else math.inf


def positive_above(values: Floats, roundings: float = 1) -> Floats:
    """An upper bound on numbers of at least 0 that were rounded `roundings` times. It is never 0 or NaN."""
    return np.where(np.isnan(values), np.inf, np.maximum(values * (1 + (roundings + 2) * 2 * UNIT), TINY))


def positive_below(values: Floats, roundings: float = 1) -> Floats:
    return np.where(values > TINY, values * (1 - (roundings + 2) * 2 * UNIT), 0.0)


def sum_above(values: Floats) -> float:
    """An upper bound on a sum of numbers of at least 0, which is 0 where they all are."""
    return float(positive_above(values.sum(), values.size)) if values.any() else 0.0


# Logarithms, in which minus infinity stands for 0


def log_times_above(first: Floats, second: Floats) -> Floats:
    """An upper bound on a product, exact where the first factor is 1. Zero times anything is zero."""
    total = first + second
    bounds = np.where(first == 0, second, np.maximum(total * (1 - 4 * UNIT), total * (1 + 4 * UNIT)))
    return np.fmax(bounds, -np.inf)


def log_times_below(first: Floats, second: Floats) -> Floats:
    total = first + second
    return np.fmax(np.minimum(total * (1 - 4 * UNIT), total * (1 + 4 * UNIT)), -np.inf)


def log_plus_above(first: Any, second: Any) -> Floats:
    """An upper bound on a sum, which is exact where a term is 0."""
    alone = np.minimum(first, second) == -np.inf
    return np.where(alone, np.maximum(first, second), above(np.logaddexp(first, second), SLACK))


def log_plus_below(first: Any, second: Any) -> Floats:
    bounds: Floats = np.maximum(np.maximum(first, second), below(np.logaddexp(first, second), SLACK))
    return bounds


def log_sums_above(logs: Floats, starts: Indices) -> Floats:
    """An upper bound on the sum of each run from one of the `starts` to the next. One term stays exact."""
    if len(starts) == len(logs):
        return logs
    top, total, counts = _log_sums(logs, starts)
    return np.where((counts == 1) | np.isinf(top), top, above(total, (counts + 4) * SLACK))


def log_sums_below(logs: Floats, starts: Indices) -> Floats:
    if len(starts) == len(logs):
        return logs
    top, total, counts = _log_sums(logs, starts)
    return np.fmax(top, below(total, (counts + 4) * SLACK))


def _log_sums(logs: Floats, starts: Indices) -> tuple[Floats, Floats, Indices]:
    """The largest term of each run, its rounded sum and its number of terms."""
    counts = np.diff(starts, append=len(logs))
    top = np.maximum.reduceat(logs, starts)
    return top, top + np.log(np.add.reduceat(np.exp(logs - top.repeat(counts)), starts)), counts


def exp_above(logs: Floats) -> Floats:
    """An upper bound on e^logs, which is 0 only where that is."""
    return np.where(logs == -np.inf, 0.0, positive_above(np.exp(logs), LIBRARY_ULPS))


def exp_below(logs: Floats) -> Floats:
    return positive_below(np.exp(np.minimum(logs, 709)), LIBRARY_ULPS)


def ball_log_bounds(value: Any) -> tuple[float, float]:
    """Bounds on the logarithm of a FLINT rational or ball, at the working precision."""
    from flint import arb

    ball = arb(value)
    if not ball.is_finite():
        return -math.inf, math.inf
    lower, upper = (float(end.log()) if end > 0 else -math.inf for end in (ball.lower(), ball.upper()))
    # A positive weight must not be taken for 0, nor a finite one for infinite, however far out it lies.
    upper = max(upper, -1e300) if ball.upper() > 0 else upper
    return float(below(min(lower, 1e300), 1e-300)), float(above(upper, 1e-300))


def weight_above(log: float) -> Decimal | None:
    """A decimal that is at least e^log, or None if that is infinite."""
    if math.isinf(log):
        return None if log > 0 else Decimal(0)
    power = float(above(log * math.log2(math.e), SLACK))
    whole = math.floor(power)
    return round_up(Weight.of(2 ** (power - whole), whole), 15)


# Decimals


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
    context = decimal_context(digits, ROUND_CEILING)
    if isinstance(value, int | float | Decimal):
        bound = context.multiply(Decimal(value), sign)
    elif isinstance(value, Weight):
        numerator, denominator = value.mantissa.as_integer_ratio()
        bound = _dyadic_up(sign * numerator, value.exponent - denominator.bit_length() + 1, context)
    elif isinstance(value, Fraction) or not is_ball(value):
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
