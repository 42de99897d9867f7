"""The checker for recurrent networks, with the three methods that need no data: bounded, guard, contraction.

A new method is one more entry in `CHECKERS`. docs/certificates-networks.md has the proofs.
"""

import math
from collections.abc import Callable, Iterator
from decimal import Decimal

import numpy as np
from flint import arb, fmpq

from rnnwa.budget import Budget
from rnnwa.check import box, cones, itinerary, polynomial, quadratic
from rnnwa.check.claims import Certificate, Claim, consistent, require
from rnnwa.check.core import Core, Leak, Request, is_piecewise_linear, output_bound, slope_of, times
from rnnwa.check.fields import Data
from rnnwa.numeric.balls import Balls, Enclosure, Rationals
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.intervals import Interval, Intervals
from rnnwa.numeric.numbers import Numbers
from rnnwa.numeric.rounding import DEFAULT_DIGITS, UNIT, round_down, round_up
from rnnwa.spec.records import NetworkSpec


def canonical_form(spec: NetworkSpec) -> Iterator[object]:
    """The items of the digest, in order."""
    yield from (spec.alphabet.symbols, len(spec.layers))
    for layer in spec.layers:
        yield from (layer.cell, layer.weights, layer.input, layer.bias, layer.recurrent_bias, layer.initial)
        yield from (layer.activation, layer.slope)
    yield from (spec.prediction, spec.prediction_bias, spec.embedding)


def check(
    spec: NetworkSpec, certificate: Certificate, digits: int = DEFAULT_DIGITS, budget: Budget | None = None
) -> Claim:
    """What the certificate proves of the network. It raises `InvalidCertificateError` if it does not hold."""
    request = Request(budget or Budget(), bits_for(digits))
    outcome = outcome_of(spec, certificate, request)
    return outcome if isinstance(outcome, Claim) else _claim_of(outcome, spec, digits)


def outcome_of(spec: NetworkSpec, certificate: Certificate, request: Request) -> Claim | Leak:
    require(certificate.method in CHECKERS, "the method is not one for networks")
    require(len(spec.alphabet) or certificate.method == "bounded", "the alphabet is empty")
    return CHECKERS[certificate.method](spec, certificate.data, request)


def bits_for(digits: int) -> int:
    return math.ceil(digits * math.log2(10)) + 16


def stopping_at_most(cost: Enclosure, digits: int) -> Decimal:
    """1 - exp(-cost), rounded up."""
    with Balls(bits_for(digits)):
        return min(round_up(-(-cost).expm1(), digits), Decimal(1))


def _claim_of(leak: Leak, spec: NetworkSpec, digits: int) -> Claim:
    with Balls(bits_for(digits)):
        # With one symbol there is one endless run, and all the mass that it does not take stops.
        lower = round_down(-(-leak.least_cost).expm1(), digits) if len(spec.alphabet) == 1 else Decimal(0)
        details = {
            "prefix": spec.alphabet.join(leak.prefix.tolist()),
            "prefix_length": len(leak.prefix),
            **({} if leak.loop is None else {"loop": spec.alphabet.join(leak.loop.tolist())}),
            "leak_at_least": max(round_down((-leak.most_cost.upper()).exp(), 5), Decimal(0)),
        }
    upper = stopping_at_most(leak.most_cost, digits)
    return Claim("inconsistent", max(lower, Decimal(0)), upper, leak.mass, leak.reason, details)


def is_bounded(spec: NetworkSpec) -> bool:
    """Whether the last layer is bounded, or there is no symbol that could outweigh stopping."""
    return not (len(spec.alphabet) and is_piecewise_linear(spec.layers[-1]))


def check_bounded(spec: NetworkSpec, data: Data, request: Request) -> Claim:
    """The last layer's outputs are bounded, so every step stops with a probability of at least ε.

    Proves: consistent.
    Cost: one pass over the prediction matrix.
    """
    last = spec.layers[-1]
    require(is_bounded(spec), "the last layer is not bounded")
    with np.errstate(all="ignore"):
        rows, bias = Intervals().lift(spec.prediction), Intervals().lift(spec.prediction_bias)
        gaps = rows[:-1] - rows[-1:]
        swings = Interval(np.abs(gaps.middle), gaps.radius).sum(axis=1).ends()[1]
        offsets = (bias[:-1] - bias[-1:]).ends()[1]
    with Balls():
        reach = arb(fmpq(*output_bound(last).as_integer_ratio()))
        odds = sum((reach * swing + offset).exp() for swing, offset in zip(swings, offsets, strict=True))
        least = max(round_down(1 / (arb(1) + odds), 2), Decimal(0))
    return consistent(
        f"The last layer is bounded, so every step stops with a probability of at least {least:g}.",
        least_stopping_probability=least,
    )


