"""A short breadth-first search for a string of negative weight."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from rnnwa.algorithms.closed_forms import exact_weights
from rnnwa.alphabet import String, Strings
from rnnwa.automata.model import Automaton
from rnnwa.errors import LimitError
from rnnwa.numeric.balls import DivergenceError
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.weight import Weight

_LONGEST = 64
_CONFIRMATIONS = 8


def negative_string(automaton: Automaton) -> tuple[String, Weight] | None:
    """A string and its weight. Doubles find it, and exact arithmetic confirms it."""
    with suppress(DivergenceError, LimitError):  # on such epsilon cycles, no string can be weighed
        for string in islice(_suspects(automaton), _CONFIRMATIONS):
            (weight,) = exact_weights(automaton, Strings.of([string]), False)
            if weight < 0:
                return string, Weight.from_ratio(weight.numerator, weight.denominator)
    return None


def _suspects(automaton: Automaton) -> Iterator[String]:
    language, symbols = automaton.sparse(Doubles()), len(automaton.alphabet)
    state, room = language.start(), 4 * language.batch + _LONGEST
    prefixes = np.zeros((1, 0), np.int64)
    while len(prefixes) and room > 0 and prefixes.shape[1] <= _LONGEST:
        weights = language.weight(state, np.arange(len(prefixes)))
        yield from map(tuple, prefixes[weights.mantissa < 0].tolist())
        alive = np.flatnonzero(np.diff(state.offsets))[: language.batch // max(symbols, 1) + 1]
        rows, following = alive.repeat(symbols), np.tile(np.arange(symbols), len(alive))
        state, prefixes = (
            language.extend(state, rows, following),
            np.column_stack([prefixes[rows], following]),
        )
        room -= len(prefixes)
