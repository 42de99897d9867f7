"""Runs of a piecewise linear network in rational numbers."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
from flint import fmpq

from rnnwa.budget import Budget
from rnnwa.check.claims import require_room
from rnnwa.check.networks.core import Core
from rnnwa.check.networks.fields import require
from rnnwa.indices import Indices
from rnnwa.numeric.exact_relu import ExactState, ExactStepper
from rnnwa.numeric.numbers import Objects, object_array

_PIECE = 256
"""Steps between two looks at the clock."""


@dataclass(frozen=True, eq=False)
class Trace:
    """A row for each symbol that was read."""

    states: Objects
    """(steps, neurons), before the symbol."""
    leads: Objects
    """(steps, symbols): by how much its logit exceeds that of each other symbol, and last of stopping."""
    preactivations: Objects
    """(steps, neurons with a kink), after the symbol."""


@dataclass(frozen=True, eq=False)
class ExactRun:
    """The state after some symbols. A single ReLU layer has a much quicker stepper, and keeps its state."""

    core: Core
    stepper: ExactStepper | None
    state: ExactState | Objects

    @classmethod
    def start(cls, core: Core) -> Self:
        require(core.whole, "a layer is not piecewise linear")
        stepper = ExactStepper.of(core.network.spec)
        return cls(core, stepper, core.start if stepper is None else stepper.start())

    def after(self, word: Indices, budget: Budget) -> Self:
        state = self.state
        for first in range(0, len(word), _PIECE):
            budget.check()
            piece = word[first : first + _PIECE].tolist()
            if self.stepper is not None and isinstance(state, ExactState):
                for symbol, run in groupby(piece):
                    state = self.stepper.run(state, symbol, len(list(run)))[0]
            else:
                for symbol in piece:
                    state = self.core.step(state, self.core.inputs[symbol])
        return replace(self, state=state)

    @property
    def values(self) -> Objects:
        """(1, neurons)"""
        if not isinstance(self.state, ExactState):
            return self.state
        values = object_array([fmpq(0)] * self.core.size, (1, -1))
        for neuron, numerator in self.state.numerators().items():
            values[0, neuron] = fmpq(numerator, self.state.denominator)
        return values

    @property
    def pattern(self) -> frozenset[int]:
        """The neurons that are above 0."""
        if isinstance(self.state, ExactState):
            return frozenset(self.state.numerators())
        return frozenset(np.flatnonzero(self.state[0] > 0).tolist())

    def trace(self, word: Indices, budget: Budget) -> Trace:
        core, states, preactivations = self.core, [self.values], []

        def relu(values: Objects) -> Objects:
            preactivations.extend(values[0])
            positive: Objects = core.arithmetic.relu(values)
            return positive

        width = 2 * core.size + 2 * core.network.end
        require_room(len(word) * width, 0)
        for step, symbol in enumerate(word):
            budget.check()
            if step % _PIECE == 0:  # fractions may grow with every step
                bits = sum(fmpq(value).height_bits() for value in states[-1][0]) // core.size
                require_room(min(step + _PIECE, len(word)) * width, bits)
            states.append(core.step(states[-1], core.inputs[symbol], relu))
        before = np.concatenate(states)[:-1]
        kinks = object_array(preactivations, (len(word), len(preactivations) // max(len(word), 1)))
        return Trace(before, self._leads(before, word), kinks)

    def _leads(self, states: Objects, word: Indices) -> Objects:
        steps, symbols = np.arange(len(word)), self.core.network.end
        gaps = np.full((len(word), symbols + 1), fmpq(0), object)
        gaps[:, :-1] = self.core.gaps(states) + self.core.gap_bias
        rivals = gaps[np.arange(symbols + 1) != word[:, None]].reshape(len(word), symbols)
        leads: Objects = gaps[steps, word][:, None] - rivals
        return leads
