"""The three conditions on vectors that settle the mass of a trimmed graph. Each takes a product Mx or two."""

from dataclasses import replace
from functools import reduce

import numpy as np
from flint import arb, fmpq, fmpz

from rnnwa.check.automata.claims import finite_claim
from rnnwa.check.automata.logarithms import rational_graph, whole_logarithms
from rnnwa.check.automata.paths import PathGraph
from rnnwa.check.claims import Claim, InvalidCertificateError
from rnnwa.indices import Indices
from rnnwa.numeric.balls import Balls, Rationals
from rnnwa.numeric.numbers import Objects


def require(condition: object, failure: str) -> None:
    if not condition:
        raise InvalidCertificateError(failure)


def check_solution(graph: PathGraph, masses: Objects, absolute: Objects | None, digits: int) -> Claim:
    """If x >= 0 and x = Mx + e, the mass is x[0].

    With signed weights x may have any sign, and `absolute` must be such a solution for |M|.
    """
    rational = rational_graph(graph)
    if rational is None:
        raise InvalidCertificateError("the weights do not add up to a rational number")
    weights = rational.weights(Rationals())
    bound = masses if absolute is None else absolute
    require(len(masses) == len(bound) == graph.size, "there is not one mass for each node")
    require((bound >= 0).all(), "a mass is negative")
    require(_solves(graph, weights, masses), "the masses do not solve x = Mx + e")
    if graph.signed or absolute is not None:
        require(_solves(graph, np.abs(weights), bound), "the absolute masses do not solve x = |M|x + e")
    return _with_convergence(graph, finite_claim(masses[0], digits))


def _solves(graph: PathGraph, weights: Objects, masses: Objects) -> bool:
    # Clearing a denominator that the masses share saves a long gcd for every edge.
    common, longest = fmpz(1), max(mass.q.bit_length() for mass in masses)
    for mass in masses:
        common = common.lcm(mass.q)
        if common.bit_length() > 2 * longest:
            common = fmpz(1)
            break
    scaled = masses * common
    image = graph.times(weights, scaled)
    image[-1] += common
    return bool((image == scaled).all())


def check_enclosure(graph: PathGraph, masses: Objects, margins: Objects, bits: int, digits: int) -> Claim:
    with Balls(bits) as balls:
        mass = error_factor(graph, masses, margins, balls) * margins[0] + masses[0]
        irrational = graph.scale != "real" and mass.contains(1) and whole_logarithms(graph) is None
        return _with_convergence(graph, finite_claim(mass, digits, irrational))


def error_factor(graph: PathGraph, masses: Objects, margins: Objects, balls: Balls) -> arb:
    """If z > 0, |M|z < z and |Mx + e - x| <= t(z - |M|z), the true masses lie in x ± tz. This is ±t."""
    require(len(masses) == len(margins) == graph.size, "there is not one mass and one margin for each node")
    weights = graph.weights(balls)
    slack = margins - graph.times(np.abs(weights) if graph.signed else weights, margins)
    require((margins > 0).all() and (slack > 0).all(), "the margins do not satisfy 0 <= |M|z < z")
    residual = graph.times(weights, masses) - masses
    residual[-1] += 1
    error = reduce(arb.max, np.abs(residual) / slack)
    require(error.is_finite(), "the error of the masses has no bound")
    return error * arb(0, 1)


def _with_convergence(graph: PathGraph, claim: Claim) -> Claim:
    if not graph.signed:
        return claim
    reason = f"{claim.reason} The sum converges absolutely, so the order of the strings does not matter."
    return replace(claim, reason=reason, details={**claim.details, "absolutely_convergent": True})


def check_growth(graph: PathGraph, nodes: Indices, amounts: Objects, bits: int) -> Claim:
    """If M >= 0, y > 0 and My >= y on some nodes, the mass is infinite.

    Rational amounts are checked exactly, and balls at `bits` bits.
    """
    require(not graph.signed, "growth proves nothing where weights of both signs may cancel")
    require(len(set(nodes.tolist())) == len(nodes) == len(amounts) > 0, "each node needs one amount")
    require(nodes.min() >= 0 and nodes.max() < graph.size, "a node is not in the model")
    exact = isinstance(amounts[0], fmpq)
    part = rational_graph(graph.within(nodes), closed=True) if exact else graph.within(nodes)
    if part is None:
        raise InvalidCertificateError("the cycles do not have rational weights")
    with (Rationals if exact else Balls)(bits) as arithmetic:
        require((amounts > 0).all(), "an amount is not positive")
        require((part.times(part.weights(arithmetic), amounts) >= amounts).all(), "the amounts shrink")
    reason = "The weights add up to infinity: some cycles give back at least as much weight as enters them."
    return Claim("divergent", None, None, reason=reason)
