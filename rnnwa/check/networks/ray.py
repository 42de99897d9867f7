"""Ray: h expands a cone, and a prefix ends so deep in it that the state explodes whatever follows.

Proves: inconsistent, if at every step of a round some symbol's gap is positive on the cone. With one symbol:
consistent, if at some step its gap is not.
Cost: a run of the prefix in balls, and a product of ball matrices for each step of the round.
"""

from fractions import Fraction

import numpy as np
from flint import arb

from rnnwa.check.claims import Claim
from rnnwa.check.networks.cones import Cone, Map, check_round, depth_of, run_prefix
from rnnwa.check.networks.core import Core
from rnnwa.check.networks.fields import Data, read_word, require
from rnnwa.check.networks.matrices import inverse, times
from rnnwa.check.networks.outcomes import Leak, Request, consistent
from rnnwa.numeric.arithmetic import Array
from rnnwa.numeric.balls import Enclosure
from rnnwa.recurrent.model import Network


def step_without_input(core: Core) -> Map:
    return lambda states, relu: core.step(states, relu=relu)


def check(network: Network, data: Data, request: Request) -> Claim | Leak:
    prefix = read_word(data.get("prefix"), "prefix", network.end)
    cone = Cone.read(data)
    require(cone.growth > 1, "the growth must be above 1")
    with cone.arithmetic(request.bits) as balls:
        core = Core(network, balls)
        require(len(cone.frame) == core.size, "the frame does not fit the network")
        walk = check_round(cone, step_without_input(core), balls)
        state, cost = run_prefix(network, prefix, request)
        depth, drifts = depth_of(state, cone, balls), drifts_of(core, len(cone.unsettled))
        require(depth > needed_depth(cone, core, drifts), "the inputs may push the state out of the cone")
        gaps = [core.gaps(forms) for forms in walk.states[:-1]]
        if network.end == 1 and any(walk.lowest(-forms)[0] >= 0 for forms in gaps):
            return consistent(
                "The state explodes, but along a ray on which stopping keeps up once in each round."
            )
        stopping: Enclosure = sum(
            _stopping(walk.lowest(forms) * depth, drift, cone, core)
            for forms, drift in zip(gaps, drifts[:-1], strict=True)
        )
        require(stopping < 1, "stopping is not yet unlikely enough")
        reason = "After the prefix the state explodes whatever follows, along a ray on which stopping loses."
        return Leak(prefix, None, cost, cost - (-stopping).log1p(), reason)


def drifts_of(core: Core, steps: int) -> list[Array]:
    """How far inputs can move each neuron from where h takes it: at first, and after each step."""
    lift, drifts = core.arithmetic.lift, [0 * core.spread]
    reach = np.abs(core.inputs[:-1]).sum(axis=0) + core.spread
    sizes = [(np.abs(lift(layer.spec.weights)), np.abs(lift(layer.spec.input))) for layer in core.layers]
    for _ in range(steps):
        parts: list[Array] = []
        for layer, (weights, feed) in zip(core.layers, sizes, strict=True):
            drift = (
                weights @ drifts[-1][layer.place] + reach[layer.place] + (feed @ parts[-1] if parts else 0)
            )
            parts.append(drift * core.number(max(abs(layer.slope), Fraction(1))))
        drifts.append(np.concatenate(parts))
    return drifts


def needed_depth(cone: Cone, core: Core, drifts: list[Array]) -> Array:
    """From this depth on, the margin makes up for the drift of a round."""
    to_cone = inverse(cone.lifted_frame(core.arithmetic))
    return 3 * times(drifts[-1][None], np.abs(to_cone)).sum() / cone.margin


def _stopping(leads: Array, drift: Array, cone: Cone, core: Core) -> Array:
    """A bound on the probability of stopping at one step of any round, from the least gaps in the first."""
    symbol = max(range(len(leads)), key=lambda number: leads[number].mid())
    require(leads[symbol] > 0, "stopping may keep up")
    row, stop_row = core.arithmetic.lift(core.network.spec.prediction[[symbol, -1]])
    slack = np.abs(row - stop_row) @ drift[core.layers[-1].place] - core.gap_bias[symbol]
    return (slack - leads[symbol]).exp() / -(leads[symbol] * (1 - arb(cone.growth))).expm1()
