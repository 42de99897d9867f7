"""The total weight of the paths from each state of an automaton, solved when first needed and then kept.

A prefix's mass is its forward vector times these. A state that no prefix reaches gets 0. Every method raises
an `InputError` if the total mass diverges, or is not found within the budget.
"""

from typing import TYPE_CHECKING

import numpy as np

from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Objects
from rnnwa.numeric.semirings import Semiring
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import AutomatonSpec

if TYPE_CHECKING:
    from rnnwa.automata.model import Automaton

_BITS = 96
"""The precision of the balls from which proved doubles are rounded."""


class StateMasses:
    def __init__(self, spec: AutomatonSpec, semiring: Semiring) -> None:
        self._spec, self._semiring = spec, semiring
        self._rounded: Wide | None = None
        self._enclosures: Objects = np.zeros(0, object)
        self._bits = 0.0
        self._middles_and_radii: tuple[Wide, Wide] | None = None
        self._tried_quick = False
        self._failure: tuple[type[InputError], str] | None = None
        """Why the last solve failed. Only a call with a budget of its own tries again."""

    def of(self, arithmetic: Arithmetic, budget: Budget | None = None) -> WeightArray:
        """The masses as `Wide` for doubles and intervals, and otherwise as rationals or balls."""
        if isinstance(arithmetic, Intervals):
            return self.middles_and_radii(budget)[0]
        if isinstance(arithmetic, Doubles):
            return self.rounded(budget)
        return self.enclosures(getattr(arithmetic, "bits", _BITS), budget)

    def rounded(self, budget: Budget | None = None) -> Wide:
        """The masses in doubles, with no proof."""
        from rnnwa.automata.mass.states import rounded_masses

        if self._rounded is None:
            with Doubles():
                quick = self._quick(budget)
                self._rounded = quick[0] if quick else rounded_masses(self._summed(), budget or Budget())
        return self._rounded

    def enclosures(self, bits: int = _BITS, budget: Budget | None = None, exact: bool = False) -> Objects:
        """Rationals if those are cheap to find, and else balls that hold the masses to about `bits` bits.

        With `exact`, the weights must be real, and rationals are worth a long wait.
        """
        from flint import fmpq

        from rnnwa.automata.mass.states import state_masses

        if self._bits < (np.inf if exact else bits):
            if self._failure is not None and budget is None:
                kind, message = self._failure
                raise kind(message)
            try:
                self._enclosures = state_masses(self._summed(), bits, budget or Budget(), exact)
            except InputError as error:
                self._failure = None if exact else (type(error), error.message)
                raise
            self._bits = np.inf if all(isinstance(mass, fmpq) for mass in self._enclosures) else bits
            self._failure = None
        return self._enclosures

    def middles_and_radii(self, budget: Budget | None = None) -> tuple[Wide, Wide]:
        """The enclosures with their middles and radii rounded to doubles."""
        from flint import fmpq

        from rnnwa.numeric.balls import nearest_weight

        if known := self._quick(budget):
            return known
        masses = self.enclosures(budget=budget)
        radii = [fmpq(0) if isinstance(mass, fmpq) else mass.rad() for mass in masses]
        if not all(isinstance(radius, fmpq) or radius.is_finite() for radius in radii):
            raise InputError("this automaton's total mass was not found; see `rnnwa consistency`")
        first, second = (Wide.from_weights(list(map(nearest_weight, part))) for part in (masses, radii))
        self._middles_and_radii = first, second
        return first, second

    def _quick(self, budget: Budget | None) -> tuple[Wide, Wide] | None:
        """The middles and radii, if they are known or the quick method finds them. It is tried once."""
        from rnnwa.automata.mass.states import quick_masses

        if not self._tried_quick:
            self._middles_and_radii = quick_masses(self._summed(), budget or Budget())
            self._tried_quick = True
        return self._middles_and_radii

    def _summed(self) -> "Automaton":
        """The automaton, whose paths must add up: no linear system gives the mass of best paths."""
        from rnnwa.automata.model import Automaton

        if self._semiring.idempotent:
            raise InputError("the best paths of an automaton have no total mass; leave out --best-path")
        return Automaton(self._spec)
