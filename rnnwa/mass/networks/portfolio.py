"""Decide whether a network is consistent, by trying every kind of certificate.

The question is undecidable, so the answer may be `unknown`. The quick finders go first, one after another.
The others may never end, so they take turns. Whatever they propose counts only once its checker accepts it.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from rnnwa.arithmetic.balls import Rationals
from rnnwa.arithmetic.bounds import DEFAULT_DIGITS
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.mass.networks import box, leaks, polynomial, quadratic
from rnnwa.mass.networks.finding import Proposals
from rnnwa.mass.networks.interval import Interval
from rnnwa.mass.result import Consistency
from rnnwa.models.network import Network
from rnnwa.proofs.claims import Certificate, InvalidCertificateError
from rnnwa.proofs.networks.checkers import bits_for, check
from rnnwa.proofs.networks.core import Core, is_piecewise_linear
from rnnwa.proofs.networks.exact_runs import ExactRun
from rnnwa.proofs.networks.outcomes import Request

_QUICK_STEPS = 256
_POLISH_SECONDS = 0.5
"""For the bound from below, once a leak has decided the verdict."""


@dataclass
class _Finder:
    name: str
    proposals: Proposals
    share: float = 1
    seconds: float = 0


def decide(network: Network, budget: Budget, digits: int = DEFAULT_DIGITS) -> Consistency:
    if not is_piecewise_linear(network.spec.layers[-1]):
        certificate = Certificate("bounded", {})
        return Consistency.of(check(network, certificate, digits), certificate)
    core = Core(network, Doubles())
    interval = Interval(core, digits)
    narrowing = _Finder("bounds", interval.narrow(), share=0.25)
    with np.errstate(all="ignore"), suppress(OutOfTimeError):
        for certificate in _proposals(core, Request(budget, bits_for(digits)), narrowing):
            with suppress(InvalidCertificateError):
                result = Consistency.of(check(network, certificate, digits, budget), certificate)
                if result.verdict == "consistent" or network.end == 1:
                    return result
                with suppress(OutOfTimeError):
                    list(_in_turns([narrowing], budget.portion(_POLISH_SECONDS)))
                return replace(result, lower=interval.lower, estimate=_within(interval, result.upper))
    return Consistency(
        "unknown",
        interval.lower,
        Decimal(1),
        reason="No certificate was found in the time allowed. The lower bound adds up the likeliest strings.",
        method="none",
        estimate=_within(interval, Decimal(1)),
    )


def _within(interval: Interval, upper: Decimal | None) -> float | None:
    estimate = interval.estimate
    return None if estimate is None else min(max(estimate, float(interval.lower)), float(upper or 1))


def _proposals(core: Core, request: Request, narrowing: _Finder) -> Iterator[Certificate]:
    budget, unary = request.budget, core.network.end == 1
    exact = ExactRun.start(Core(core.network, Rationals())) if core.whole else None
    nothing, one = np.zeros(0, np.int64), np.zeros(1, np.int64)
    by_hand = _has_short_numbers(core)
    if exact and unary and (by_hand or core.size <= 8):
        yield from _in_turns(
            [_Finder("loops", polynomial.find(exact, nothing, one, budget, _QUICK_STEPS))], budget
        )
    yield from _in_turns([_Finder("boxes", box.find(core, budget))], budget)
    finders = [
        _Finder("energies", quadratic.find(core), share=3),
        _Finder("leaks", leaks.find(core, exact, request)),
    ]
    if exact and unary:
        from rnnwa.mass.networks import orbit  # SciPy is slow to import

        finders.append(_Finder("orbits", orbit.find(core)))
        finders.append(
            _Finder("loops", polynomial.find(exact, nothing, one, budget), share=20 if by_hand else 0.5)
        )
    yield from _in_turns([*finders, narrowing], budget)


def _has_short_numbers(core: Core) -> bool:
    """Whether the weights look made by hand or by a compiler. Training leaves no exact loops to find."""
    matrices = (layer.spec.weights for layer in core.layers)
    weights = (weight for matrix in matrices for weight in matrix.values[matrix.signs != 0])
    return all(weight.as_integer_ratio()[1] <= 4096 for weight in weights)


def _in_turns(finders: list[_Finder], budget: Budget) -> Iterator[Certificate]:
    """Always go on with the finder that has had the least of its share of time."""
    while finders:
        budget.check()
        finder = min(finders, key=lambda each: each.seconds / each.share)
        began = time.perf_counter()
        try:
            if certificate := next(finder.proposals):
                budget.report(f"checking a {certificate.method} certificate")
                yield certificate
        except (StopIteration, np.linalg.LinAlgError):  # doubles may fail, which only ends their finder
            finders.remove(finder)
        finder.seconds += time.perf_counter() - began
