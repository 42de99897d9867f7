"""From a certificate to the claim that it proves. A new kind is one more entry in `CHECKERS`."""

import math
from collections.abc import Callable
from decimal import Decimal

from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate, Claim
from rnnwa.check.networks import (
    bounded,
    box,
    contraction,
    guard,
    itinerary,
    orbit,
    polynomial,
    quadratic,
    ray,
)
from rnnwa.check.networks.fields import Data, require
from rnnwa.check.networks.outcomes import Leak, Request
from rnnwa.numeric.balls import Balls, Enclosure
from rnnwa.numeric.rounding import DEFAULT_DIGITS, round_down, round_up
from rnnwa.recurrent.model import Network

CHECKERS: dict[str, Callable[[Network, Data, Request], Claim | Leak]] = {
    "bounded": bounded.check,
    "box": box.check,
    "contraction": contraction.check,
    "guard": guard.check,
    "itinerary": itinerary.check,
    "orbit": orbit.check,
    "polynomial": polynomial.check,
    "quadratic": quadratic.check,
    "gated-quadratic": quadratic.check,
    "ray": ray.check,
}


def check(
    network: Network, certificate: Certificate, digits: int = DEFAULT_DIGITS, budget: Budget | None = None
) -> Claim:
    """Raises InvalidCertificateError unless the certificate holds for this network."""
    request = Request(budget or Budget(), bits_for(digits))
    outcome = outcome_of(network, certificate, request)
    return outcome if isinstance(outcome, Claim) else _claim_of(outcome, network, digits)


def outcome_of(network: Network, certificate: Certificate, request: Request) -> Claim | Leak:
    require(certificate.method in CHECKERS, "the method is not one for networks")
    require(network.end or certificate.method == "bounded", "the alphabet is empty")
    return CHECKERS[certificate.method](network, certificate.data, request)


def bits_for(digits: int) -> int:
    return math.ceil(digits * math.log2(10)) + 16


def stopping_at_most(cost: Enclosure, digits: int) -> Decimal:
    """1 - exp(-cost), rounded up."""
    with Balls(bits_for(digits)):
        return min(round_up(-(-cost).expm1(), digits), Decimal(1))


def _claim_of(leak: Leak, network: Network, digits: int) -> Claim:
    with Balls(bits_for(digits)):
        # With one symbol there is one endless run, and all the mass that it does not take stops.
        lower = round_down(-(-leak.least_cost).expm1(), digits) if network.end == 1 else Decimal(0)
        details = {
            "prefix": network.alphabet.join(leak.prefix.tolist()),
            "prefix_length": len(leak.prefix),
            **({} if leak.loop is None else {"loop": network.alphabet.join(leak.loop.tolist())}),
            "leak_at_least": max(round_down((-leak.most_cost.upper()).exp(), 5), Decimal(0)),
        }
    upper = stopping_at_most(leak.most_cost, digits)
    return Claim("inconsistent", max(lower, Decimal(0)), upper, leak.mass, leak.reason, details)
