"""Shape a cone in which some ReLUs never settle, by semidefinite programming.

The unknown is V itself, as a matrix with one positive eigenvalue. A round must multiply it by growth², and it
must be negative on the walls: the planes where a settled ReLU or a gap would change sign.
Cost: some hundred iterations, each cubic in the number of neurons and unsettled ReLUs.
"""

from collections.abc import Generator
from dataclasses import replace
from itertools import islice

import numpy as np

from rnnwa.check.cones import Cone, Round
from rnnwa.check.fields import write_symmetric
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.consistency.semidefinite import Facts, Inequality, Problem, Reals, Term, Unknown

_WALLS = 8
"""Only the nearest walls are likely to matter."""
_MARGIN = 1e-3
_ITERATIONS = 500


def fit_cone(guess: Cone, walk: Round, positive: Floats) -> Generator[None, None, Cone | None]:
    """From a first frame with its round, and the forms that must stay positive."""
    size, later = walk.size, walk.states[-1] @ np.linalg.inv(guess.frame)
    depth = Unknown(np.diag([1.0] + [-1.0] * (size - 1)), np.full((size, size), -np.inf))
    facts = Facts(walk, np.identity(len(later)), np.float64)
    before = Term(-(guess.growth**2), walk.coordinates.T, depth)
    gain = Inequality([Term(1, later.T, depth), before, facts.term])
    nearest = np.argsort(walk.lowest(positive) / positive[0])[:_WALLS]
    walls = [_wall(form, depth) for form in positive[:size, nearest].T]
    problem = Problem([gain, *walls], depth, np.diag([1.0] + [0.0] * (size - 1)), _MARGIN)
    for _ in islice(problem.descend(), _ITERATIONS):
        yield None
    if not problem.solved:
        return None
    change, multipliers = _standard_form(depth.value), facts.multipliers
    multipliers[0] *= change[0, 0]  # the first fact is y[0], which the change of frame scales
    multipliers[:, 0] *= change[0, 0]
    margin = min(1.0, gain.lowest / float(np.linalg.norm(later @ np.linalg.inv(change), 2)) ** 2) / 2
    return replace(guess, frame=change @ guess.frame, multipliers=write_symmetric(multipliers), margin=margin)


def _wall(form: Floats, depth: Unknown) -> Inequality:
    """The demand that V < form * (some other form), so that V is negative wherever the form is 0."""
    size = len(form)
    moving = np.zeros((size + 1, size + 1), bool)
    moving[0] = moving[:, 0] = True
    other = Unknown(np.zeros(moving.shape), np.full(moving.shape, -np.inf), moving=moving)
    cautious = form * np.array([0.8] + [1] * (size - 1))  # the unsettled ReLUs move it too
    forms = np.vstack([cautious / np.linalg.norm(cautious), np.identity(size)])
    return Inequality([Term(1, forms, other), Term(-1, np.identity(size), depth)])


def _standard_form(depth: Reals) -> Floats:
    """The C for which C depth C' is diag(1, -1, ..., -1), and under which y[0] is only scaled."""
    across = -depth[1:, 1:]
    shift = np.linalg.solve(across, depth[0, 1:])
    change = np.zeros(depth.shape)
    change[0] = np.append(1, shift) / np.sqrt(depth[0, 0] + shift @ depth[0, 1:])
    change[1:, 1:] = np.linalg.inv(np.linalg.cholesky(across))
    return change
