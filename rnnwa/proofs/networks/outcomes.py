"""The two things that a checker can find: that every run stops, or a way by which mass escapes."""

from dataclasses import dataclass
from decimal import Decimal

from rnnwa.arithmetic.balls import Enclosure
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.proofs.claims import Claim


@dataclass(frozen=True)
class Request:
    """How a check is to be done."""

    budget: Budget
    bits: int
    """The precision that is wanted of a leak."""
    given: int = 0
    """A leak is conditional on this many symbols of its prefix."""


@dataclass(frozen=True, eq=False)
class Leak:
    """After `prefix`, the network goes on for ever with a probability above 0."""

    prefix: Indices
    loop: Indices | None
    """What it then repeats, or None for any symbols at all."""
    least_cost: Enclosure
    most_cost: Enclosure
    """The probability of all that is exp(-cost), for a cost between these two."""
    reason: str
    mass: str | None = None
    """A closed form for the mass, where this is the only leak."""


def consistent(reason: str, **details: object) -> Claim:
    return Claim("consistent", Decimal(1), Decimal(1), "1", reason, details)
