"""The mass at each length and the expected length of any model, or of a model under a decoder.

An automaton's are computed outright. Otherwise there are too many prefixes for that: a beam gives proved
bounds, and a population of random runs gives estimates.
"""

from decimal import Decimal

import numpy as np

from rnnwa.arithmetic.balls import Balls
from rnnwa.arithmetic.bounds import round_down, round_up
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.arithmetic.numbers import Floats
from rnnwa.budget import Budget
from rnnwa.mass.decoders import Decoder
from rnnwa.mass.decoding.options import above, below
from rnnwa.mass.decoding.runs import Runs
from rnnwa.mass.lengths.beams import Beam
from rnnwa.mass.lengths.result import INFINITY, UP, Bounded, Lengths
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel
from rnnwa.proofs.claims import Claim

MAX_LENGTH = 4000
_SECONDS = 1.0
"""For the estimates, and again for the beam."""
_REST = 1e-3
_FEWEST = 8
_CLOSE = 1e-6
"""Bounds that agree this well need no estimate."""


def lengths(model: LanguageModel, budget: Budget, total: Claim, decoder: Decoder | None = None) -> Lengths:
    """`total` is what has been proved of the total mass, under the same decoder."""
    if isinstance(model, Automaton) and decoder is None:
        from rnnwa.mass.lengths.automata import automaton_lengths

        return automaton_lengths(model, total, MAX_LENGTH, budget)
    runs = Runs(model, decoder, budget)
    with Balls(), Doubles():
        if not runs.prepared():
            any_share = Bounded(Decimal(0), Decimal(1))
            return Lengths([any_share], any_share, Bounded(Decimal(0), INFINITY), True)
        if runs.narrow:
            beam = runs.beam(MAX_LENGTH + 1, budget.portion(2 * _SECONDS))
            guesses = beam.lower
        else:
            guesses = runs.estimates(MAX_LENGTH, budget.portion(_SECONDS)).masses
            beam = runs.beam(_horizon(guesses) + 1, budget.portion(_SECONDS), effort=3)
        return _combined(beam, guesses, total)


def _horizon(masses: Floats) -> int:
    """The length up to which nearly all of some masses lie."""
    return max(int(masses.cumsum().searchsorted((1 - _REST) * masses.sum())), _FEWEST)


def _combined(beam: Beam, guesses: Floats, total: Claim) -> Lengths:
    shown = _horizon(guesses) + 1
    size = max(shown, len(beam.lower), len(guesses))
    lower, upper, dropped, guesses = (
        np.pad(values, (0, size - len(values))) for values in (beam.lower, beam.upper, beam.dropped, guesses)
    )
    least = max(beam.mass, float(below(np.array(float(total.lower or 0)))) if total.lower != 1 else 1.0)
    most = min(1.0, float(above(np.array(float(1 if total.upper is None else total.upper)))))
    unseen = min(_sum_above(dropped), max(0.0, most - beam.mass) * (1 + 2.0**-50))
    loose = np.minimum(_sums_above(np.append(0, dropped[:-1])), unseen)  # what may end here outside the beam
    ended_by = _sums_above(upper) + loose
    masses = [
        _bounded(*row) for row in zip(lower, _sums_above(np.stack([upper, loose]))[-1], guesses, strict=True)
    ]
    beyond = max(float(below(lower[shown:].sum(), size)), (least - ended_by[shown - 1]) - 2.0**-50)
    longer = _bounded(beyond, _sum_above(np.append(upper[shown:], unseen)), guesses[shown:].sum())
    expected = None
    if most > 0 and total.exact != "0":
        expected = _expected(lower, upper, ended_by, least, unseen, guesses, total)
    return Lengths(masses[:shown], longer, expected, True)


def _expected(
    lower: Floats, upper: Floats, ended_by: Floats, least: float, unseen: float, guesses: Floats, total: Claim
) -> Bounded:
    """The mean is the sum over n of the share of the mass that is longer than n.

    `least` bounds the total mass from below, and `unseen` bounds what ends outside the beam from above.
    """
    size, steps = len(lower), np.arange(len(lower))
    longer = np.maximum(1 - above(ended_by / least, 2), 0) if least else np.zeros(1)
    guess = steps @ guesses / guesses.sum() if guesses.any() else None
    expected = _bounded(
        float(below(longer.sum(), size)), _sum_above(steps * upper) / least if least else np.inf, guess
    )
    if not unseen:
        return expected
    # A run that stops with a probability of ε or more at each step has at most 1/ε steps to go.
    floor = total.details.get("least_stopping_probability")
    most = INFINITY
    if floor and least:
        wait = UP.add(size, UP.divide(1, floor))
        most = UP.add(expected.upper, UP.multiply(wait, round_up(above(np.array(unseen / least)).item())))
    return _bounded(expected.lower, most, guess)


def _sums_above(values: Floats) -> Floats:
    """Running sums down the first axis, rounded up, and 0 where all their terms are."""
    sums = values.cumsum(axis=0)
    return np.where(sums > 0, above(sums, len(values) + 2), 0.0)


def _sum_above(values: Floats) -> float:
    return float(_sums_above(values)[-1])


def _bounded(lower: float | Decimal, upper: float | Decimal, guess: float | None) -> Bounded:
    least, most = round_down(lower), round_up(upper)
    if guess is None or float(most) - float(least) <= _CLOSE * float(least) + 1e-200:
        return Bounded(least, most)
    return Bounded(least, most, min(max(Decimal(f"{guess:.4g}"), least), most))
