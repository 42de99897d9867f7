"""Decide whether a network is consistent, by trying every kind of certificate.

The question is undecidable, so the answer may be `unknown`. The quick finders go first, one after another.
The others may never end, so they take turns. Whatever they propose counts only once its checker accepts it.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain

import numpy as np

from rnnwa.algorithms.consistency import Consistency
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check.claims import Certificate, InvalidCertificateError
from rnnwa.check.core import Core, Request
from rnnwa.check.networks import bits_for, check, is_bounded
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.recurrent.consistency import box, itinerary, leaks, orbit, polynomial, quadratic
from rnnwa.recurrent.consistency.finding import NOTHING, Proposals
from rnnwa.recurrent.consistency.interval import Interval
from rnnwa.recurrent.model import Network

_QUICK_STEPS = 256
_LOOP_SYMBOLS = 16
_POLISH_SECONDS = 1.0
"""For tighter bounds, once a leak has decided the verdict."""

_UNKNOWN = Consistency(
    "unknown",
    Decimal(0),
    Decimal(1),
    reason="No certificate was found. The lower bound adds up the weights of the likeliest strings.",
    method="none",
)


@dataclass(eq=False)
class _Finder:
    proposals: Proposals
    share: float = 1
    seconds: float = 0


def decide(network: Network, budget: Budget, digits: int = DEFAULT_DIGITS) -> Consistency:
    if is_bounded(network.spec):
        certificate = Certificate("bounded", {})
        return Consistency.of(check(network.spec, certificate, digits), certificate)
    with np.errstate(all="ignore"):
        return _Portfolio(network, budget, digits).decide()


class _Portfolio:
    def __init__(self, network: Network, budget: Budget, digits: int) -> None:
        self._network, self._budget, self._digits = network, budget, digits
        self._core = Core(network.spec, Doubles())
        self._exact = polynomial.promising_start(self._core)
        self._interval = Interval(network, digits)
        self._bounds = _Finder(self._interval.narrow(budget), share=0.4, seconds=0.05)
        self._leaks = _Finder(leaks.find(self._core, self._exact, Request(budget, bits_for(digits))))

    def decide(self) -> Consistency:
        results = (self._results(finders, self._budget) for finders in self._stages())
        result = next(chain.from_iterable(results), _UNKNOWN)
        if result.verdict == "inconsistent" and self._network.end > 1:
            others = self._results([self._leaks, self._bounds], self._budget.portion(_POLISH_SECONDS))
            result = max([result, *others], key=lambda each: each.details["leak_at_least"])
        elif result is not _UNKNOWN:
            return result
        result, sampled = replace(result, lower=self._interval.lower), self._interval.sampled
        # If a leak is proved, runs that all ended have only missed it.
        missed = result.verdict == "inconsistent" and sampled is not None and sampled.total is not None
        return result if sampled is None or missed else sampled.added_to(result)

    def _stages(self) -> Iterator[list[_Finder]]:
        core, exact, symbols = self._core, self._exact, self._network.end
        yield [_Finder(iter([Certificate("guard", {}), Certificate("contraction", {})]))]
        if exact:
            for loop in np.arange(min(symbols, _LOOP_SYMBOLS))[:, None]:
                steps = _QUICK_STEPS // min(symbols, _LOOP_SYMBOLS)
                yield [_Finder(polynomial.find(exact, NOTHING, loop, self._budget, steps))]
        yield [_Finder(box.find(core, self._budget))]
        finders = [_Finder(quadratic.find(core), share=4), self._leaks, self._bounds]
        if core.whole and symbols == 1:
            finders.append(_Finder(orbit.find(core)))
        if exact and symbols == 1:
            loops = polynomial.find(exact, NOTHING, np.zeros(1, np.int64), self._budget)
            finders.append(_Finder(loops, share=30 if polynomial.has_short_numbers(core) else 0.25))
        yield [*finders, _Finder(itinerary.find(core), share=3, seconds=0.3)]

    def _results(self, finders: list[_Finder], budget: Budget) -> Iterator[Consistency]:
        with suppress(OutOfTimeError):
            for certificate in _in_turns(finders, budget):
                budget.report(f"looking for a proof; last tried: {certificate.method}")
                with suppress(InvalidCertificateError):
                    yield Consistency.of(
                        check(self._network.spec, certificate, self._digits, budget), certificate
                    )


def _in_turns(finders: list[_Finder], budget: Budget) -> Iterator[Certificate]:
    """Always go on with the finder that has had the least of its share of time."""
    while finders:
        budget.check()
        finder = min(finders, key=lambda each: each.seconds / each.share)
        began = time.thread_time()
        try:
            if certificate := next(finder.proposals):
                yield certificate
        except (StopIteration, np.linalg.LinAlgError):  # doubles may fail, which only ends their finder
            finders.remove(finder)
        finder.seconds += time.thread_time() - began
