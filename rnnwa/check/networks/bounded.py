"""Bounded: the last layer's outputs are bounded, so every step stops with a probability of at least ε.

Proves: consistent.
Cost: one pass over the prediction matrix.
"""

from decimal import Decimal

import numpy as np
from flint import arb, fmpq

from rnnwa.check.claims import Claim
from rnnwa.check.networks.core import is_piecewise_linear, output_bound
from rnnwa.check.networks.fields import Data, require
from rnnwa.check.networks.outcomes import Request, consistent
from rnnwa.numeric.balls import Balls
from rnnwa.numeric.intervals import Interval, Intervals
from rnnwa.numeric.rounding import round_down
from rnnwa.recurrent.model import Network


def applies_to(network: Network) -> bool:
    """With no symbols there is nothing to outweigh stopping, whatever the layers do."""
    return not (network.end and is_piecewise_linear(network.spec.layers[-1]))


def check(network: Network, data: Data, request: Request) -> Claim:
    spec, last = network.spec, network.spec.layers[-1]
    require(applies_to(network), "the last layer is not bounded")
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
