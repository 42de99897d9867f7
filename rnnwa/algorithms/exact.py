"""Weights beyond doubles: proved enclosures of any accuracy, exact rationals, and closed forms.

Method: a string is run on each rung of `precision.ball_rungs` until its ball is narrow enough (Johansson,
Arb, 2017). Closed forms are the same run on SymPy expressions.
Cost: this is hundreds of times that of doubles, so work that would pass `rnnwa.limits` is refused early.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from flint import fmpq

from rnnwa import limits
from rnnwa.algorithms.forward import forward
from rnnwa.alphabet import Strings
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.balls import Balls, Enclosure, as_fraction, is_tight, nearest_weight
from rnnwa.numeric.numbers import Formula
from rnnwa.numeric.precision import FIRST_BITS, TooSlowError, ball_rungs, too_much_precision
from rnnwa.numeric.rounding import check_digits, round_down, round_up
from rnnwa.numeric.weight import Weight
from rnnwa.spec.expressions import NAME, parse_expression

WEIGHT_BITS = 56
"""This accuracy fills a double."""

_SHORT = 200
"""On strings up to this length, rational weights cost no more than balls."""
_LONG = 1000
_FEW = 4
"""Long strings, and batches this small, are weighed one by one, so that a slow one is refused early."""
_FACTORED = 300
"""A formula of up to this many operations is factored."""

_PIECE = 32
_TRIAL_SECONDS = 0.25
"""A run is timed for at least this long before its total is predicted."""
_LIFT_SECONDS = 2e-6
_PRODUCT_SECONDS = 1e-8
"""FLINT takes at least this long to convert one parameter, and to multiply by it once."""


class TimeLimit(Budget):
    """A budget that also raises `error` after some seconds of processor time.

    The cost of exact numbers grows in ways that cannot be counted beforehand, so this limit is timed. It
    leads only to a refusal, and never to another result.
    """

    def __init__(self, budget: Budget, seconds: float, error: LimitError) -> None:
        super().__init__()
        self._parent, self._end, self.error = budget, time.process_time() + seconds, error

    @staticmethod
    def of_precision(model: LanguageModel, length: int, budget: Budget, seconds: float = 0) -> "TimeLimit":
        """The limit on higher precision for a string of some length, plus `seconds`."""
        error = TooSlowError(
            f"double precision loses too many digits after {length:,} symbols, and higher precision "
            f"would pass the limit of {limits.WEIGHT_SECONDS} seconds or {limits.PRECISION_BITS:,} bits; "
            "`--float32` gives an unchecked result, which may be far off"
        )
        limit = TimeLimit(budget, limits.WEIGHT_SECONDS + seconds, error)
        limit.expect(model.parameters * (_LIFT_SECONDS + length * _PRODUCT_SECONDS))
        return limit

    def spend(self, work: float) -> None:
        super().spend(work)
        self.expect(0)

    def expect(self, seconds: float) -> None:
        """Refuse at once if work of that many seconds would pass the limit."""
        if time.process_time() + seconds > self._end:
            raise self.error

    def pieces(self, symbols: Indices) -> Iterator[Indices]:
        """The string in pieces. The time that the caller takes over them predicts that of the rest."""
        start = time.process_time()
        for first in range(0, len(symbols), _PIECE):
            self.check()
            if first and (spent := time.process_time() - start) > _TRIAL_SECONDS:
                self.expect(spent / first * (len(symbols) - first))
            yield symbols[first : first + _PIECE]


# Enclosures


def rigorous_arithmetics(model: LanguageModel, bits: int, length: int) -> Iterator[Balls]:
    """The rungs for an accuracy of `bits` bits on strings of up to `length` symbols."""
    rungs = ball_rungs(model.exact_arithmetic, bits + 64)
    if model.rational_weights and length <= _SHORT:
        return (model.exact_arithmetic(rung.bits) for rung in rungs)
    return rungs


def enclose(
    model: LanguageModel, strings: Strings, bits: int, budget: Budget | None = None
) -> list[Enclosure]:
    """Each string's weight, exactly or with a relative error below 2^-bits."""
    enclosures: list[Enclosure] = [fmpq(0)] * len(strings)
    pending = strings.known()
    for arithmetic in rigorous_arithmetics(model, bits, strings.lengths.max(initial=0)):
        if not len(pending):
            break
        with arithmetic:
            values = forward(model.stepper(arithmetic), strings.take(pending), budget, _PIECE)
        for number, value in zip(pending, values, strict=True):
            enclosures[number] = value
        pending = pending[np.array([not is_tight(value, bits) for value in values])]
    if len(pending):
        raise too_much_precision()
    return enclosures


def weight_bounds(
    model: LanguageModel, strings: Strings, digits: int, budget: Budget | None = None
) -> list[tuple[Decimal, Decimal]]:
    """A lower and an upper bound on each weight, of `digits` digits each."""
    _check_real(model, "proved digits")
    check_digits(digits)
    model = model.restricted(strings.take(strings.known()), budget or Budget())
    values = enclose(model, strings, math.ceil(digits * math.log2(10)) + 16, budget)
    return [(round_down(value, digits), round_up(value, digits)) for value in values]


