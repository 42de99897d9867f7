"""Checking a certificate file against a model, with no search.

The file is not trusted. The caller chooses the tolerance, the time and the digits, and the checkers refuse
data that would take more memory than `limits.CHECKED_BITS`.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check.claims import Certificate, Claim, InvalidCertificateError
from rnnwa.check.digest import model_digest
from rnnwa.check.envelope import Envelope
from rnnwa.check.tolerance import within, working_digits
from rnnwa.errors import quoted
from rnnwa.model import LanguageModel
from rnnwa.numeric.rounding import round_up

_MOST_DIGITS = 100
"""The digits that a certificate is given if the caller names none."""


@dataclass(frozen=True)
class Verification:
    """True if the certificate holds and false if it does not. If time ran out, it has no truth value."""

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
    model: LanguageModel,
    envelope: Envelope,
    budget: Budget,
    tolerance: Fraction | None = None,
    digits: int | None = None,
) -> Verification:
    """`tolerance` is the most that the caller grants, and `digits` are those of the bounds."""
    digits = working_digits(min(envelope.digits, _MOST_DIGITS) if digits is None else digits, tolerance)
    if envelope.model != model_digest(model):
        return Verification(None, "It was made for another model, or for other values of the parameters.")
    try:
        strict = _check(model, envelope.certificate, digits, budget)
    except InvalidCertificateError as error:
        return Verification(None, f"Its condition does not hold: {error}.")
    except OutOfTimeError:
        return OUT_OF_TIME
    needs_tolerance = envelope.verdict == "consistent" and strict.verdict != "consistent"
    if needs_tolerance and envelope.tolerance and envelope.tolerance > (tolerance or 0):
        asked = f"{round_up(envelope.tolerance, 6):g}"
        problem = (
            f"It claims only that the mass is within {asked} of 1, and that tolerance was not granted; "
            f"`--tolerance {asked}` grants it."
        )
        return Verification(None, problem)
    claim = within(strict, envelope.tolerance)
    if claim.verdict != envelope.verdict:
        problem = f"It says {quoted(envelope.verdict)}, but its data give {claim.verdict!r}."
        if claim.verdict == "unknown" and digits < envelope.digits:
            problem += f" It was made with more digits, which `--digits {envelope.digits}` allows."
        return Verification(None, problem)
    if envelope.tolerance:
        claim = replace(claim, details={**claim.details, "tolerance": round_up(envelope.tolerance)})
    return Verification(claim)


def _check(model: LanguageModel, certificate: Certificate, digits: int, budget: Budget) -> Claim:
    budget.check()
    if isinstance(model, Automaton):
        from rnnwa.check.automata import checkers

        return checkers.check(model, certificate, digits)
    from rnnwa.check.networks.checkers import check

    return check(model, certificate, digits, budget)
