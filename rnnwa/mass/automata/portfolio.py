"""The mass of an automaton: exact where that is cheap, and else enclosed as closely as the verdict needs."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from fractions import Fraction

import numpy as np
from flint import fmpq

from rnnwa.alphabet import Indices
from rnnwa.arithmetic.balls import Balls, Rationals, precisions, rationals
from rnnwa.arithmetic.numbers import Objects
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.mass.automata import growth
from rnnwa.mass.automata.blocks import TooLargeError, UnsolvedError
from rnnwa.mass.automata.solver import Solver, masses_and_margins
from rnnwa.mass.result import Consistency
from rnnwa.proofs.automata import series
from rnnwa.proofs.automata.checkers import Evidence
from rnnwa.proofs.automata.conditions import check_enclosure, check_growth, check_solution
from rnnwa.proofs.automata.logarithms import rational_graph
from rnnwa.proofs.automata.paths import PathGraph
from rnnwa.proofs.claims import Certificate, InvalidCertificateError
from rnnwa.proofs.tolerance import within

_FAILURES = (UnsolvedError, TooLargeError, InvalidCertificateError)
"""The ways in which a finder finds nothing."""


def decide(graph: PathGraph, budget: Budget, digits: int, tolerance: Fraction | None = None) -> Consistency:
    """The first result for a trimmed graph that is decided to `digits` digits, or else the best one."""
    best = None
    with suppress(OutOfTimeError):
        for found in _results(graph, budget, digits):
            result = within(found, tolerance)
            if best is None or result.verdict != "unknown" or best.verdict == "unknown":
                best = result
            if result.verdict != "unknown" and _sharp(result, digits):
                break
    return best or _nothing_found(graph, budget)


def _sharp(result: Consistency, digits: int) -> bool:
    if result.exact or result.lower is None or result.upper is None:
        return True

    with localcontext(Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)):
        return result.upper <= result.lower.next_plus().next_plus()


def _nothing_found(graph: PathGraph, budget: Budget) -> Consistency:
    reason = "The equations for the mass could not be solved, nor shown to have no solution."
    if budget.spent:
        reason = "Time ran out before the equations for the mass were solved; try a longer `--timeout`."
    elif graph.signed:
        reason = (
            "The sum was not shown to converge absolutely, and weights of both signs are added length by "
            f"length only up to {series.NODES - 20} states; `rnnwa minimize` may make the automaton smaller."
        )
    return Consistency("unknown", None if graph.signed else Decimal(0), None, reason=reason, method="none")


def _results(graph: PathGraph, budget: Budget, digits: int) -> Iterator[Consistency]:
    rational = rational_graph(graph)
    if rational and not graph.signed and (masses := all_ones(rational)) is not None:
        with suppress(InvalidCertificateError):
            yield _solution(graph, masses, None, digits)
    if rational:
        budget.report("solving exactly")
        with suppress(*_FAILURES):
            yield _exactly(graph, rational, budget, digits, patient=False)
    if graph.signed and graph.size <= series.NODES:
        budget.check()
        yield Consistency.of(series.check_series(graph, digits), Certificate("series", {}))
    for attempt, bits in enumerate(precisions(64 * (digits // 10 + 2))):
        budget.report(f"solving with {bits} bits")
        with Balls(bits) as balls, suppress(*_FAILURES):
            try:
                yield _enclosure(graph, balls, budget, digits, patient=attempt > 1)
            except UnsolvedError as error:
                yield from divergences(graph, error.nodes, balls, budget, patient=attempt > 0)
        if attempt == 1 and rational:
            with suppress(*_FAILURES, OutOfTimeError):
                yield _exactly(graph, rational, budget.portion(budget.remaining / 2), digits, patient=True)


def all_ones(graph: PathGraph) -> Objects | None:
    """The masses of a rational graph, if the weights out of every state seem to add up to 1."""
    sums = np.bincount(graph.edges.sources, graph.wide.floats().clip(-2, 2), graph.size)
    if (np.abs(sums[1:-1] - 1) > 1e-9).any():
        return None

    def total(node: int) -> fmpq:
        places = graph.edges.places[graph.offsets[node] : graph.offsets[node + 1]]
        return sum(rationals(graph.numbers[places]), fmpq(0))

    if any(total(node) != 1 for node in range(1, graph.size - 1, graph.size // 50 + 1)):
        return None
    masses = np.full(graph.size, fmpq(1), object)
    masses[0] = total(0)
    return masses


def _solution(graph: PathGraph, masses: Objects, absolute: Objects | None, digits: int) -> Consistency:
    claim = check_solution(graph, masses, absolute, digits)
    return Consistency.of(claim, Certificate("solution", Evidence(masses=masses, absolute=absolute)))


def _exactly(
    graph: PathGraph, rational: PathGraph, budget: Budget, digits: int, patient: bool
) -> Consistency:
    absolute = Solver(rational, Rationals(), budget, True, patient).masses() if graph.signed else None
    return _solution(graph, Solver(rational, Rationals(), budget, False, patient).masses(), absolute, digits)


def _enclosure(graph: PathGraph, balls: Balls, budget: Budget, digits: int, patient: bool) -> Consistency:
    masses, margins = masses_and_margins(graph, balls, budget, patient)
    claim = check_enclosure(graph, masses, margins, balls.bits, digits)
    evidence = Evidence(bits=balls.bits, masses=masses, margins=margins)
    return Consistency.of(claim, Certificate("enclosure", evidence))


def divergences(
    graph: PathGraph, block: Indices, balls: Balls, budget: Budget, patient: bool
) -> Iterator[Consistency]:
    for amounts in growth.proposals(graph.within(block), balls, budget, patient):
        nodes, amounts = block[amounts > 0], amounts[amounts > 0]
        with suppress(InvalidCertificateError):
            claim = check_growth(graph, nodes, amounts, balls.bits)
            bits = None if isinstance(amounts[0], fmpq) else balls.bits
            evidence = Evidence(bits=bits, nodes=nodes.tolist(), amounts=amounts)
            yield Consistency.of(claim, Certificate("growth", evidence))
