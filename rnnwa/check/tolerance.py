"""Counting a mass near 1 as consistent."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import TypeVar

from rnnwa import limits
from rnnwa.check.claims import Claim
from rnnwa.errors import InputError
from rnnwa.numeric.rounding import check_digits, round_up
from rnnwa.spec.expressions import parse_fraction

Result = TypeVar("Result", bound=Claim)
Tolerance = str | float | Decimal | Fraction | None


def read_tolerance(tolerance: Tolerance) -> Fraction | None:
    try:
        return None if tolerance is None else parse_fraction(tolerance)
    except InputError as error:
        raise InputError(f"the tolerance cannot be read: {error.message}") from None


def working_digits(digits: int, tolerance: Fraction | None) -> int:
    """The digits asked for, or more if bounds near 1 need them to be compared with the tolerance."""
    check_digits(digits)
    if not tolerance:
        return digits
    if tolerance < Fraction(1, 10**limits.TOLERANCE_PLACES):
        raise InputError(
            f"the tolerance must be 0, or at least 1e-{limits.TOLERANCE_PLACES}; "
            "1e-6 suits most rounded files"
        )
    return max(digits, 8 + (tolerance.denominator.bit_length() - tolerance.numerator.bit_length()) // 3)


def within(claim: Result, tolerance: Fraction | None) -> Result:
    """The claim, as an answer to "is the mass within `tolerance` of 1?"."""
    if not tolerance or claim.verdict in ("consistent", "divergent"):
        return claim
    lower: Decimal | Fraction = Decimal("-Infinity") if claim.lower is None else claim.lower
    upper: Decimal | Fraction = Decimal("Infinity") if claim.upper is None else claim.upper
    if claim.exact and claim.exact.removeprefix("-").replace("/", "", 1).isdecimal():
        numerator, _, denominator = claim.exact.partition("/")
        lower = upper = Fraction(Decimal(numerator)) / Fraction(Decimal(denominator or 1))
    allowed = f"the tolerance of {round_up(tolerance, 6):g}"
    if 1 - tolerance <= lower and upper <= 1 + tolerance:
        return replace(claim, verdict="consistent", reason=f"{claim.reason} That is within {allowed}.")
    if upper < 1 - tolerance or lower > 1 + tolerance:
        return replace(claim, verdict="inconsistent", reason=f"{claim.reason} That is outside {allowed}.")
    reason = f"{claim.reason} The bounds do not show whether the mass is within {allowed}."
    return replace(claim, verdict="unknown", reason=reason)
