"""The sum of signed weights, taken length by length, in exact arithmetic.

If t[k] is the total weight of the strings of length k, then t[0] + t[1] z + t[2] z² + ... is a ratio of
polynomials P/Q. In lowest terms, the sum has a limit just when no root of Q has |z| <= 1, and that limit is
P(1)/Q(1). The work is a determinant of the size of the graph, so there is nothing to search for.
"""

from dataclasses import replace

from flint import arb, arb_mat, fmpq, fmpq_mat, fmpq_poly

from rnnwa.check.claims import Claim, finite_claim, require
from rnnwa.check.paths import PathGraph
from rnnwa.numeric.arithmetic import ArcMatrix
from rnnwa.numeric.balls import Balls, DivergenceError, Enclosure, Rationals, exact_star
from rnnwa.spec.records import EPSILON

_NODES = 420
"""The limit on the size of a graph that is summed by length."""

_DETERMINANT_WORK = 2**38
"""The limit on nodes^4 times the bits of an entry, where the powers of A do not plainly shrink."""


def check_series(graph: PathGraph, digits: int) -> Claim:
    try:
        step, totals = one_letter(graph)
    except DivergenceError:
        reason = "The epsilon cycles have an absolute weight of 1 or more, so some strings have no weight."
        return Claim("divergent", None, None, reason=reason)
    if contracts(step):
        mass = summed(step, totals)[0, 0]
    else:
        numerator, denominator = _generating_function(step, totals)
        if not dies_out(denominator):
            reason = (
                "The sum has no limit: the total weight of the strings of length k does not tend to 0 as k "
                "grows, so the partial sums grow or oscillate for ever."
            )
            return Claim("divergent", None, None, reason=reason)
        mass = numerator(1) / denominator(1)
    claim = finite_claim(mass, digits)
    reason = (
        f"{claim.reason} They are added length by length. Absolute convergence is not proved, "
        "so another order might give another sum."
    )
    return replace(claim, reason=reason, details={**claim.details, "absolutely_convergent": None})


def one_letter(graph: PathGraph) -> tuple[fmpq_mat, fmpq_mat]:
    """A and b such that A^k b holds, for each node, the weight of its paths that read k symbols."""
    require(graph.scale == "real" and graph.size <= _NODES, "this model cannot be summed by length")
    size, is_silent = graph.size, graph.edges.labels == EPSILON
    silent, reading = graph.edges.take(is_silent), graph.edges.take(~is_silent)
    matrix = ArcMatrix(size, silent.sources, silent.targets, graph.numbers[silent.places], "real")
    closure = fmpq_mat(size, size, exact_star(matrix))
    step, end = fmpq_mat(size, size), fmpq_mat(size, 1)
    weights = graph.weights(Rationals())[~is_silent]
    for source, target, weight in zip(reading.sources, reading.targets, weights, strict=True):
        step[source, target] += weight
    end[size - 1, 0] = 1
    return closure * step, closure * end


def contracts(step: fmpq_mat) -> bool:
    """Whether some A^(2^k) is shown to have entries so small that all the powers of A add up."""
    with Balls(128):
        power = arb_mat(step)
        for _ in range(24):
            total = sum(map(abs, power.entries()), arb(0))
            if total < 1 or not total < 2**64:
                return bool(total < 1)
            power *= power
    return False


def summed(step: fmpq_mat, vector: fmpq_mat) -> fmpq_mat:
    """b + Ab + A²b + ..., if the powers of A add up."""
    return (step**0 - step).solve(vector)


def denominator_of(step: fmpq_mat) -> fmpq_poly:
    """det(I - zA)."""
    bits = max(entry.height_bits() for entry in step.entries())
    require(step.nrows() ** 4 * bits <= _DETERMINANT_WORK, "this model is too large to be summed by length")
    return fmpq_poly(step.charpoly().coeffs()[::-1])


def _generating_function(step: fmpq_mat, vector: fmpq_mat) -> tuple[fmpq_poly, fmpq_poly]:
    denominator, totals = denominator_of(step), []
    for _ in range(step.nrows()):
        totals.append(vector[0, 0])
        vector = step * vector
    # By Cramer's rule the numerator has a lower degree than the number of nodes.
    numerator = fmpq_poly((fmpq_poly(totals) * denominator).coeffs()[: step.nrows()])
    common = numerator.gcd(denominator)
    return numerator // common, denominator // common


def dies_out(denominator: fmpq_poly) -> bool:
    """Whether every root has |z| > 1. Balls are quick, and rationals settle what they leave open."""
    coefficients: list[fmpq] = denominator.coeffs()
    for bits in (256, 2048):
        with Balls(bits):
            if (answer := _schur_cohn(list(map(arb, coefficients)))) is not None:
                return answer
    mirrored = fmpq_poly(coefficients[::-1])  # a root that the two share comes with its inverse
    return denominator.gcd(mirrored).degree() == 0 and _schur_cohn(coefficients) is True


def _schur_cohn(coefficients: list[Enclosure]) -> bool | None:
    """The Schur-Cohn test, lowest power first. None if the balls are too wide to tell."""
    while len(coefficients) > 1:
        ratio = coefficients[-1] / coefficients[0]
        if not abs(ratio) < 1:
            return False if abs(ratio) >= 1 else None
        pairs = zip(coefficients[:-1], coefficients[:0:-1], strict=True)
        coefficients = [low - ratio * high for low, high in pairs]
    return True
