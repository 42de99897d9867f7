"""Whether a model's weights sum to 1, and proved bounds on their sum.

A kind of model answers with its own finders and a certificate. Any other model gets the bounds that going
through its prefixes gives.
"""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate, Claim, Verdict, within, working_digits
from rnnwa.errors import InputError
from rnnwa.model import FIRST_ROW, LanguageModel
from rnnwa.numeric.numbers import Number, is_ball
from rnnwa.numeric.rounding import DEFAULT_DIGITS, round_down, round_up
from rnnwa.spec.expressions import parse_fraction

if TYPE_CHECKING:
    from rnnwa.algorithms.decoders import Decoder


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
    def out_of_time(lower: Decimal | None, upper: Decimal | None) -> "Consistency":
        """The unknown verdict, with the bounds that hold before any work is done."""
        reason = "Time ran out before anything was proved; try a longer `--timeout`."
        return Consistency("unknown", lower, upper, reason=reason, method="none")

    @staticmethod
    def of(claim: Claim, certificate: Certificate) -> "Consistency":
        return Consistency(**vars(claim), method=certificate.method, certificate=certificate)


def read_tolerance(tolerance: Number | None) -> Fraction | None:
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
    reason = "The bounds ignore the rounding errors in the model's floating-point outputs, and prove nothing."
    details = {} if decoder is None else {"decoder": decoder.name}
    result = Consistency("unknown", lower, Decimal(1), None, reason, details, method="beam")
    return result if sampled is None else sampled.added_to(result)


def _from_prefixes(model: LanguageModel, budget: Budget, digits: int) -> Consistency:
    """What the prefixes of any model prove of its total mass.

    The mass of the empty prefix is the total mass, unless the model may leak. It is then an upper bound, and
    beams give a lower one.
    """
    from rnnwa.algorithms.beam_masses import proved_masses
    from rnnwa.algorithms.estimates import sampled_lengths

    lower, upper, exact = _root_mass(model, budget, digits)
    reason, sampled = "The total mass is the prefix mass of the empty string.", None
    if model.may_leak:
        reason = "The lower bound adds up the strings that a beam search found. Other runs may never end."
        sampled = sampled_lengths(model, None, budget.share(1 / 2))
        lower, exact = round_down(max(proved_masses(model, budget)), digits), None
        upper = min(upper, Decimal(1))
    verdict: Verdict = "consistent" if exact == "1" else "unknown"
    if exact not in (None, "1") or lower > 1 or upper < 1:
        verdict = "inconsistent"
    bounds = (bound if bound.is_finite() else None for bound in (lower, upper))
    result = Consistency(verdict, next(bounds), next(bounds), exact, reason, method="prefixes")
    return result if sampled is None else sampled.added_to(result)


def _root_mass(model: LanguageModel, budget: Budget, digits: int) -> tuple[Decimal, Decimal, str | None]:
    """Bounds on the prefix mass of the empty string, and the mass itself if it is known as a fraction."""
    from rnnwa.algorithms.beam_masses import has_masses

    with model.exact_arithmetic(4 * digits + 64) as arithmetic:
        if not has_masses(model, arithmetic, budget):
            return Decimal("-Infinity") if model.signed else Decimal(0), Decimal("Infinity"), None
        stepper = model.stepper(arithmetic)
        root = stepper.start()
        mass = sum(stepper.children(root).masses, stepper.weight(root, FIRST_ROW)[0])
        return round_down(mass, digits), round_up(mass, digits), None if is_ball(mass) else str(mass)
