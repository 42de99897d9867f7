"""The `box`, `quadratic` and `itinerary` finders, which hold for all inputs.

Result: a certificate that no symbol's lead over stopping grows for ever, so that the network is consistent.
Precondition: the last layer is piecewise linear. Each section below gives its finder's method and cost.
"""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from rnnwa.budget import Budget
from rnnwa.check.box import Boxes, BoxStepper, write_boxes
from rnnwa.check.claims import Certificate
from rnnwa.check.core import Core
from rnnwa.check.fields import write_symmetric
from rnnwa.check.itinerary import (
    LONGEST,
    Forms,
    Itinerary,
    applies_to,
    are_separate_cycles,
    continuations,
    name_of,
    on_cycles,
)
from rnnwa.check.quadratic import Case, Window, relu_count
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.consistency import Proposals, asymptotic_growth, step_work
from rnnwa.recurrent.consistency.semidefinite import Inequality, Multipliers, Problem, Reals, Term, Unknown

# Boxes that map into each other, by interval iteration with widening (Cousot and Cousot 1977).
# Cost: up to a hundred interval steps for each length of context, in doubles.

_MOST_ENDS = 20_000
"""The most ends of boxes, each of which the checker works out in rationals."""
_MOST_DEPTH = 12
_BOX_STEP_WORK = 80_000
_ROUNDS = 100
_PATIENCE = 60
_FAR = 1e9
"""A side that still moves after `_PATIENCE` rounds, or at `_FAR` times the first size, is left open."""
_PADDING = 2.0**-30
_OUTWARD = np.array([-1.0, 1.0])[:, None, None]


def find_box(core: Core, budget: Budget) -> Proposals:
    stepper, symbols = BoxStepper(core), core.end
    depths = [
        depth for depth in range(1, _MOST_DEPTH) if 1 < symbols ** (depth + 1) <= _MOST_ENDS / core.size
    ]
    yield _invariant_boxes(stepper, 0, 0, budget)
    # A neuron may fall to 0 too slowly for doubles to show it.
    yield _invariant_boxes(stepper, 0, 0, budget, hold_zero=True)
    if delay := _settling_time(stepper, budget):
        yield _invariant_boxes(stepper, delay, 0, budget)
    for depth in depths:
        yield _invariant_boxes(stepper, 0, depth, budget)


def _settling_time(stepper: BoxStepper, budget: Budget) -> int:
    """When the box of all states at one time stops changing, as it does once a clock has run out. Or 0."""
    boxes = stepper.start()
    for time in range(stepper.core.size + 2):
        budget.spend(_BOX_STEP_WORK)
        following = stepper.images(boxes).merged(1)
        if np.array_equal(following.ends, boxes.ends):
            return time
        boxes = following
    return 0


def _invariant_boxes(
    stepper: BoxStepper, delay: int, depth: int, budget: Budget, hold_zero: bool = False
) -> Certificate | None:
    ends = _padded(stepper.entry(delay, depth, budget).ends)
    boxes = Boxes.closed(np.where(hold_zero & (ends * _OUTWARD < 0), 0, ends))
    far = _FAR * np.abs(stepper.images(boxes).ends).max()
    for number in range(_ROUNDS):
        budget.spend(_BOX_STEP_WORK + 4 * step_work(stepper.core, boxes.ends.shape[1] * stepper.core.end))
        images = stepper.images(boxes).merged(boxes.ends.shape[1])
        beyond = images.beyond(boxes)
        if not beyond.any():
            return Certificate("box", {"delay": delay, "depth": depth, "ends": write_boxes(boxes)})
        diverging = (number >= _PATIENCE) | (np.abs(images.ends) > far)
        sides = boxes.open | images.open | (beyond & diverging)
        ends = np.where(beyond, images.ends + _OUTWARD * np.abs(images.ends) / 64, boxes.ends)
        boxes = Boxes(np.where(sides, 0, ends), sides)
        if sides.any() and stepper.lets_gaps_grow(boxes):
            break
    return None


