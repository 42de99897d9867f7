"""The mass of every state, and not only of the start."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from flint import fmpq

from rnnwa.arithmetic.balls import Balls, Rationals, nearest_weight, precisions
from rnnwa.arithmetic.base import WeightArray
from rnnwa.arithmetic.numbers import Objects, object_array
from rnnwa.arithmetic.wide import Wide
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.errors import InputError, LimitError
from rnnwa.mass.automata.blocks import TooLargeError, UnsolvedError
from rnnwa.mass.automata.portfolio import all_ones, divergences
from rnnwa.mass.automata.solver import Solver, masses_and_margins
from rnnwa.models.automaton import Automaton
from rnnwa.proofs.automata import series
from rnnwa.proofs.automata.conditions import check_solution, error_factor
from rnnwa.proofs.automata.logarithms import rational_graph
from rnnwa.proofs.automata.paths import PathGraph, path_graph
from rnnwa.proofs.claims import InvalidCertificateError

_DIVERGES = "the sum of this automaton's weights diverges; `rnnwa consistency` shows why"
_UNSOLVED = "this automaton's total mass could not be found; `rnnwa consistency` says more"
_HIGHEST_BITS = 2**14


def rounded_masses(automaton: Automaton, budget: Budget) -> Wide:
    graph = path_graph(automaton.spec).trimmed()

    def solve(balls: Balls, patient: bool) -> Objects:
        return Solver(graph, balls, budget, False, patient).masses(balls.bits * 7 // 16)

    if graph.signed:
        masses = _enclosures(graph, 64, budget, False)
    else:
        masses = _with_enough_bits(graph, 128, budget, solve)
    return _by_state(graph, Wide.from_weights(list(map(nearest_weight, masses))), Wide.zeros(automaton.size))  # type: ignore[no-any-return]


def enclosed_masses(automaton: Automaton, bits: int, budget: Budget, exact: bool) -> Objects:
    graph = path_graph(automaton.spec).trimmed()
    masses = _enclosures(graph, bits, budget, exact)
    return _by_state(graph, masses, np.full(automaton.size, masses[0] * 0, object))  # type: ignore[no-any-return]


def _by_state(graph: PathGraph, masses: WeightArray, zeros: WeightArray) -> WeightArray:
    zeros[graph.states[graph.states >= 0]] = masses[graph.states >= 0]
    return zeros


def _enclosures(graph: PathGraph, bits: int, budget: Budget, exact: bool) -> Objects:
    def solve(balls: Balls, patient: bool) -> Objects:
        masses, margins = masses_and_margins(graph, balls, budget, patient)
        enclosures: Objects = masses + margins * error_factor(graph, masses, margins, balls)
        return enclosures

    with suppress(UnsolvedError, TooLargeError, OutOfTimeError):
        return _rationals(graph, budget, exact)
    if graph.signed and graph.size <= series.NODES:
        return _by_length(graph)
    enclosures = _with_enough_bits(graph, 3 * bits, budget, solve)
    if exact:
        raise LimitError("this automaton's exact masses are too large to find; round its weights")
    return enclosures


def _rationals(graph: PathGraph, budget: Budget, patient: bool) -> Objects:
    # Logarithms other than 0 may be moved along the paths, which would change the masses of the states.
    plain = graph.scale == "real" or not graph.numbers.signs[graph.edges.places].any()
    rational = rational_graph(graph) if plain else None
    if rational is None:
        raise TooLargeError
    if not graph.signed and (masses := all_ones(rational)) is not None:
        with suppress(InvalidCertificateError):
            check_solution(graph, masses, None, 1)
            return masses
    if graph.signed:
        Solver(rational, Rationals(), budget, True, patient).masses()  # fails unless it converges absolutely
    return Solver(rational, Rationals(), budget, False, patient).masses()


def _by_length(graph: PathGraph) -> Objects:
    step, totals = series.one_letter(graph)
    if not series.dies_out(series.denominator_of(step)):
        raise InputError("the sum of the weights from some state diverges; `rnnwa minimize` may remove it")
    for node in range(graph.size):
        step[node, node] -= fmpq(1)
    return object_array(step.solve(-totals).entries())


def _with_enough_bits(
    graph: PathGraph, bits: int, budget: Budget, solve: Callable[[Balls, bool], Objects]
) -> Objects:
    with suppress(OutOfTimeError):
        for attempt, precision in enumerate(precisions(bits)):
            with Balls(precision) as balls, suppress(TooLargeError, InvalidCertificateError):
                try:
                    return solve(balls, attempt > 1)
                except UnsolvedError as error:
                    if any(divergences(graph, error.nodes, balls, budget, attempt > 0)):
                        raise InputError(_DIVERGES) from None
            if attempt > 1 and (precision >= _HIGHEST_BITS or graph.signed):
                break
    raise InputError(_UNSOLVED)
