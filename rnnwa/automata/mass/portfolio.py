"""The mass of an automaton: exact where that is cheap, and else enclosed as closely as the verdict needs.

The finders here propose vectors, and every verdict is the claim that `rnnwa.check` makes of one.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
from flint import arb, fmpq

from rnnwa.algorithms.consistency import Consistency
from rnnwa.alphabet import Alphabet
from rnnwa.automata.mass.block_methods import Dense, Elimination, TooLargeError, UnsolvedError
from rnnwa.automata.mass.explanations import explained
from rnnwa.automata.mass.solver import (
    DENSE_BALLS,
    DENSE_RATIONALS,
    attempts,
    entries_of,
    exact_masses,
    log_times,
    masses_and_margins,
    nearby_fractions,
    quick_enclosure,
)
from rnnwa.automata.model import Automaton
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check import series
from rnnwa.check.automata import Evidence, check_enclosure, check_growth, check_solution
from rnnwa.check.claims import Certificate, InvalidCertificateError, finite_claim, within
from rnnwa.check.paths import PathGraph, path_graph, rational_graph
from rnnwa.indices import Indices, run_starts
from rnnwa.numeric.arithmetic import each
from rnnwa.numeric.balls import Balls, Rationals
from rnnwa.numeric.numbers import Numbers, Objects, object_array
from rnnwa.numeric.rounding import decimal_context
from rnnwa.spec.records import Arcs, AutomatonSpec

_FAILURES = (UnsolvedError, TooLargeError, InvalidCertificateError)
"""The ways in which a finder finds nothing."""

_QUICK_DIGITS = 20
"""The most digits that `quick_enclosure` is tried for."""

_SHARPENINGS = 4
"""How many precisions are spent on the digits of a mass whose verdict is known."""


def consistency(automaton: Automaton, budget: Budget, digits: int, tolerance: Fraction | None) -> Consistency:
    """The verdict, with its certificate and its causes."""
    graph = path_graph(automaton.spec)
    return explained(decide(graph.trimmed(), budget, digits, tolerance), automaton, graph)


def total_mass(automaton: Automaton, budget: Budget, digits: int) -> Consistency:
    mass = decide(path_graph(_without_symbols(automaton)).trimmed(), budget, digits, certified=False)
    # Signs cancel between symbols, so what else was proved, such as absolute convergence, may not hold.
    return replace(mass, reason="", details={}, certificate=None)


def _without_symbols(automaton: Automaton) -> AutomatonSpec:
    """A dense automaton of doubles over one letter: the same mass at each length, from far fewer arcs."""
    spec, arcs = automaton.spec, automaton.spec.arcs
    plain = automaton.rational and arcs.weights.binary and (arcs.labels >= 0).all()
    if not plain or len(arcs) <= 8 * automaton.size**2 or np.abs(arcs.weights.floats).max() > 1e200:
        return spec
    keys = arcs.sources * automaton.size + arcs.targets
    order = np.argsort(keys)
    starts, places, weights = run_starts(keys[order]), [], []
    for key, run in zip(keys[order][starts], np.split(arcs.weights.floats[order], starts[1:]), strict=True):
        # The exact sum is a few parallel arcs, each the rounded remainder of those before it.
        terms = run.tolist()
        while part := math.fsum(terms):
            places.append(key)
            weights.append(part)
            terms.append(-part)
    sources, targets = np.divmod(np.array(places, np.int64), automaton.size)
    summed = Arcs(sources, np.zeros_like(sources), targets, Numbers(np.array(weights, float)))
    return replace(spec, alphabet=Alphabet.of("a"), arcs=summed)


def decide(
    graph: PathGraph,
    budget: Budget,
    digits: int,
    tolerance: Fraction | None = None,
    exact: bool = True,
    certified: bool = True,
) -> Consistency:
    """The first result for a trimmed graph that is decided to `digits` digits, or else the best one.

    Unless the `exact` mass is wanted, a large graph is enclosed first, which is many times quicker. Unless it
    must be `certified`, a large graph's result may rest on the error bounds of `double_length` alone.
    """
    decided: list[Consistency] = []
    undecided: list[Consistency] = []
    with suppress(OutOfTimeError):
        for found in _results(graph, budget, digits, exact or graph.size <= DENSE_BALLS, certified):
            result = within(found, tolerance)
            (undecided if result.verdict == "unknown" else decided).append(result)
            if decided and (_sharp(decided[-1], digits) or len(decided) == _SHARPENINGS):
                break
    return (decided or undecided or [_nothing_found(graph, budget)])[-1]


def _sharp(result: Consistency, digits: int) -> bool:
    if result.exact or result.lower is None or result.upper is None:
        return True
    context = decimal_context(digits)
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


def _results(
    graph: PathGraph, budget: Budget, digits: int, exact: bool, certified: bool
) -> Iterator[Consistency]:
    rational = rational_graph(graph)
    if rational and exact:
        budget.report("solving exactly")
        with suppress(*_FAILURES):
            yield _solution(graph, *exact_masses(rational, budget, patient=False), digits)
    if graph.signed:
        budget.check()
        with suppress(InvalidCertificateError):
            yield Consistency.of(series.check_series(graph, digits), Certificate("series", {}))
    enclosed = 0
    # A third of the bits become digits. The rest are room for slow stopping.
    for attempt, balls in attempts(graph, 10 * max(digits, 10) + 22):
        bits = balls.bits
        budget.report(f"solving with {bits} bits")
        if not attempt and digits <= _QUICK_DIGITS and (quick := quick_enclosure(graph, budget)):
            with balls, suppress(InvalidCertificateError):
                if certified:
                    yield _enclosure(graph, *quick.certificate(), bits, digits)
                else:
                    yield Consistency(**vars(finite_claim(quick.total(), digits)), method="enclosure")
        with balls, suppress(*_FAILURES):
            try:
                masses, margins = masses_and_margins(graph, balls, budget, patient=attempt > 1)
            except UnsolvedError as error:
                yield from divergences(graph, error.nodes, balls, budget, patient=attempt > 0)
                continue
            yield _enclosure(graph, masses, margins, bits, digits)
            # The enclosure was not enough, so the mass may be 1 itself, which only fractions can show.
            enclosed += 1
            if rational is graph and not graph.signed:
                with suppress(*_FAILURES):
                    yield _solution(graph, nearby_fractions(masses, bits // 3 - 4), None, digits)
            if rational and enclosed == 2:
                yield _solution(graph, *exact_masses(rational, budget, patient=True), digits)


def _enclosure(graph: PathGraph, masses: Objects, margins: Objects, bits: int, digits: int) -> Consistency:
    evidence = Evidence(bits=bits, masses=masses, margins=margins)
    return Consistency.of(
        check_enclosure(graph, masses, margins, bits, digits), Certificate("enclosure", evidence)
    )


def _solution(graph: PathGraph, masses: Objects, absolute: Objects | None, digits: int) -> Consistency:
    claim = check_solution(graph, masses, absolute, digits)
    return Consistency.of(claim, Certificate("solution", Evidence(masses=masses, absolute=absolute)))


def divergences(
    graph: PathGraph, block: Indices, balls: Balls, budget: Budget, patient: bool
) -> Iterator[Consistency]:
    """Proofs that a block on which the solver failed has infinite mass."""
    if graph.signed:
        return
    for amounts in _growth_vectors(graph.within(block), balls, budget, patient):
        nodes, amounts = block[amounts > 0], amounts[amounts > 0]
        with suppress(InvalidCertificateError):
            claim = check_growth(graph, nodes, amounts, balls.bits)
            bits = None if isinstance(amounts[0], fmpq) else balls.bits
            evidence = Evidence(bits=bits, nodes=nodes.tolist(), amounts=amounts)
            yield Consistency.of(claim, Certificate("growth", evidence))


_POWER_ROUNDS = 256


def _growth_vectors(block: PathGraph, balls: Balls, budget: Budget, patient: bool) -> Iterator[Objects]:
    """Proposals for a y >= 0 with My >= y on a strongly connected block, the cheapest first.

    Rationals are meant for the block's rational form, and balls for the block.
    """
    rational = rational_graph(block, closed=True)
    if rational and (np.bincount(block.edges.sources, np.exp(rational.logs.clip(None, 1))) > 1 - 1e-9).all():
        yield np.full(block.size, fmpq(1), object)
    if block.size > DENSE_BALLS:
        yield from _power_iteration(block, budget)
        with suppress(UnsolvedError, TooLargeError):
            yield (mode := _slow_mode(block, balls, budget))
            if rational is block:
                yield nearby_fractions(each(arb.mid, mode / mode[-1]), balls.bits // 3)
        if rational and block.size <= DENSE_RATIONALS:
            yield from _fixed_vector(rational)
    if block.size <= DENSE_BALLS or patient:
        with suppress(TooLargeError):
            # Slightly lighter edges leave room for the checker's rounding.
            yield from _first_returns(
                block, block.weights(balls) * (1 - arb(2) ** -(balls.bits // 2)), budget
            )
            if rational:
                yield from _first_returns(rational, rational.weights(Rationals()), budget)


def _power_iteration(block: PathGraph, budget: Budget) -> Iterator[Objects]:
    """Iterate y <- My + y in logarithms, and keep the nodes that grow with no help from the others."""
    amounts = np.zeros(block.size)
    for number in range(1, _POWER_ROUNDS + 1):
        budget.spend(30 * len(block.logs))
        amounts = np.logaddexp(log_times(block, block.logs, amounts), amounts)
        if number >= 8 and number.bit_count() == 1:
            kept = amounts.copy()
            for _ in range(number):
                shrinking = log_times(block, block.logs, kept) < kept + 1e-10
                if not shrinking.any():
                    break
                kept[shrinking] = -np.inf
            if not shrinking.any() and kept.max() > -np.inf:
                yield object_array(
                    [arb(log).exp().mid() if log > -np.inf else arb(0) for log in kept.tolist()]
                )


def _slow_mode(block: PathGraph, balls: Balls, budget: Budget) -> Objects:
    """The slowest mode of the block, for growth that is too slight for power iteration to show."""
    from rnnwa.automata.mass.refinement import Refinement

    return Refinement(block, block.weights(balls), balls.zeros(block.size), False, budget).slow_mode()[0]


def _fixed_vector(block: PathGraph) -> Iterator[Objects]:
    """An exact solution of My = y."""
    matrix = Dense(block.size, entries_of(block, block.weights(Rationals())), exact=True).matrix
    basis, dimension = matrix.numer_denom()[0].nullspace()
    if dimension:
        yield object_array([fmpq(abs(basis[node, 0])) for node in range(block.size)])


def _first_returns(block: PathGraph, weights: Objects, budget: Budget) -> Iterator[Objects]:
    """The weight of the paths from each node to one whose returns to itself weigh 1 or more."""
    elimination = Elimination(block.size, entries_of(block, weights), budget)
    if elimination.growing is not None:
        number = type(weights[0])
        yield elimination.substitute([number(int(node == elimination.growing)) for node in range(block.size)])
