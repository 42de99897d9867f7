"""The one view of a model that evaluation, sampling and extraction need."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from rnnwa.alphabet import Strings
from rnnwa.arithmetic.base import Arithmetic, WeightArray
from rnnwa.indices import Indices

State = TypeVar("State")
FIRST_ROW = np.zeros(1, np.int64)


class Language(ABC, Generic[State]):
    """A model in one arithmetic. A `State` is a batch of prefixes, one a row, with all they weigh so far."""

    arithmetic: Arithmetic
    batch: int
    """How many prefixes a step should take at once, to be quick in bounded memory."""

    @abstractmethod
    def start(self) -> State:
        """The batch that holds only the empty prefix."""

    @abstractmethod
    def step(self, state: State, rows: Indices, symbols: Indices) -> State:
        """The batch whose row i is prefix `rows[i]` followed by `symbols[i]`."""

    @abstractmethod
    def stop(self, state: State, rows: Indices) -> WeightArray:
        """The weights of some prefixes as whole strings."""

    def batch_after(self, state: State) -> int:
        """`batch`, or a better one for the steps from a state that is known."""
        return self.batch

    def prepared(self, strings: Strings) -> "tuple[Language[Any], Strings]":
        """A language and strings with the same weights, which may be quicker to run."""
        return self, strings

    def run(self, state: State, symbols: Indices) -> State:
        """Extend a batch of one by many symbols. A model overrides this where it has a quicker way."""
        return self.run_by_steps(state, symbols)

    def run_by_steps(self, state: State, symbols: Indices) -> State:
        for position in range(len(symbols)):
            state = self.step(state, FIRST_ROW, symbols[position : position + 1])
        return state
