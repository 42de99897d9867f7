"""The mass at each length and the expected length of any model, or of a model under a decoder.

A kind of model may compute them outright. Otherwise there are too many prefixes for that: a beam gives proved
bounds, and random runs give estimates.
Cost: a few seconds of work, whatever the model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import reduce

import numpy as np

from rnnwa.algorithms.beam_masses import CLOSE, BeamMasses, beam_masses
from rnnwa.algorithms.consistency import Consistency
from rnnwa.algorithms.decoders import Decoder, has_one_run
from rnnwa.algorithms.estimates import Estimate, SampledLengths, sampled_lengths
from rnnwa.budget import SECOND, Budget
from rnnwa.check.claims import Claim
from rnnwa.model import Basis, LanguageModel
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import (
    DOWN,
    UNIT,
    UP,
    positive_above,
    positive_below,
    round_down,
    round_up,
    sum_above,
)

INFINITY = Decimal("Infinity")
MAX_LENGTH = 4000
FEWEST = 8
"""The table goes at least to this length."""
REST = 1e-3
"""The table goes on until all longer strings have less than this share of the mass."""
_UNSAMPLED = 64
"""The length of the beam if no random runs suggest one."""


@dataclass(frozen=True)
class Bounded:
    """A number between two proved bounds, which may be infinite."""

    lower: Decimal
    upper: Decimal
    estimate: Decimal | None = None
    """An unbiased estimate, which may lie outside the bounds. There is none where the bounds are as good."""
    standard_error: Decimal | None = None
    samples: int | None = None

    @property
    def value(self) -> Decimal:
        """The best single number, for a chart."""
        return self.lower if self.estimate is None else self.estimate

    def with_estimate(self, sampled: Estimate | None, variance: float) -> "Bounded":
        """Add the estimate, unless the bounds are already closer than its expected standard error."""
        if sampled is None or UP.subtract(self.upper, self.lower) <= 2 * math.sqrt(
            variance / sampled.samples
        ):
            return self
        estimate, error = Decimal(f"{sampled.estimate:.6g}"), Decimal(f"{sampled.standard_error:.3g}")
        return Bounded(self.lower, self.upper, estimate, error, sampled.samples)

    def with_probability(self, sampled: Estimate | None) -> "Bounded":
        """`with_estimate` for a probability, whose upper bound limits the variance of a sample."""
        return self.with_estimate(sampled, min(float(self.upper), 0.25))

    @staticmethod
    def sum(terms: Sequence["Bounded"]) -> "Bounded":
        """The bounds on a sum, with no estimate."""
        return Bounded(
            reduce(DOWN.add, (term.lower for term in terms), Decimal(0)),
            reduce(UP.add, (term.upper for term in terms), Decimal(0)),
        )


@dataclass(frozen=True)
class Lengths:
    masses: Sequence[Bounded]
    """The total weight of the strings of each length, from 0 up."""
    longer: Bounded
    """The total weight of all longer strings. Runs that never end are no part of it."""
    expected: Bounded | None
    """The mean length of the strings, by their shares of the total mass. None if that is 0 or not finite."""
    probabilities: bool
    """Whether the masses are known to sum to at most 1."""
    runs: SampledLengths | None = field(default=None, repr=False, compare=False)
    """The random runs behind the estimates."""
    missing: Bounded | None = None
    """The probability that a run never ends, if that is proved to be above 0."""
    basis: Basis = "real"
    """If it is "floating-point", the bounds ignore the model's rounding errors and prove nothing."""

    def grouped(self, rows: int) -> list[tuple[range, Bounded]]:
        """The lengths in at most `rows` equal ranges, each with its mass."""
        step, groups = -(-len(self.masses) // rows), []
        found = Bounded.sum(self.masses).lower
        for first in range(0, len(self.masses), step):
            group = Bounded.sum(terms := self.masses[first : first + step])
            if self.probabilities:
                room = UP.add(UP.subtract(1, found), reduce(UP.add, (term.lower for term in terms)))
                group = Bounded(group.lower, min(group.upper, room))
            span = range(first, first + len(terms))
            groups.append((span, group.with_probability(self.runs.within(span)) if self.runs else group))
        return groups


def lengths(
    model: LanguageModel, budget: Budget, total: Consistency, decoder: Decoder | None = None
) -> Lengths:
    """`total` is what has been proved of the total mass, under the same decoder."""
    return replace(_lengths(model, budget, total, decoder), basis=model.basis)


def _lengths(model: LanguageModel, budget: Budget, total: Consistency, decoder: Decoder | None) -> Lengths:
    if decoder is None and (own := model.lengths(total, budget)) is not None:
        return own
    if (decoder is not None or model.may_leak) and total.upper is not None and total.upper < 1:
        missing = Bounded(DOWN.subtract(1, total.upper), UP.subtract(1, total.lower or 0))
        return replace(_probabilities(model, decoder, total, budget), missing=missing)
    if decoder is not None or model.may_leak or (total.exact == "1" and not model.signed):
        return _probabilities(model, decoder, total, budget)
    # The prefix mass of a model that cannot leak is its total mass, and runs give shares of that.
    if model.signed or total.lower is None or total.upper is None or total.lower <= 0:
        any_mass = Bounded(-INFINITY if model.signed else Decimal(0), INFINITY)
        return Lengths([any_mass], any_mass, None, False)
    shares = _probabilities(model, None, Claim("consistent", Decimal(1), Decimal(1), "1"), budget)
    *masses, longer = (
        Bounded(DOWN.multiply(share.lower, total.lower), UP.multiply(share.upper, total.upper))
        for share in (*shares.masses, shares.longer)
    )
    return Lengths(masses, longer, shares.expected, False)


def _probabilities(model: LanguageModel, decoder: Decoder | None, total: Claim, budget: Budget) -> Lengths:
    """The probability that a run ends at each length."""
    if budget.spent:
        any_share = Bounded(Decimal(0), Decimal(1))
        return Lengths([any_share], any_share, Bounded(Decimal(0), INFINITY), True)
    beam = sampled = None
    if has_one_run(len(model.alphabet), decoder):
        beam = beam_masses(model, decoder, MAX_LENGTH, SECOND / 2, budget, REST / 10)
    if beam is None or beam.doubt > CLOSE:
        sampled = sampled_lengths(model, decoder, budget.share(3 / 4))
    last = _UNSAMPLED if sampled is None else min(max(sampled.horizon, FEWEST), MAX_LENGTH)
    beam = beam or beam_masses(model, decoder, last, min(1.5 * SECOND, budget.planned / 2), budget)
    if sampled is None or beam.mass >= 1 - REST:
        last = _horizon(beam.lower)
    return _with_estimates(_proved(beam, last + 1, total), sampled, total)


def _horizon(masses: Floats) -> int:
    """The length up to which nearly all of some masses lie."""
    return max(int(masses.cumsum().searchsorted((1 - REST) * masses.sum())), FEWEST)


def _with_estimates(proved: Lengths, sampled: SampledLengths | None, total: Claim) -> Lengths:
    if sampled is None:
        return proved
    masses = [mass.with_probability(sampled.within(range(n, n + 1))) for n, mass in enumerate(proved.masses)]
    longer = proved.longer.with_probability(sampled.longer_than(len(masses) - 1, total.lower == 1))
    mean = proved.expected and proved.expected.with_estimate(sampled.mean, float(proved.expected.lower) ** 2)
    return Lengths(masses, longer, mean, True, sampled)


def _proved(beam: BeamMasses, shown: int, total: Claim) -> Lengths:
    """The bounds for the first `shown` lengths, for the rest, and for the mean."""
    size = max(shown, len(beam.lower))
    lower, upper, dropped = (
        np.pad(values, (0, size - len(values))) for values in (beam.lower, beam.upper, beam.dropped)
    )
    least = max(
        beam.mass, float(positive_below(np.array(float(total.lower or 0)))) if total.lower != 1 else 1.0
    )
    most = min(1.0, float(positive_above(np.array(float(1 if total.upper is None else total.upper)))))
    unseen = min(sum_above(dropped), max(0.0, most - beam.mass) * (1 + 8 * UNIT))
    loose = np.minimum(_sums_above(np.append(0, dropped[:-1])), unseen)  # what may end here outside the beam
    ended_by = _sums_above(upper) + loose
    masses = list(map(_bounded, lower, _sums_above(np.stack([upper, loose]))[-1]))
    beyond = max(float(positive_below(lower[shown:].sum(), size)), (least - ended_by[shown - 1]) - 8 * UNIT)
    longer = _bounded(beyond, sum_above(np.append(upper[shown:], unseen)))
    expected = None
    if most > 0 and total.exact != "0":
        expected = _expected(lower, upper, ended_by, least, unseen, total)
    return Lengths(masses[:shown], longer, expected, True)


def _expected(
    lower: Floats, upper: Floats, ended_by: Floats, least: float, unseen: float, total: Claim
) -> Bounded:
    """The mean is the sum over n of the share of the mass that is longer than n.

    `least` bounds the total mass from below, and `unseen` bounds what ends outside the beam from above.
    """
    size, steps = len(lower), np.arange(len(lower))
    longer = np.maximum(1 - positive_above(ended_by / least, 2), 0) if least else np.zeros(1)
    expected = _bounded(
        float(positive_below(longer.sum(), size)), sum_above(steps * upper) / least if least else np.inf
    )
    if not unseen:
        return expected
    # A run that stops with a probability of ε or more at each step has at most 1/ε steps to go.
    floor = total.details.get("least_stopping_probability")
    most = INFINITY
    if floor and least:
        wait = UP.add(size, UP.divide(1, floor))
        most = UP.add(
            expected.upper, UP.multiply(wait, round_up(positive_above(np.array(unseen / least)).item()))
        )
    return _bounded(expected.lower, most)


def _sums_above(values: Floats) -> Floats:
    """Running sums down the first axis, rounded up, and 0 where all their terms are."""
    sums = values.cumsum(axis=0)
    return np.where(sums > 0, positive_above(sums, len(values) + 2), 0.0)


def _bounded(lower: float | Decimal, upper: float | Decimal) -> Bounded:
    return Bounded(round_down(lower), round_up(upper))
