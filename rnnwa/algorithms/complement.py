"""Bounds on an event's mass from the total mass, less that of all other strings.

Result: proved bounds that tighten with each pass. They meet those of the event's own tree even if the model
leaks, as the strings found on the two sides add up to the total in the limit.
Precondition: the total mass has proved bounds, and no weight is negative.
Cost: a second tree of prefixes, which grows about as fast as the event's own.
"""

from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np

from rnnwa.algorithms.events import Event
from rnnwa.algorithms.prefix_tree import GROWTH, SUM_DOWN, SUM_UP, MassTree, Reservoir
from rnnwa.algorithms.search.bounds import Scope
from rnnwa.budget import Budget
from rnnwa.indices import Indices, Mask
from rnnwa.model import LanguageModel


class OtherStrings:
    """The strings outside an event. Its mass is the total, between `least` and `most`, less theirs."""

    def __init__(
        self, model: LanguageModel, event: Event, least: Decimal, most: Decimal, budget: Budget
    ) -> None:
        self._tree, self.least, self.most = _ComplementTree(model, event, budget), least, most
        self.finished = False
        """Whether no further pass would find much more."""
        self.rounding = Decimal(0)
        """The part of the gap between the bounds that no pass can close."""

    def tightened(self, lower: Decimal, upper: Decimal, nodes: int) -> tuple[Decimal, Decimal]:
        """The event's bounds after one more pass. `nodes` is the size of the event's own last pass."""
        if self.finished:
            return lower, upper
        last = self._tree.explore(Reservoir(0, np.random.default_rng(0)))
        self.finished = not self._tree.deepen(last, min(max(GROWTH * nodes / last.nodes, 3), GROWTH))
        self.rounding = SUM_UP.subtract(
            SUM_UP.add(self.most, last.found.upper), SUM_DOWN.add(self.least, last.found.lower)
        )
        outside = SUM_UP.add(last.found.upper, last.open.upper)
        return (
            max(lower, SUM_DOWN.subtract(self.least, outside)),
            min(upper, SUM_UP.subtract(self.most, last.found.lower)),
        )


@dataclass(frozen=True)
class _Complement(Event):
    """The strings outside another event, which has the same pattern."""

    other: Event = field(kw_only=True)

    def accepts(self, states: Indices, lengths: Indices | int) -> Mask:
        return ~self.other.accepts(states, lengths)

    def possible(self, states: Indices, lengths: Indices | int) -> Mask:
        return (states < 0) | ~self.other.certain(states, lengths)


class _ComplementTree(MassTree):
    """It starts from the empty prefix, and marks what leaves the event's prefix as ruled out."""

    def __init__(self, model: LanguageModel, event: Event, budget: Budget) -> None:
        # With `runs_end`, `certain` tells after which prefixes every string is in the event.
        other, self._prefix = replace(event, runs_end=True), event.scope.prefix
        super().__init__(model, _Complement(event.pattern, Scope(), other=other), budget)

    def _marks_after(self, marks: Indices, symbols: Indices, length: int) -> Indices:
        marks = super()._marks_after(marks, symbols, length)
        return np.where(symbols == self._prefix[length], marks, -1) if length < len(self._prefix) else marks
