"""What a mass that has been computed or enclosed says about consistency."""

from decimal import Decimal

from flint import arb, fmpq

from rnnwa.check.claims import Claim, Verdict
from rnnwa.numeric.balls import Enclosure, as_fraction
from rnnwa.numeric.numbers import exact_text
from rnnwa.numeric.rounding import round_down, round_up

_SHORT = 24
"""The characters in a fraction that is still easier to read than its decimal digits."""


def finite_claim(mass: Enclosure, digits: int, irrational: bool = False) -> Claim:
    """The claim for a mass that is a rational, or lies in a ball and may be known to be irrational."""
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


def about(value: Enclosure, digits: int = 6) -> str:
    """A number's first digits, whatever its size."""
    text: str = arb(value).mid().str(digits, radius=False)
    head, mark, power = text.partition("e")
    return (head.rstrip("0").rstrip(".") if "." in head else head) + mark + power