def _padded(ends: Floats) -> Floats:
    """The ends with room for rounding. Short numbers stay exact, as a latch or a clock needs."""
    padded: Floats = ends + _OUTWARD * (np.abs(ends) + 1) * _PADDING * (ends * 2**16 % 1 != 0)
    return padded


# A quadratic Lyapunov function of h, by semidefinite programming with branch and bound. A single step and a
# single case settle most stable networks. For the rest the function sees two steps, and a case that stays
# infeasible is split at the ReLU that its relaxation violates most.
# Cost: an iteration is cubic in steps * neurons, for each case.

_MOST_VARIABLES = 1600
"""Beyond this, one iteration would take seconds."""
_MOST_ENTRIES = 8_000_000
"""The most multipliers, over all cases."""
_GATE_SYMBOLS = 8
"""A gate over more symbols than this slows the search more than it helps."""
_MARGIN = 2e-3
_ITERATIONS = 100


def find_lyapunov(core: Core, budget: Budget) -> Proposals:
    small = core.end <= _GATE_SYMBOLS
    for steps, gated, split in [(1, False, False), (1, True, False), (2, small, True), (1, True, True)]:
        if core.size + relu_count(core, steps, gated) <= _MOST_VARIABLES:
            # A Lyapunov function cannot fall where h grows.
            starts = np.random.default_rng(0).random((64, core.size)) ** 4
            growth, least_lead = yield from asymptotic_growth(core, starts, budget)
            if not ((growth > 1.001) & (not gated or least_lead > 0)).any():
                yield from _LyapunovSearch(core, steps, gated).run(split, budget)


@dataclass(eq=False)
class _Leaf:
    case: Case
    multipliers: Multipliers
    inequality: Inequality


class _LyapunovSearch:
    def __init__(self, core: Core, steps: int, gated: bool) -> None:
        self._core, self._steps, self._gated = core, steps, gated
        self._dtype: type[np.floating[Any]] = np.float32 if core.size > 24 else np.float64
        window = Window(core, steps - 1, gated, {})
        basis = _whitening(window.forms)
        self._to_variables = np.linalg.pinv(basis @ np.concatenate(window.moments, axis=1))
        identity: Reals = np.identity(len(basis)).astype(self._dtype)
        self._lyapunov = Unknown(identity.copy(), np.full_like(identity, -np.inf))
        self._positivity = Multipliers(window, basis, self._dtype)
        self._positive = Inequality([Term(1, identity, self._lyapunov), self._positivity.term])
        self._leaves = [self._leaf({})]
        self._margin = _MARGIN

    def run(self, split: bool, budget: Budget) -> Proposals:
        loss = np.inf
        while len(self._leaves) * self._leaves[0].multipliers.unknown.value.size <= _MOST_ENTRIES:
            self._lyapunov.step_scale = self._positivity.unknown.step_scale = len(self._leaves) ** -0.5
            inequalities = [self._positive, *(leaf.inequality for leaf in self._leaves)]
            problem = Problem(
                inequalities,
                self._lyapunov,
                np.identity(len(self._lyapunov.value), self._dtype),
                self._margin,
            )
            earlier, loss = loss, (yield from _descend(problem, budget))
            if problem.solved:
                yield self._certificate()
                return
            if (
                min(inequality.lowest for inequality in inequalities) > -self._margin / 4
                and self._margin > 1e-7
            ):
                self._margin /= 4  # the margin may be all that is in the way
            elif split:
                if not self._split(problem):
                    return
            elif not loss < 0.7 * earlier:
                return

    def _leaf(self, case: Case) -> _Leaf:
        window = Window(self._core, self._steps, self._gated, case)
        basis = _whitening(window.forms)
        now, later = (
            (basis @ np.concatenate(moments, axis=1) @ self._to_variables).T.astype(self._dtype)
            for moments in (window.moments[:-1], window.moments[1:])
        )
        multipliers = Multipliers(window, basis, self._dtype)
        return _Leaf(
            case,
            multipliers,
            Inequality([Term(1, now, self._lyapunov), Term(-1, later, self._lyapunov), multipliers.term]),
        )

    def _split(self, problem: Problem) -> bool:
        """Split the cases that fail worst, and say whether there was one to split."""
        worst, leaves = min(leaf.inequality.lowest for leaf in self._leaves), []
        for leaf in self._leaves:
            violations = leaf.multipliers.violations(leaf.inequality)
            if problem.holds(leaf.inequality) or leaf.inequality.lowest > worst / 2 or not violations.any():
                leaves.append(leaf)
                continue
            for side in (False, True):
                leaves.append(self._leaf({**leaf.case, int(violations.argmax()): side}))
                leaves[-1].multipliers.matrix = leaf.multipliers.matrix
        grown, self._leaves = len(leaves) > len(self._leaves), leaves
        return grown

    def _certificate(self) -> Certificate:
        cases = [
            {
                "on": [relu for relu, on in leaf.case.items() if on],
                "off": [relu for relu, on in leaf.case.items() if not on],
                "multipliers": write_symmetric(leaf.multipliers.matrix),
            }
            for leaf in self._leaves
        ]
        data = {
            "steps": self._steps,
            "gated": self._gated,
            "energy": write_symmetric(self._to_variables @ self._lyapunov.value @ self._to_variables.T),
            "multipliers": write_symmetric(self._positivity.matrix),
            "cases": cases,
        }
        return Certificate("gated-quadratic" if self._gated else "quadratic", data)


