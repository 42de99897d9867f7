"""Two models compared string by string, shortest first, with proof.

Rational weights are compared exactly. Others are held in balls, which can show that two weights differ,
but seldom that they are equal. The cost is exponential in the length, so this serves short strings only.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice, product, takewhile
from typing import NamedTuple

from flint import ctx

from rnnwa.algorithms.union import Pair
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError

_BITS = 1024
_CONFIRMING_SECONDS = 3
_CONFIRMING_STRINGS = 2**17

_UNCHECKED = "Not every earlier string could be checked, so the witness is not proved to be the shortest."
_NEARLY_EQUAL = "Earlier strings agree to 300 digits, but are not proved equal."


class Scan(NamedTuple):
    witness: String | None
    """The first string whose two weights are proved to differ."""
    exact: bool
    """Whether all those before it are proved equal."""


def strings_in_order(symbols: int) -> Iterator[String]:
    """All strings, shortest first."""
    for length in count() if symbols else [0]:
        yield from product(range(symbols), repeat=length)


def growing_batches(strings: Iterator[String], largest: int) -> Iterator[Strings]:
    size = 1
    while batch := list(islice(strings, size)):
        yield Strings.of(batch)
        size = min(2 * size, largest)


def scan(pair: Pair, strings: Iterator[String], budget: Budget) -> Scan:
    exact = True
    for batch in growing_batches(strings, 1024):
        with ctx.workprec(2 * _BITS):
            gaps = [one - other for one, other in zip(*pair.enclose(batch, _BITS, budget), strict=True)]
        for number, gap in enumerate(gaps):
            if gap > 0 or gap < 0:
                return Scan(batch[number], exact)
            exact = exact and gap == 0
    return Scan(None, exact)


def confirmed(pair: Pair, witness: String, budget: Budget) -> tuple[String, str]:
    """A witness or one before it, and a note unless that is proved to be the first of all."""
    symbols = len(pair.alphabet)
    if symbols ** max(len(witness) - 1, 0) <= _CONFIRMING_STRINGS:
        budget.report("checking the strings before the witness")
        with suppress(OutOfTimeError, LimitError):
            earlier = takewhile(lambda string: string != witness, strings_in_order(symbols))
            found, exact = scan(pair, earlier, budget.portion(_CONFIRMING_SECONDS))
            return witness if found is None else found, "" if exact else _NEARLY_EQUAL
    return witness, _UNCHECKED
