"""Whether two models give every string the same weight.

Some kinds decide that exactly, by `LanguageModel.compare_exactly`. For the others it is undecidable (Chen,
Gilroy, Maletti, May and Knight 2018), so only a difference can be proved. Doubles propose strings, shortest
first and then at random, and a string is a witness once its two weights, exact or in balls, are apart.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, takewhile

import numpy as np
from flint import ctx

from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.score import weigh
from rnnwa.algorithms.union import Pair, strings_in_order
from rnnwa.alphabet import String, Strings
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.model import Comparison, LanguageModel
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.rounding import decimal_context, round_up
from rnnwa.numeric.weight import PLAIN_DIGITS
from rnnwa.numeric.wide import Weights, Wide

_BITS = 1024
_RATIONAL_COST, _BALL_COST = 10, 300
"""About how many times as long as in doubles a step takes in rationals, and in balls of that precision."""
_CONFIRMING_WORK, _CONFIRMING_STRINGS = 3 * SECOND, 2**17
_PRECISE = 32
"""The first strings, up to this many, are always compared in balls, which see smaller differences."""
_SYMBOLS = 2**21
"""The total length of the strings that are tried in order."""
_RANDOM_LENGTHS = (16, 32, 64, 128, 256, 512, 1024)

_FLOATING_STRINGS, _FLOATING_TOLERANCE = 4096, 1e-3

_FLOATING = "A program's floating-point outputs allow no verdict."
_UNCHECKED = "Not every earlier string could be checked, so the witness is not proved to be the shortest."
_NEARLY_EQUAL = "Earlier strings agree to 300 digits, but are not proved equal."


@dataclass(frozen=True)
class Equivalence:
    equivalent: bool | None
    """Proved, or None for unknown."""
    witness: str | None = None
    """The first string on which the models differ, unless the note says that this is not proved."""
    weights: tuple[Decimal, Decimal] | None = None
    """Those of the witness, to enough digits to tell them apart if 300 will do."""
    note: str = ""
    """What is known when the answer is not, or why the witness may not be a shortest one."""

    def __bool__(self) -> bool:
        """The proved answer. An unknown one has no truth value."""
        if self.equivalent is None:
            raise TypeError("the answer is unknown, so it is neither true nor false; look at `equivalent`")
        return self.equivalent


OUT_OF_TIME = Equivalence(None, note="Time ran out with no difference found, and no proof.")


def equivalence(first: LanguageModel, second: LanguageModel, budget: Budget) -> Equivalence:
    pair = Pair.of(first, second)
    if "floating-point" in (first.basis, second.basis):
        return _floating_point_comparison(pair, budget)
    try:
        found = first.compare_exactly(second, budget)
    except OutOfTimeError:
        return OUT_OF_TIME
    if found is None:
        witness, tried = _probe(pair, budget)
        if witness is None:
            note = (
                f"No difference was found on the first {tried:,} strings. Only two automata can be "
                "proved equivalent; `rnnwa distance` bounds how far apart they are."
            )
            return Equivalence(None, note=note)
        found = Comparison(witness, first=False)
    if found.witness is None:
        return Equivalence(True)
    witness, note = (found.witness, "") if found.first else _earliest(pair, found.witness, budget)
    return Equivalence(False, pair.alphabet.join(witness), _distinct_weights(pair, witness), note)


def _floating_point_comparison(pair: Pair, budget: Budget) -> Equivalence:
    """Look for a string whose computed weights are far apart. That proves nothing, so there is no verdict."""
    tried = 0
    with suppress(OutOfTimeError, LimitError), np.errstate(all="ignore"):
        for strings in _growing_batches(islice(strings_in_order(len(pair.alphabet)), _FLOATING_STRINGS), 256):
            one, other = (weigh(model, own, budget).wide for model, own in pair.sides(strings))
            close = np.abs((one / other).floats() - 1) < _FLOATING_TOLERANCE
            for number in np.flatnonzero(~close & ((one.mantissa != 0) | (other.mantissa != 0))).tolist():
                left, right = (Decimal(Weights(side)[number].text(6)) for side in (one, other))
                note = f"The witness's weights differ as they are computed. {_FLOATING}"
                return Equivalence(None, pair.alphabet.join(strings[number]), (left, right), note)
            tried += len(strings)
    return Equivalence(None, note=f"The first {tried:,} strings have nearly equal weights. {_FLOATING}")


def scan(pair: Pair, strings: Iterator[String], budget: Budget) -> tuple[String | None, bool]:
    """The first of some strings that is proved to differ, and whether all before it are proved equal.

    Rational weights are compared exactly. Balls can show that weights differ, but seldom that they agree.
    """
    exact, work = True, sum(model.step_work for model in pair.models)
    for batch in _growing_batches(strings, 1024):
        with ctx.workprec(2 * _BITS):
            gaps = [one - other for one, other in zip(*pair.enclose(batch, _BITS, budget), strict=True)]
        for number, gap in enumerate(gaps):
            if gap > 0 or gap < 0:
                return batch[number], exact
            exact = exact and gap == 0
        budget.count(work * len(batch) * (_RATIONAL_COST if exact else _BALL_COST))
    return None, exact


def _growing_batches(strings: Iterator[String], largest: int) -> Iterator[Strings]:
    size = 1
    while batch := list(islice(strings, size)):
        yield Strings.of(batch)
        size = min(2 * size, largest)


def _earliest(pair: Pair, witness: String, budget: Budget) -> tuple[String, str]:
    """The earliest witness up to a given one, with a note unless it is proved to be the first of all."""
    symbols = len(pair.alphabet)
    if symbols ** max(len(witness) - 1, 0) <= _CONFIRMING_STRINGS:
        budget.report("checking the strings before the witness")
        with suppress(OutOfTimeError, LimitError):
            earlier = takewhile(lambda string: string != witness, strings_in_order(symbols))
            found, exact = scan(pair, earlier, budget.allowing(_CONFIRMING_WORK))
            return witness if found is None else found, "" if exact else _NEARLY_EQUAL
    return witness, _UNCHECKED


def _distinct_weights(pair: Pair, witness: String) -> tuple[Decimal, Decimal]:
    for digits in (PLAIN_DIGITS, 30, 100, 300):
        (one,), (other,) = pair.enclose(Strings.of([witness]), 4 * digits + 32)
        context = decimal_context(digits)
        weights = [context.plus(round_up(value, digits + 5)) for value in (one, other)]
        if weights[0] != weights[1]:
            break
    return round_up(weights[0], digits), round_up(weights[1], digits)


def _probe(pair: Pair, budget: Budget) -> tuple[String | None, int]:
    """A witness or None, and how many strings in order were tried."""
    symbols, tried, total = len(pair.alphabet), 0, 0
    with suppress(OutOfTimeError):
        for strings in _growing_batches(strings_in_order(symbols), 2**14):
            budget.report(f"no difference on {tried:,} strings")
            suspects = strings if tried < _PRECISE else _suspects(pair, strings, budget)
            if (witness := _witness(pair, suspects, budget)) is not None:
                return witness, tried
            tried, total = tried + len(strings), total + len(strings.symbols)
            if total >= _SYMBOLS:
                break
        rng = np.random.default_rng(0)
        for length in _RANDOM_LENGTHS if symbols > 1 else ():
            strings = Strings.of(rng.integers(symbols, size=(256, length)).tolist())
            if (witness := _witness(pair, _suspects(pair, strings, budget), budget)) is not None:
                return witness, tried
    return None, tried


def _witness(pair: Pair, strings: Strings, budget: Budget) -> String | None:
    """The first of some strings whose two weights are proved to differ."""
    for first in range(0, len(strings), _PRECISE):
        batch = (strings[number] for number in range(first, min(first + _PRECISE, len(strings))))
        with suppress(LimitError):  # a weight that no precision settles shows nothing
            if (witness := scan(pair, batch, budget)[0]) is not None:
                return witness
    return None


def _suspects(pair: Pair, strings: Strings, budget: Budget) -> Strings:
    """The strings that differ in doubles, or on which doubles fail."""
    with np.errstate(all="ignore"):
        one, other = (_rough_weights(model, own, budget) for model, own in pair.sides(strings))
        close = np.abs((one / other).floats() - 1) < 1e-13 * np.fmax(100, np.abs(one.log()))
    return strings.take(np.flatnonzero(~close & ((one.mantissa != 0) | (other.mantissa != 0))))


def _rough_weights(model: LanguageModel, strings: Strings, budget: Budget) -> Wide:
    weights, known = Wide.zeros(len(strings)), strings.known()
    weights[known] = forward(model.stepper(Doubles()), strings.take(known), budget)
    return weights
