"""Weights with proof: exact rationals where they are cheap enough, and otherwise balls that hold them."""

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
from flint import fmpq

from rnnwa import limits
from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.time_limit import TimeLimit
from rnnwa.alphabet import Strings
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, LanguageModel
from rnnwa.numeric.balls import Balls, Enclosure, Mixed, Rationals, is_tight, nearest_weight, precisions
from rnnwa.numeric.rounding import check_digits, round_down, round_up
from rnnwa.numeric.weight import Weight
from rnnwa.recurrent.model import NetworkState

_SHORT = 200
"""On strings up to this length, an automaton's exact weights cost no more than balls."""

_LONG = 1000
_FEW = 4
"""Long strings, and batches of so few, are weighed one by one, which finds out soonest if time runs short."""

WEIGHT_BITS = 56
"""The accuracy that fills a double."""


def rigorous_arithmetics(model: LanguageModel, bits: int, length: int) -> Iterator[Balls]:
    """Ever finer arithmetics for `bits` bits on strings of `length` symbols. Use each in a `with` statement.

    Balls come first, as exact numbers grow with the string. Only exact numbers can show that a weight
    is 0 or that a neuron sits on its step, so they follow where the model allows.
    """
    short = isinstance(model, Automaton) and length <= _SHORT
    for attempt, precision in enumerate(precisions(bits + 64)):
        yield most_exact(model, precision) if attempt or short else Balls(precision)


def most_exact(model: LanguageModel, bits: int) -> Balls:
    """The arithmetic that keeps exact whatever may have to be."""
    if model.rational:
        return Rationals(bits)
    layers = () if isinstance(model, Automaton) else model.spec.layers
    steps = any(layer.cell == "plain" and layer.activation == "step" for layer in layers)
    return Mixed(bits) if steps else Balls(bits)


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
            values = forward(model.stepper(arithmetic), strings.take(pending), budget)
        for number, value in zip(pending, values, strict=True):
            enclosures[number] = value
        pending = pending[np.array([not is_tight(value, bits) for value in values])]
    if len(pending):
        raise too_much_precision()
    return enclosures


def too_much_precision() -> LimitError:
    return LimitError(
        f"a weight needs more than the limit of {limits.PRECISION_BITS:,} bits of precision; "
        "the model's state explodes on so long a string, or an irrational value sits exactly on a step"
    )


def precise_weights(model: LanguageModel, strings: Strings, budget: Budget | None = None) -> list[Weight]:
    """Each weight to the last bit of a double. A string that would take too long is a `LimitError`."""
    budget = budget or Budget()
    alone = (strings.lengths >= _LONG) | (len(strings) <= _FEW)
    values: dict[int, Enclosure] = {}
    for number in np.flatnonzero(alone).tolist():
        values[number] = _enclose_one(model, strings.symbols_of(number), budget)
    if len(others := np.flatnonzero(~alone)):
        limit = TimeLimit(model, strings.lengths[others].max())
        portion = budget.portion(limits.WEIGHT_SECONDS * len(others))
        try:
            enclosures = enclose(model, strings.take(others), WEIGHT_BITS, portion)
        except OutOfTimeError:
            budget.check()
            raise limit.error() from None
        values.update(zip(others.tolist(), enclosures, strict=True))
    return [nearest_weight(values[number]) for number in range(len(strings))]


def _enclose_one(model: LanguageModel, symbols: Indices, budget: Budget) -> Enclosure:
    limit = TimeLimit(model, len(symbols))
    for arithmetic in rigorous_arithmetics(model, WEIGHT_BITS, len(symbols)):
        with arithmetic:
            language = model.stepper(arithmetic)
            state = language.start()
            for piece in limit.pieces(symbols):
                budget.check()
                state = language.run(state, piece)
                if isinstance(state, NetworkState) and not is_tight(state.weight[0], WEIGHT_BITS):
                    break  # a product never regains the accuracy that a factor has lost
            else:
                if is_tight(value := language.weight(state, FIRST_ROW)[0], WEIGHT_BITS):
                    return value
    raise limit.error()


def weight_bounds(model: LanguageModel, strings: Strings, digits: int) -> list[tuple[Decimal, Decimal]]:
    """A lower and an upper bound on each weight, of `digits` digits each."""
    check_digits(digits)
    values = enclose(model, strings, math.ceil(digits * math.log2(10)) + 16)
    return [(round_down(value, digits), round_up(value, digits)) for value in values]
