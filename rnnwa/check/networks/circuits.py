"""Quadratic facts about ReLUs, for proofs by the S-procedure.

A linear form is a column of coefficients, one for each variable. If y = relu(z), then y and y - z are at
least 0 and their product is 0. So with the forms that are at least 0 as the columns of F, the quadratic form
F M F' is at least 0 for any M that has no negative entry, except where it joins such a pair.
"""

from typing import Any

import numpy as np

from rnnwa.check.networks.fields import read_symmetric, require
from rnnwa.check.networks.matrices import times
from rnnwa.indices import Mask
from rnnwa.numeric.arithmetic import Arithmetic, Array
from rnnwa.numeric.numbers import Numbers


class Circuit:
    """Variables, and what is known of some linear forms in them."""

    def __init__(self, arithmetic: Arithmetic, variables: int) -> None:
        self.arithmetic = arithmetic
        self._unused = arithmetic.lift(Numbers(np.identity(variables)))
        self._facts = [self._unused[:, :0]]
        self.pairs: list[tuple[int, int]] = []
        """For each ReLU, the places of y and of y - z among the facts."""

    def new_variables(self, count: int) -> Array:
        forms, self._unused = np.split(self._unused, [count], axis=1)
        return forms

    def note_nonnegative(self, forms: Array) -> None:
        self._facts.append(forms)

    def note_relu(self, outputs: Array, inputs: Array) -> None:
        first, count = sum(forms.shape[1] for forms in self._facts), outputs.shape[1]
        self.pairs += [(place, place + count) for place in range(first, first + count)]
        self._facts += [outputs, outputs - inputs]

    @property
    def facts(self) -> Array:
        """(variables, facts): the forms that are at least 0."""
        return np.concatenate(self._facts, axis=1)

    @property
    def paired(self) -> Mask:
        """(facts, facts): the products that are 0."""
        paired = np.zeros((self.facts.shape[1],) * 2, bool)
        for one, other in self.pairs:
            paired[one, other] = paired[other, one] = True
        return paired

    def nonnegative_form(self, multipliers: Any) -> Array:
        """F M F', for an M from a certificate."""
        facts = self.facts
        matrix = read_symmetric(multipliers, "multipliers", facts.shape[1])
        require((self.paired | (matrix >= 0)).all(), "a multiplier has the wrong sign")
        return times(facts, self.arithmetic.lift(Numbers(matrix)), facts.T)
