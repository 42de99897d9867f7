"""The locally normalised automaton with the same distribution, by weight pushing.

With z(q) the total weight of the completions from a state, an arc from q to r is multiplied by z(r) / z(q).
The factors cancel along every path, and each state's arcs and final weight then sum to 1. The total mass
must be finite and not 0. The cost is that of one linear solve, and of one more to check rounded weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from flint import fmpq

from rnnwa import limits
from rnnwa.automata.algebra.linear import with_rational_weights
from rnnwa.automata.algebra.rounding import with_mass_one
from rnnwa.automata.mass.states import state_masses
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Mask
from rnnwa.model import LanguageModel
from rnnwa.numeric.balls import Balls, Enclosure, Rationals, as_fraction
from rnnwa.numeric.decimals import Rounding
from rnnwa.numeric.numbers import Exact, Numbers, Objects
from rnnwa.numeric.objects import each
from rnnwa.spec.records import FAILURE, Arcs, AutomatonSpec, StateWeights

_ROUNDED = "`--round` gives weights of 17 digits instead"


@dataclass(frozen=True)
class Normalized:
    automaton: Automaton
    exact: bool


def normalized(model: LanguageModel, budget: Budget, rounded: bool = False) -> Normalized:
    """Exact unless `rounded` is asked for, or the weights are not rational."""
    if not isinstance(model, Automaton):
        raise InputError(
            "this is a network, whose every step is normalised already; `rnnwa consistency` gives its mass"
        )
    rational = None if rounded else with_rational_weights(model)
    if rational is not None:
        spec = _pushed(rational, _exact_masses(rational, budget), Rationals(), as_fraction)
        return Normalized(Automaton(spec), exact=True)

    def write(rounding: Rounding) -> AutomatonSpec:
        masses = state_masses(model, rounding.bits, budget)
        with rounding.balls() as balls:
            return _pushed(model, masses, balls, lambda weight: rounding.number(weight, model.spec.scale))

    return Normalized(Automaton(with_mass_one(write, model.signed, budget)), exact=False)


def _exact_masses(automaton: Automaton, budget: Budget) -> Objects:
    try:
        masses = state_masses(automaton, budget=budget, exact=True)
    except LimitError as error:
        raise LimitError(f"{error.message}; {_ROUNDED}") from None
    bits, arcs = np.array([mass.height_bits() for mass in masses], np.int64), automaton.spec.arcs
    if bits[arcs.sources].sum() + bits[arcs.targets].sum() > limits.NORMALIZED_BITS:
        raise LimitError(
            f"the exact weights would pass the limit of {limits.NORMALIZED_BITS:,} bits in all; {_ROUNDED}"
        )
    return masses


def _pushed(
    automaton: Automaton, masses: Objects, arithmetic: Balls, number: Callable[[Enclosure], Exact]
) -> AutomatonSpec:
    spec = automaton.spec
    initial, weights, final = (
        arithmetic.weights(part.weights, spec.scale) for part in (spec.initial, spec.arcs, spec.final)
    )
    total = sum(initial * masses[spec.initial.states], fmpq(0))
    if not abs(total) > 0:
        raise InputError("the weights sum to 0, so there is no distribution to keep")
    massive = np.array([abs(mass) > 0 for mass in masses], bool)
    if automaton.signed and len(cancelled := np.flatnonzero(automaton.useful & ~massive)):
        raise InputError(
            f"the weights after the state {spec.states[cancelled[0]]} cancel to 0, so they cannot be made to "
            "sum to 1; `rnnwa minimize` may remove that state"
        )
    divisors = np.where(massive, masses, fmpq(1))
    # A state that only failure arcs lead to may be given no mass, and yet its arcs are used.
    gains = np.where(spec.arcs.labels == FAILURE, divisors[spec.arcs.targets], masses[spec.arcs.targets])

    def numbers(values: Objects) -> Numbers:
        return Numbers(each(number, values))

    pushed = replace(
        spec,
        name="",
        description="",
        initial=replace(spec.initial, weights=numbers(initial * masses[spec.initial.states] / total)),
        arcs=replace(spec.arcs, weights=numbers(weights * gains / divisors[spec.arcs.sources])),
        final=replace(spec.final, weights=numbers(final / divisors[spec.final.states])),
    )
    # Where there are failure arcs, an arc of weight 0 still blocks them, so none may go.
    return pushed if automaton.has_failures else _restricted(pushed, automaton.useful)


def _restricted(spec: AutomatonSpec, kept: Mask) -> AutomatonSpec:
    if kept.all():
        return spec
    numbers, arcs = kept.cumsum() - 1, spec.arcs[kept[spec.arcs.sources] & kept[spec.arcs.targets]]

    def ends(part: StateWeights) -> StateWeights:
        return StateWeights(numbers[part.states[kept[part.states]]], part.weights[kept[part.states]])

    return replace(
        spec,
        states=[str(spec.states[state]) for state in np.flatnonzero(kept).tolist()],
        initial=ends(spec.initial),
        arcs=Arcs(numbers[arcs.sources], arcs.labels, numbers[arcs.targets], arcs.weights),
        final=ends(spec.final),
    )
