"""The forward algorithm on one long string, for an automaton that is in only a few states at a time.

With so few entries, NumPy would spend nearly all its time on the calls themselves. This works on a dictionary
of Decimals, which are quick and have exponents of any size. Arcs are converted when they are first taken.
"""

import math
from collections.abc import Callable, Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from functools import lru_cache

import numpy as np

from rnnwa.indices import Indices
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import EPSILON, FAILURE

FEW = 64
"""The most entries for which this is the quicker way."""

_CONTEXT = Context(19, Emin=MIN_EMIN, Emax=MAX_EMAX)
_REMEMBERED = 500_000

Vector = dict[int, Decimal]
Arcs = list[tuple[int, Decimal]]
"""Targets and weights."""


@lru_cache(maxsize=4096)
def _power_of_two(exponent: float) -> Decimal:
    return _CONTEXT.power(2, int(exponent))


def decimal_of(mantissa: float, exponent: float) -> Decimal:
    return _CONTEXT.multiply(Decimal(mantissa), _power_of_two(exponent)) if mantissa else Decimal(0)


def to_vector(states: Indices, weights: Wide) -> Vector:
    values = map(decimal_of, weights.mantissa.tolist(), weights.exponent.tolist())
    return dict(zip(states.tolist(), values, strict=True))


def from_vector(vector: Vector) -> tuple[Indices, Wide]:
    states = sorted(vector)
    values = [vector[state] for state in states]
    bits = [float(math.floor(value.adjusted() * math.log2(10))) if value else 0.0 for value in values]
    scaled = [float(_CONTEXT.divide(*pair)) for pair in zip(values, map(_power_of_two, bits), strict=True)]
    return np.array(states, np.int64), Wide.of(np.array(scaled), np.array(bits))


class LongRunner:
    def __init__(
        self, arcs: Callable[[int, int], Arcs], closure: Callable[[int], Vector], symbols: int
    ) -> None:
        """`arcs` gives a state's arcs of one label, and `closure` all that its epsilon arcs lead to."""
        self._arcs, self._closure, self._symbols = arcs, closure, symbols
        self._moves: dict[int, Arcs] = {}
        self._remembered = 0

    def run(self, vector: Vector, symbols: Iterator[int]) -> Vector:
        """Reads symbols until they run out, or until the vector has too many entries."""
        moves, stride = self._moves, self._symbols
        if self._remembered > _REMEMBERED:
            self._remembered = 0
            moves.clear()
        with localcontext(_CONTEXT):
            for symbol in symbols:
                following: Vector = {}
                for state, weight in vector.items():
                    if (arcs := moves.get(key := state * stride + symbol)) is None:
                        arcs = moves[key] = self._move(state, symbol)
                    for target, factor in arcs:
                        if target in following:
                            following[target] += weight * factor
                        else:
                            following[target] = weight * factor
                if len(vector := following) > FEW:
                    break
        return vector

    def _move(self, state: int, symbol: int) -> Arcs:
        """Where the weight 1 in a state goes on reading a symbol."""
        factor = Decimal(1)
        while not (arcs := self._arcs(state, symbol)) and (failure := self._arcs(state, FAILURE)):
            ((state, weight),) = failure
            factor *= weight
        moves = [
            (end, factor * weight * onward)
            for target, weight in arcs
            for end, onward in (
                self._closure(target).items() if self._arcs(target, EPSILON) else [(target, 1)]
            )
        ]
        self._remembered += len(moves) + 1
        return moves
