"""Proved bounds on an automaton's weights and prefix masses, at the speed of doubles.

Result: `LogBounds` from a `Stepper`, for the `Intervals` rung of the ladder of precision.
Method: sums and products of numbers that are not negative lose at most a counted share to rounding (Higham,
2002, chapter 3). A signed automaton is run beside the one of its absolute weights, and its error is at most
the same share of the absolute weight.
Cost: that of the sparse forward algorithm, twice over if the automaton is signed.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rnnwa.automata.operations import is_deterministic
from rnnwa.automata.sparse import SparseState
from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.model import Children, StateKey, Stepper
from rnnwa.numeric.arithmetic import Arithmetic
from rnnwa.numeric.doubles import Doubles, Magnitudes
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.rounding import SLACK, UNIT, above, below
from rnnwa.numeric.wide import Wide

if TYPE_CHECKING:
    from rnnwa.automata.model import Automaton

_LARGEST_ERROR = 0.1
"""Up to this size, twice the sum of some relative errors covers their products too."""


@dataclass(frozen=True, eq=False)
class IntervalState:
    values: SparseState
    sizes: SparseState
    """The forward vectors under absolute weights. They are `values` itself if no weight is negative."""
    length: int

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def nbytes(self) -> int:
        return (32 if self.values is self.sizes else 64) * len(self.sizes.entries)


class _ChoiceMasses(NamedTuple):
    """What `SparseStepper.choices` takes, for `values` and for `sizes`."""

    values: Wide
    sizes: Wide
    error: float


class IntervalStepper(Stepper[IntervalState]):
    """Where the total mass diverges or was not found, `children` has infinite bounds."""

    def __init__(self, automaton: "Automaton", arithmetic: Arithmetic) -> None:
        super().__init__(arithmetic, len(automaton.alphabet))
        self.automaton, self.signed = automaton, automaton.signed
        with np.errstate(all="ignore"):
            self.values = automaton.sparse(Doubles())
            self.sizes = automaton.sparse(Magnitudes()) if self.signed else self.values
        self.batch = self.sizes.batch
        table = self.values.table
        weights = Wide.concatenate([table.initial_weights, table.weights, table.final_weights])
        widest = 0 if automaton.rational else np.abs(weights.exponent[weights.mantissa != 0]).max(initial=0)
        terms = np.bincount(table.targets).max(initial=0)
        if automaton.has_failures and not self.deterministic:
            terms *= table.size  # every state may fail into the same one
        hops = self.values.silent_depth + 1
        # On each hop a weight is rounded and multiplied, and the product joins a sum of up to `terms`.
        self._step_error = float(hops * (hops * (terms + 1) + 4 * widest + 16)) * 2 * UNIT
        self._end_error = hops * table.size * 2 * UNIT + SLACK

    @cached_property
    def deterministic(self) -> bool:
        """Whether no string has more than one path of nonzero weight."""
        table = self.values.table
        return is_deterministic(table.take(table.weights.mantissa != 0))

    def error(self, length: int, extra: float = 0.0) -> float:
        """A bound on the relative error, and on the error of the logarithm, after `length` symbols."""
        error = (length + 2) * self._step_error + self._end_error + extra
        return error if error < _LARGEST_ERROR else np.inf

    def bounds(self, values: Wide, sizes: Wide, error: float) -> LogBounds:
        """Bounds on weights that differ from `values` by at most the share `error` of `sizes`."""
        zero, logs = sizes.mantissa == 0, sizes.log()
        lower, upper, negative = below(logs, error), above(logs, error), None
        if self.signed:
            share = (values / sizes).floats()
            least, most = share - 4 * error, share + 4 * error
            lower = below(lower + below(np.log(np.maximum(least, 0))))
            upper = above(upper + above(np.log(np.maximum(most, 0))))
            negative = ~zero & ~(least >= 0)
        return LogBounds(
            np.where(zero, -np.inf, np.fmax(lower, -np.inf)),
            np.where(zero, -np.inf, np.fmin(upper, np.inf)),
            negative,
        )

    def start(self) -> IntervalState:
        sizes = self.sizes.start()
        return IntervalState(self.values.start() if self.signed else sizes, sizes, 0)

    def units(self, states: Indices) -> IntervalState:
        """A row for each of some states, with all its weight there."""
        vectors = self.sizes.units(states)
        return IntervalState(vectors, vectors, 0)

    def extend(self, state: IntervalState, rows: Indices, symbols: Indices) -> IntervalState:
        sizes = self.sizes.extend(state.sizes, rows, symbols)
        values = self.values.extend(state.values, rows, symbols) if self.signed else sizes
        return IntervalState(values, sizes, state.length + 1)

    def batch_after(self, state: IntervalState) -> int:
        return self.sizes.batch_after(state.sizes)

    def weight(self, state: IntervalState, rows: Indices) -> LogBounds:
        sizes = self.sizes.weight(state.sizes, rows)
        values = self.values.weight(state.values, rows) if self.signed else sizes
        return self.bounds(values, sizes, self.error(state.length))

    def children(self, state: IntervalState, floor: float = -np.inf) -> Children:
        masses = self._choice_masses
        # Both steppers have the same arcs, so their choices come in the same order.
        sizes = self.sizes.choices(state.sizes.entries, masses.sizes)
        values = self.values.choices(state.values.entries, masses.values) if self.signed else sizes
        kept = np.flatnonzero((sizes.states != self.end) & (self.signed | (sizes.weights.mantissa != 0)))
        error = self.error(state.length + 1, masses.error)
        bounds = self.bounds(values.weights[kept], sizes.weights[kept], error)
        return Children(sizes.rows[kept], sizes.states[kept], bounds)

    def probabilities(self, state: IntervalState) -> LogBounds:
        if self.signed:
            bounds: LogBounds = super().probabilities(state)
            return bounds
        masses = self._choice_masses
        shares = self.sizes.shares(state.sizes, masses.sizes)
        bounds = self.bounds(shares, shares, 2 * self.error(state.length + 1, masses.error + self.end * UNIT))
        return LogBounds(bounds.lower, np.minimum(bounds.upper, 0))

    def keys(self, state: IntervalState) -> list[StateKey | None]:
        return self.sizes.vector_keys.of(state.sizes)

    @cached_property
    def _choice_masses(self) -> _ChoiceMasses:
        middles = sizes = Wide.of(self.automaton.useful.astype(float))
        error = np.inf
        with suppress(InputError):
            middles, radii = self.automaton.masses.middles_and_radii()
            error = (np.bincount(self.values.table.sources).max(initial=0) + 8) * 2 * UNIT
            if self.signed:  # a radius is then less than one rounding of the size
                sizes = abs(middles) + radii * Wide.of(np.array([8 / UNIT]))
            else:
                sizes = abs(middles) + radii
                error += 8 * (radii / sizes).floats()[sizes.mantissa != 0].max(initial=0)
        by_size = self.sizes.choice_masses(sizes)
        return _ChoiceMasses(self.values.choice_masses(middles) if self.signed else by_size, by_size, error)
