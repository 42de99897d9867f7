"""One floating-point weight of any size, and its text."""

import math
from dataclasses import dataclass
from decimal import MAX_EMAX, Context, Decimal
from functools import cache, total_ordering

PLAIN_DIGITS = 12
"""Digits in plain output: few enough to hide the rounding of a long product."""

JSON_DIGITS = 15


@cache
def _log10_of_2(digits: int) -> Decimal:
    return Context(prec=digits).log10(2)


@total_ordering
@dataclass(frozen=True, eq=False)
class Weight:
    """`mantissa * 2^exponent`, with |mantissa| in [1/2, 1) or 0. It never underflows or overflows.

    `float(weight)` gives the nearest double, `weight.log` the logarithm and `str(weight)` the digits.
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

    def __eq__(self, other: object) -> bool:
        other = Weight.of(other) if isinstance(other, int | float) else other
        return self._order == other._order if isinstance(other, Weight) else NotImplemented

    def __lt__(self, other: "Weight | float") -> bool:
        return self._order < (other if isinstance(other, Weight) else Weight.of(other))._order

    def __hash__(self) -> int:
        return hash(float(self))

    @property
    def _order(self) -> tuple[int, int, float]:
        sign = (self.mantissa > 0) - (self.mantissa < 0)
        return sign, sign * self.exponent, self.mantissa

    @property
    def log(self) -> float:
        """The natural logarithm of the absolute value; minus infinity for 0."""
        return float(self.decimal_log) if self else -math.inf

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
        return format(float(self), layout) if layout else str(self)
