"""Formal arithmetic, which proves two irrational weights equal where balls can only show them close.

A value that is not rational, such as tanh(1/2), becomes an unknown that is named after how it was made.
A neuron is then a rational combination of unknowns, and a weight a sum of their exponentials. Equal forms
have equal values. The converse holds for automata with costs, by the Lindemann-Weierstrass theorem.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import numpy as np

from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import ArcMatrix, Array, ObjectArithmetic, WeightArray, each
from rnnwa.numeric.numbers import Numbers, Objects, Scale, object_array, zero_weights

_ONE = 0
"""The number of the unknown that is the constant 1."""
_ADJUGATE_PRODUCTS = 50_000
"""The most products of two terms that the adjugate of an epsilon cycle may take."""
SHORT_SUM = 12
"""The `most_terms` that makes the steps of any string about equally quick."""


def _collected(terms: Iterable[tuple[Any, Fraction]]) -> frozenset[tuple[Any, Fraction]]:
    totals: dict[Any, Fraction] = {}
    for key, coefficient in terms:
        totals[key] = totals[key] + coefficient if key in totals else coefficient
    return frozenset(item for item in totals.items() if item[1])


@dataclass(frozen=True)
class Form:
    """A rational combination of unknowns. One that is constant is a plain Fraction instead."""

    terms: frozenset[tuple[int, Fraction]]
    arithmetic: "Formal" = field(compare=False)

    def __add__(self, other: "Value") -> "Value":
        more = other.terms if isinstance(other, Form) else [(_ONE, other)]
        return self.arithmetic.combination([*self.terms, *more])

    def __mul__(self, other: "Value") -> "Value":
        if isinstance(other, Form):
            ball = self.arithmetic.ball(self) * self.arithmetic.ball(other)
            return self.arithmetic.unknown("product", frozenset([self, other]), ball=ball)
        return self.arithmetic.combination((key, coefficient * other) for key, coefficient in self.terms)

    def __sub__(self, other: "Value") -> "Value":
        return self + other * Fraction(-1)

    def __rsub__(self, other: "Value") -> "Value":
        return self * Fraction(-1) + other

    __radd__ = __add__
    __rmul__ = __mul__


Value = Form | Fraction
Terms = frozenset[tuple[Value, Fraction]]


@dataclass(frozen=True)
class Exponentials:
    """The sum of coefficient * base^power over its terms. The base is 10 on that scale, and otherwise e."""

    terms: Terms

    @staticmethod
    def term(power: Value, coefficient: Fraction = Fraction(1)) -> "Exponentials":
        return Exponentials(frozenset([(power, coefficient)] if coefficient else []))

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: "Exponentials") -> "Exponentials":
        return Exponentials(_collected([*self.terms, *other.terms]))

    def __mul__(self, other: "Exponentials") -> "Exponentials":
        if (terms := len(self.terms) * len(other.terms)) > 10_000:
            raise OverflowError("the formal sum has too many terms")
        return (_remembered_product if terms <= SHORT_SUM**2 else _product)(self.terms, other.terms)

    @cached_property
    def monomial(self) -> tuple[Fraction, Fraction] | None:
        """The power and the coefficient, if there is one term and its power is rational."""
        if len(self.terms) != 1:
            return None
        ((power, coefficient),) = self.terms
        return (power, coefficient) if isinstance(power, Fraction) else None

    def reduced(self, scale: Scale) -> "Exponentials":
        """The same sum in a form of its own: on the scale of 10, whole powers join the coefficients."""
        if scale != "log10":
            return self
        terms = []
        for power, coefficient in self.terms:
            whole = math.floor(power) if isinstance(power, Fraction) and abs(power) < 10_000 else 0
            terms.append((power - Fraction(whole), coefficient * Fraction(10) ** whole))
        return Exponentials(_collected(terms))


def _product(first: Terms, second: Terms) -> Exponentials:
    return Exponentials(_collected((p + q, c * d) for p, c in first for q, d in second))


def _total(weights: Sequence[Exponentials]) -> Exponentials:
    if len(weights) == 1:
        return weights[0]
    return Exponentials(_collected(term for weight in weights for term in weight.terms))


# Strings that tie make the same short products and sums again and again.
_remembered_product, _remembered_total = lru_cache(4096)(_product), lru_cache(1024)(_total)


class Formal(ObjectArithmetic):
    """Values can be compared only if they come from one instance."""

    zero = Fraction(0)

    def __init__(self, most_terms: float = math.inf) -> None:
        """A sum of paths with more terms becomes one unknown. That is quicker, and shows fewer ties."""
        self._most_terms = most_terms
        self._numbers: dict[Hashable, int] = {}
        self._counter = count(_ONE + 1)
        self._balls: dict[int, Any] = {_ONE: 1}
        self._logarithms: dict[int, int] = {}
        """The unknowns that are logarithms of whole numbers."""
        self._scale: Scale = "real"
        self._has_adopted = False

    def sibling(self) -> "Formal":
        """A new instance with the same `most_terms`."""
        return Formal(self._most_terms)

    def canonical(self, weight: Exponentials) -> Exponentials:
        """The form in which to compare a weight, given the scale that this instance has been used on."""
        if self._has_adopted:  # whole powers of primes join the coefficients
            terms = (self._exp(power) * Exponentials.term(self.zero, sign) for power, sign in weight.terms)
            return sum(terms, Exponentials(frozenset()))
        return weight.reduced(self._scale)

    def adopted(self, weight: Exponentials, origin: "Formal", exponent: Fraction) -> Exponentials:
        """A power of another instance's weight, in powers of e, so that products compare across scales."""
        self._has_adopted, weight = True, origin.canonical(weight)
        if not weight:
            return weight
        (power, coefficient), *others = weight.terms
        if others and exponent == 1:
            terms = (self.adopted(Exponentials.term(*term), origin, exponent) for term in weight.terms)
            return sum(terms, Exponentials(frozenset()))
        if others or (origin._scale == "log10" and isinstance(power, Form)):
            return Exponentials.term(self.unknown("log", origin, weight) * exponent)
        log = self._log(abs(coefficient.numerator)) - self._log(coefficient.denominator)
        for key, share in power.terms if isinstance(power, Form) else [(_ONE, power)]:
            if key == _ONE:
                log += self._log(10) * share if origin._scale == "log10" else share
            else:
                whole = origin._logarithms.get(key)
                log += (self._log(whole) if whole else self.unknown(origin, key)) * share
        return Exponentials.term(log * exponent, Fraction(1 if coefficient > 0 else -1))

    def _log(self, whole: int) -> Value:
        """The logarithm of a whole number, in those of its small primes and of what they leave."""
        from flint import fmpz

        total: Value = self.zero
        for factor, times in (
            fmpz(whole).factor_smooth(15, proved=0) if whole.bit_length() < 4096 else [(whole, 1)]
        ):
            log = self.unknown("log", int(factor))
            self._logarithms[min(log.terms)[0]] = int(factor)
            total += log * Fraction(int(times))
        return total

    def unknown(self, *name: Hashable, ball: Any = None) -> Form:
        """`ball` holds its value, if that may be needed to tell which side of a kink a neuron is on."""
        if name not in self._numbers:
            self._numbers[name] = next(self._counter)
            self._balls[self._numbers[name]] = ball
        return Form(frozenset([(self._numbers[name], Fraction(1))]), self)

    def ball(self, value: Value) -> Any:
        from flint import arb, fmpq

        terms = value.terms if isinstance(value, Form) else [(_ONE, value)]
        return sum((self._balls[key] * fmpq(*share.as_integer_ratio()) for key, share in terms), arb(0))

    def combination(self, terms: Iterable[tuple[int, Fraction]]) -> Value:
        collected = _collected(terms)
        if all(key == _ONE for key, _ in collected):
            return sum((coefficient for _, coefficient in collected), self.zero)
        return Form(collected, self)

    def lift(self, numbers: Numbers) -> Array:
        return numbers.fractions()

    def relu(self, values: Array) -> Array:
        return each(lambda value: value * self._step(value), values)

    def step(self, values: Array) -> Array:
        return each(self._step, values)

    def _step(self, value: Value) -> Value:
        known = self.ball(value) if isinstance(value, Form) else value
        if known > 0 or known <= 0:
            return Fraction(known > 0)
        return self.unknown("step", value, ball=self.ball(self.zero).union(1))

    def tanh(self, values: Array) -> Array:
        return each(self._tanh, values)

    def sigmoid(self, values: Array) -> Array:
        half = Fraction(1, 2)
        return each(lambda value: self._tanh(value * half) * half + half, values)

    def _tanh(self, value: Value) -> Value:
        leading = min(value.terms)[1] if isinstance(value, Form) else value
        if leading < 0:
            return self._tanh(value * Fraction(-1)) * Fraction(-1)
        return self.unknown("tanh", value, ball=self.ball(value).tanh()) if leading else self.zero

    def log_softmax(self, logits: Array) -> Array:
        return object_array([value for row in logits for value in self._log_softmax(row)], logits.shape)

    def _log_softmax(self, row: Array) -> list[Value]:
        # Measuring from a logit that is chosen by value gives one name to rows that differ by order or shift.
        shifted = [logit - row[0] for logit in row]
        base = row[0] + max(shifted, key=lambda x: (sorted(x.terms), 0) if isinstance(x, Form) else ([], x))
        gaps = [logit - base for logit in row]
        total = self.unknown("log of the sum of exponentials", _collected((gap, Fraction(1)) for gap in gaps))
        if all(gap == 0 for gap in gaps):
            self._logarithms[min(total.terms)[0]] = len(gaps)
        return [gap - total for gap in gaps]

    def weights(self, numbers: Numbers, scale: Scale = "real") -> WeightArray:
        if scale == "real":
            return each(lambda value: Exponentials.term(self.zero, value), numbers.fractions())
        self._scale = scale
        weights, finite = self.zeros(len(numbers)), ~zero_weights(numbers, scale)
        weights[finite] = each(
            Exponentials.term, numbers[finite].fractions() * (1 if scale == "log10" else -1)
        )
        return weights

    def exp(self, values: Array) -> WeightArray:
        return each(self._exp, values)

    def _exp(self, value: Value) -> Exponentials:
        factor = Fraction(1)
        for key, coefficient in value.terms if isinstance(value, Form) else []:
            if key in self._logarithms and coefficient.denominator == 1 and abs(coefficient) < 100_000:
                factor *= Fraction(self._logarithms[key]) ** coefficient.numerator
                value = value - self.combination([(key, coefficient)])
        return Exponentials.term(value, factor)

    def zeros(self, count: int) -> WeightArray:
        return object_array([Exponentials(frozenset())] * count)

    def sum_runs(self, weights: WeightArray, starts: Indices) -> WeightArray:
        return object_array([self._sum(tuple(run)) for run in np.split(weights, starts)[1:]])

    def _sum(self, weights: tuple[Exponentials, ...]) -> Exponentials:
        total = _total(weights) if self._most_terms == math.inf else _remembered_total(weights)
        too_long = len(total.terms) > self._most_terms
        return Exponentials.term(self.unknown("log of the sum", total)) if too_long else total

    def star(self, matrix: ArcMatrix) -> WeightArray:
        """The adjugate of I - M over its determinant, which is then the only unknown.

        If those have too many terms, each entry is an unknown.
        """
        size, entries = matrix.size, self.zeros(matrix.size**2)
        np.add.at(entries, matrix.rows * size + matrix.columns, self.weights(matrix.numbers, matrix.scale))
        try:
            adjugate, determinant = _adjugate(entries.reshape(size, size))
        except OverflowError:
            name = self.unknown("star", *entries)
            return object_array([Exponentials.term(self.unknown(name, place)) for place in range(size**2)])
        inverse = Exponentials.term(self.unknown("log of 1 over", determinant.reduced(matrix.scale)))
        return object_array([entry * inverse for entry in adjugate])


def _adjugate(loops: Objects) -> tuple[list[Exponentials], Exponentials]:
    """The adjugate of I - M, row by row, and its determinant, by the method of Faddeev and LeVerrier."""
    states, products = range(len(loops)), 0
    entering = [[(row, loops[row, state]) for row in states if loops[row, state]] for state in states]
    coefficients, adjugate = [Exponentials.term(Fraction(0))], defaultdict(list)
    parts: dict[tuple[int, int], list[Exponentials]] = defaultdict(list)
    for step in range(1, len(loops) + 1):
        for state in states:
            parts[state, state].append(coefficients[-1])
        term, parts = parts, defaultdict(list)
        for (state, column), summands in term.items():
            adjugate[state, column].append(entry := _total(summands))
            for row, weight in entering[state] if entry else []:
                parts[row, column].append(weight * entry)
                if (products := products + len(weight.terms) * len(entry.terms)) > _ADJUGATE_PRODUCTS:
                    raise OverflowError("the adjugate has too many terms")
        trace = _total([part for state in states for part in parts[state, state]])
        coefficients.append(trace * Exponentials.term(Fraction(0), Fraction(-1, step)))
    return [_total(adjugate[row, column]) for row in states for column in states], _total(coefficients)
