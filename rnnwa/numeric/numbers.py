"""Arrays of exact numbers, as specs hold them before any arithmetic is chosen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rnnwa.indices import Indices, Mask

Floats = NDArray[np.float64]
Objects = NDArray[np.object_]
Exact = int | Decimal | Fraction
"""An exact number. Decimals are quick to read but their operators round, so compute with Fractions."""

Number = str | float | Decimal | Fraction
"""A number as a caller gives it. Text is read as in a spec, and a float as the decimal that prints as it."""

Scale = Literal["real", "neglog", "log10"]
"""How an automaton's number x stands for a weight: as x, as exp(-x), or as 10^x."""

EXACT = Context(prec=MAX_PREC)
"""In which sums and products of decimals are not rounded."""

_PLACES = 60


class Formula(Fraction):
    """The value of an expression in a spec's parameters. It keeps its text for symbolic evaluation."""

    source: str
    parameters: Mapping[str, Fraction]


def object_array(items: Sequence[Any], shape: Sequence[int] | None = None) -> Objects:
    array = np.fromiter(items, object, len(items))
    return array if shape is None else array.reshape(shape)


def is_ball(value: object) -> bool:
    """Whether a value is a FLINT ball. This does not load FLINT."""
    return hasattr(value, "rad")


def nearest_float(number: Exact) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def exact_text(number: Exact | float) -> str:
    """Text that a spec reads back as the very same number."""
    # Decimal prints integers of any length, where `str` stops at 4,300 digits.
    if not isinstance(number, Fraction):
        return str(Decimal(number))
    numerator = str(Decimal(number.numerator))
    return numerator if number.denominator == 1 else f"{numerator}/{Decimal(number.denominator)}"


def _readable_text(number: Exact | float) -> str:
    """A fraction such as 58/100 came from decimals, and reads best as one."""
    if isinstance(number, Fraction) and number.denominator % 5 == 0 and 10**_PLACES % number.denominator == 0:
        scaled = Decimal(number.numerator * (10**_PLACES // number.denominator))
        return exact_text(scaled.scaleb(-_PLACES, EXACT).normalize(EXACT))
    return exact_text(number)


@dataclass(frozen=True, eq=False)
class Numbers:
    """An array of binary floats, each its own exact value, or of `Exact` objects."""

    values: NDArray[Any]

    @staticmethod
    def of(numbers: Any) -> "Numbers":
        """From a float array, or from nested lists of exact numbers and floats."""
        if isinstance(numbers, np.ndarray) and numbers.dtype.kind == "f":
            return Numbers(numbers)
        values = np.array(numbers, object)
        items = [Decimal(item) if isinstance(item, float) else item for item in values.flat]
        return Numbers(object_array(items, values.shape))

    @staticmethod
    def zeros(*shape: int) -> "Numbers":
        return Numbers(np.zeros(shape))

    @staticmethod
    def concatenate(parts: Sequence["Numbers"], axis: int = 0) -> "Numbers":
        joined = np.concatenate([part.values for part in parts], axis)
        mixed = len({part.binary for part in parts}) > 1
        return Numbers.of(joined) if mixed else Numbers(joined)

    @property
    def binary(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def size(self) -> int:
        return self.values.size

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> "Numbers":
        return Numbers(self.values[index])

    def transposed(self) -> "Numbers":
        return Numbers(self.values.T)

    @cached_property
    def floats(self) -> Floats:
        """The nearest doubles. Numbers beyond their range become 0 or infinite."""
        try:
            return self.values.astype(np.float64)
        except OverflowError:
            return np.array([nearest_float(number) for number in self.values.flat]).reshape(self.shape)

    @cached_property
    def out_of_range(self) -> Mask:
        """Where `floats` has lost more than its last bit, to underflow or overflow."""
        lost = (np.abs(self.floats) < 2.0**-1022) | np.isinf(self.floats)
        lost[lost] = self.values[lost] != self.floats[lost]
        return lost

    @cached_property
    def signs(self) -> NDArray[np.int8]:
        """Exactly -1, 0 or 1."""
        signs = np.sign(self.floats).astype(np.int8)
        signs[self.out_of_range] = np.where(self.values[self.out_of_range] > 0, 1, -1)
        return signs

    def distinct(self) -> "tuple[Numbers, Indices]":
        """The different numbers of a vector, and which of them each entry is."""
        if self.binary:
            values, kinds = np.unique(self.values, return_inverse=True)
            return Numbers(values), kinds
        names: dict[Exact, int] = {}
        kinds = np.array([names.setdefault(number, len(names)) for number in self.values.tolist()], np.int64)
        return Numbers(object_array(list(names))), kinds

    def ratios(self) -> list[tuple[int, int]]:
        """The numerator and denominator of each number, row by row."""
        return [number.as_integer_ratio() for number in self.values.ravel().tolist()]

    def digits(self) -> float:
        """About how many digits the longest numerator or denominator has."""
        ratios = self[self.signs != 0].ratios()
        return math.log10(max((max(abs(top), bottom) for top, bottom in ratios), default=1))

    def fractions(self) -> Objects:
        return object_array([Fraction(number) for number in self.values.ravel().tolist()], self.shape)

    def texts(self) -> list[str]:
        """Exact text for each number, row by row. Equal ones share it, as a matrix may be nearly all 0."""
        shared = lru_cache(1024, typed=True)(_readable_text)  # but a Decimal prints sooner than it hashes
        return [str(x) if type(x) is Decimal else shared(x) for x in self.values.ravel().tolist()]


def zero_weights(numbers: Numbers, scale: Scale) -> Mask:
    """Where the numbers stand for the weight 0. On a logarithmic scale that is written as infinity."""
    zero: Mask = numbers.signs == 0 if scale == "real" else np.isinf(numbers.floats)
    return zero
