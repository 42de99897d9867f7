"""A string on which two models differ, where one is a network.

Doubles propose strings, shortest first and then at random, and a string is a witness only once balls
that hold its two weights are apart. Finding none proves nothing.
"""

from contextlib import suppress

import numpy as np

from rnnwa.algorithms.forward import forward
from rnnwa.algorithms.scanning import confirmed, growing_batches, scan, strings_in_order
from rnnwa.algorithms.union import Pair
from rnnwa.alphabet import String, Strings
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import LimitError
from rnnwa.model import LanguageModel
from rnnwa.numeric.wide import Wide

_PRECISE = 32
"""So many strings are compared in balls whatever doubles say, for differences that doubles cannot see."""
_SYMBOLS = 2**21
"""The total length of the strings that are tried in order."""
_RANDOM_LENGTHS = (16, 32, 64, 128, 256, 512, 1024)


def probe(pair: Pair, budget: Budget) -> tuple[String | None, str]:
    """A witness or None, and a note for the reader."""
    symbols, tried, total = len(pair.alphabet), 0, 0
    with suppress(OutOfTimeError):
        for strings in growing_batches(strings_in_order(symbols), 2**14):
            budget.report(f"no difference on {tried:,} strings")
            suspects = strings if tried < _PRECISE else _suspects(pair, strings, budget)
            if (witness := _witness(pair, suspects, budget)) is not None:
                return confirmed(pair, witness, budget)
            tried, total = tried + len(strings), total + len(strings.symbols)
            if total >= _SYMBOLS:
                break
        rng = np.random.default_rng(0)
        for length in _RANDOM_LENGTHS if symbols > 1 else ():
            strings = Strings.of(rng.integers(symbols, size=(256, length)).tolist())
            if (witness := _witness(pair, _suspects(pair, strings, budget), budget)) is not None:
                return confirmed(pair, witness, budget)
    return None, (
        f"No difference was found on the first {tried:,} strings, and with a network nothing more can be "
        "proved; `rnnwa distance` bounds how far apart the models are."
    )


def _witness(pair: Pair, strings: Strings, budget: Budget) -> String | None:
    """The first of some strings whose two weights are proved to differ."""
    for first in range(0, len(strings), _PRECISE):
        batch = (strings[number] for number in range(first, min(first + _PRECISE, len(strings))))
        with suppress(LimitError):  # a weight that no precision settles shows nothing
            if (witness := scan(pair, batch, budget).witness) is not None:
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
    weights[known] = forward(model.doubles, strings.take(known), budget)
    return weights
