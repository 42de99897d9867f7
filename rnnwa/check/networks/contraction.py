"""Contraction: each layer of the core brings any two of its states closer, so the state is bounded.

An activation stretches distances by at most max(1, |slope|), and a matrix by at most its spectral norm.

Proves: consistent.
Cost: for each layer, a few products of matrices of doubles, and more as the norm nears 1.
"""

from collections.abc import Iterator

import numpy as np
from flint import arb, fmpq

from rnnwa.budget import Budget
from rnnwa.check.claims import Claim
from rnnwa.check.networks.core import Core
from rnnwa.check.networks.fields import Data, require
from rnnwa.check.networks.outcomes import Request, consistent
from rnnwa.numeric.balls import Balls, Enclosure
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Numbers
from rnnwa.recurrent.model import Network

_MOST_SQUARINGS = 16
_ROUNDING = 2.0**-52
"""However n products are added up, the error is below n times this, times the sum of their sizes."""
_TINY = 2.0**-500
"""Far more than underflow can lose."""


def check(network: Network, data: Data, request: Request) -> Claim:
    with Balls():
        for layer in Core(network, Doubles()).layers:
            stretch = max(fmpq(*abs(layer.slope).as_integer_ratio()), fmpq(1))
            bounds = norm_bounds(layer.spec.weights, request.budget)
            require(any(bound * stretch < 1 for bound in bounds), "a layer may not contract")
    return consistent("The recurrent weights shrink every state, so the state is bounded.")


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
