"""Arrays of doubles with an exponent of their own, which neither underflow nor overflow."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate
from typing import Any, overload

import numpy as np

from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats, Numbers, Scale, object_array, zero_weights
from rnnwa.numeric.rounding import UNIT
from rnnwa.numeric.weight import PLAIN_DIGITS, Weight

# This is so low that a zero never sets the scale of a sum, yet finite, so that differences are never NaN.
ZERO_EXPONENT = -1e200

_BITS_PER_UNIT = {
    "neglog": Fraction("-1.4426950408889634073599246810018921374266"),
    "log10": Fraction("3.3219280948873623478703194294893901758648"),
}
_FIXED_POINT = 2**128
"""Large logarithms are converted as whole multiples of its reciprocal, which is quicker than fractions."""
_LARGE_LOG = 1000
"""Past this size, rounding a logarithm to a double would change the printed digits of its weight."""
_LARGE_CANCELLING_LOG = 40
"""The same size for logarithms of both signs, which may cancel along a path while their errors add up."""


def shifted(mantissa: Floats, bits: Any) -> Floats:
    """mantissa * 2^bits, for whole numbers `bits` of any size held as doubles."""
    result: Floats = np.ldexp(mantissa, np.fmin(np.fmax(bits, -2200), 2200).astype(np.int32))
    return result


class Wide:
    """`mantissa * 2^exponent`, with |mantissa| in [1/2, 1) or 0, and whole exponents held as doubles.

    Products and sums round as those of doubles do. A NaN mantissa marks a value that is not known.
    """

    __slots__ = ("exponent", "mantissa")

    def __init__(self, mantissa: Floats, exponent: Floats) -> None:
        self.mantissa = mantissa
        self.exponent = exponent

    @staticmethod
    def of(values: Floats, exponent: Floats | float = 0.0) -> "Wide":
        mantissa, bits = np.frexp(values)
        return Wide(mantissa, np.where(mantissa == 0, ZERO_EXPONENT, bits + exponent))

    @staticmethod
    def zeros(shape: int | tuple[int, ...]) -> "Wide":
        return Wide(np.zeros(shape), np.full(shape, ZERO_EXPONENT))

    @staticmethod
    def exp2(power: Floats) -> "Wide":
        """2^power; not known where the power is not finite."""
        whole = np.floor(power) + 1
        return Wide(np.exp2(power - whole), whole)

    @staticmethod
    def from_numbers(numbers: Numbers, scale: Scale = "real") -> "Wide":
        """The weights that exact numbers stand for.

        The relative error is at most 2^-53 on the real scale, and (4 |ln weight| + 8) 2^-53 on the others.
        """
        if scale != "real":
            zero = zero_weights(numbers, scale)
            logs = np.where(zero, 0.0, numbers.floats)
            wide = Wide.exp2(logs * float(_BITS_PER_UNIT[scale]))
            cancelling = min(logs.max(initial=0), -logs.min(initial=0)) > _LARGE_CANCELLING_LOG
            if (large := np.abs(logs) > (_LARGE_CANCELLING_LOG if cancelling else _LARGE_LOG)).any():
                unit = round(_BITS_PER_UNIT[scale] * _FIXED_POINT)
                powers = object_array([top * unit // bottom for top, bottom in numbers[large].ratios()])
                whole, rest = powers // _FIXED_POINT, (powers % _FIXED_POINT).astype(float) / _FIXED_POINT
                wide[large] = Wide.of(np.exp2(rest), whole.astype(float))
            wide[zero] = Wide.zeros(1)
            return wide
        wide = Wide.of(numbers.floats)
        if numbers.out_of_range.any():
            ratios = numbers[numbers.out_of_range].ratios()
            wide[numbers.out_of_range] = Wide.from_weights([Weight.from_ratio(*ratio) for ratio in ratios])
        return wide

    @staticmethod
    def from_weights(weights: Sequence[Weight]) -> "Wide":
        exponents = [max(-(2**600), min(weight.exponent, 2**600)) for weight in weights]
        return Wide.of(np.array([weight.mantissa for weight in weights]), np.array(exponents, np.float64))

    @staticmethod
    def concatenate(parts: Sequence["Wide"]) -> "Wide":
        mantissa = np.concatenate([part.mantissa for part in parts])
        return Wide(mantissa, np.concatenate([part.exponent for part in parts]))

    @property
    def nbytes(self) -> int:
        return 2 * self.mantissa.nbytes

    def __len__(self) -> int:
        return len(self.mantissa)

    def reshape(self, *shape: int) -> "Wide":
        return Wide(self.mantissa.reshape(shape), self.exponent.reshape(shape))

    def __getitem__(self, index: Any) -> "Wide":
        return Wide(self.mantissa[index], self.exponent[index])

    def __setitem__(self, index: Any, other: "Wide") -> None:
        self.mantissa[index] = other.mantissa
        self.exponent[index] = other.exponent

    def __mul__(self, other: "Wide") -> "Wide":
        mantissa, bits = np.frexp(self.mantissa * other.mantissa)
        return Wide(mantissa, self.exponent + other.exponent + bits)

    def __truediv__(self, other: "Wide") -> "Wide":
        return Wide.of(self.mantissa / other.mantissa, self.exponent - other.exponent)

    def __add__(self, other: "Wide") -> "Wide":
        top = np.maximum(self.exponent, other.exponent)
        return Wide.of(self.floats(top) + other.floats(top), top)

    def __neg__(self) -> "Wide":
        return Wide(-self.mantissa, self.exponent)

    def __abs__(self) -> "Wide":
        return Wide(np.abs(self.mantissa), self.exponent)

    def sum_runs(self, starts: Indices) -> "Wide":
        """The sum of each run of a vector, from one of the increasing `starts` up to the next."""
        return self.reduce_runs(np.add, starts)

    def reduce_runs(self, operation: np.ufunc, starts: Indices) -> "Wide":
        """Reduce each run of rows by an operation that commutes with scaling, such as the maximum."""
        top = np.maximum.reduceat(self.exponent, starts)
        aligned = self.floats(top.repeat(np.diff(starts, append=len(self)), axis=0))
        return Wide.of(operation.reduceat(aligned, starts), top)

    def floats(self, exponent: Floats | float = 0.0) -> Floats:
        """The values divided by 2^exponent, as plain doubles, which may underflow or overflow."""
        return shifted(self.mantissa, self.exponent - exponent)

    def log(self) -> Floats:
        """Natural logarithms of the absolute values; minus infinity for 0."""
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(2 * np.abs(self.mantissa)) + (self.exponent - 1) * math.log(2)
        return logs

    def weight(self, index: int) -> Weight:
        mantissa = float(self.mantissa[index])
        return Weight(mantissa, int(self.exponent[index]) if mantissa else 0)


@dataclass(frozen=True, eq=False)
class Weights(Sequence[Weight]):
    """A sequence of weights, with quick ways to all their values, logarithms or texts."""

    wide: Wide
    refined: dict[int, Weight] = field(default_factory=dict)
    """These came from higher precision. Their exponents may be too long for `wide` to hold whole."""

    @staticmethod
    def of(weights: Sequence[Weight]) -> "Weights":
        return Weights(Wide.from_weights(weights), dict(enumerate(weights)))

    @staticmethod
    def concatenate(parts: Sequence["Weights"]) -> "Weights":
        firsts = accumulate(map(len, parts), initial=0)
        refined = {
            first + place: weight
            for first, part in zip(firsts, parts, strict=False)
            for place, weight in part.refined.items()
        }
        return Weights(Wide.concatenate([part.wide for part in parts]), refined)

    def take(self, places: Indices) -> "Weights":
        kept = np.flatnonzero(np.isin(places, list(self.refined))).tolist()
        return Weights(self.wide[places], {place: self.refined[int(places[place])] for place in kept})

    def __len__(self) -> int:
        return len(self.wide)

    @overload
    def __getitem__(self, index: int) -> Weight: ...
    @overload
    def __getitem__(self, index: slice) -> list[Weight]: ...
    def __getitem__(self, index: int | slice) -> Weight | list[Weight]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        return self.refined[chosen] if chosen in self.refined else self.wide.weight(chosen)

    def __iter__(self) -> Iterator[Weight]:
        if self.refined:
            return map(self.__getitem__, range(len(self)))
        exponents = np.where(self.wide.mantissa == 0, 0, self.wide.exponent)
        return map(Weight, self.wide.mantissa.tolist(), map(int, exponents.tolist()))

    def __repr__(self) -> str:
        return repr(list(self))

    def floats(self) -> Floats:
        """Plain doubles, which may underflow or overflow."""
        with np.errstate(over="ignore"):
            return self.wide.floats()

    def logs(self) -> Floats:
        """Natural logarithms of the absolute values; minus infinity for 0."""
        logs = self.wide.log()
        logs[list(self.refined)] = [weight.log for weight in self.refined.values()]
        return logs

    def total_exponent(self) -> int:
        """The sum of the exponents of the weights other than 0, exactly."""
        plain = self.wide.mantissa != 0
        plain[list(self.refined)] = False
        exponents = self.wide.exponent[plain]
        exact = np.abs(exponents).sum() < 1 / UNIT
        total = int(exponents.sum()) if exact else sum(map(int, exponents))
        return total + sum(weight.exponent for weight in self.refined.values())

    def texts(self, digits: int = PLAIN_DIGITS) -> list[str]:
        layout = f"%.{digits}g"
        texts = [layout % value for value in (self.floats() + 0.0).tolist()]
        extreme = (np.abs(self.wide.exponent) >= 1000) & (self.wide.mantissa != 0)
        for number in np.flatnonzero(extreme).tolist():
            texts[number] = self[number].text(digits)
        return texts