def growth_matrices(spec: NetworkSpec) -> list[Numbers]:
    """The parts of V in `check_guard`. There are none if z may be negative."""
    last, below = spec.layers[-1], [layer for layer in spec.layers[-2:-1] if is_piecewise_linear(layer)]
    if not all(is_piecewise_linear(layer) and slope_of(layer) == 0 for layer in [last, *below]):
        return []
    return [last.weights, last.input] if below else [last.weights]


def check_guard(spec: NetworkSpec, data: Data, request: Request) -> Claim:
    """The last neuron votes for stopping, and grows at least as fast as any symbol's lead can.

    Let z >= 0 hold the last layer's previous state, and the outputs of a ReLU layer below it. Whatever else
    feeds it is bounded, so its state is s = relu(V z + a bounded term). Let m[j] be the largest g[a][j], for
    g[a] = prediction[a] - prediction[$]. For the last neuron u with m[u] < 0, and x+ for max(x, 0),

        g[a]·s <= sum of m[j]+ s[j] + m[u] s[u] <= (sum of m[j]+ V[j]+ + m[u] V[u]) · z + a constant.

    If no entry in the brackets is positive, each step after the first stops with a probability of at least ε.

    Proves: consistent.
    Cost: one exact product of a vector and the last layer's matrices.
    """
    prediction, matrices = spec.prediction, growth_matrices(spec)
    require(matrices, "the last layer must be a ReLU, above a ReLU or a bounded layer")
    require(all((matrix[-1].signs >= 0).all() for matrix in matrices), "the guard has a negative weight")
    lift = Rationals().lift
    leads = lift(Numbers(prediction.values[:-1].max(axis=0))) - lift(prediction[-1])
    require(leads[-1] < 0, "the last neuron does not favour stopping")
    leads[:-1] = Rationals().relu(leads[:-1])
    for matrix in matrices:
        request.budget.check()
        positive = lift(Numbers(np.where(matrix.signs > 0, matrix.values, 0)))
        require((times(leads[None], positive) <= 0).all(), "a symbol's logit may outgrow the guard")
    return consistent(
        "The last neuron is a guard: however large the state grows, "
        "this neuron keeps the probability of stopping above a fixed positive bound."
    )


_MOST_SQUARINGS = 16
_ROUNDING = 2 * UNIT
"""However n products are added up, the error is below n times this, times the sum of their sizes."""
_TINY = 2.0**-500
"""Far more than underflow can lose."""


def check_contraction(spec: NetworkSpec, data: Data, request: Request) -> Claim:
    """Each layer of the core brings any two of its states closer, so the state is bounded.

    An activation stretches distances by at most max(1, |slope|), and a matrix by at most its spectral norm.

    Proves: consistent.
    Cost: for each layer, a few products of matrices of doubles, and more as the norm nears 1.
    """
    with Balls():
        for layer in Core(spec, Doubles()).layers:
            stretch = max(fmpq(*abs(layer.slope).as_integer_ratio()), fmpq(1))
            bounds = norm_bounds(layer.spec.weights, request.budget)
            require(any(bound * stretch < 1 for bound in bounds), "a layer is not proved to be a contraction")
    return consistent("The recurrent weights are a contraction, so the state is bounded.")


def norm_bounds(weights: Numbers, budget: Budget) -> Iterator[Enclosure]:
    """Ever tighter upper bounds on the spectral norm of a square matrix, until it looks to be 1 or more.

    The norm of A is at most the root of the sum of its squares, and equals the root of the norm of A'A.
    """
    power, size = weights.floats, len(weights)
    sums: list[Enclosure] = []
    for _ in range(_MOST_SQUARINGS + 1):
        budget.check()
        power = power.T @ power if sums else power
        columns = np.einsum("ij,ij->j", power, power)
        if not (columns < 1).all():
            return
        sums.append((arb(float(columns.sum())) + _TINY) * (1 + arb(size**2) * _ROUNDING))
        bound = sums[-1].sqrt()
        for earlier in reversed(sums[:-1]):
            bound = (bound + earlier * size * _ROUNDING).sqrt()  # A'A was rounded
        yield bound + sums[0].sqrt() * _ROUNDING  # and so were the weights


CHECKERS: dict[str, Callable[[NetworkSpec, Data, Request], Claim | Leak]] = {
    "bounded": check_bounded,
    "box": box.check,
    "contraction": check_contraction,
    "guard": check_guard,
    "itinerary": itinerary.check,
    "orbit": cones.check_orbit,
    "polynomial": polynomial.check,
    "quadratic": quadratic.check,
    "gated-quadratic": quadratic.check,
    "ray": cones.check_ray,
}
