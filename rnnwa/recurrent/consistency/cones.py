"""Invariant cones of a piecewise linear map, and the `orbit` finder, which is built on them.

Result: a second-order cone around the direction, or the cycle of directions, that a run settles on. If the
activation pattern repeats, a round is linear near the cycle, and a Lyapunov equation gives the cone. If some
neurons never settle, as in a small chaotic oscillation, a semidefinite programme may give it.
Cost: cubic in the number of neurons, for each step of a round.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from rnnwa.budget import Budget
from rnnwa.check.claims import Certificate
from rnnwa.check.cones import Cone, Map, Round, step_with_input
from rnnwa.check.core import Core
from rnnwa.check.fields import write_symmetric, write_word
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.consistency import Proposals, step_work
from rnnwa.recurrent.consistency.polynomial import least_period
from rnnwa.recurrent.consistency.semidefinite import Inequality, Multipliers, Problem, Reals, Term, Unknown

_LONGEST_ROUND = 256
_MOST_UNSETTLED = 64
_SETTLED = 6
"""A pre-activation is settled if its mean is this many standard deviations from 0."""


@dataclass(frozen=True)
class ConeProblem:
    """The map for which an invariant cone is wanted, and what the cone must satisfy."""

    core: Core
    step: Map
    least_growth: float
    positive: Callable[[list[Floats]], Floats | None]
    """From the forms of the states of a round, the forms that must be positive on the cone, or None."""


@dataclass(frozen=True, eq=False)
class Attractor:
    """The last steps of a run of the map."""

    directions: Floats
    """(steps, size): the states before each step, scaled to length 1."""
    preactivations: Floats
    """(steps, ReLUs)"""
    growth: float
    """The geometric mean of the factors by which a step lengthens the state."""


def find_attractor(
    problem: ConeProblem, state: Floats, steps: int, budget: Budget
) -> Generator[None, None, Attractor | None]:
    """The second half of a run of the map from a (1, size) state, or None if the state dies out."""
    directions, preactivations, lengths = [], [np.zeros(0)], []

    def relu(values: Floats) -> Floats:
        preactivations.append(values[0])
        return np.maximum(values, 0)

    for _ in range(2 * steps):
        lengths.append(np.linalg.norm(state))
        directions.append(state[0] / lengths[-1])
        state = problem.step(directions[-1][None], relu)
        budget.count(step_work(problem.core))
        yield None
    if not np.isfinite(directions).all():
        return None
    kinks = np.concatenate(preactivations).reshape(2 * steps, -1)
    return Attractor(np.array(directions[steps:]), kinks[steps:], np.exp(np.log(lengths[steps:]).mean()))


def find_cone(
    problem: ConeProblem, attractor: Attractor, budget: Budget
) -> Generator[None, None, Cone | None]:
    period = least_period([row.tobytes() for row in attractor.preactivations > 0])
    if period and period <= _LONGEST_ROUND:
        for steps in (period, 2 * period):  # linear neurons may change sign in each round
            budget.count(_round_work(problem.core, steps))
            if cone := _linear_cone(problem, attractor.directions[-1], steps):
                return cone
    # The direction may still hop between a few clusters.
    spreads = [attractor.directions[::steps].std(axis=0).sum() for steps in range(1, 17)]
    period = 1 + int(np.argmax(spreads <= 2 * np.min(spreads) + 1e-9))
    for steps in (period, 2 * period, 4 * period):
        if cone := (yield from _relaxed_cone(problem, attractor, steps, budget)):
            return cone
    return None


def _round_work(core: Core, steps: int) -> float:
    """The work of a round on linear forms, and of the eigenvectors of its matrix."""
    return 500_000 + 2000 * core.size**2 + 2 * steps * (50_000 + step_work(core, core.size))


def _linear_cone(problem: ConeProblem, centre: Floats, period: int) -> Cone | None:
    unsettled: list[list[int]] = [[]] * period
    if (axes := _axes(problem, centre, period)) is None:
        return None
    frame, matrix = axes
    growth, across = matrix[0, 0], matrix[1:, 1:] / matrix[0, 0]
    contraction = np.abs(np.linalg.eigvals(across)).max(initial=0)
    if not (contraction < 1 and growth > problem.least_growth):
        return None
    contraction = (1 + contraction) / 2
    metric = _solve_lyapunov(across / contraction)
    frame[1:] = np.linalg.solve(np.linalg.cholesky(metric), frame[1:])
    if (forms := _positive_forms(problem, Round(problem.step, frame, unsettled, Doubles()))) is None:
        return None
    frame[1:] *= 0.9 / np.max(np.linalg.norm(forms[1:], axis=0) / forms[0], initial=1e-3)
    claimed = (growth + max(problem.least_growth, growth * contraction)) / 2
    return Cone(frame, unsettled, [0], claimed, min(1 - claimed / growth, claimed / growth - contraction) / 2)


def _axes(problem: ConeProblem, centre: Floats, steps: int) -> tuple[Floats, Floats] | None:
    """A frame that starts with the round's eigenvector nearest the centre, and the round's matrix in it."""
    near = np.vstack([centre, _complement(centre)])
    matrix = np.linalg.solve(near, Round(problem.step, near, [[]] * steps, Doubles()).states[-1])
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


def _solve_lyapunov(matrix: Floats) -> Floats:
    """Q = I + K Q K' for a K whose powers die out, by Smith's (1968) squaring method."""
    metric = np.identity(len(matrix))
    for _ in range(40):
        metric, matrix = metric + matrix @ metric @ matrix.T, matrix @ matrix
    return metric


def _positive_forms(problem: ConeProblem, round_: Round) -> Floats | None:
    """All the forms that must be positive on the cone, if they are at its centre."""
    if (wanted := problem.positive(round_.states)) is None:
        return None
    forms = np.concatenate([wanted, *round_.settled], axis=1)
    forms = forms[:, forms.any(axis=0)]
    return forms if (forms[0] > 0).all() else None


def _relaxed_cone(
    problem: ConeProblem, attractor: Attractor, steps: int, budget: Budget
) -> Generator[None, None, Cone | None]:
    unsettled = [_unsettled(attractor.preactivations[phase::steps]) for phase in range(steps)]
    if not 0 < sum(map(len, unsettled)) <= _MOST_UNSETTLED:
        return None
    budget.count(_round_work(problem.core, steps))
    samples = attractor.directions[::steps]
    if (axes := _axes(problem, samples.mean(axis=0), steps)) is None:
        return None
    frame = _around(samples, axes[0])
    round_ = Round(problem.step, frame, unsettled, Doubles())
    if (forms := _positive_forms(problem, round_)) is None:
        return None
    growth = problem.least_growth or 0.99**steps  # the cone's edge grows more slowly than the run
    growth += (attractor.growth**steps - growth) / 10
    return (yield from _fit_cone(Cone(frame, unsettled, None, growth, 0), round_, forms, budget))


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


# Cones in which some ReLUs never settle, by semidefinite programming
#
# The unknown is the cone's quadratic form V, as a matrix with one positive eigenvalue. A round must multiply
# it by growth², and it must be negative on the walls: the planes where a settled ReLU or a gap changes sign.
# Cost: some hundred iterations, each cubic in the number of neurons and unsettled ReLUs.

_WALLS = 8
"""Only the nearest walls are likely to matter."""
_MARGIN = 1e-3
_ITERATIONS = 500


def _fit_cone(
    guess: Cone, round_: Round, positive: Floats, budget: Budget
) -> Generator[None, None, Cone | None]:
    """A cone that improves on a guess, given its round and the forms that must stay positive."""
    size, later = round_.size, round_.states[-1] @ np.linalg.inv(guess.frame)
    depth = Unknown(np.diag([1.0] + [-1.0] * (size - 1)), np.full((size, size), -np.inf))
    procedure = Multipliers(round_, np.identity(len(later)), np.float64)
    before = Term(-(guess.growth**2), round_.coordinates.T, depth)
    gain = Inequality([Term(1, later.T, depth), before, procedure.term])
    nearest = np.argsort(round_.lowest(positive) / positive[0])[:_WALLS]
    walls = [_wall(form, depth) for form in positive[:size, nearest].T]
    problem = Problem([gain, *walls], depth, np.diag([1.0] + [0.0] * (size - 1)), _MARGIN)
    for _ in islice(problem.descend(budget), _ITERATIONS):
        yield None
    if not problem.solved:
        return None
    change, multipliers = _standard_form(depth.value), procedure.matrix
    multipliers[0] *= change[0, 0]  # the first constraint is y[0], which the change of frame scales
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


# The `orbit` finder: the bounded orbit on which the run of a network with one symbol ends up.
# Cost: a run in doubles that is twice as long at each attempt, as some orbits are approached very slowly.


def find_orbit(core: Core, budget: Budget) -> Proposals:
    problem = ConeProblem(core, step_with_input(core), 0, lambda states: states[0][:, -1:])
    start = np.append(core.start, [[1]], axis=1)
    for steps in (2**power for power in range(7, 15)):
        attractor = yield from find_attractor(problem, start, steps, budget)
        if attractor is None or not attractor.directions[-1, -1] > 1e-12:
            return  # the state explodes
        if cone := (yield from find_cone(problem, attractor, budget)):
            state, to_cone = start, np.linalg.inv(cone.frame)
            for length in range(8 * steps):
                if depths(state, to_cone)[0] > 0:
                    yield Certificate(
                        "orbit", {"prefix": write_word(np.zeros(length, np.int64)), **cone.write()}
                    )
                    break
                state = problem.step(state, None)
                budget.count(step_work(core))
                yield None
