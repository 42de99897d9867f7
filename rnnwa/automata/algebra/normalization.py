"""Weight pushing, and rounding an automaton's weights so that its total mass stays what it was.

With z(q) the total weight of the completions from a state, pushing multiplies an arc from q to r by
z(r) / z(q) (Mohri, 1997). The factors cancel along every path, and each state's arcs and final weight then
sum to 1. The total mass must be finite and not 0. The cost is that of one linear solve.

An error of e in each weight changes the mass by about e times the expected length of a path. That length has
no bound: where a cycle weighs nearly 1, 17 digits can even make a finite mass infinite. So the mass of the
rounded automaton is computed, and the digits are doubled until it is right. Where that cannot be done, every
weight is rounded down, which keeps a finite sum of non-negative weights finite.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction
from typing import TypeVar

import numpy as np
from flint import fmpq

from rnnwa import limits
from rnnwa.automata.algebra.linear import with_rational_weights
from rnnwa.automata.mass.portfolio import decide
from rnnwa.automata.mass.states import state_masses
from rnnwa.automata.model import Automaton
from rnnwa.automata.operations import trim
from rnnwa.automata.table import ArcTable
from rnnwa.budget import SECOND, Budget
from rnnwa.check.claims import Claim
from rnnwa.check.paths import path_graph
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Mask
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Balls, Enclosure, Rationals, as_fraction
from rnnwa.numeric.decimals import Rounding
from rnnwa.numeric.numbers import Exact, Numbers, Objects
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.spec.records import FAILURE, AutomatonSpec

# Weight pushing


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


# Rounding


Written = TypeVar("Written")

DOWN = Rounding(direction=-1)

_ERROR = Decimal("1e-12")
"""The relative change in the mass that rounding may cause."""

_DIGITS = [DEFAULT_DIGITS << doublings for doublings in range(8)]

_CHECKED_ARCS = 50_000
_CHECKED_LOGARITHM = 10_000
_CHECK_WORK = 20 * SECOND
"""An export is not checked past these, where the check would take far longer than the export."""


def exported(
    automaton: Automaton, write: Callable[[Rounding], Written], read: Callable[[Written], AutomatonSpec]
) -> Written:
    """What `write` gives for a non-negative automaton, at a rounding under which `read` finds its mass."""
    spec, budget = automaton.spec, Budget().allowing(_CHECK_WORK)
    if len(spec.arcs) > _CHECKED_ARCS or _has_extreme_logarithm(spec):
        return write(DOWN)
    mass = _mass(spec, budget)
    if mass.verdict == "divergent":
        nearest = write(Rounding())
        kept = _mass(read(nearest), budget).verdict == "divergent"
        return nearest if kept else write(Rounding(direction=1))
    found = _keeping(mass, write, read, budget)
    return write(DOWN) if found is None else found


def with_mass_one(write: Callable[[Rounding], AutomatonSpec], signed: bool, budget: Budget) -> AutomatonSpec:
    """What `write` gives for an automaton whose mass is 1 before it is rounded."""
    found = _keeping(Claim("consistent", Decimal(1), Decimal(1)), write, lambda spec: spec, budget)
    if found is None and (signed or budget.spent):
        raise LimitError(
            "no rounding of the weights was shown to keep the mass in the time and digits allowed"
        )
    return write(DOWN) if found is None else found


def _keeping(
    mass: Claim,
    write: Callable[[Rounding], Written],
    read: Callable[[Written], AutomatonSpec],
    budget: Budget,
) -> Written | None:
    if mass.lower is None or mass.upper is None:
        return None
    for digits in _DIGITS:
        if budget.spent:
            break
        rounded = _mass(read(written := write(Rounding(digits))), budget)
        if rounded.lower is not None and rounded.upper is not None:
            with localcontext(Context(Emin=MIN_EMIN, Emax=MAX_EMAX)):
                if max(rounded.upper - mass.lower, mass.upper - rounded.lower) <= _ERROR * mass.lower:
                    return written
    return None


def _mass(spec: AutomatonSpec, budget: Budget) -> Claim:
    # Only the bounds matter, and a tolerance spares the work of telling the mass from 1.
    graph = path_graph(spec).trimmed()
    return decide(graph, budget, 14, Fraction(1, 997), exact=graph.signed)


def _has_extreme_logarithm(spec: AutomatonSpec) -> bool:
    sizes = np.abs(np.concatenate([part.weights.floats for part in (spec.initial, spec.arcs, spec.final)]))
    return spec.scale != "real" and bool((np.isfinite(sizes) & (sizes > _CHECKED_LOGARITHM)).any())
