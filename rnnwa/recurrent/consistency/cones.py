"""Find a cone around the direction, or the cycle of directions, that a piecewise linear map settles on.

If the activation pattern repeats, a round is linear near the cycle, and a Lyapunov equation gives the cone.
If some neurons never settle, as in a small chaotic swing, a semidefinite programme may.
Cost: cubic in the number of neurons, for each step of a round.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from rnnwa.check.cones import Cone, Map, Round
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.consistency.cone_fitting import fit_cone
from rnnwa.recurrent.consistency.finding import least_period
from rnnwa.recurrent.consistency.semidefinite import Reals

_LONGEST_ROUND = 256
_MOST_UNSETTLED = 64
_SETTLED = 6
"""A pre-activation is settled if its mean is this many standard deviations from 0."""


@dataclass(frozen=True)
class Goal:
    step: Map
    least_growth: float
    positive: Callable[[list[Floats]], Floats | None]
    """From the forms of the states of a round, the forms that must be positive on the cone. None gives up."""


@dataclass(frozen=True, eq=False)
class Attractor:
    """The last steps of a run of the map."""

    directions: Floats
    """(steps, size): the states before each step, scaled to length 1."""
    preactivations: Floats
    """(steps, ReLUs)"""
    growth: float
    """In one step, on average."""


def settle(step: Map, state: Floats, steps: int) -> Generator[None, None, Attractor | None]:
    """Run the map from a (1, size) state, and keep the second half. None if the state dies out."""
    directions, preactivations, lengths = [], [np.zeros(0)], []

    def relu(values: Floats) -> Floats:
        preactivations.append(values[0])
        return np.maximum(values, 0)

    for _ in range(2 * steps):
        lengths.append(np.linalg.norm(state))
        directions.append(state[0] / lengths[-1])
        state = step(directions[-1][None], relu)
        yield None
    if not np.isfinite(directions).all():
        return None
    kinks = np.concatenate(preactivations).reshape(2 * steps, -1)
    return Attractor(np.array(directions[steps:]), kinks[steps:], np.exp(np.log(lengths[steps:]).mean()))


def find_cone(goal: Goal, attractor: Attractor) -> Generator[None, None, Cone | None]:
    period = least_period([row.tobytes() for row in attractor.preactivations > 0])
    if period and period <= _LONGEST_ROUND:
        for steps in (period, 2 * period):  # linear neurons may change sign in each round
            if cone := _linear_cone(goal, attractor.directions[-1], steps):
                return cone
    # The direction may still hop between a few clusters.
    spreads = [attractor.directions[::steps].std(axis=0).sum() for steps in range(1, 17)]
    period = 1 + int(np.argmax(spreads <= 2 * np.min(spreads) + 1e-9))
    for steps in (period, 2 * period, 4 * period):
        if cone := (yield from _relaxed_cone(goal, attractor, steps)):
            return cone
    return None


def _linear_cone(goal: Goal, centre: Floats, period: int) -> Cone | None:
    unsettled: list[list[int]] = [[]] * period
    if (axes := _axes(goal, centre, period)) is None:
        return None
    frame, matrix = axes
    growth, across = matrix[0, 0], matrix[1:, 1:] / matrix[0, 0]
    contraction = np.abs(np.linalg.eigvals(across)).max(initial=0)
    if not (contraction < 1 and growth > goal.least_growth):
        return None
    contraction = (1 + contraction) / 2
    metric = _lyapunov(across / contraction)
    frame[1:] = np.linalg.solve(np.linalg.cholesky(metric), frame[1:])
    if (forms := _positive_forms(goal, Round(goal.step, frame, unsettled, Doubles()))) is None:
        return None
    frame[1:] *= 0.9 / np.max(np.linalg.norm(forms[1:], axis=0) / forms[0], initial=1e-3)
    claimed = (growth + max(goal.least_growth, growth * contraction)) / 2
    return Cone(frame, unsettled, [0], claimed, min(1 - claimed / growth, claimed / growth - contraction) / 2)


def _axes(goal: Goal, centre: Floats, steps: int) -> tuple[Floats, Floats] | None:
    """A frame that starts with the round's eigenvector nearest the centre, and the round's matrix in it."""
    near = np.vstack([centre, _complement(centre)])
    matrix = np.linalg.solve(near, Round(goal.step, near, [[]] * steps, Doubles()).states[-1])
    (values, axes), (others, heights) = np.linalg.eig(matrix.T), np.linalg.eig(matrix)
    nearest = np.argmax(np.abs(centre @ axes) * (values.real > 0) * (values.imag == 0))
    axis, height = axes[:, nearest].real, heights[:, np.abs(others - values[nearest]).argmin()].real
    if not abs(axis @ height) > 1e-9:
        return None
    frame = np.vstack([axis * np.sign(axis @ centre), _complement(height)])
    return frame, frame @ matrix @ np.linalg.inv(frame)


def _complement(vector: Floats) -> Floats:
    """Orthonormal rows at right angles to the vector."""
    rows: Floats = np.linalg.svd(vector[None])[2][1:]
    return rows


def _lyapunov(matrix: Floats) -> Floats:
    """Q = I + K Q K' for a K whose powers die out, by squaring. Each product with K shortens y Q y'."""
    metric = np.identity(len(matrix))
    for _ in range(40):
        metric, matrix = metric + matrix @ metric @ matrix.T, matrix @ matrix
    return metric


def _positive_forms(goal: Goal, walk: Round) -> Floats | None:
    """All the forms that must be positive on the cone, if they are at its centre."""
    if (wanted := goal.positive(walk.states)) is None:
        return None
    forms = np.concatenate([wanted, *walk.settled], axis=1)
    forms = forms[:, forms.any(axis=0)]
    return forms if (forms[0] > 0).all() else None


def _relaxed_cone(goal: Goal, attractor: Attractor, steps: int) -> Generator[None, None, Cone | None]:
    unsettled = [_unsettled(attractor.preactivations[phase::steps]) for phase in range(steps)]
    if not 0 < sum(map(len, unsettled)) <= _MOST_UNSETTLED:
        return None
    samples = attractor.directions[::steps]
    if (axes := _axes(goal, samples.mean(axis=0), steps)) is None:
        return None
    frame = _around(samples, axes[0])
    walk = Round(goal.step, frame, unsettled, Doubles())
    if (forms := _positive_forms(goal, walk)) is None:
        return None
    growth = goal.least_growth or 0.99**steps  # the cone's edge grows more slowly than the run
    growth += (attractor.growth**steps - growth) / 10
    return (yield from fit_cone(Cone(frame, unsettled, None, growth, 0), walk, forms))


def _unsettled(preactivations: Floats) -> list[int]:
    near = np.abs(preactivations.mean(axis=0)) <= _SETTLED * preactivations.std(axis=0) + 1e-9
    return np.flatnonzero(near).tolist()


def _around(samples: Floats, frame: Floats) -> Floats:
    """The frame, with its cone fitted loosely to the samples."""
    coordinates = samples @ np.linalg.inv(frame)
    across = coordinates[:, 1:] / coordinates[:, :1]
    moments = across.T @ across / len(across)
    shape = np.linalg.cholesky(moments + (np.trace(moments) / 10 + 1e-6) * np.identity(len(moments)))
    return np.vstack([frame[0], 3 * shape.T @ frame[1:]])


def depths(states: Floats, to_cone: Reals) -> Floats:
    """y[0] less |y[1:]|, which is positive inside the cone and at most the root of V."""
    coordinates = states @ to_cone
    inside: Floats = coordinates[:, 0] - 1.001 * np.linalg.norm(coordinates[:, 1:], axis=1)
    return inside
