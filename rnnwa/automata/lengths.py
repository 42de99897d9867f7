"""An automaton's mass at each length, and its expected length. All of it is proved.

The mass at length n is the weight of a^n once every arc reads a. The expected length is the total mass of
a second automaton, which weighs each string times its length, over that of the first.
Cost: one pass over the arcs for each length, and one more solve, for twice the states.
"""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np

from rnnwa.algorithms.consistency import total_mass
from rnnwa.algorithms.lengths import FEWEST, INFINITY, MAX_LENGTH, REST, Bounded, Lengths
from rnnwa.alphabet import Alphabet
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.check.claims import Claim
from rnnwa.check.paths import path_graph
from rnnwa.model import FIRST_ROW, Stepper
from rnnwa.numeric.balls import Balls, Rationals
from rnnwa.numeric.intervals import Intervals
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.rounding import DOWN, UP, round_down, round_up, weight_above
from rnnwa.spec.records import EPSILON, Arcs, AutomatonSpec, StateWeights

_RIGOROUS_ARCS = 2000
"""A non-negative automaton with more arcs than this is run in intervals of doubles."""
_DIVERGENT = 20
"""The last length that is shown if the total mass is not finite."""


def automaton_lengths(automaton: Automaton, total: Claim, budget: Budget) -> Lengths:
    finite = total.lower is not None and total.upper is not None
    low, high = (
        -INFINITY if total.lower is None else total.lower,
        INFINITY if total.upper is None else total.upper,
    )
    if budget.spent:
        any_mass = Bounded(-INFINITY, INFINITY) if automaton.signed else Bounded(Decimal(0), high)
        return Lengths([any_mass], any_mass, None, False)
    # This goes first, as a long table can use up any amount of time.
    expected = _expected(automaton, low, high, budget.share(3 / 4)) if finite else None
    masses, rest = [], Bounded(low, high)
    for length, mass in enumerate(_masses(_one_letter(automaton))):
        masses.append(mass)
        rest = Bounded(DOWN.subtract(rest.lower, mass.upper), UP.subtract(rest.upper, mass.lower))
        small = max(rest.lower.copy_abs(), rest.upper.copy_abs()) <= UP.multiply(
            Decimal(REST), high.copy_abs()
        )
        enough = small and length >= FEWEST if finite else length >= _DIVERGENT
        if enough or length == MAX_LENGTH or budget.spent:
            break
    else:
        rest = Bounded(Decimal(0), Decimal(0))
    if not automaton.signed:
        rest = Bounded(max(rest.lower, Decimal(0)), rest.upper)
    return Lengths(masses, rest, expected, False)


def _one_letter(automaton: Automaton) -> Automaton:
    """A trimmed automaton over one letter, with no failure arcs, that has the same mass at each length."""
    graph = path_graph(automaton.spec).trimmed()
    edges = graph.edges
    arcs = Arcs(
        edges.sources,
        np.where(edges.labels == EPSILON, EPSILON, 0),
        edges.targets,
        graph.numbers[edges.places],
    )
    initial, final = (StateWeights(np.array([node]), graph.numbers[-1:]) for node in (0, graph.size - 1))
    return Automaton(AutomatonSpec(Alphabet.of("a"), range(graph.size), initial, arcs, final, graph.scale))


def _masses(automaton: Automaton) -> Iterator[Bounded]:
    """The mass at each length, up to that of the longest string if any."""
    rounded = len(automaton.spec.arcs) > _RIGOROUS_ARCS and not automaton.signed
    arithmetic = Intervals() if rounded else Rationals() if automaton.signed else Balls()
    with arithmetic:
        stepper: Stepper[Any] = automaton.stepper(arithmetic) if rounded else automaton.sparse(arithmetic)
        state = stepper.start()
    while True:
        with arithmetic:
            mass, state = stepper.weight(state, FIRST_ROW), stepper.extend(state, FIRST_ROW, FIRST_ROW)
        if rounded:
            most, inverse = weight_above(mass.upper[0]), weight_above(-mass.lower[0])
            yield Bounded(
                DOWN.divide(1, inverse or INFINITY) or Decimal(0), INFINITY if most is None else most
            )
        else:
            yield Bounded(round_down(mass[0]), round_up(mass[0]))
        if not len((state.sizes if rounded else state).entries):
            return


def _expected(automaton: Automaton, low: Decimal, high: Decimal, budget: Budget) -> Bounded | None:
    if low <= 0 <= high:
        return None
    weighted = total_mass(_counting(automaton), budget)
    if weighted.lower is None or weighted.upper is None:
        return Bounded(-INFINITY if automaton.signed else Decimal(0), INFINITY)
    corners = [(top, bottom) for top in (weighted.lower, weighted.upper) for bottom in (low, high)]
    return Bounded(
        min(DOWN.divide(*corner) for corner in corners), max(UP.divide(*corner) for corner in corners)
    )


def _counting(automaton: Automaton) -> Automaton:
    """Two copies of the states. A path starts in the first and crosses to the second at any one symbol."""
    spec, size = automaton.spec, automaton.size
    arcs, crossing = spec.arcs, spec.arcs[spec.arcs.labels >= 0]
    doubled = Arcs(
        np.concatenate([arcs.sources, crossing.sources, arcs.sources + size]),
        np.concatenate([arcs.labels, crossing.labels, arcs.labels]),
        np.concatenate([arcs.targets, crossing.targets + size, arcs.targets + size]),
        Numbers.concatenate([arcs.weights, crossing.weights, arcs.weights]),
    )
    final = StateWeights(spec.final.states + size, spec.final.weights)
    return Automaton(replace(spec, states=range(2 * size), arcs=doubled, final=final))
