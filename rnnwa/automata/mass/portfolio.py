"""The mass of an automaton: exact where that is cheap, and else enclosed as closely as the verdict needs."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction

from flint import fmpq

from rnnwa.algorithms.consistency_result import Consistency
from rnnwa.automata.mass import growth
from rnnwa.automata.mass.blocks import TooLargeError, UnsolvedError
from rnnwa.automata.mass.exact import exact_masses, nearby_fractions
from rnnwa.automata.mass.solver import attempts, masses_and_margins
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check.automata import series
from rnnwa.check.automata.checkers import Evidence
from rnnwa.check.automata.conditions import check_enclosure, check_growth, check_solution
from rnnwa.check.automata.logarithms import rational_graph
from rnnwa.check.automata.paths import PathGraph
from rnnwa.check.claims import Certificate, InvalidCertificateError
from rnnwa.check.tolerance import within
from rnnwa.indices import Indices
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.numbers import Objects

_FAILURES = (UnsolvedError, TooLargeError, InvalidCertificateError)
"""The ways in which a finder finds nothing."""

_SHARPENINGS = 4
"""How many precisions are spent on the digits of a mass whose verdict is known."""


def decide(graph: PathGraph, budget: Budget, digits: int, tolerance: Fraction | None = None) -> Consistency:
    """The first result for a trimmed graph that is decided to `digits` digits, or else the best one."""
    decided: list[Consistency] = []
    undecided: list[Consistency] = []
    with suppress(OutOfTimeError):
        for found in _results(graph, budget, digits):
            result = within(found, tolerance)
            (undecided if result.verdict == "unknown" else decided).append(result)
            if decided and (_sharp(decided[-1], digits) or len(decided) == _SHARPENINGS):
                break
    return (decided or undecided or [_nothing_found(graph, budget)])[-1]


def _sharp(result: Consistency, digits: int) -> bool:
    if result.exact or result.lower is None or result.upper is None:
        return True
    context = Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)
    return result.upper <= context.next_plus(context.next_plus(result.lower))


def _nothing_found(graph: PathGraph, budget: Budget) -> Consistency:
    reason = "The equations for the mass could not be solved, nor shown to have no solution."
    if budget.spent:
        reason = "Time ran out before the equations for the mass were solved; try a longer `--timeout`."
    elif graph.signed:
        reason = (
            "The sum was not shown to converge absolutely, and this automaton is too large for weights of "
            "both signs to be added length by length; `rnnwa minimize` may make it smaller."
        )
    return Consistency("unknown", None if graph.signed else Decimal(0), None, reason=reason, method="none")


def _results(graph: PathGraph, budget: Budget, digits: int) -> Iterator[Consistency]:
    rational = rational_graph(graph)
    if rational:
        budget.report("solving exactly")
        with suppress(*_FAILURES):
            yield _solution(graph, *exact_masses(rational, budget, patient=False), digits)
    if graph.signed:
        budget.check()
        with suppress(InvalidCertificateError):
            yield Consistency.of(series.check_series(graph, digits), Certificate("series", {}))
    enclosed = 0
    # A third of the bits become digits. The rest are room for slow stopping.
    for attempt, bits in attempts(graph, 10 * max(digits, 10) + 22):
        budget.report(f"solving with {bits} bits")
        with Balls(bits) as balls, suppress(*_FAILURES):
            try:
                masses, margins = masses_and_margins(graph, balls, budget, patient=attempt > 1)
            except UnsolvedError as error:
                yield from divergences(graph, error.nodes, balls, budget, patient=attempt > 0)
                continue
            evidence = Certificate("enclosure", Evidence(bits=bits, masses=masses, margins=margins))
            yield Consistency.of(check_enclosure(graph, masses, margins, bits, digits), evidence)
            # The enclosure was not enough, so the mass may be 1 itself, which only fractions can show.
            enclosed += 1
            if rational is graph and not graph.signed:
                with suppress(*_FAILURES):
                    yield _solution(graph, nearby_fractions(masses, bits // 3 - 4), None, digits)
            if rational and enclosed == 2:
                yield _solution(graph, *exact_masses(rational, budget, patient=True), digits)


def _solution(graph: PathGraph, masses: Objects, absolute: Objects | None, digits: int) -> Consistency:
    claim = check_solution(graph, masses, absolute, digits)
    return Consistency.of(claim, Certificate("solution", Evidence(masses=masses, absolute=absolute)))


def divergences(
    graph: PathGraph, block: Indices, balls: Balls, budget: Budget, patient: bool
) -> Iterator[Consistency]:
    if graph.signed:
        return
    for amounts in growth.proposals(graph.within(block), balls, budget, patient):
        nodes, amounts = block[amounts > 0], amounts[amounts > 0]
        with suppress(InvalidCertificateError):
            claim = check_growth(graph, nodes, amounts, balls.bits)
            bits = None if isinstance(amounts[0], fmpq) else balls.bits
            evidence = Evidence(bits=bits, nodes=nodes.tolist(), amounts=amounts)
            yield Consistency.of(claim, Certificate("growth", evidence))
