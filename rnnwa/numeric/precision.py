"""The one ladder of precision. Whoever finds a result too vague takes the next rung and computes it again.

    doubles → intervals of doubles → intervals of several limbs → balls → exact numbers and ever finer balls

Every rung from the intervals on proves its bounds. Balls come before exact numbers, which grow with the
length of a string, but only exact numbers can show that a weight is 0 or that two weights are equal.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, Location

if TYPE_CHECKING:
    from rnnwa.numeric.balls import Balls
    from rnnwa.numeric.intervals import Intervals

FIRST_BITS = 128
LARGE_ALPHABET = 512
"""From this many symbols on, the output layer is most of a network's work, and searches begin coarsely."""
_LIMBS = (2, 3, 5, 8)
_OVERFLOW = "the network's numbers overflow in single precision; leave out `--float32`"


class TooSlowError(LimitError):
    """Doubles fail the rounding check, and higher precision cannot give the result within the limits."""


class SinglePrecisionError(InputError):
    """A model whose basis is floating-point has given no number, and it has no higher rung."""

    def __init__(self, message: str = _OVERFLOW, location: Location | None = None) -> None:
        super().__init__(message, location)


def interval_rungs(amplifies_error: bool = True) -> "Iterator[Intervals]":
    """The rungs in doubles. More limbs help only a model whose steps enlarge earlier errors."""
    from rnnwa.numeric.intervals import Intervals

    yield Intervals()
    if amplifies_error:
        from rnnwa.numeric.long_intervals import MOST_LIMBS, LongIntervals

        yield from map(LongIntervals, (*_LIMBS, MOST_LIMBS))


def ball_rungs(
    exact: "Callable[[int], Balls] | None" = None, first: int = FIRST_BITS, most: int = limits.PRECISION_BITS
) -> "Iterator[Balls]":
    """The rungs from `first` bits up to `most`. After the first, `exact` gives the arithmetic of each."""
    from rnnwa.numeric.balls import Balls

    bits = first
    while bits <= most:
        yield exact(bits) if exact and bits > first else Balls(bits)
        bits *= 2


def too_much_precision() -> LimitError:
    """The error for a result that is still too vague on the last rung."""
    return LimitError(
        f"a weight needs more than the limit of {limits.PRECISION_BITS:,} bits of precision; "
        "the model's state explodes on so long a string, or an irrational value sits exactly on a step"
    )
