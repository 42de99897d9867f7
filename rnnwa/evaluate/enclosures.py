"""Weights with proof: exact rationals where they are cheap enough, and otherwise balls that hold them."""

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np
from flint import fmpq

from rnnwa import limits
from rnnwa.alphabet import Strings
from rnnwa.arithmetic.balls import Balls, Enclosure, Mixed, Rationals, is_tight, nearest_weight, precisions
from rnnwa.arithmetic.bounds import check_digits, round_down, round_up
from rnnwa.arithmetic.weight import Weight
from rnnwa.budget import Budget
from rnnwa.errors import LimitError
from rnnwa.evaluate.forward import forward
from rnnwa.models.automaton import Automaton
from rnnwa.models.loading import LanguageModel

_SHORT = 200
"""On strings up to this length, an automaton's exact weights cost no more than balls."""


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
            values = forward(model.language(arithmetic), strings.take(pending), budget)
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


def precise_weights(model: LanguageModel, strings: Strings) -> list[Weight]:
    return [nearest_weight(value) for value in enclose(model, strings, 56)]


def weight_bounds(model: LanguageModel, strings: Strings, digits: int) -> list[tuple[Decimal, Decimal]]:
    """A lower and an upper bound on each weight, of `digits` digits each."""
    check_digits(digits)
    values = enclose(model, strings, math.ceil(digits * math.log2(10)) + 16)
    return [(round_down(value, digits), round_up(value, digits)) for value in values]