def _check_real(model: LanguageModel, result: str) -> None:
    if model.basis == "floating-point":
        raise InputError(
            f"this model's weight is a program's floating-point output, so it has no {result}; "
            "ask for the plain weight"
        )


def precise_weights(model: LanguageModel, strings: Strings, budget: Budget | None = None) -> list[Weight]:
    """Each weight to the last bit of a double. A string that would take too long is a `TooSlowError`."""
    budget = budget or Budget()
    alone = (strings.lengths >= _LONG) | (len(strings) <= _FEW)
    weights: dict[int, Weight] = {}
    for number in np.flatnonzero(alone).tolist():
        [weights[number]] = precise_values(model, _whole_weight(model), strings.symbols_of(number), budget)
    if len(others := np.flatnonzero(~alone)):
        more = limits.WEIGHT_SECONDS * (len(others) - 1)
        limit = TimeLimit.of_precision(model, strings.lengths[others].max(), budget, more)
        enclosures = enclose(model, strings.take(others), WEIGHT_BITS, limit)
        weights.update(zip(others.tolist(), map(nearest_weight, enclosures), strict=True))
    return [weights[number] for number in range(len(strings))]


def precise_values(
    model: LanguageModel,
    compute: Callable[[Stepper[Any], Iterable[Indices]], WeightArray],
    string: Indices,
    budget: Budget,
    error: float = 0,
) -> list[Weight]:
    """The vector that `compute` gives for the pieces of a string, to the last bit or an absolute `error`."""
    limit = TimeLimit.of_precision(model, len(string), budget)
    for arithmetic in rigorous_arithmetics(model, WEIGHT_BITS, len(string)):
        limit.check()
        with arithmetic:
            values = compute(model.stepper(arithmetic), limit.pieces(string))
            if all(is_tight(value, WEIGHT_BITS) or value.rad() < error for value in values):
                return [nearest_weight(value) for value in values]
    raise limit.error


def _whole_weight(model: LanguageModel) -> Callable[[Stepper[Any], Iterable[Indices]], WeightArray]:
    def compute(stepper: Stepper[Any], pieces: Iterable[Indices]) -> WeightArray:
        state = stepper.start()
        for piece in pieces:
            state = stepper.run(state, piece)
            if model.amplifies_error and _is_lost(stepper, state):
                break
        return stepper.weight(state, FIRST_ROW)

    return compute


def _is_lost(stepper: Stepper[Any], state: Any) -> bool:
    """Whether every way to go on or stop has a wide ball, which no further factor can narrow."""
    if is_tight(stepper.weight(state, FIRST_ROW)[0], WEIGHT_BITS):
        return False
    return not any(is_tight(mass, WEIGHT_BITS) for mass in stepper.children(state).masses)


# Exact weights


def exact_weights(
    model: LanguageModel, strings: Strings, symbolic: bool = False, budget: Budget | None = None
) -> list[Any]:
    """Fractions or SymPy expressions. With `symbolic`, the spec's parameters stay unknowns."""
    _check_real(model, "exact value")
    known, budget = strings.known(), budget or Budget()
    readable = strings.take(known)
    if not symbolic:  # other values of the parameters may lead to other states
        model = model.restricted(readable, budget)
    digits, terms = model.closed_form_size(readable)
    if digits > limits.NUMBER_DIGITS:
        raise _too_large(f"numbers of more than the limit of {limits.NUMBER_DIGITS:,} digits")
    if terms > limits.CLOSED_FORM_TERMS:
        raise _too_large(f"more than the limit of {limits.CLOSED_FORM_TERMS:,} terms")
    if model.rational_weights and not symbolic:
        with model.exact_arithmetic(FIRST_BITS) as rationals:
            values = list(map(as_fraction, forward(model.stepper(rationals), readable, budget)))
    else:
        values = _closed_forms(model, readable, symbolic, budget)
    found = dict(zip(known.tolist(), values, strict=True))
    return [found.get(number, Fraction(0)) for number in range(len(strings))]


def _closed_forms(model: LanguageModel, strings: Strings, symbolic: bool, budget: Budget) -> list[Any]:
    import sympy

    from rnnwa.numeric.symbolic import Symbolic, rational

    def read_formula(formula: Formula) -> Any:
        unknowns = {
            name: read_formula(value) if isinstance(value, Formula) else sympy.Symbol(name, real=True)
            for name in NAME.findall(formula.source)
            if (value := formula.parameters.get(name)) is not None
        }
        return parse_expression(formula.source, unknowns, rational)

    stepper = model.stepper(Symbolic(read_formula if symbolic else None))
    error = _too_large(f"so many terms that it was not found in {limits.CLOSED_FORM_SECONDS} s")
    values = forward(stepper, strings, TimeLimit(budget, limits.CLOSED_FORM_SECONDS + len(strings), error), 1)
    if model.rational_weights:
        return [sympy.factor(value) if sympy.count_ops(value) <= _FACTORED else value for value in values]
    if model.rational_weights is None and all(value.is_Rational for value in values):
        return [Fraction(value.p, value.q) for value in values]
    return list(values)


def _too_large(excess: str) -> LimitError:
    return LimitError(f"the exact weight could have {excess}; `--digits N` gives proved bounds instead")
