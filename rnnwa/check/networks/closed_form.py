"""The mass of a network with one symbol whose lead grows linearly, in terms of the q-Pochhammer symbol.

Going on has the probability 1 / (1 + e^-lead). For the leads d, d + k, d + 2k, ... the product of these is
1 / qp(-e^-d, e^-k), where qp(x, q) is the product of 1 - x q^i over i ≥ 0, as in mpmath.
"""

from typing import Any

import numpy as np

from rnnwa.numeric.numbers import Objects

_MOST_FACTORS = 200
_MOST_BITS = 1000
"""A form with more factors than that, or with longer numbers, would tell a reader nothing."""


def closed_form(before: Objects, rounds: Objects, period: int) -> str | None:
    """From the leads along a prefix and then along enough rounds of the loop to settle all others."""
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
