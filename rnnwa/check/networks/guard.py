"""Guard: the last neuron votes for stopping, and grows at least as fast as any symbol's lead can.

Let z >= 0 hold the last layer's previous state, and the outputs of a ReLU layer below it. Whatever else feeds
it is bounded, so its state is s = relu(V z + a bounded term). Let g[a] = prediction[a] - prediction[$], and
let m[j] be the largest g[a][j]. For the last neuron u and the others j, with x+ for max(x, 0),

    g[a]·s <= sum of m[j]+ s[j] + m[u] s[u] <= (sum of m[j]+ V[j]+ + m[u] V[u]) · z + a constant  if m[u] < 0.

If no entry in the brackets is positive, every step after the first stops with a probability of at least ε.

Proves: consistent.
Cost: one exact product of a vector and the last layer's matrices.
"""

import numpy as np

from rnnwa.check.claims import Claim
from rnnwa.check.networks.core import is_piecewise_linear, slope_of
from rnnwa.check.networks.fields import Data, require
from rnnwa.check.networks.matrices import times
from rnnwa.check.networks.outcomes import Request, consistent
from rnnwa.numeric.balls import Rationals
from rnnwa.numeric.numbers import Numbers
from rnnwa.recurrent.model import Network
from rnnwa.spec.records import NetworkSpec


def growth_matrices(spec: NetworkSpec) -> list[Numbers]:
    """V: the last layer's `weights`, then its `input` if that is unbounded. Nothing if z may be negative."""
    last, below = spec.layers[-1], [layer for layer in spec.layers[-2:-1] if is_piecewise_linear(layer)]
    if not all(is_piecewise_linear(layer) and slope_of(layer) == 0 for layer in [last, *below]):
        return []
    return [last.weights, last.input] if below else [last.weights]


def check(network: Network, data: Data, request: Request) -> Claim:
    prediction, matrices = network.spec.prediction, growth_matrices(network.spec)
    require(matrices, "the last layer must be a ReLU, above a ReLU or a bounded layer")
    require(all((matrix[-1].signs >= 0).all() for matrix in matrices), "the guard has a negative weight")
    lift = Rationals().lift
    leads = lift(Numbers(prediction.values[:-1].max(axis=0))) - lift(prediction[-1])
    require(leads[-1] < 0, "the last neuron does not favour stopping")
    leads[:-1] = Rationals().relu(leads[:-1])
    for matrix in matrices:
        request.budget.check()
        positive = lift(Numbers(np.where(matrix.signs > 0, matrix.values, 0)))
        require((times(leads[None], positive) <= 0).all(), "a symbol's lead can outgrow the guard")
    return consistent(
        "The last neuron is a guard: however large the state grows, "
        "it keeps every symbol's lead over stopping bounded."
    )
