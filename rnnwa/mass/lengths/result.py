"""The answer to "how long are the strings?"."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import reduce

DOWN, UP = (Context(17, rounding, MIN_EMIN, MAX_EMAX, traps=[]) for rounding in (ROUND_FLOOR, ROUND_CEILING))
INFINITY = Decimal("Infinity")


@dataclass(frozen=True)
class Bounded:
    """A number between two proved bounds, which may be infinite."""

    lower: Decimal
    upper: Decimal
    estimate: Decimal | None = None
    """A guess with no proof. There is none where the bounds are as good."""

    @property
    def value(self) -> Decimal:
        """The best single number, for a chart."""
        return self.lower if self.estimate is None else self.estimate

    @staticmethod
    def sum(terms: Sequence["Bounded"]) -> "Bounded":
        guessed = any(term.estimate is not None for term in terms)
        return Bounded(
            reduce(DOWN.add, (term.lower for term in terms), Decimal(0)),
            reduce(UP.add, (term.upper for term in terms), Decimal(0)),
            reduce(DOWN.add, (term.value for term in terms)) if guessed else None,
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

    def grouped(self, rows: int) -> list[tuple[range, Bounded]]:
        """The masses of at most so many equal ranges of lengths."""
        step, groups = -(-len(self.masses) // rows), []
        found = Bounded.sum(self.masses).lower
        for first in range(0, len(self.masses), step):
            group = Bounded.sum(terms := self.masses[first : first + step])
            if self.probabilities:
                room = UP.add(UP.subtract(1, found), reduce(UP.add, (term.lower for term in terms)))
                group = Bounded(group.lower, min(group.upper, room), group.estimate)
            groups.append((range(first, first + len(terms)), group))
        return groups
