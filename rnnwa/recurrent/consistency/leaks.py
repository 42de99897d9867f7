"""From runs that seem to get away to certificates, and a bound for searches that must see past a leak."""

from contextlib import suppress
from decimal import Decimal
from itertools import compress

import numpy as np

from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.check.claims import InvalidCertificateError
from rnnwa.check.core import Core, ExactRun, Leak, Request
from rnnwa.check.networks import bits_for, is_bounded, outcome_of, stopping_at_most
from rnnwa.indices import Indices
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.rounding import DEFAULT_DIGITS
from rnnwa.recurrent.consistency import polynomial, ray
from rnnwa.recurrent.consistency.escapes import Point, coast, pump
from rnnwa.recurrent.consistency.finding import NOTHING, Proposals, least_period
from rnnwa.recurrent.consistency.probes import Probes, long_run
from rnnwa.recurrent.model import Network

_HORIZONS = (64, 256, 1024, 4096, 16384)
_LONGEST_PUMP = 1024
_TRIES = 2
"""Escapes that are followed up for each horizon."""
_MOST_RAY_NEURONS = 600


def find(core: Core, exact: ExactRun | None, request: Request) -> Proposals:
    origin = Point(NOTHING, Probes.after(core, NOTHING))
    for horizon in _HORIZONS:
        if horizon <= _LONGEST_PUMP:
            points = yield from pump(origin, horizon)
        yield from _follow_up((yield from coast(points, horizon)), horizon, exact, request)


def _follow_up(escapes: list[Point], horizon: int, exact: ExactRun | None, request: Request) -> Proposals:
    """Many runs only seem to get away, on their way to a large but bounded state. There h shrinks."""
    if not escapes:
        return
    core = escapes[0].run.core
    growth, least_lead = yield from long_run(core, np.concatenate([escape.run.states for escape in escapes]))
    if exact and core.end > 1:
        for escape in list(compress(escapes, growth > 0.999))[:_TRIES]:
            yield from _find_loop(escape.word, horizon, exact, request)
    if core.size <= _MOST_RAY_NEURONS:
        promising = (growth > 1) & (core.end == 1 or least_lead > 0)
        for escape in list(compress(escapes, promising))[:_TRIES]:
            with suppress(np.linalg.LinAlgError):  # the next escape may have a cone that doubles can find
                yield from ray.find(escape, min(max(horizon, 256), 2048), request.bits)


def _find_loop(word: Indices, horizon: int, exact: ExactRun, request: Request) -> Proposals:
    given = len(request.given)
    if period := least_period(word[len(word) - min(len(word) - given, horizon) // 2 :].tolist()):
        breaks = np.flatnonzero(word[period:] != word[:-period])
        first = max(breaks.max(initial=-1) + 1, given)
        yield from polynomial.find(exact, word[:first], word[first:][:period], request.budget, horizon // 4)


def ending_bound(network: Network, prefix: tuple[int, ...], budget: Budget) -> Decimal:
    """A proved bound from above on the probability that a run which has read the prefix ever stops.

    It is 1 unless the run is getting away. The effort is in proportion to the length of the prefix.
    """
    if is_bounded(network.spec):
        return Decimal(1)
    request = Request(budget, bits_for(DEFAULT_DIGITS), given=tuple(prefix))
    try:
        with np.errstate(all="ignore"):
            for certificate in _from_prefix(network, np.array(prefix, np.int64), request):
                budget.check()
                try:
                    outcome = certificate and outcome_of(network.spec, certificate, request)
                except InvalidCertificateError:
                    continue
                if isinstance(outcome, Leak):
                    return stopping_at_most(outcome.most_cost, DEFAULT_DIGITS)
                if outcome:
                    break  # the network is consistent
    except OutOfTimeError:
        pass
    return Decimal(1)


def _from_prefix(network: Network, prefix: Indices, request: Request) -> Proposals:
    core, horizon = Core(network.spec, Doubles()), max(_HORIZONS[0], len(prefix))
    exact = polynomial.promising_start(core)
    if exact and network.end == 1:
        yield from polynomial.find(exact, prefix, np.zeros(1, np.int64), request.budget, horizon)
    escapes = yield from coast([Point(prefix, Probes.after(core, prefix))], horizon)
    yield from _follow_up(escapes, horizon, exact, request)
