"""Bounded: the last layer's outputs are bounded, so every step stops with a probability of at least ε.

Proves: consistent.
Cost: one pass over the prediction matrix.
"""

import numpy as np
from flint import arb

from rnnwa.arithmetic.balls import Balls
from rnnwa.arithmetic.bounds import round_down
from rnnwa.models.network import Network
from rnnwa.proofs.claims import Claim
from rnnwa.proofs.networks.core import is_piecewise_linear, output_bound
from rnnwa.proofs.networks.fields import Data, require
from rnnwa.proofs.networks.outcomes import Request, consistent


def applies_to(network: Network) -> bool:
    """With no symbols there is nothing to outweigh stopping, whatever the layers do."""
    return not (network.end and is_piecewise_linear(network.spec.layers[-1]))


def check(network: Network, data: Data, request: Request) -> Claim:
    spec, last = network.spec, network.spec.layers[-1]
    require(applies_to(network), "the last layer is not bounded")
    with Balls() as balls:
        numerator, denominator = output_bound(last).as_integer_ratio()
        stop_row, bias = balls.lift(spec.prediction[-1]), balls.lift(spec.prediction_bias)
        odds = arb(1)
        for symbol in range(network.end):
            swing = np.abs(balls.lift(spec.prediction[symbol]) - stop_row).sum()
            odds += (swing * numerator / denominator + bias[symbol] - bias[-1]).exp()
        least = round_down(1 / odds, 2)
    return consistent(
        f"The last layer is bounded, so every step stops with a probability of at least {least:g}.",
        least_stopping_probability=least,
    )
