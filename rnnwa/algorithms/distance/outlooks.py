"""For a batch of prefixes, proved bounds on the mass that goes on with each symbol, or stops."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from rnnwa.algorithms.search.bounds import Prefixes, Scope, last_symbols
from rnnwa.automata.bounds.sparse_tree import Forward
from rnnwa.automata.mass.states import state_masses
from rnnwa.automata.model import Automaton
from rnnwa.automata.signs import absolute_masses
from rnnwa.automata.sparse import SparseState, SparseStepper
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.numeric.balls import nearest_weight
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import SLACK, above, below
from rnnwa.numeric.wide import Wide
from rnnwa.recurrent.bounds.network_tree import NetworkTree
from rnnwa.recurrent.model import Network

_TINY = 2.0**-1000
"""More than underflow can lose."""


class Outlook(NamedTuple):
    """The ways to go on whose strings may have weight, with masses in units of some power of two."""

    rows: Indices
    symbols: Indices
    """The one after the last stands for stopping."""
    lower: Floats
    upper: Floats
    size: Floats
    """A bound on the sum of the absolute weights. It may be infinite."""
    interest: Floats
    """A finite guess at that sum, by which to choose what to look into."""


class NetworkOutlooks(NetworkTree):
    """The mass of a prefix is taken to be its probability, which counts the runs that never end."""

    def __init__(self, network: Network, budget: Budget) -> None:
        super().__init__(network, Scope(), 1, budget)
        self.bits = 0.0
        """About the logarithm to base 2 of the largest mass."""

    def outlook(self, state: Any, bits: float) -> Outlook:
        shift = -bits * math.log(2)
        lower = np.exp(below(state.lower + below(shift), SLACK)) - _TINY
        upper = np.exp(above(state.upper + above(shift), SLACK)) + _TINY
        rows, symbols = np.indices(lower.shape)
        upper = upper.ravel()
        return Outlook(rows.ravel(), symbols.ravel(), lower.ravel(), upper, upper, upper)


@dataclass(frozen=True)
class _Batch:
    values: SparseState
    sizes: SparseState
    """The same for the automaton of absolute weights, which bounds the rounding error."""
    length: int


class AutomatonOutlooks:
    def __init__(self, automaton: Automaton, budget: Budget) -> None:
        self._forward, self._signed = Forward(automaton), automaton.signed
        values, sizes = self._forward.values, self._forward.sizes
        self.block = min(max(sizes.batch // 8, 1), 1024, max(1, 2**21 // (sizes.end + 1)))
        self._summing_error = (np.bincount(values.table.sources).max(initial=0) + 8) * 2.0**-52
        masses = _masses(automaton, budget)
        self._massive = masses is not None
        ones = Wide.of(np.ones(automaton.size))
        middles, scales = masses or (ones, ones)
        self._middles, self._scales = _choices(values, middles), _choices(sizes, scales)
        reach = absolute_masses(automaton, budget) if self._signed and masses else None
        self._reach = None if reach is None else _choices(sizes, reach)
        self._bounded = self._massive and (reach is not None or not self._signed)
        """Whether the sizes in an outlook are finite."""
        self.bits = float(
            sizes.choices(sizes.start().entries, self._scales).weights.exponent.max(initial=-1e6)
        )

    def root(self) -> _Batch:
        return _Batch(self._forward.values.start(), self._forward.sizes.start(), 0)

    def extend(self, state: _Batch, rows: Indices, prefixes: Prefixes) -> _Batch:
        symbols = last_symbols(prefixes)
        sizes = self._forward.sizes.extend(state.sizes, rows, symbols)
        values = self._forward.values.extend(state.values, rows, symbols) if self._signed else sizes
        return _Batch(values, sizes, state.length + 1)

    def outlook(self, state: _Batch, bits: float) -> Outlook:
        values, sizes = self._forward.values, self._forward.sizes
        error = 4 * (self._forward.error(state.length + 1) + self._summing_error)
        # The two languages have the same arcs, so their choices come in the same order.
        choices = sizes.choices(state.sizes.entries, self._scales)
        middle = values.choices(state.values.entries, self._middles).weights.floats(bits)
        radius = choices.weights.floats(bits) * error + _TINY
        lower, upper, size = middle - radius, middle + radius, np.abs(middle) + radius
        if self._reach is not None:
            entries = state.values.entries
            bounds = abs(entries.weights) + state.sizes.entries.weights * Wide.of(np.array([error]))
            reach = sizes.choices(replace(entries, weights=bounds), self._reach)
            size = reach.weights.floats(bits) * (1 + error) + _TINY
        interest, onward = size if self._bounded else np.abs(middle), choices.states != sizes.end
        if not self._bounded:
            size[onward] = np.inf
        if not self._massive:
            lower[onward], upper[onward] = -np.inf, np.inf
        return Outlook(choices.rows, choices.states, lower, upper, size, interest)


def _choices(language: SparseStepper, masses: Wide) -> Wide:
    copies = Wide.zeros(language.table.size - len(masses))  # of epsilon cycles; no symbol leads to them
    choices: Wide = language.choice_masses(Wide.concatenate([masses, copies]))
    return choices


def _masses(automaton: Automaton, budget: Budget) -> tuple[Wide, Wide] | None:
    """The completion masses, and scales of which their errors are one rounding. None if they diverge."""
    with suppress(InputError), ctx.workprec(128):
        balls = [arb(mass) for mass in state_masses(automaton, 96, budget)]
        scales = [abs(ball.mid()) + ball.rad() * 2**56 for ball in balls]
        middles = Wide.from_weights([nearest_weight(ball) for ball in balls])
        return middles, Wide.from_weights([nearest_weight(scale) for scale in scales])
    return None
