"""Proposals for a vector y >= 0 with My >= y on a strongly connected block, which proves divergence."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from flint import arb, fmpq

from rnnwa.automata.mass.blocks import TooLargeError, UnsolvedError
from rnnwa.automata.mass.elimination import Dense, Elimination, entries_of
from rnnwa.automata.mass.exact import nearby_fractions
from rnnwa.automata.mass.solver import DENSE_BALLS, DENSE_RATIONALS
from rnnwa.budget import Budget
from rnnwa.check.automata.logarithms import rational_graph
from rnnwa.check.automata.paths import PathGraph
from rnnwa.numeric.balls import Balls, Rationals
from rnnwa.numeric.numbers import Objects, object_array
from rnnwa.numeric.objects import each

_POWER_ROUNDS = 256


def proposals(block: PathGraph, balls: Balls, budget: Budget, patient: bool) -> Iterator[Objects]:
    """The cheapest first. Rationals are meant for the block's rational form, and balls for the block."""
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
    from rnnwa.automata.mass.doubles import log_times

    amounts = np.zeros(block.size)
    for number in range(1, _POWER_ROUNDS + 1):
        budget.check()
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
    """For growth that is too slight for power iteration to show."""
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
