"""Decide whether a network is consistent, by trying every kind of certificate.

Result: a verdict whose certificate the checker has accepted, or `unknown` with true bounds on the mass. The
question is undecidable (Chen, Gilroy, Maletti, May and Knight 2018), so only the budget limits the cost.
The quick finders go first, one after another. The others may never end, so they take turns by counted work.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain, takewhile
from typing import TYPE_CHECKING

import numpy as np

from rnnwa.algorithms.consistency import Consistency
from rnnwa.budget import SECOND, Budget, OutOfTimeError
from rnnwa.check.claims import Certificate, InvalidCertificateError
from rnnwa.check.core import Core, Request
from rnnwa.check.networks import bits_for, check, is_bounded
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.rounding import DEFAULT_DIGITS, round_down
from rnnwa.recurrent.consistency import Proposals, polynomial
from rnnwa.recurrent.consistency.cones import find_orbit
from rnnwa.recurrent.consistency.leaks import LeakFinder
from rnnwa.recurrent.consistency.stability import find_box, find_itineraries, find_lyapunov
from rnnwa.recurrent.model import Network
from rnnwa.scheduler import Task, take_turns

if TYPE_CHECKING:
    from rnnwa.algorithms.estimates import SampledLengths

_QUICK_STEPS = 256
_LOOP_SYMBOLS = 16
_TIGHTENING_WORK = SECOND / 2
"""The work that goes into each bound once a leak has decided the verdict."""

_UNKNOWN = Consistency(
    "unknown",
    Decimal(0),
    Decimal(1),
    reason="No certificate was found. The lower bound adds up the weights of the likeliest strings.",
    method="none",
)


def decide(network: Network, budget: Budget, digits: int = DEFAULT_DIGITS) -> Consistency:
    if is_bounded(network.spec):
        certificate = Certificate("bounded", {})
        return Consistency.of(check(network.spec, certificate, digits), certificate)
    with np.errstate(all="ignore"):
        return _Portfolio(network, budget, digits).decide()


@dataclass
class PartialMass:
    """What is known of the mass without a certificate: a proved bound from below, and random runs."""

    network: Network
    digits: int
    lower: Decimal = Decimal(0)
    sampled: "SampledLengths | None" = None

    def improve(self, budget: Budget) -> Iterator[None]:
        from rnnwa.algorithms.beam_masses import proved_masses
        from rnnwa.algorithms.estimates import sampled_lengths

        for tries, mass in enumerate(proved_masses(self.network, budget), 1):
            self.lower = max(self.lower, round_down(mass, self.digits))
            yield None
            if self.sampled is None:
                self.sampled = sampled_lengths(self.network, None, budget.allowing(tries * SECOND / 2))
                yield None


class _Portfolio:
    def __init__(self, network: Network, budget: Budget, digits: int) -> None:
        self._network, self._budget, self._digits = network, budget, digits
        self._core = Core(network.spec, Doubles())
        self._exact = polynomial.exact_start(self._core)
        self._mass = PartialMass(network, digits)
        self._bounds = _task(self._mass.improve(budget), share=0.4, handicap=0.05)
        leaks = LeakFinder(network, self._core, self._exact, Request(budget, bits_for(digits)))
        self._leaks = _task(leaks.from_start())

    def decide(self) -> Consistency:
        results = (self._results(tasks, self._budget) for tasks in self._stages())
        result = next(chain.from_iterable(results), _UNKNOWN)
        if result.verdict == "inconsistent" and self._core.end > 1:
            result = self._tightened(result)
        elif result is not _UNKNOWN:
            return result
        result, sampled = replace(result, lower=self._mass.lower), self._mass.sampled
        # If a leak is proved, runs that all ended have only missed it.
        missed = result.verdict == "inconsistent" and sampled is not None and sampled.total is not None
        return result if sampled is None or missed else sampled.added_to(result)

    def _stages(self) -> Iterator[list[Task[Certificate]]]:
        core, exact, budget = self._core, self._exact, self._budget
        empty, loops = np.zeros(0, np.int64), np.arange(min(core.end, _LOOP_SYMBOLS))[:, None]
        yield [_task(iter([Certificate("guard", {}), Certificate("contraction", {})]))]
        if exact:
            for loop in loops:
                yield [_task(polynomial.find(exact, empty, loop, budget, _QUICK_STEPS // len(loops)))]
        yield [_task(find_box(core, budget))]
        tasks = [_task(find_lyapunov(core, budget), share=4), self._leaks, self._bounds]
        if core.whole and core.end == 1:
            tasks.append(_task(find_orbit(core, budget)))
        if exact and core.end == 1:
            share = 100 if polynomial.has_short_numbers(core) else 0.25
            tasks.append(_task(polynomial.find(exact, empty, loops[0], budget), share))
        yield [*tasks, _task(find_itineraries(core, budget), share=3, handicap=0.3)]

    def _tightened(self, result: Consistency) -> Consistency:
        """The largest leak that a little more work finds. The bound from below also gets its share."""
        budget, limit = self._budget, self._budget.work + _TIGHTENING_WORK
        leaks = Task(takewhile(lambda _: budget.work < limit, self._leaks.steps))
        others = self._results([leaks], budget.allowing(_TIGHTENING_WORK))
        result = max([result, *others], key=lambda each: each.details["leak_at_least"])
        if self._bounds.work < _TIGHTENING_WORK:
            with suppress(OutOfTimeError):
                list(self._mass.improve(budget.allowing(_TIGHTENING_WORK)))
        return result

    def _results(self, tasks: list[Task[Certificate]], checking: Budget) -> Iterator[Consistency]:
        """The proposals that the checker accepts, within its own budget."""
        with suppress(OutOfTimeError):
            for certificate in take_turns(tasks, self._budget):
                self._budget.report(f"looking for a proof; the last method tried was {certificate.method}")
                with suppress(InvalidCertificateError):
                    claim = check(self._network.spec, certificate, self._digits, checking)
                    yield Consistency.of(claim, certificate)


def _task(proposals: Proposals, share: float = 1, handicap: float = 0) -> Task[Certificate]:
    """A finder that starts as if it had worked for `handicap` seconds. A failure of doubles ends it alone."""

    def steps() -> Proposals:
        with suppress(np.linalg.LinAlgError):
            yield from proposals

    return Task(steps(), share, handicap * SECOND)
