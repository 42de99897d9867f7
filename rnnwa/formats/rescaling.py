"""An automaton in the form that another tool's format can hold.

Its weights become decimals, as costs or on the real scale. Its epsilon and failure arcs can be removed.
"""

from dataclasses import replace
from decimal import Decimal
from functools import cache
from typing import Any, Literal

import numpy as np
from flint import arb, fmpq

from rnnwa.automata.model import Automaton
from rnnwa.automata.operations import remove_silent_arcs
from rnnwa.budget import Budget
from rnnwa.numeric.decimals import Rounding
from rnnwa.numeric.numbers import Floats, Numbers, Objects, Scale, object_array, zero_weights
from rnnwa.numeric.rounding import DEFAULT_DIGITS, UNIT
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import AutomatonSpec

WrittenScale = Literal["neglog", "real"]

_MANY_NUMBERS = 10_000
"""With more weights than this, costs are computed in doubles, which is five times as quick."""
_LEAST_QUICK_COST = 1 / 1024
_COST_ERROR = 16 * UNIT
"""More than the error of a cost c that is computed and printed as a double, as a share of 1 + |c|."""


def is_written_exactly(spec: AutomatonSpec, scale: WrittenScale) -> bool:
    """Whether the numbers can be copied. Other tools read no cost that is a fraction."""
    numbers = (number for part in (spec.initial, spec.arcs, spec.final) for number in part.weights.values)
    return spec.scale == scale and (scale == "real" or all(isinstance(number, Decimal) for number in numbers))


def rescaled(spec: AutomatonSpec, scale: Scale, rounding: Rounding) -> AutomatonSpec:
    """The weights must not be negative. A decimal that is on the right scale already is not rounded."""
    with rounding.balls():
        initial, arcs, final = (
            _rescaled(part.weights, spec.scale, scale, rounding)
            for part in (spec.initial, spec.arcs, spec.final)
        )
    return replace(
        spec,
        initial=replace(spec.initial, weights=initial),
        arcs=replace(spec.arcs, weights=arcs),
        final=replace(spec.final, weights=final),
        scale=scale,
    )


def _rescaled(numbers: Numbers, given: Scale, wanted: Scale, rounding: Rounding) -> Numbers:
    @cache
    def converted(number: Any) -> Decimal:
        value = fmpq(*number.as_integer_ratio())
        if given == "real":
            return rounding.number(value, wanted)
        if given == wanted:
            return rounding.logarithm(-value, wanted)
        if wanted == "real" and given == "log10" and value.q == 1:
            return Decimal(f"1e{value}")
        natural = -arb(value) if given == "neglog" else value * arb.const_log10()
        return (
            rounding.number(natural.exp(), wanted)
            if wanted == "real"
            else rounding.logarithm(natural, wanted)
        )

    decimals = np.full(len(numbers), rounding.number(fmpq(0), wanted), object)
    waiting = ~zero_weights(numbers, given)
    if given == wanted:
        copied = waiting & np.array([isinstance(number, Decimal) for number in numbers.values.tolist()], bool)
        decimals[copied], waiting = numbers.values[copied], waiting & ~copied
    elif wanted == "neglog" and len(numbers) > _MANY_NUMBERS and rounding == Rounding(DEFAULT_DIGITS, -1):
        costs = -Wide.from_numbers(numbers).log() if given == "real" else -np.log(10) * numbers.floats
        quick = waiting & (np.abs(costs) > _LEAST_QUICK_COST)
        decimals[quick], waiting = _raised(costs[quick]), waiting & ~quick
    decimals[waiting] = object_array(list(map(converted, numbers.values[waiting].tolist())))
    return Numbers(decimals)


def _raised(costs: Floats) -> Objects:
    """Decimals that are no less than the true costs."""
    return object_array(
        [Decimal(repr(cost)) for cost in (costs + (1 + np.abs(costs)) * _COST_ERROR).tolist()]
    )


def with_plain_arcs(automaton: Automaton, rounding: Rounding) -> AutomatonSpec:
    """The weights must not be negative. They become decimals on the real scale."""

    def decimals(weights: Objects) -> Numbers:
        return Numbers(object_array([rounding.number(weight, "real") for weight in weights]))

    if not (automaton.has_epsilons or automaton.has_failures):
        return rescaled(automaton.summed_spec, "real", rounding)
    with rounding.balls() as balls:
        table = remove_silent_arcs(automaton.sparse(balls), Budget())
        return table.map(decimals).spec(automaton.alphabet)
