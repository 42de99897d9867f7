"""The mass at each length and the expected length of any model, or of a model under a decoder.

An automaton's are computed outright. Otherwise there are too many prefixes for that: a beam gives proved
bounds, and random runs give estimates.
"""

from decimal import Decimal

import numpy as np

from rnnwa.algorithms.decoders import Decoder
from rnnwa.algorithms.decoding.old_beam import Beam
from rnnwa.algorithms.decoding.runs import Runs
from rnnwa.algorithms.lengths_result import INFINITY, UP, Bounded, Lengths
from rnnwa.algorithms.sampled import SampledLengths, sampled_lengths
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.check.claims import Claim
from rnnwa.model import LanguageModel
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import positive_above, positive_below, round_down, round_up

MAX_LENGTH = 4000
_SECONDS = 1.0
"""For the beam."""
_REST = 1e-3
_FEWEST = 8
_UNSAMPLED = 64
"""The length of the beam if no random runs suggest one."""
_CLOSE = 1e-6
"""Bounds that agree this well need no random runs."""


def verdict_budget(budget: Budget) -> Budget:
    """The verdict's part of a time limit that it shares with the lengths."""
    return budget.portion(budget.remaining * 2 / 3)


def lengths(model: LanguageModel, budget: Budget, total: Claim, decoder: Decoder | None = None) -> Lengths:
    """`total` is what has been proved of the total mass, under the same decoder."""
    if isinstance(model, Automaton) and decoder is None:
        from rnnwa.automata.lengths import automaton_lengths

        return automaton_lengths(model, total, MAX_LENGTH, budget)
    runs = Runs(model, decoder, budget)
    with Balls(), Doubles():
        if budget.spent or not runs.prepared():
            any_share = Bounded(Decimal(0), Decimal(1))
            return Lengths([any_share], any_share, Bounded(Decimal(0), INFINITY), True)
        beam = runs.beam(MAX_LENGTH + 1, budget.portion(2 * _SECONDS)) if runs.narrow else None
    sampled = None
    if beam is None or (beam.upper - beam.lower).sum() + beam.dropped[:-1].sum() > _CLOSE:
        sampled = sampled_lengths(model, decoder, budget.portion(0.9 * budget.remaining))
    last = _UNSAMPLED if sampled is None else min(max(sampled.horizon, _FEWEST), MAX_LENGTH)
    with Balls(), Doubles():
        beam = beam or runs.beam(last + 1, budget.portion(_SECONDS), effort=3)
        if sampled is None or beam.mass >= 1 - _REST:
            last = _horizon(beam.lower)
        return _with_estimates(_proved(beam, last + 1, total), sampled, total)


def _horizon(masses: Floats) -> int:
    """The length up to which nearly all of some masses lie."""
    return max(int(masses.cumsum().searchsorted((1 - _REST) * masses.sum())), _FEWEST)


def _with_estimates(proved: Lengths, sampled: SampledLengths | None, total: Claim) -> Lengths:
    if sampled is None:
        return proved
    masses = [mass.with_probability(sampled.within(range(n, n + 1))) for n, mass in enumerate(proved.masses)]
    longer = proved.longer.with_probability(sampled.longer_than(len(masses) - 1, total.lower == 1))
    mean = proved.expected and proved.expected.with_estimate(sampled.mean, float(proved.expected.lower) ** 2)
    return Lengths(masses, longer, mean, True, sampled)


def _proved(beam: Beam, shown: int, total: Claim) -> Lengths:
    """The bounds for the first `shown` lengths, for the rest, and for the mean."""
    size = max(shown, len(beam.lower))
    lower, upper, dropped = (
        np.pad(values, (0, size - len(values))) for values in (beam.lower, beam.upper, beam.dropped)
    )
    least = max(
        beam.mass, float(positive_below(np.array(float(total.lower or 0)))) if total.lower != 1 else 1.0
    )
    most = min(1.0, float(positive_above(np.array(float(1 if total.upper is None else total.upper)))))
    unseen = min(_sum_above(dropped), max(0.0, most - beam.mass) * (1 + 2.0**-50))
    loose = np.minimum(_sums_above(np.append(0, dropped[:-1])), unseen)  # what may end here outside the beam
    ended_by = _sums_above(upper) + loose
    masses = list(map(_bounded, lower, _sums_above(np.stack([upper, loose]))[-1]))
    beyond = max(float(positive_below(lower[shown:].sum(), size)), (least - ended_by[shown - 1]) - 2.0**-50)
    longer = _bounded(beyond, _sum_above(np.append(upper[shown:], unseen)))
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
        float(positive_below(longer.sum(), size)), _sum_above(steps * upper) / least if least else np.inf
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


def _sum_above(values: Floats) -> float:
    return float(_sums_above(values)[-1])


def _bounded(lower: float | Decimal, upper: float | Decimal) -> Bounded:
    return Bounded(round_down(lower), round_up(upper))
