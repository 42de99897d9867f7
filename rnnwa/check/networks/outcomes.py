"""The two things that a checker can find: that every run stops, or a way by which mass escapes."""

from dataclasses import dataclass
from decimal import Decimal

from rnnwa.budget import Budget
from rnnwa.check.claims import Claim
from rnnwa.check.networks.fields import require
from rnnwa.indices import Indices
from rnnwa.numeric.balls import Enclosure


@dataclass(frozen=True)
class Request:
    """How a check is to be done."""

    budget: Budget
    bits: int
    """The precision that is wanted of a leak."""
    given: tuple[int, ...] = ()
    """A leak is conditional on these symbols having been read."""

    def split(self, prefix: Indices) -> tuple[Indices, Indices]:
        """The given symbols, and the rest of a prefix that must start with them."""
        given, rest = prefix[: len(self.given)], prefix[len(self.given) :]
        require(tuple(given.tolist()) == self.given, "the prefix does not start with the given symbols")
        return given, rest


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
