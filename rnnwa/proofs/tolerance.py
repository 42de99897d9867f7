"""Counting a mass near 1 as consistent."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import TypeVar

from rnnwa.arithmetic.bounds import round_up
from rnnwa.proofs.claims import Claim

Result = TypeVar("Result", bound=Claim)


def digits_for(tolerance: Fraction | None, digits: int) -> int:
    """Enough digits for bounds near 1 to be compared with the tolerance."""
    if not tolerance:
        return digits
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
