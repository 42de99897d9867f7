"""Weights as the decimals that a file holds, on any scale and rounded in a chosen direction."""

from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import Literal

from flint import arb

from rnnwa.numeric.balls import Balls, Enclosure
from rnnwa.numeric.numbers import Scale
from rnnwa.numeric.rounding import DEFAULT_DIGITS, round_down, round_up


@dataclass(frozen=True)
class Rounding:
    digits: int = DEFAULT_DIGITS
    direction: Literal[-1, 0, 1] = 0
    """Whether a weight may only fall, goes to the nearest decimal, or may only rise."""

    @property
    def bits(self) -> int:
        """A precision at which balls have enough digits to spare."""
        return 4 * self.digits + 28

    @property
    def context(self) -> Context:
        """For weights on the real scale."""
        mode = {-1: ROUND_FLOOR, 0: ROUND_HALF_EVEN, 1: ROUND_CEILING}[self.direction]
        return Context(self.digits, mode, MIN_EMIN, MAX_EMAX)

    def number(self, weight: Enclosure, scale: Scale) -> Decimal:
        """The decimal that stands for a weight on a scale. Call it within `Balls`."""
        if scale == "real":
            return self._rounded(weight, self.direction)
        if weight == 0:
            return Decimal("Infinity" if scale == "neglog" else "-Infinity")
        # The difference from 1 keeps the digits of a logarithm near 0, if the weight is a rational.
        logarithm = arb(weight - 1).log1p() if 2 * weight > 1 else arb(weight).log()
        return self.logarithm(logarithm, scale)

    def logarithm(self, natural: Enclosure, scale: Scale) -> Decimal:
        """The same from the weight's natural logarithm, for a scale other than `real`."""
        if scale == "neglog":
            return self._rounded(-natural, -self.direction)
        return self._rounded(natural / arb.const_log10(), self.direction)

    def balls(self) -> Balls:
        return Balls(self.bits)

    def _rounded(self, value: Enclosure, direction: int) -> Decimal:
        if direction:
            return (round_up if direction > 0 else round_down)(value, self.digits)
        if isinstance(value, arb):
            value = arb(0) if value.contains(0) else value.mid()
        nearest = self.context.plus(round_down(value, self.digits + 5))
        return round_down(nearest, self.digits)  # which only drops trailing zeros
