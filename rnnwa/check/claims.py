"""Certificates, the claims about a total mass that checking them gives, and the tolerance of a claim.

Every command loads this module, so it imports FLINT only where it is used.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from rnnwa import limits
from rnnwa.errors import InputError
from rnnwa.numeric.numbers import exact_text
from rnnwa.numeric.rounding import check_digits, round_down, round_up

if TYPE_CHECKING:
    from rnnwa.numeric.balls import Enclosure


Verdict = Literal["consistent", "inconsistent", "divergent", "unknown"]


class InvalidCertificateError(Exception):
    """A certificate is malformed, or its condition could not be shown to hold."""


def require(condition: object, failure: str) -> None:
    if not condition:
        raise InvalidCertificateError(failure)


_OBJECT_BITS = 512
"""About what one number takes besides its digits."""


def require_room(numbers: int, bits: int) -> None:
    """Refuse a check that would hold more than the limit, given its count of `numbers` and their `bits`."""
    if numbers * (bits + _OBJECT_BITS) > limits.CHECKED_BITS:
        raise InvalidCertificateError(
            f"checking it would hold more numbers than the limit of {limits.CHECKED_BITS:,} bits"
        )


@dataclass(frozen=True)
class Certificate:
    method: str
    """The name of the checker."""
    data: Mapping[str, Any]
    """What the checker needs, as JSON values."""


@dataclass(frozen=True)
class Claim:
    """What is proved of the sum of all weights."""

    verdict: Verdict
    lower: Decimal | None
    """Rounded outward, like `upper`. None where there is no finite bound."""
    upper: Decimal | None
    exact: str | None = None
    """The mass as a fraction or a closed form."""
    reason: str = ""
    """Why the verdict holds, or what was tried, in a sentence or two."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further findings by name, such as the prefix after which mass escapes."""


def consistent(reason: str, **details: object) -> Claim:
    return Claim("consistent", Decimal(1), Decimal(1), "1", reason, details)


_SHORT = 24
"""The characters in a fraction that is still easier to read than its decimal digits."""


def finite_claim(mass: "Enclosure", digits: int, irrational: bool = False) -> Claim:
    """The claim for a mass that is a rational, or lies in a ball and may be known to be irrational."""
    from flint import fmpq

    from rnnwa.numeric.balls import as_fraction

    exact = exact_text(as_fraction(mass)) if isinstance(mass, fmpq) else None
    lower, upper, gap = round_down(mass, digits), round_up(mass, digits), mass - 1
    verdict: Verdict = "inconsistent"
    details = {}
    if exact == "1":
        verdict, reason = "consistent", "The weights of all strings add up to exactly 1."
    elif gap > 0 or gap < 0:
        amount = exact if exact and len(exact) <= _SHORT else f"about {about(mass)}"
        if abs(gap) < fmpq(1, 10_000):
            details["defect"] = Decimal(about(-gap, 3))
            amount = f"about 1 {'+' if gap > 0 else '-'} {about(abs(gap), 3)}"
        side = "more" if gap > 0 else "less"
        reason = f"The weights of all strings add up to {amount}, which is {side} than 1."
    elif irrational:
        reason = (
            f"The weights add up to within {about(abs(gap).upper(), 2)} of 1, but not to 1 itself: "
            "they are given as logarithms, and their sum is irrational."
        )
    else:
        verdict = "unknown"
        reason = f"The weights add up to within {about(abs(gap).upper(), 2)} of 1, but maybe not to 1 itself."
    return Claim(
        verdict,
        lower if lower.is_finite() else None,
        upper if upper.is_finite() else None,
        exact,
        reason,
        details,
    )


def about(value: "Enclosure", digits: int = 6) -> str:
    """A number's first digits, whatever its size."""
    from flint import arb

    text: str = arb(value).mid().str(digits, radius=False)
    head, mark, power = text.partition("e")
    return (head.rstrip("0").rstrip(".") if "." in head else head) + mark + power


Result = TypeVar("Result", bound=Claim)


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
