"""One floating-point weight of any size, and its text."""

import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from decimal import MAX_EMAX, Context, Decimal
from fractions import Fraction
from functools import cache
from typing import Any

from rnnwa.numeric.scaled import Scaled, compare, scaled

PLAIN_DIGITS = 12
"""Digits in plain output: few enough to hide the rounding of a long product."""

JSON_DIGITS = 15


@cache
def _log10_of_2(digits: int) -> Decimal:
    return Context(prec=digits).log10(2)


Number = int | float | Fraction | Decimal
"""NumPy's scalars are accepted too."""

_NEGLIGIBLE_BITS = 64
"""A term that is smaller than another by this many bits cannot change their rounded sum."""


def _comparison(holds: Callable[[float, float], bool]) -> Callable[["Weight", object], bool]:
    def method(weight: "Weight", other: object) -> bool:
        if isinstance(other, Weight):
            sign = _sign_of_difference(weight, other)
        elif isinstance(number := scaled(other), Scaled):
            sign = compare(weight._scaled, number)
        elif number is None:
            return NotImplemented  # type: ignore[no-any-return]
        else:
            sign = -number  # an infinity or NaN
        return holds(sign, 0)

    return method


def _sign_of_difference(one: "Weight", other: "Weight") -> float:
    if one.exponent == other.exponent or one.mantissa * other.mantissa <= 0:
        return one.mantissa - other.mantissa
    return one.mantissa if one.exponent > other.exponent else -other.mantissa


def _operation(
    apply: Callable[["Weight", "Weight"], "Weight"], on_floats: Callable[[float, float], float]
) -> tuple[Callable[["Weight", "Weight | Number"], "Weight"], ...]:
    """An operator's method and its reflection. With an infinity or NaN they give what a float would."""

    def either(weight: "Weight", other: object, order: int) -> Any:
        if not isinstance(other, Weight):
            if (number := scaled(other)) is None:
                return NotImplemented
            if not isinstance(number, Scaled):
                return on_floats(*(weight.mantissa, number)[::order])
            other = Weight.from_ratio(*number.nearly_binary())
        return apply(*(weight, other)[::order])

    return lambda weight, other: either(weight, other, 1), lambda weight, other: either(weight, other, -1)


def _sum(one: "Weight", other: "Weight") -> "Weight":
    if not (one and other):
        return one or other
    small, large = (one, other) if one.exponent < other.exponent else (other, one)
    shift = max(small.exponent - large.exponent, -_NEGLIGIBLE_BITS)
    return Weight.of(large.mantissa + math.ldexp(small.mantissa, shift), large.exponent)


def _difference(one: "Weight", other: "Weight") -> "Weight":
    return _sum(one, -other)


def _product(one: "Weight", other: "Weight") -> "Weight":
    return Weight.of(one.mantissa * other.mantissa, one.exponent + other.exponent)


def _quotient(one: "Weight", other: "Weight") -> "Weight":
    return Weight.of(one.mantissa / other.mantissa, one.exponent - other.exponent)


@dataclass(frozen=True, eq=False)
class Weight:
    """`mantissa * 2^exponent`, with |mantissa| in [1/2, 1) or 0. It never underflows or overflows.

    `float(weight)` gives the nearest double, `weight.log` the logarithm and `str(weight)` the digits.
    It compares exactly with other numbers. Arithmetic gives a `Weight`, rounded as a double would be.
    """

    mantissa: float
    exponent: int

    @staticmethod
    def of(value: float, exponent: int = 0) -> "Weight":
        mantissa, bits = math.frexp(value)
        return Weight(mantissa, exponent + bits if mantissa else 0)

    @staticmethod
    def from_ratio(numerator: int, denominator: int, exponent: int = 0) -> "Weight":
        """numerator / denominator * 2^exponent, correctly rounded."""
        bits = numerator.bit_length() - denominator.bit_length()
        return Weight.of((numerator << max(-bits, 0)) / (denominator << max(bits, 0)), exponent + bits)

    def __float__(self) -> float:
        if self.exponent > 1024:
            return math.copysign(math.inf, self.mantissa)
        return math.ldexp(self.mantissa, max(self.exponent, -1100))

    def __bool__(self) -> bool:
        return self.mantissa != 0

    __eq__ = _comparison(operator.eq)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    __add__, __radd__ = _operation(_sum, operator.add)
    __sub__, __rsub__ = _operation(_difference, operator.sub)
    __mul__, __rmul__ = _operation(_product, operator.mul)
    __truediv__, __rtruediv__ = _operation(_quotient, operator.truediv)

    def __neg__(self) -> "Weight":
        return Weight(0.0 - self.mantissa, self.exponent)

    def __pos__(self) -> "Weight":
        return self

    def __abs__(self) -> "Weight":
        return Weight(abs(self.mantissa), self.exponent)

    def __hash__(self) -> int:
        """Python hashes every rational number by its residue modulo one prime."""
        number = self._scaled
        return hash(number.numerator * pow(2, number.twos, sys.hash_info.modulus))

    @property
    def _scaled(self) -> Scaled:
        return Scaled(int(self.mantissa * 2**53), twos=self.exponent - 53)

    @property
    def log(self) -> float:
        """The natural logarithm of the absolute value; minus infinity for 0."""
        if not self:
            return -math.inf
        return math.log(abs(float(self))) if abs(self.exponent) < 1000 else float(self.decimal_log)

    @property
    def decimal_log(self) -> Decimal:
        """`log` of a weight other than 0, in a type that holds it even when a double cannot."""
        context = Context(prec=17, Emax=MAX_EMAX)
        fraction = Decimal(math.log(2 * abs(self.mantissa)))
        return context.fma(self.exponent - 1, Decimal(math.log(2)), fraction)

    def text(self, digits: int = PLAIN_DIGITS) -> str:
        if abs(self.exponent) < 1000:
            return f"{float(self) + 0.0:.{digits}g}"
        # Every digit of the power of ten is printed, so the logarithm needs that many and more.
        context = Context(prec=self.exponent.bit_length() // 3 + 25, Emax=MAX_EMAX)
        logarithm = context.multiply(self.exponent, _log10_of_2(context.prec))
        power = math.floor(logarithm)
        fraction = Context(prec=25).subtract(logarithm, power)
        significand = self.mantissa * float(Context(prec=25).power(10, fraction))
        head, _, carry = f"{significand:.{digits - 1}e}".partition("e")
        return f"{head.rstrip('0').rstrip('.')}e{Decimal(power + int(carry)):+}"

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self.text(JSON_DIGITS)

    def __format__(self, layout: str) -> str:
        if abs(self.exponent) < 1000 and layout:
            return format(float(self), layout)
        if abs(self.exponent) < MAX_EMAX and layout:
            return format(Decimal(self.text(JSON_DIGITS)), layout)
        return str(self)
