"""From runs that seem to get away to certificates, and a bound for searches that must see past a leak."""

from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from rnnwa.arithmetic.balls import Rationals
from rnnwa.arithmetic.bounds import DEFAULT_DIGITS
from rnnwa.arithmetic.doubles import Doubles
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.mass.networks import polynomial
from rnnwa.mass.networks.escapes import Point, coast, pump
from rnnwa.mass.networks.finding import Proposals, least_period
from rnnwa.mass.networks.runs import Runs
from rnnwa.models.network import Network
from rnnwa.proofs.claims import InvalidCertificateError
from rnnwa.proofs.networks.checkers import bits_for, outcome_of, stopping_at_most
from rnnwa.proofs.networks.core import Core, is_piecewise_linear
from rnnwa.proofs.networks.exact_runs import ExactRun
from rnnwa.proofs.networks.outcomes import Leak, Request

_HORIZONS = (64, 256, 1024, 4096, 16384)
_TRIES = 3
"""Escapes that are followed up for each horizon."""
_MOST_RAY_NEURONS = 600


def find(core: Core, exact: ExactRun | None, request: Request) -> Proposals:
    nothing = np.zeros(0, np.int64)
    origin = Point(nothing, Runs.after(core, nothing))
    for horizon in _HORIZONS:
        points = yield from pump(origin, horizon)
        escapes = yield from coast(points, horizon)
        yield from _follow_up(escapes[:_TRIES], horizon, exact, request)


def _follow_up(escapes: Iterable[Point], horizon: int, exact: ExactRun | None, request: Request) -> Proposals:
    from rnnwa.mass.networks import ray  # SciPy is slow to import

    for escape in escapes:
        word, core = escape.word, escape.run.core
        period = least_period(word[len(word) - min(len(word) - request.given, horizon) // 2 :].tolist())
        if exact and period and core.network.end > 1:
            breaks = np.flatnonzero(word[period:] != word[:-period])
            first = max(breaks.max(initial=-1) + 1, request.given)
            yield from polynomial.find(
                exact, word[:first], word[first:][:period], request.budget, horizon // 4
            )
        if core.size <= _MOST_RAY_NEURONS:
            yield from ray.find(escape, min(max(horizon, 256), 2048), request.bits)


def ending_bound(network: Network, prefix: tuple[int, ...], budget: Budget) -> Decimal:
    """A proved bound from above on the probability that a run which has read the prefix ever stops.

    It is 1 unless the run is getting away. The effort is in proportion to the length of the prefix.
    """
    if not (network.end and is_piecewise_linear(network.spec.layers[-1])):
        return Decimal(1)
    request = Request(budget, bits_for(DEFAULT_DIGITS), given=len(prefix))
    try:
        with np.errstate(all="ignore"):
            for certificate in _from_prefix(network, np.array(prefix, np.int64), request):
                budget.check()
                try:
                    outcome = certificate and outcome_of(network, certificate, request)
                except InvalidCertificateError:
                    continue
                if isinstance(outcome, Leak):
                    return stopping_at_most(outcome.most_cost, DEFAULT_DIGITS)
                if outcome:
                    break  # the network is consistent
    except (OutOfTimeError, np.linalg.LinAlgError):
        pass
    return Decimal(1)


def _from_prefix(network: Network, prefix: np.ndarray, request: Request) -> Proposals:
    core, horizon = Core(network, Doubles()), max(_HORIZONS[0], len(prefix))
    exact = ExactRun.start(Core(network, Rationals())) if core.whole else None
    if exact and network.end == 1:
        yield from polynomial.find(exact, prefix, np.zeros(1, np.int64), request.budget, horizon)
    escapes = yield from coast([Point(prefix, Runs.after(core, prefix))], horizon)
    yield from _follow_up(escapes, horizon, exact, request)
