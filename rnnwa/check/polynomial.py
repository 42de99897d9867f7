"""Polynomial: along prefix, loop, loop, ... the neurons never change sides, so the run has a closed form.

Each value is then a sum of polynomials times powers of the `rates`. Where all rates are 1, as in a counter,
it is a plain polynomial in the number of rounds.

Proves: inconsistent, if the loop's lead over every other symbol and over stopping grows. With one symbol:
consistent, if the lead at some place in the loop is bounded above.
Precondition: every layer is piecewise linear.
Cost: an exact run of the prefix, and of one more round than there are rates.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from flint import arb, fmpq

from rnnwa.check.claims import Claim, consistent, require, require_room
from rnnwa.check.core import Core, ExactRun, Leak, Request, Trace
from rnnwa.check.fields import Data, read_list, read_word
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Enclosure, Rationals
from rnnwa.numeric.numbers import Objects, object_array
from rnnwa.spec.records import NetworkSpec

MOST_RATES = 16
_MOST_TERMS = 100_000
"""Terms of the infinite product that are multiplied out. The rest are bounded all together."""


@dataclass(frozen=True, eq=False)
class Trend:
    """What the leads do for ever. Arrays are (places in the loop, rivals of the loop's symbol)."""

    coefficients: Objects
    """(rates, places, rivals): Newton's coefficients."""
    bounded: bool
    """Whether some lead is bounded above."""
    slopes: Objects | None
    """The least that each lead gains in a round, if every one gains."""


def check(spec: NetworkSpec, data: Data, request: Request) -> Claim | Leak:
    prefix = read_word(data.get("prefix"), "prefix", len(spec.alphabet))
    loop = read_word(data.get("loop"), "loop", len(spec.alphabet))
    rates = _read_rates(data.get("rates"))
    require(len(loop), "the loop is empty")
    require_room(len(loop) * (len(rates) + 1), 0)
    with Rationals(request.bits + 64) as exact:
        start = ExactRun.start(Core(spec, exact))
        trace = start.after(prefix, request.budget).trace(np.tile(loop, len(rates) + 1), request.budget)
        trend = trend_of(trace, len(loop), rates)
        if trend.bounded and len(spec.alphabet) == 1:
            return consistent(
                f"From step {len(prefix):,} on the run has a closed form, in which the probability of "
                "stopping does not tend to 0, so the run ends with probability 1."
            )
        require(trend.slopes is not None, "the loop's logits are not proved to outgrow the others")
        given, rest = request.split(prefix)
        before = start.after(given, request.budget).trace(rest, request.budget).leads
        least, most = _cost(before, trend, rates, request)
    reason = (
        "Some runs never end: after the prefix they repeat the loop for ever. Along the loop the state has "
        "a closed form, in which the probability of leaving the loop falls exponentially."
    )
    only_leak = len(spec.alphabet) == 1 and not request.given
    mass = closed_form(before[:, 0], trace.leads[:, 0], len(loop)) if only_leak else None
    return Leak(_without_loops(prefix, loop), loop, least, most, reason, mass)


def trend_of(trace: Trace, period: int, rates: list[Enclosure]) -> Trend:
    """The trend in a trace of one more round than there are rates, which the state must follow."""
    rounds = len(rates) + 1
    require(
        not _newton(trace.states[::period], rates)[1].any(),
        "the state does not obey the recurrence of `rates`",
    )
    signs = _newton(trace.preactivations.reshape(rounds, -1), rates)[0]
    require(((signs >= 0).all(axis=0) | (signs <= 0).all(axis=0)).all(), "a pre-activation may change sign")

    leads = trace.leads.reshape(rounds, period, -1)
    coefficients, gains = _newton(leads, rates)[0], _newton(leads[1:] - leads[:-1], rates)[0]
    steady = rates.index(1) + 1  # a constant has no coefficients from here on
    constant = _newton(object_array([fmpq(1)] * rounds), rates)[0][:steady]
    slopes = (gains[:steady] / constant[:, None, None]).min(axis=0)
    growing = (slopes > 0).all() and (gains[steady:] >= 0).all()
    # From here on each coefficient's weight outgrows those before it, so the last that is not 0 decides.
    backwards = coefficients[steady:][::-1]
    bounded = ((backwards <= 0) | np.logical_or.accumulate(backwards < 0)).all(axis=0).any()
    return Trend(coefficients, bool(bounded), slopes if growing else None)


def _newton(terms: Objects, rates: list[Enclosure]) -> tuple[Objects, Objects]:
    """The first term before each difference x[j + 1] - rate * x[j] is taken, and the terms left at the end.

    If nothing is left, every term for ever is a sum of the coefficients with weights of at least 0.
    """
    coefficients = []
    for rate in rates:
        coefficients.append(terms[:1])
        terms = terms[1:] - terms[:-1] * rate
    return np.concatenate(coefficients), terms


def _cost(
    before: Objects, trend: Trend, rates: list[Enclosure], request: Request
) -> tuple[Enclosure, Enclosure]:
    """Bounds on minus the log-probability of the steps with the leads `before`, and of the loop for ever."""
    assert trend.slopes is not None
    decay = cache(lambda lead: arb(-lead).exp())  # a linear lead gains the same in every round
    excess = arb(0)  # 1 / probability - 1, which keeps its digits when it is tiny
    for odds in each(decay, before).sum(axis=1):
        excess += (1 + excess) * odds
    coefficients, column = trend.coefficients, object_array(rates, (-1, 1, 1))
    terms, series = each(decay, coefficients[0]), each(lambda slope: -1 / arb(-slope).expm1(), trend.slopes)
    for _ in range(_MOST_TERMS // terms.size):
        request.budget.check()
        tail = (terms * series).sum()
        # A tail whose ball holds 0 is too small to compute, so more terms would not sharpen the bounds.
        if not tail > 0 or tail * 2**request.bits < excess or excess > arb(2) ** (request.bits + 4096):
            break
        for odds in terms.sum(axis=1):
            excess += (1 + excess) * odds
        following = coefficients * column
        following[:-1] += coefficients[1:]
        terms, coefficients = terms * each(decay, following[0] - coefficients[0]), following
    rest = arb(0)
    for lead, slope, term, factor in zip(
        *(part.ravel().tolist() for part in (coefficients[0], trend.slopes, terms, series)), strict=True
    ):
        # log(1 + e^-lead) is at most max(0, -lead) + e^-|lead|
        rest += term * factor if lead >= 0 else lead * (lead / slope - 1) + 2 * factor
    return excess.log1p(), excess.log1p() + rest


def _without_loops(prefix: Indices, loop: Indices) -> Indices:
    """The prefix less the whole rounds of the loop that it ends with. The endless word stays the same."""
    rounds = prefix[len(prefix) % len(loop) :].reshape(-1, len(loop))
    kept = np.flatnonzero((rounds != loop).any(axis=1)).max(initial=-1) + 1
    return prefix[: len(prefix) % len(loop) + kept * len(loop)]


def _read_rates(value: Any) -> list[Enclosure]:
    texts = read_list(value, "rates")
    fits = all(isinstance(text, str) and re.fullmatch(r"[0-9]+(/[1-9][0-9]*)?", text) for text in texts)
    require(fits and len(texts) <= MOST_RATES, f"`rates` must be up to {MOST_RATES} fractions, none negative")
    rates = sorted(map(fmpq, texts))
    require(1 in rates, "one of the rates must be 1")
    return rates


_MOST_FACTORS = 200
_MOST_BITS = 1000
"""A form with more factors than that, or with longer numbers, would tell a reader nothing."""


def closed_form(before: Objects, rounds: Objects, period: int) -> str | None:
    """The mass of a network with one symbol whose lead grows linearly, as a q-Pochhammer symbol.

    The leads are those along a prefix, and along enough rounds of the loop to settle all others. Going on has
    the probability 1 / (1 + e^-lead). For the leads d, d + k, d + 2k, ... the product of these is
    1 / qp(-e^-d, e^-k), where qp(x, q) is the product of 1 - x q^i over i ≥ 0, as in mpmath.
    """
    leads = np.concatenate([before, rounds])
    if len(rounds) < 3 * period or _linear_from(leads, period) > len(before):
        return None
    period = next(
        step
        for step in range(1, period + 1)
        if period % step == 0 and _linear_from(leads, step) <= len(before)
    )
    first = _linear_from(leads, period)
    shown = leads[: first + 2 * period]
    if first + period > _MOST_FACTORS or max(lead.height_bits() for lead in shown) > _MOST_BITS:
        return None
    return _text(shown, first, period)


def _linear_from(leads: Objects, period: int) -> int:
    """The first step from which each place in the period gains the same in every round."""
    gains = leads[period:] - leads[:-period]
    return int(np.flatnonzero(gains[period:] != gains[:-period]).max(initial=-1)) + 1


def _text(leads: Objects, first: int, period: int) -> str:
    import sympy

    def decay(lead: Any) -> Any:
        return sympy.exp(-sympy.Rational(int(lead.p), int(lead.q)))

    pochhammer = sympy.Function("qp")
    factors = [1 + decay(lead) for lead in leads[:first]]
    for lead, later in zip(leads[first:-period], leads[-period:], strict=True):
        ratio = decay(later - lead)
        factors.append(pochhammer(-1, ratio) / 2 if later == 2 * lead else pochhammer(-decay(lead), ratio))
    return str(1 - 1 / sympy.Mul(*factors))
