"""An event, as in probability: the set of strings that `mass`, `rank` or `sample --match` is about.

It holds the strings that are in a scope, which is a prefix and length limits, and that match a pattern.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.alphabet import Strings
from rnnwa.indices import Indices, Mask
from rnnwa.numeric.numbers import Floats

if TYPE_CHECKING:
    from rnnwa.products.pattern import Pattern


@dataclass(frozen=True)
class Event:
    """Most methods take a batch of prefixes, as their states in the pattern and their lengths.

    Those prefixes must begin with the scope's prefix.
    """

    pattern: "Pattern"
    scope: Scope
    runs_end: bool = False
    """Whether the model is proved not to leak, so that a prefix's mass is all on strings."""

    @property
    def is_everything(self) -> bool:
        return self.scope == Scope() and bool(self.pattern.universal[self.pattern.start])

    def accepts(self, states: Indices, lengths: Indices | int) -> Mask:
        """Whether each prefix is in the event as a whole string."""
        return (
            self.pattern.accepting[states] & self.possible(states, lengths) & (lengths >= self.scope.min_len)
        )

    def possible(self, states: Indices, lengths: Indices | int) -> Mask:
        """Whether each prefix is still allowed by the pattern and the greatest length."""
        return (states >= 0) & (self.scope.max_len is None or lengths <= self.scope.max_len)

    def certain(self, states: Indices, lengths: Indices | int) -> Mask:
        """Whether all of each prefix's mass is in the event."""
        unlimited = self.runs_end and self.scope.max_len is None
        return self.pattern.universal[states] & unlimited & (lengths >= self.scope.min_len)

    def undecided(self, states: Indices, lengths: Indices | int) -> Mask:
        return self.possible(states, lengths) & ~self.certain(states, lengths)

    def indicator(self, runs: Strings, finished: Mask) -> Floats:
        """1 for a run that is in the event, 0 for one that is not, and NaN for one cut off undecided."""
        states, going, lengths = np.full(len(runs), self.pattern.start), np.arange(len(runs)), runs.lengths
        for depth in range(lengths.max(initial=0)):
            going = going[lengths[going] > depth]
            states[going] = self.pattern.step(states[going], runs.symbols[runs.offsets[going] + depth])
        cut_off = np.where(self.undecided(states, lengths), np.nan, self.certain(states, lengths))
        return np.where(finished, self.accepts(states, lengths), cut_off)