def _descend(problem: Problem, budget: Budget) -> Generator[None, None, float]:
    loss = 0.0
    for loss in islice(problem.descend(budget), _ITERATIONS):  # noqa: B007 (the last one is returned)
        yield None
    return loss


def _whitening(forms: Floats) -> Floats:
    """A change of variables under which the constraints spread evenly, which speeds up the descent."""
    lengths = np.linalg.norm(forms, axis=0)
    units = forms[:, lengths > 0] / lengths[lengths > 0]
    values, vectors = np.linalg.eigh(units @ units.T)
    basis: Floats = vectors / np.sqrt(np.where(values > 1e-9, values, 1)) @ vectors.T
    return basis


# The itineraries, or sequences of activation patterns, that a small network cannot follow. Each is refuted by
# Farkas's lemma, with non-negative least squares (Lawson and Hanson 1974).
# Cost: exponential in the number of neurons. Eight neurons take some tens of thousands of small problems.

_MOST_REFUTATIONS = 200_000


def find_itineraries(core: Core, budget: Budget) -> Proposals:
    if not applies_to(core):
        return
    from scipy.optimize import nnls

    forms, refutations = Forms(core), {}

    def refuted(itinerary: Itinerary) -> bool:
        constraints, total = forms.constraints(itinerary)
        budget.count(60_000 + 60 * constraints.size)
        lengths = np.linalg.norm(constraints, axis=0)
        if not np.isfinite(lengths).all():
            return False
        try:
            weights, residual = nnls(
                constraints / np.where(lengths, lengths, 1), -total / (np.linalg.norm(total) or 1)
            )
        except RuntimeError:  # too many iterations
            return False
        if residual < 1e-11:
            refutations[name_of(itinerary)] = np.flatnonzero(weights).tolist()
        return bool(residual < 1e-11)

    known: list[Itinerary] = [()]
    for length in range(1, LONGEST + 1):
        longer = []
        for itinerary in continuations(core, known, refuted):
            longer.append(itinerary)
            if len(longer) + len(refutations) > _MOST_REFUTATIONS:
                return
            yield None
        if are_separate_cycles(known := on_cycles(longer)):
            yield Certificate("itinerary", {"length": length, "refutations": refutations})
            return
