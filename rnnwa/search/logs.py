"""Logarithms that are rounded the safe way.

`SLACK` is 32 roundings: enough for a sum, or for NumPy's `log` or `exp` of an exact argument. Run these
under `np.errstate(all="ignore")`.
"""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from rnnwa.arithmetic.bounds import round_up
from rnnwa.arithmetic.numbers import Floats
from rnnwa.arithmetic.weight import Weight
from rnnwa.indices import Indices

SLACK = 2.0**-48


def above(logs: Any, error: Any = 0.0) -> Floats:
    """A bound on values that `logs` is within a few roundings and `error` of. Infinities stay."""
    bounds: Floats = np.maximum(logs * (1 - SLACK), logs * (1 + SLACK)) + error
    return bounds


def below(logs: Any, error: Any = 0.0) -> Floats:
    return -above(-logs, error)


def times_above(first: Floats, second: Floats) -> Floats:
    """A bound on a product, which is exact where the first factor is 1. Zero times anything is zero."""
    product = np.where(first == 0, second, above(first + second))
    return np.fmax(product, -np.inf)


def plus_above(first: Any, second: Any) -> Floats:
    """A bound on a sum, which is exact where a term is 0."""
    alone = np.minimum(first, second) == -np.inf
    return np.where(alone, np.maximum(first, second), above(np.logaddexp(first, second), SLACK))


def sum_runs_above(logs: Floats, starts: Indices) -> Floats:
    """A bound on the sum of each run, which is exact for a run of one."""
    if len(starts) == len(logs):
        return logs
    counts = np.diff(starts, append=len(logs))
    top = np.maximum.reduceat(logs, starts)
    total = np.log(np.add.reduceat(np.exp(logs - top.repeat(counts)), starts))
    return np.where((counts == 1) | np.isinf(top), top, above(top + total, (counts + 4) * SLACK))


def log_bounds(value: Any) -> tuple[float, float]:
    """Bounds on the logarithm of a FLINT rational or ball, at the working precision."""
    from flint import arb

    ball = arb(value)
    if not ball.is_finite():
        return -math.inf, math.inf
    lower, upper = (float(end.log()) if end > 0 else -math.inf for end in (ball.lower(), ball.upper()))
    # A positive weight must not be taken for 0, nor a finite one for infinite, however far out it lies.
    upper = max(upper, -1e300) if ball.upper() > 0 else upper
    return float(below(min(lower, 1e300), 1e-300)), float(above(upper, 1e-300))


def weight_above(log: float) -> Decimal | None:
    """A decimal that is at least e^log, or None if that is infinite."""
    if math.isinf(log):
        return None if log > 0 else Decimal(0)
    power = float(above(log * math.log2(math.e), SLACK))
    whole = math.floor(power)
    return round_up(Weight.of(2 ** (power - whole), whole), 15)
