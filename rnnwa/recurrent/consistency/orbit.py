"""Find the bounded orbit on which the run of a network with one symbol ends up.

Cost: a run in doubles, twice as long at each attempt, as some orbits are approached very slowly.
"""

import numpy as np

from rnnwa.check.claims import Certificate
from rnnwa.check.cones import step_with_input
from rnnwa.check.core import Core
from rnnwa.check.fields import write_word
from rnnwa.recurrent.consistency.cones import Goal, depths, find_cone, settle
from rnnwa.recurrent.consistency.finding import Proposals


def find(core: Core) -> Proposals:
    goal = Goal(step_with_input(core), 0, lambda states: states[0][:, -1:])
    start = np.append(core.start, [[1]], axis=1)
    for steps in (2**power for power in range(7, 15)):
        attractor = yield from settle(goal.step, start, steps)
        if attractor is None or not attractor.directions[-1, -1] > 1e-12:
            return  # the state explodes
        if cone := (yield from find_cone(goal, attractor)):
            state, to_cone = start, np.linalg.inv(cone.frame)
            for length in range(8 * steps):
                if depths(state, to_cone)[0] > 0:
                    yield Certificate(
                        "orbit", {"prefix": write_word(np.zeros(length, np.int64)), **cone.write()}
                    )
                    break
                state = goal.step(state, None)
                yield None
