"""Arrays of weights that are known to lie between two bounds, held as logarithms in doubles.

Every operation rounds outward, so what it gives is proved. Run it under `np.errstate(all="ignore")`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rnnwa.indices import Indices, Mask
from rnnwa.numeric import rounding
from rnnwa.numeric.numbers import Floats


class LogBounds:
    """The positive part of each weight lies between e^lower and e^upper. Neither bound is NaN."""

    __slots__ = ("lower", "negative", "upper")

    def __init__(self, lower: Floats, upper: Floats, negative: Mask | None = None) -> None:
        self.lower, self.upper = lower, upper
        self.negative = negative
        """Where a weight may be below 0. None means that none is."""

    @staticmethod
    def zeros(shape: int | tuple[int, ...]) -> "LogBounds":
        return LogBounds(np.full(shape, -np.inf), np.full(shape, -np.inf))

    @staticmethod
    def at_most(upper: Floats) -> "LogBounds":
        """Weights of at least 0 that have no other lower bound."""
        return LogBounds(np.full(upper.shape, -np.inf), np.fmin(upper, np.inf))

    @staticmethod
    def concatenate(parts: Sequence["LogBounds"]) -> "LogBounds":
        signed = any(part.negative is not None for part in parts)
        return LogBounds(
            np.concatenate([part.lower for part in parts]),
            np.concatenate([part.upper for part in parts]),
            np.concatenate([part.may_be_negative for part in parts]) if signed else None,
        )

    @property
    def may_be_negative(self) -> Mask:
        return np.zeros(self.upper.shape, bool) if self.negative is None else self.negative

    @property
    def may_be_nonzero(self) -> Mask:
        return (self.upper > -np.inf) | self.may_be_negative

    @property
    def nbytes(self) -> int:
        return self.lower.nbytes + self.upper.nbytes

    def __len__(self) -> int:
        return len(self.upper)

    def reshape(self, *shape: int) -> "LogBounds":
        negative = None if self.negative is None else self.negative.reshape(shape)
        return LogBounds(self.lower.reshape(shape), self.upper.reshape(shape), negative)

    def __getitem__(self, index: Any) -> "LogBounds":
        negative = None if self.negative is None else self.negative[index]
        return LogBounds(self.lower[index], self.upper[index], negative)

    def __setitem__(self, index: Any, other: "LogBounds") -> None:
        self.lower[index], self.upper[index] = other.lower, other.upper
        if self.negative is not None or other.negative is not None:
            self.negative = self.may_be_negative
            self.negative[index] = other.may_be_negative

    def __mul__(self, other: "LogBounds") -> "LogBounds":
        lower = rounding.log_times_below(self.lower, other.lower)
        upper = rounding.log_times_above(self.upper, other.upper)
        if self.negative is None and other.negative is None:
            return LogBounds(lower, upper)
        mine, theirs = self.may_be_negative, other.may_be_negative
        negative = (mine & other.may_be_nonzero) | (theirs & self.may_be_nonzero)
        return LogBounds(lower, np.where(mine & theirs, np.inf, upper), negative)

    def __truediv__(self, other: "LogBounds") -> "LogBounds":
        return self * LogBounds(-other.upper, -other.lower, other.negative)

    def __add__(self, other: "LogBounds") -> "LogBounds":
        lower = rounding.log_plus_below(self.lower, other.lower)
        upper = rounding.log_plus_above(self.upper, other.upper)
        if self.negative is None and other.negative is None:
            return LogBounds(lower, upper)
        negative = self.may_be_negative | other.may_be_negative
        return LogBounds(np.where(negative, -np.inf, lower), upper, negative)

    def sum_runs(self, starts: Indices) -> "LogBounds":
        """The sum of each run of a vector, from one of the increasing `starts` up to the next."""
        lower, upper = (
            rounding.log_sums_below(self.lower, starts),
            rounding.log_sums_above(self.upper, starts),
        )
        if self.negative is None:
            return LogBounds(lower, upper)
        negative = np.logical_or.reduceat(self.negative, starts)
        return LogBounds(np.where(negative, -np.inf, lower), upper, negative)

    def floats(self) -> tuple[Floats, Floats]:
        """A lower and an upper bound on each positive part itself. The upper is 0 only where that part is."""
        return rounding.exp_below(self.lower), rounding.exp_above(self.upper)
