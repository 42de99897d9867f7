"""An automaton's mass at each length, and its expected length. All of it is proved.

The mass at length n is the weight of a^n once every arc reads a. The expected length is the total mass of
a second automaton, which weighs each string times its length, over that of the first.
Cost: one pass over the arcs for each length, and one more solve, for twice the states.
"""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import count

import numpy as np

from rnnwa.algorithms.consistency import consistency
from rnnwa.algorithms.lengths_result import DOWN, INFINITY, UP, Bounded, Lengths
from rnnwa.alphabet import Alphabet
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget
from rnnwa.check.claims import Claim
from rnnwa.check.paths import path_graph
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.balls import Balls, Rationals
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.rounding import round_down, round_up
from rnnwa.spec.records import EPSILON, Arcs, AutomatonSpec, StateWeights

_RIGOROUS_ARCS = 2000
"""A non-negative automaton with more arcs than this is run in doubles, with a bound on their error."""
_FEWEST, _DIVERGENT = 8, 20
_REST = Decimal("0.001")
"""The lengths go on until all longer strings have less than this share of the mass."""


def automaton_lengths(automaton: Automaton, total: Claim, max_length: int, budget: Budget) -> Lengths:
    finite = total.lower is not None and total.upper is not None
    low, high = (
        -INFINITY if total.lower is None else total.lower,
        INFINITY if total.upper is None else total.upper,
    )
    if budget.spent:
        any_mass = Bounded(-INFINITY, INFINITY) if automaton.signed else Bounded(Decimal(0), high)
        return Lengths([any_mass], any_mass, None, False)
    # This goes first, as a long table can use up any amount of time.
    expected = _expected(automaton, low, high, budget.portion(0.75 * budget.remaining)) if finite else None
    masses, rest = [], Bounded(low, high)
    for length, mass in enumerate(_masses(_one_letter(automaton))):
        masses.append(mass)
        rest = Bounded(DOWN.subtract(rest.lower, mass.upper), UP.subtract(rest.upper, mass.lower))
        small = max(rest.lower.copy_abs(), rest.upper.copy_abs()) <= UP.multiply(_REST, high.copy_abs())
        enough = small and length >= _FEWEST if finite else length >= _DIVERGENT
        if enough or length == max_length or budget.spent:
            break
    else:
        rest = Bounded(Decimal(0), Decimal(0))
    if not automaton.signed:
        rest = Bounded(max(rest.lower, Decimal(0)), rest.upper)
    return Lengths(masses, rest, expected, False)


def _one_letter(automaton: Automaton) -> Automaton:
    """It has the same mass at each length, and no failure arcs or useless states."""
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
    """It ends with the length of the longest string, if there is one."""
    rounded = len(automaton.spec.arcs) > _RIGOROUS_ARCS and not automaton.signed
    arithmetic = Doubles() if rounded else Rationals() if automaton.signed else Balls()
    with arithmetic:
        language = automaton.sparse(arithmetic)
        state, roundings = language.start(), language.roundings() if rounded else 0
    for length in count():
        with arithmetic:
            mass, state = language.weight(state, FIRST_ROW), language.extend(state, FIRST_ROW, FIRST_ROW)
        value = mass.weight(0) if rounded else mass[0]
        error = round_up(np.expm1((length + 2) * roundings * 2.0**-51))
        yield Bounded(
            DOWN.multiply(round_down(value), DOWN.subtract(1, error)),
            UP.multiply(round_up(value), UP.add(1, error)),
        )
        if not len(state.entries):
            return


def _expected(automaton: Automaton, low: Decimal, high: Decimal, budget: Budget) -> Bounded | None:
    if low <= 0 <= high:
        return None
    weighted = consistency(_counting(automaton), budget)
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
