"""Exact masses of a graph with rational weights: guessed where that works, and else solved for."""

from fractions import Fraction

import numpy as np
from flint import fmpq

from rnnwa.automata.mass.blocks import TooLargeError
from rnnwa.automata.mass.solver import Solver
from rnnwa.budget import Budget
from rnnwa.check.automata.paths import PathGraph
from rnnwa.numeric.balls import Rationals, as_fraction, rationals
from rnnwa.numeric.numbers import Objects, object_array

_SAMPLED_NODES = 50


def exact_masses(graph: PathGraph, budget: Budget, patient: bool) -> tuple[Objects, Objects | None]:
    """The solution of x = Mx + e and, for signed weights, that of x = |M|x + e. Fails as `Solver` does."""
    if not graph.signed and (masses := _locally_normalised(graph)) is not None:
        return masses, None
    absolute = Solver(graph, Rationals(), budget, True, patient).masses() if graph.signed else None
    return Solver(graph, Rationals(), budget, False, patient).masses(), absolute


def _locally_normalised(graph: PathGraph) -> Objects | None:
    """The masses if the weights out of every state add up to 1, so that each state's mass is 1."""
    # Two cheap tests spare most large models the exact one.
    if (np.abs(np.bincount(graph.edges.sources, np.exp(graph.logs.clip(None, 1)))[1:] - 1) > 1e-9).any():
        return None
    for node in range(1, graph.size - 1, graph.size // _SAMPLED_NODES + 1):
        places = graph.edges.places[graph.offsets[node] : graph.offsets[node + 1]]
        if rationals(graph.numbers[places]).sum() != 1:
            return None
    masses = np.full(graph.size, fmpq(1), object)
    sums = graph.times(graph.weights(Rationals()), masses)
    masses[0] = fmpq(sums[0])
    return masses if (sums[1:-1] == 1).all() else None


def nearby_fractions(masses: Objects, bits: int) -> Objects:
    """Simple fractions that agree with positive masses to `bits` bits, in case they are the masses."""
    fractions = []
    for mass in masses:
        if not abs(mass.log()) < bits:
            raise TooLargeError
        value = as_fraction(mass)
        fraction = value.limit_denominator(2 ** (bits * 2 // 5))
        if abs(fraction - value) > value * Fraction(1, 2**bits):
            raise TooLargeError
        fractions.append(fmpq(fraction.numerator, fraction.denominator))
    return object_array(fractions)
