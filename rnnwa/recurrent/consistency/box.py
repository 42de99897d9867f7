"""Find boxes that map into each other, by interval iteration with widening.

Cost: up to a hundred interval steps for each length of context, in doubles.
"""

import numpy as np

from rnnwa.budget import Budget
from rnnwa.check.box import Boxes, BoxStepper, write_boxes
from rnnwa.check.claims import Certificate
from rnnwa.check.core import Core
from rnnwa.numeric.numbers import Floats
from rnnwa.recurrent.consistency.finding import Proposals

_MOST_ENDS = 20_000
"""The checker works out each of these in rationals."""
_MOST_DEPTH = 12
_ROUNDS = 100
_PATIENCE = 60
_FAR = 1e9
"""A side that still moves after so many rounds, or at so many times the first size, is left open."""
_OUTWARD = np.array([-1.0, 1.0])[:, None, None]


def find(core: Core, budget: Budget) -> Proposals:
    stepper, symbols = BoxStepper(core), core.end
    depths = [
        depth for depth in range(1, _MOST_DEPTH) if 1 < symbols ** (depth + 1) <= _MOST_ENDS / core.size
    ]
    yield _certificate(stepper, 0, 0, budget)
    yield _certificate(
        stepper, 0, 0, budget, hold_zero=True
    )  # a neuron may sink too slowly for doubles to see
    if delay := _settling_time(stepper, budget):
        yield _certificate(stepper, delay, 0, budget)
    for depth in depths:
        yield _certificate(stepper, 0, depth, budget)


def _settling_time(stepper: BoxStepper, budget: Budget) -> int:
    """When the box of all states at one time stops changing, as it does once a clock has run out. Or 0."""
    boxes = stepper.start()
    for time in range(stepper.core.size + 2):
        budget.check()
        following = stepper.images(boxes).merged(1)
        if np.array_equal(following.ends, boxes.ends):
            return time
        boxes = following
    return 0


def _certificate(
    stepper: BoxStepper, delay: int, depth: int, budget: Budget, hold_zero: bool = False
) -> Certificate | None:
    ends = _padded(stepper.entry(delay, depth, budget).ends)
    boxes = Boxes.closed(np.where(hold_zero & (ends * _OUTWARD < 0), 0, ends))
    far = _FAR * np.abs(stepper.images(boxes).ends).max()
    for number in range(_ROUNDS):
        budget.check()
        images = stepper.images(boxes).merged(boxes.ends.shape[1])
        beyond = images.beyond(boxes)
        if not beyond.any():
            return Certificate("box", {"delay": delay, "depth": depth, "ends": write_boxes(boxes)})
        hopeless = (number >= _PATIENCE) | (np.abs(images.ends) > far)
        sides = boxes.open | images.open | (beyond & hopeless)
        ends = np.where(beyond, images.ends + _OUTWARD * np.abs(images.ends) / 64, boxes.ends)
        boxes = Boxes(np.where(sides, 0, ends), sides)
        if sides.any() and stepper.lets_gaps_grow(boxes):
            break
    return None


def _padded(ends: Floats) -> Floats:
    """Room for rounding. Short numbers have had none, and a latch or a clock needs them as they are."""
    padded: Floats = ends + _OUTWARD * (np.abs(ends) + 1) * 2.0**-30 * (ends * 2**16 % 1 != 0)
    return padded
