"""An automaton with negative weights: its signs changed, and bounds on the sums of its absolute weights.

One bound is the mass of the automaton of absolute weights. That often diverges when the sum itself does
not, as for most spectral automata. The other is Cauchy and Schwarz's: for any distribution π on strings,
(Σ |f|)² ≤ Σ f² / π, and if π draws each symbol independently, that is a Gram matrix of a rescaled automaton.
The first bound costs a linear system, and the second symbols * states³ for each of some dozens of rounds.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from flint import arb

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.automata.bounds.dense import DenseAutomaton, Scaled
from rnnwa.automata.bounds.gram import gram_matrices
from rnnwa.automata.intervals import IntervalState, IntervalStepper
from rnnwa.automata.mass.states import state_masses
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.errors import InputError
from rnnwa.model import Children
from rnnwa.numeric.balls import nearest_weight
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.log_bounds import LogBounds
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.numeric.rounding import UNIT, above
from rnnwa.numeric.wide import Wide

_ROUNDS = 40


def negated(automaton: Automaton) -> Automaton:
    table = automaton.table
    table = replace(table, initial_weights=Numbers(-_exact(table.initial_weights)))
    return Automaton(table.spec_like(automaton.spec))


def absolute(automaton: Automaton) -> Automaton:
    """The automaton of absolute weights."""
    table = automaton.table.map(lambda numbers: Numbers(np.abs(_exact(numbers))))
    return Automaton(table.spec_like(automaton.spec))


def _exact(numbers: Numbers) -> np.ndarray:
    """Values whose signs can be changed without rounding."""
    return numbers.values if numbers.binary else numbers.fractions()


def absolute_masses(automaton: Automaton, budget: Budget) -> Wide | None:
    """A bound for each state, good to a rounding. None if none is found."""
    bounds = []
    with suppress(InputError):
        masses = state_masses(absolute(automaton), 64, budget)
        bounds.append(Wide.from_weights([nearest_weight(arb(mass).upper()) for mass in masses]))
    # The dense form's vectors have taken their epsilon arcs already, so its bounds leave those out.
    dense = not automaton.has_epsilons and DenseAutomaton.of(IntervalStepper(automaton, Intervals()), Scope())
    if dense and (roots := _by_cauchy_schwarz(dense, budget)) is not None:
        bounds.append(Wide.zeros(automaton.size))
        bounds[-1][dense.states] = roots
    if len(bounds) == 2:
        lesser = bounds[1].log() < bounds[0].log()
        bounds[0][lesser] = bounds[1][lesser]
    return bounds[0] if bounds else None


def absolute_mass_stepper(automaton: Automaton, budget: Budget) -> IntervalStepper | None:
    masses = absolute_masses(automaton, budget)
    return None if masses is None else _AbsoluteMassStepper(automaton, masses)


class _AbsoluteMassStepper(IntervalStepper):
    """Its `children` apply the bound of each state to the absolute value of the forward vector."""

    def __init__(self, automaton: Automaton, masses: Wide) -> None:
        super().__init__(automaton, Intervals())
        self._onward = self.sizes.choice_masses(masses)
        self._summing_error = (np.bincount(self.sizes.table.sources).max(initial=0) + 8) * 2 * UNIT

    def children(self, state: IntervalState, floor: float = -np.inf) -> Children:
        error, entries = 4 * self.error(state.length + 1, self._summing_error), state.values.entries
        vectors = abs(entries.weights) + state.sizes.entries.weights * Wide.of(np.array([error]))
        choices = self.sizes.choices(replace(entries, weights=vectors), self._onward)
        choices = choices[np.flatnonzero(choices.states != self.end)]
        return Children(choices.rows, choices.states, LogBounds.at_most(above(choices.weights.log(), error)))


def _by_cauchy_schwarz(dense: DenseAutomaton, budget: Budget) -> Wide | None:
    shares = _symbol_shares(np.ldexp(dense.transitions.values, dense.transitions.exponent))
    if not shares.sum() < 1 - 1e-6:
        return None
    # Any shares that sum to less than 1 are sound; the margin covers the rounding of these factors.
    factors, stop_factor = 1 / np.sqrt(shares)[:, None, None], (1 + 1e-6) / np.sqrt(1 - shares.sum())
    values, sizes, exponent = dense.transitions
    transitions = Scaled(values * factors, sizes * factors, exponent)
    grams = gram_matrices(
        replace(dense, transitions=transitions, error=dense.error + 4 * UNIT), Scope(), budget
    )
    return Wide.of(grams[0].roots * stop_factor, grams[0].exponent) if grams else None


def _symbol_shares(matrices: Floats) -> Floats:
    """Probabilities for the symbols that about minimise the growth of Σ f² / π with the length."""
    shares = np.full(len(matrices), 1 / len(matrices))
    left = right = np.identity(matrices.shape[1])
    for _ in range(_ROUNDS):
        moved = matrices @ right @ matrices.transpose(0, 2, 1)
        growths = (moved * left).sum(axis=(1, 2)) / (left * right).sum()
        needs = np.sqrt(np.fmax(growths, 0)) + 1e-4 / len(shares)
        shares = (shares + needs / needs.sum()) / 2
        # The identity keeps states in view that the leading direction leaves out.
        right = (moved / shares[:, None, None]).sum(axis=0) + 1e-9 * np.identity(len(right))
        left = (matrices.transpose(0, 2, 1) @ left @ matrices / shares[:, None, None]).sum(axis=0)
        left = left + 1e-9 * np.identity(len(left))
        left, right = left / np.trace(left), right / np.trace(right)
    return np.asarray(shares * max(needs.sum(), 0.5))
