"""The mass of each state of an automaton: the total weight of all that can follow it.

A prefix's mass is its forward vector times these, and a state that no prefix reaches gets 0. Every function
raises an `InputError` if the total mass diverges, or cannot be found within the budget.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from rnnwa.automata.mass.block_methods import TooLargeError, UnsolvedError
from rnnwa.automata.mass.portfolio import divergences
from rnnwa.automata.mass.solver import Solver, attempts, exact_masses, masses_and_margins, quick_enclosure
from rnnwa.automata.model import Automaton
from rnnwa.automata.table import sums_by_state
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check import series
from rnnwa.check.automata import error_factor
from rnnwa.check.claims import InvalidCertificateError
from rnnwa.check.paths import PathGraph, path_graph, rational_graph
from rnnwa.errors import InputError, LimitError
from rnnwa.numeric.balls import Balls, DivergenceError, Rationals, nearest_weight
from rnnwa.numeric.numbers import Objects, object_array
from rnnwa.numeric.wide import Wide
from rnnwa.spec.records import EPSILON

_DIVERGES = "the sum of this automaton's weights diverges; `rnnwa consistency` shows why"
_UNSOLVED = (
    "this automaton's total mass was not found in the time or precision allowed; see `rnnwa consistency`"
)


def quick_masses(automaton: Automaton, budget: Budget) -> tuple[Wide, Wide] | None:
    """The middle and radius of each state's mass, rounded to doubles, if `quick_enclosure` finds them."""
    graph = path_graph(automaton.spec).trimmed()
    with suppress(OutOfTimeError):
        if found := quick_enclosure(graph, budget):
            middles, radii = found.middles_and_radii()
            return _by_state(automaton, graph, middles), _by_state(automaton, graph, radii)
    return None


def _by_state(automaton: Automaton, graph: PathGraph, masses: Wide) -> Wide:
    by_state, kept = Wide.zeros(automaton.size), graph.states >= 0
    by_state[graph.states[kept]] = masses[kept]
    return by_state


def rounded_masses(automaton: Automaton, budget: Budget) -> Wide:
    """The mass of each state of the spec, right to about the last bit. It is no proved bound."""
    graph = path_graph(automaton.spec).trimmed()

    def solve(balls: Balls, patient: bool) -> Objects:
        return Solver(graph, balls, budget, False, patient).masses(balls.bits * 7 // 16)

    if graph.signed:
        masses = _enclosures(graph, 64, budget, False)
    else:
        masses = _with_enough_bits(graph, 128, budget, solve)
    return _by_state(automaton, graph, Wide.from_weights(list(map(nearest_weight, masses))))


def state_masses(
    automaton: Automaton, bits: int = 128, budget: Budget | None = None, exact: bool = False
) -> Objects:
    """For each state of the spec, with the paths that start on an epsilon arc.

    They are all rationals if those are cheap to find, and else balls that hold them to about `bits` bits.
    With `exact`, the weights must be real, and rationals are worth a long wait.
    """
    graph = path_graph(automaton.spec).trimmed()
    masses = _enclosures(graph, bits, budget or Budget(), exact)
    by_state, kept = np.full(automaton.size, masses[0] * 0, object), graph.states >= 0
    by_state[graph.states[kept]] = masses[kept]
    return by_state


def _enclosures(graph: PathGraph, bits: int, budget: Budget, exact: bool) -> Objects:
    def solve(balls: Balls, patient: bool) -> Objects:
        masses, margins = masses_and_margins(graph, balls, budget, patient)
        enclosures: Objects = masses + margins * error_factor(graph, masses, margins, balls)
        return enclosures

    # Logarithms other than 0 may be moved along the paths, which would change the masses of the states.
    plain = graph.scale == "real" or not graph.numbers.signs[graph.edges.places].any()
    if plain and (rational := rational_graph(graph)):
        with suppress(UnsolvedError, TooLargeError, OutOfTimeError):
            return exact_masses(rational, budget, patient=exact)[0]
    if graph.signed:
        with suppress(InvalidCertificateError):
            return _by_length(graph)
    enclosures = _with_enough_bits(graph, 3 * bits, budget, solve)
    if exact:
        raise LimitError("this automaton's exact masses are too large to find")
    return enclosures


def _by_length(graph: PathGraph) -> Objects:
    try:
        step, totals = series.one_letter(graph)
    except DivergenceError:
        raise InputError(_DIVERGES) from None
    if not (series.contracts(step) or series.dies_out(series.denominator_of(step))):
        raise InputError("the sum of the weights from some state diverges; `rnnwa minimize` may remove it")
    return object_array(series.summed(step, totals).entries())


def _with_enough_bits(
    graph: PathGraph, bits: int, budget: Budget, solve: Callable[[Balls, bool], Objects]
) -> Objects:
    with suppress(OutOfTimeError):
        for attempt, balls in attempts(graph, bits):
            with balls, suppress(TooLargeError, InvalidCertificateError):
                try:
                    return solve(balls, attempt > 1)
                except UnsolvedError as error:
                    if next(divergences(graph, error.nodes, balls, budget, attempt > 0), None) is not None:
                        raise InputError(_DIVERGES) from None
    raise InputError(_UNSOLVED)


def completion_enclosures(automaton: Automaton, masses: Objects) -> Objects:
    """For each state of `automaton.sparse(...)`, from the `state_masses`.

    A forward vector has followed its epsilon arcs already, so its completions must not start with one.
    """
    if not automaton.has_epsilons:
        return masses
    with (Rationals if automaton.rational else Balls)() as arithmetic:
        lifted = automaton.lifted(arithmetic)
        arcs = lifted.take(lifted.labels != EPSILON)
        terms = np.append(arcs.weights * masses[arcs.targets], lifted.final_weights)
        sums: Objects = sums_by_state(
            arithmetic, np.append(arcs.sources, lifted.final_states), terms, lifted.size
        )
    return sums
