"""Rounding an automaton's weights so that its total mass stays what it was.

An error of e in each weight changes the mass by about e times the expected length of a path. That length has
no bound: where a cycle weighs nearly 1, 17 digits can even make a finite mass infinite. So the mass of the
rounded automaton is computed, and the digits are doubled until it is right. Where that cannot be done, every
weight is rounded down, which keeps a finite sum of non-negative weights finite.
"""

from collections.abc import Callable
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import TypeVar

import numpy as np

from rnnwa.automata.mass.portfolio import decide
from rnnwa.automata.model import Automaton
from rnnwa.budget import SECOND, Budget
from rnnwa.check.claims import Claim
from rnnwa.check.paths import path_graph
from rnnwa.errors import LimitError
from rnnwa.numeric.decimals import Rounding
from rnnwa.numeric.rounding import DEFAULT_DIGITS, decimal_context
from rnnwa.spec.records import AutomatonSpec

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
            with localcontext(decimal_context(28)):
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
