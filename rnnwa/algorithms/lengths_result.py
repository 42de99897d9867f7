"""The answer to "how long are the strings?"."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import reduce

from rnnwa.algorithms.estimates import Estimate
from rnnwa.algorithms.sampled import SampledLengths

DOWN, UP = (Context(17, rounding, MIN_EMIN, MAX_EMAX, traps=[]) for rounding in (ROUND_FLOOR, ROUND_CEILING))
INFINITY = Decimal("Infinity")


@dataclass(frozen=True)
class Bounded:
    """A number between two proved bounds, which may be infinite."""

    lower: Decimal
    upper: Decimal
    estimate: Decimal | None = None
    """An unbiased estimate, which may lie outside the bounds. There is none where the bounds are as good."""
    standard_error: Decimal | None = None
    samples: int | None = None

    @property
    def value(self) -> Decimal:
        """The best single number, for a chart."""
        return self.lower if self.estimate is None else self.estimate

    def with_estimate(self, sampled: Estimate | None, variance: float) -> "Bounded":
        """With the estimate, unless the bounds are closer than so many samples of about this variance get."""
        if sampled is None or UP.subtract(self.upper, self.lower) <= 2 * math.sqrt(
            variance / sampled.samples
        ):
            return self
        estimate, error = Decimal(f"{sampled.estimate:.6g}"), Decimal(f"{sampled.standard_error:.3g}")
        return Bounded(self.lower, self.upper, estimate, error, sampled.samples)

    def with_probability(self, sampled: Estimate | None) -> "Bounded":
        """The same for a probability, whose bounds limit the variance."""
        return self.with_estimate(sampled, min(float(self.upper), 0.25))

    @staticmethod
    def sum(terms: Sequence["Bounded"]) -> "Bounded":
        """The bounds on a sum, with no estimate."""
        return Bounded(
            reduce(DOWN.add, (term.lower for term in terms), Decimal(0)),
            reduce(UP.add, (term.upper for term in terms), Decimal(0)),
        )


@dataclass(frozen=True)
class Lengths:
    masses: Sequence[Bounded]
    """The total weight of the strings of each length, from 0 up."""
    longer: Bounded
    """That of all longer strings. Runs that never end are no part of it."""
    expected: Bounded | None
    """The mean length of the strings, by their shares of the total mass. None if that is 0 or not finite."""
    probabilities: bool
    """Whether the masses are known to sum to at most 1."""
    runs: SampledLengths | None = field(default=None, repr=False, compare=False)
    """The random runs behind the estimates."""

    def grouped(self, rows: int) -> list[tuple[range, Bounded]]:
        """The masses of at most so many equal ranges of lengths."""
        step, groups = -(-len(self.masses) // rows), []
        found = Bounded.sum(self.masses).lower
        for first in range(0, len(self.masses), step):
            group = Bounded.sum(terms := self.masses[first : first + step])
            if self.probabilities:
                room = UP.add(UP.subtract(1, found), reduce(UP.add, (term.lower for term in terms)))
                group = Bounded(group.lower, min(group.upper, room))
            span = range(first, first + len(terms))
            groups.append((span, group.with_probability(self.runs.within(span)) if self.runs else group))
        return groups
