"""Orbit: the one run of a network with one symbol enters a bounded set that a round maps into itself.

One more coordinate, always 1, turns the input into a weight. The set is then a slice of a cone: an ellipsoid.

Proves: consistent.
Precondition: every layer is piecewise linear.
Cost: a run of the prefix in balls, and a product of ball matrices for each step of the round.
"""

import numpy as np

from rnnwa.check.claims import Claim
from rnnwa.check.networks.cones import Cone, Map, check_round, depth_of, run_prefix
from rnnwa.check.networks.core import Core, Relu
from rnnwa.check.networks.fields import Data, read_word, require
from rnnwa.check.networks.outcomes import Request, consistent
from rnnwa.numeric.arithmetic import Array
from rnnwa.recurrent.model import Network


def step_with_input(core: Core) -> Map:
    def step(states: Array, relu: Relu | None) -> Array:
        one = states[:, -1:]
        return np.concatenate([core.step(states[:, :-1], one * core.inputs[0], relu), one], axis=1)

    return step


def check(network: Network, data: Data, request: Request) -> Claim:
    require(network.end == 1, "an orbit needs a network with one symbol")
    prefix = read_word(data.get("prefix"), "prefix", network.end)
    cone = Cone.read(data)
    with cone.arithmetic() as balls:
        core = Core(network, balls)
        require(core.whole, "a layer is not piecewise linear")
        require(len(cone.frame) == core.size + 1, "the frame does not fit the network")
        walk = check_round(cone, step_with_input(core), balls)
        require(walk.lowest(walk.states[0][:, -1:])[0] > 0, "the slice of the cone is not bounded")
        state, _ = run_prefix(network, prefix, request)
        depth_of(np.append(state, [[core.number(1)]], axis=1), cone, balls)
    return consistent(
        f"After {len(prefix):,} steps the state is in an ellipsoid, to which it returns in rounds of "
        f"{len(cone.unsettled):,}, so it is bounded."
    )
