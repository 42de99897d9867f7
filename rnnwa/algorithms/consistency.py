"""Whether a model's weights sum to 1, and proved bounds on their sum.

A kind of model answers with its own finders and a certificate. Any other model gets the bounds that going
through its prefixes gives.
"""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate, Claim, within, working_digits
from rnnwa.errors import InputError
from rnnwa.model import LanguageModel
from rnnwa.numeric.rounding import DEFAULT_DIGITS, round_down
from rnnwa.spec.expressions import parse_fraction

if TYPE_CHECKING:
    from rnnwa.algorithms.decoders import Decoder

Tolerance = str | float | Decimal | Fraction | None


@dataclass(frozen=True, kw_only=True)
class Consistency(Claim):
    """A claim about the total mass, with how it was reached."""

    method: str
    certificate: Certificate | None = None
    """What `rnnwa verify` needs to check the claim again."""
    estimate: float | None = None
    """An unbiased estimate of the mass from random runs, where the bounds are far apart."""
    standard_error: float | None = None
    samples: int | None = None
    """How many runs the estimate rests on."""

    def __bool__(self) -> bool:
        """Whether the model is consistent. An unknown verdict has no truth value."""
        if self.verdict == "unknown":
            raise TypeError("the verdict is unknown, so it is neither true nor false; look at `verdict`")
        return self.verdict == "consistent"

    @staticmethod
    def of(claim: Claim, certificate: Certificate) -> "Consistency":
        return Consistency(**vars(claim), method=certificate.method, certificate=certificate)


def read_tolerance(tolerance: Tolerance) -> Fraction | None:
    try:
        return None if tolerance is None else parse_fraction(tolerance)
    except InputError as error:
        raise InputError(f"the tolerance cannot be read: {error.message}") from None


def consistency(
    model: LanguageModel, budget: Budget, digits: int = DEFAULT_DIGITS, tolerance: Fraction | None = None
) -> Consistency:
    """The verdict, with bounds of `digits` digits. A mass proved within `tolerance` of 1 is consistent."""
    digits = working_digits(digits, tolerance)
    result = model.consistency(budget, digits, tolerance)
    return within(_from_prefixes(model, budget, digits), tolerance) if result is None else result


def total_mass(model: LanguageModel, budget: Budget, digits: int = DEFAULT_DIGITS) -> Consistency:
    """The bounds of `consistency`, without the time that an explanation or a certificate takes."""
    result = model.total_mass(budget, digits)
    return _from_prefixes(model, budget, digits) if result is None else result


def unproved_mass(
    model: LanguageModel, decoder: "Decoder | None", budget: Budget, digits: int
) -> Consistency:
    """Bounds on the probability that a run ends, with no verdict, if the basis is floating-point."""
    from rnnwa.algorithms.beam_masses import proved_masses
    from rnnwa.algorithms.estimates import sampled_lengths

    sampled = sampled_lengths(model, decoder, budget.share(1 / 2))
    lower = round_down(max(proved_masses(model, budget, decoder)), digits)
    reason = "The bounds take the model's floating-point outputs as they come, so they give no verdict."
    details = {} if decoder is None else {"decoder": decoder.name}
    result = Consistency("unknown", lower, Decimal(1), None, reason, details, method="beam")
    return result if sampled is None else sampled.added_to(result)


def _from_prefixes(model: LanguageModel, budget: Budget, digits: int) -> Consistency:
    from rnnwa.algorithms.lengths import mass_bounds

    return mass_bounds(model, budget, digits)
