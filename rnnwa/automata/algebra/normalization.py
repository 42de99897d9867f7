"""Weight pushing, which makes the weights at each state of an automaton sum to 1.

With z(q) the total weight of the completions from a state, pushing multiplies an arc from q to r by
z(r) / z(q) (Mohri, 1997). The factors cancel along every path, and each state's arcs and final weight then
sum to 1. The total mass must be finite and not 0. The cost is that of one linear solve.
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
from rnnwa.automata.operations import trim
from rnnwa.automata.table import ArcTable
from rnnwa.budget import Budget
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Mask
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Balls, Enclosure, Rationals, as_fraction
from rnnwa.numeric.decimals import Rounding
from rnnwa.numeric.numbers import Exact, Numbers, Objects
from rnnwa.spec.records import FAILURE, AutomatonSpec

_ROUNDED = "`--round` gives weights of 17 digits instead"


@dataclass(frozen=True)
class Normalized:
    automaton: Automaton
    exact: bool


def normalized(model: Automaton, budget: Budget, rounded: bool = False) -> Normalized:
    """Exact unless `rounded` is asked for, or the weights are not rational."""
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
    bits, arcs = np.array([mass.height_bits() for mass in masses], np.int64), automaton.table
    if bits[arcs.sources].sum() + bits[arcs.targets].sum() > limits.NORMALIZED_BITS:
        raise LimitError(
            f"the exact weights would pass the limit of {limits.NORMALIZED_BITS:,} bits in all; {_ROUNDED}"
        )
    return masses


def _pushed(
    automaton: Automaton, masses: Objects, arithmetic: Balls, number: Callable[[Enclosure], Exact]
) -> AutomatonSpec:
    spec = automaton.summed_spec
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
    names = [str(spec.states[state]) for state in np.flatnonzero(kept).tolist()]
    return trim(ArcTable.of_spec(spec), kept).spec_like(replace(spec, states=names))
