"""Checking a stored certificate against a spec, with no search.

The file is not trusted. The caller chooses the tolerance, the time and the digits, and the checkers refuse
data that would take more memory than `limits.CHECKED_BITS`.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check import checker_of
from rnnwa.check.claims import Certificate, Claim, InvalidCertificateError, within, working_digits
from rnnwa.check.digest import digest
from rnnwa.errors import quoted
from rnnwa.numeric.rounding import round_up
from rnnwa.spec.records import Spec

_MOST_DIGITS = 100
"""The digits that a certificate is given if the caller names none."""


@dataclass(frozen=True)
class StoredCertificate:
    """What a certificate file says, none of which is believed before `verify` accepts it."""

    model: str
    """The digest of the spec."""
    verdict: str
    digits: int
    tolerance: Fraction | None
    certificate: Certificate


@dataclass(frozen=True)
class Verification:
    """A result that is true if the certificate holds, false if it does not, and neither if time ran out."""

    claim: Claim | None
    """What the certificate proves, as the checker finds it."""
    problem: str = ""
    """Why the certificate was not accepted."""
    finished: bool = True

    @property
    def valid(self) -> bool | None:
        """None if time ran out."""
        return self.claim is not None if self.finished else None

    def __bool__(self) -> bool:
        if self.valid is None:
            raise TypeError("the check ran out of time, so it is neither true nor false; look at `valid`")
        return self.valid


OUT_OF_TIME = Verification(None, "Time ran out before the check ended; try a longer `--timeout`.", False)


def verify(
    spec: Spec | None,
    stored: StoredCertificate,
    budget: Budget,
    tolerance: Fraction | None = None,
    digits: int | None = None,
) -> Verification:
    """`tolerance` is the most that the caller grants, and `digits` are those of the bounds."""
    digits = working_digits(min(stored.digits, _MOST_DIGITS) if digits is None else digits, tolerance)
    if stored.model != digest(spec):
        return Verification(None, "It was made for another model, or for other values of the parameters.")
    try:
        budget.check()
        strict: Claim = checker_of(spec).check(spec, stored.certificate, digits, budget)
    except InvalidCertificateError as error:
        return Verification(None, f"Its condition does not hold: {error}.")
    except OutOfTimeError:
        return OUT_OF_TIME
    needs_tolerance = stored.verdict == "consistent" and strict.verdict != "consistent"
    if needs_tolerance and stored.tolerance and stored.tolerance > (tolerance or 0):
        asked = f"{round_up(stored.tolerance, 6):g}"
        problem = (
            f"It claims only that the mass is within {asked} of 1, and that tolerance was not granted; "
            f"`--tolerance {asked}` grants it."
        )
        return Verification(None, problem)
    claim = within(strict, stored.tolerance)
    if claim.verdict != stored.verdict:
        problem = f"It says {quoted(stored.verdict)}, but its data give {claim.verdict!r}."
        if claim.verdict == "unknown" and digits < stored.digits:
            problem += f" It was made with more digits, which `--digits {stored.digits}` allows."
        return Verification(None, problem)
    if stored.tolerance:
        claim = replace(claim, details={**claim.details, "tolerance": round_up(stored.tolerance)})
    return Verification(claim)
