"""Find the ray along which an escaping run explodes, and follow it until no input can turn it back.

Cost: a cone, and a run in doubles until the state is deep inside it.
"""

from functools import partial

import numpy as np

from rnnwa.check.claims import Certificate
from rnnwa.check.cones import Cone, Round, drifts_of, needed_depth, step_without_input
from rnnwa.check.core import Core
from rnnwa.check.fields import write_word
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.consistency.cones import Goal, depths, find_cone, settle
from rnnwa.recurrent.consistency.escapes import Point
from rnnwa.recurrent.consistency.finding import Proposals

_LONGEST_APPROACH = 30_000


def find(escape: Point, steps: int, bits: int) -> Proposals:
    """Watches h for `steps` steps. The leak is to be known to `bits` bits."""
    core = escape.run.core
    goal = Goal(step_without_input(core), 1, partial(_deciding_gaps, core))
    attractor = yield from settle(goal.step, escape.run.states, steps)
    if attractor is None or not attractor.growth > 1 or not (cone := (yield from find_cone(goal, attractor))):
        return
    run, words, to_cone = escape.run, [escape.word], np.linalg.inv(cone.frame)
    depth = _safe_depth(core, cone, goal, bits)
    while not depths(run.states, to_cone)[0] > depth:
        if len(words) > _LONGEST_APPROACH or not escape.run.sizes[0] / 1000 < run.sizes[0] < 1e150:
            return
        words.append(run.likeliest)
        run = run.step(words[-1])
        yield None
    yield Certificate("ray", {"prefix": write_word(np.concatenate(words)), **cone.write()})


def _deciding_gaps(core: Core, states: list[Floats]) -> Floats | None:
    """The largest gap at each step if all are positive. Failing that, with one symbol, minus the least."""
    gaps = [core.gaps(forms) for forms in states[:-1]]
    leads = np.column_stack([forms[:, forms[0].argmax()] for forms in gaps])
    if (leads[0] > 0).all():
        return leads
    return -leads[:, [leads[0].argmin()]] if core.end == 1 else None


def _safe_depth(core: Core, cone: Cone, goal: Goal, bits: int) -> float:
    """A depth that the checker will accept, and at which the chance of stopping is lost in rounding."""
    walk, drifts = (
        Round(goal.step, cone.frame, cone.unsettled, Doubles()),
        drifts_of(core, len(cone.unsettled)),
    )
    gaps = goal.positive(walk.states)
    lead = np.inf if gaps is None or not gaps.any() else walk.lowest(gaps).min()
    slack = np.abs(core.gaps(np.diag(drifts[-1]))).sum(axis=0).max() + np.abs(core.gap_bias).max()
    return float(2 * max(needed_depth(cone, core, drifts), (slack + bits) / lead))
