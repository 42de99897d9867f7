"""A kind of model that implements only what the protocol requires: Pólya's urn.

The urn starts with one `a` and one `b`, and each symbol that is drawn goes back with a copy. After n symbols
the string stops with probability n / (n + 2). The weights sum to `total`, and no automaton has them. Strings
with the same counts tie, as do those with the counts swapped: `a` and `b` weigh 1/6, `aa` and `bb` 1/9.
"""

from fractions import Fraction
from math import factorial

import numpy as np

from rnnwa import Alphabet, Children, LanguageModel, Numbers, Stepper


class Toy(LanguageModel):
    def __init__(self, total=1, symbols="ab"):
        self.total, self.alphabet = Fraction(total), Alphabet.of(symbols)

    def stepper(self, arithmetic):
        return ToyStepper(arithmetic, self.total)


class ToyStepper(Stepper):
    """A row of the state holds how often each symbol has been drawn."""

    def __init__(self, arithmetic, total):
        super().__init__(arithmetic, 2)
        self.total = total

    def start(self):
        return np.zeros((1, 2), np.int64)

    def extend(self, state, rows, symbols):
        return state[rows] + np.identity(2, np.int64)[symbols]

    def weight(self, state, rows):
        weights = [self.mass(a, b) * Fraction(a + b, a + b + 2) for a, b in state[rows].tolist()]
        return self.arithmetic.weights(Numbers.of(weights))

    def children(self, state, floor=-np.inf):
        rows, symbols = np.divmod(np.arange(2 * len(state)), 2)
        masses = [self.mass(a, b) for a, b in self.extend(state, rows, symbols).tolist()]
        return Children(rows, symbols, self.arithmetic.weights(Numbers.of(masses)))

    def mass(self, a, b):
        return self.total * 2 ** (a + b) * factorial(a) * factorial(b) / factorial(a + b + 1) ** 2
