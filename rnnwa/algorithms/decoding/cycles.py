"""Follow one run of a flow, and prove that it ends or falls into a trap.

The state is held in an ellipsoid. At ever longer intervals two traps are tried from where the run is:

- a ball round the state that the decoder, with one way on at each step, maps back into itself;
- for a network, boxes that no kept symbol leads out of.

Cost: an ellipsoid step for each symbol of the run, and at most as many again for the traps.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from rnnwa.algorithms.decoding.ellipsoids import Ellipsoid
from rnnwa.algorithms.decoding.flows import Flow, NetworkFlow
from rnnwa.algorithms.decoding.graphs import (
    OPEN,
    ROOT,
    Edges,
    RunGraph,
    best_of,
    chosen,
    only_way_on,
    path_edges,
)
from rnnwa.alphabet import String
from rnnwa.budget import Budget, OutOfTimeError
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.slopes import point
from rnnwa.recurrent.decoding.boxes import closed_boxes

_LONGEST = 2**15
_NEAR = 1e-3
"""How closely a run must come back to its state for a ball to be tried."""


def followed_graph(flow: Flow, guide: String, budget: Budget) -> RunGraph:
    """The run takes the symbols of `guide` where it can, and else the likeliest."""
    return best_of(_graphs(flow, guide, budget))


def _graphs(flow: Flow, guide: String, budget: Budget) -> Iterator[RunGraph]:
    """The run so far with each trap that is found, and last the run alone."""
    parts: list[Edges] = []
    state: Ellipsoid | None = Ellipsoid.around(flow.start())
    with suppress(OutOfTimeError):
        while state is not None and (length := len(parts)) < _LONGEST:
            budget.check()
            if length >= 8 and length.bit_count() == 1:
                yield from (RunGraph(parts + trap) for trap in _traps(flow, state, length, budget) if trap)
            options = flow.options(state.box)
            symbol = chosen(options, guide[length : length + 1])
            state = None if symbol is None else state.image(flow, symbol)
            parts.append(
                path_edges(ROOT + length, options, symbol, OPEN if state is None else ROOT + length + 1)
            )
    yield RunGraph(parts)


def _traps(flow: Flow, state: Ellipsoid, length: int, budget: Budget) -> Iterator[list[Edges] | None]:
    if isinstance(flow, NetworkFlow):
        for depth in (1, 4, 16):
            yield closed_boxes(flow, state.box, ROOT + length, depth, budget, leaving=False)
    distance = _return_distance(flow, state.center, length, budget)
    if distance < _NEAR:
        yield _invariant_ball(flow, state, 4 * distance + 8 * state.reach(state.center), length, budget)


def _return_distance(flow: Flow, center: Floats, steps: int, budget: Budget) -> float:
    """How near to the center the run comes, in the second half of some steps. It is only a guess."""
    state, distances = center, [np.inf]
    for step in range(steps):
        budget.check()
        if (symbol := only_way_on(flow.options(point(state)))) is None:
            return np.inf
        state = flow.extend(point(state), FIRST_ROW, np.array([symbol])).middle
        if 2 * step >= steps:
            distances.append(float(np.linalg.norm(state - center)))
    return min(distances)


def _invariant_ball(
    flow: Flow, state: Ellipsoid, radius: float, length: int, budget: Budget
) -> list[Edges] | None:
    """The edges of a cycle from a ball, whose radius is at least the state's reach, back into that ball."""
    parts: list[Edges] = []
    image: Ellipsoid | None = Ellipsoid.ball(state.center, radius)
    first = ROOT + length
    for node in range(first, first + 2 * length):
        budget.check()
        if image is None:
            break
        options = flow.options(image.box)
        if (symbol := only_way_on(options)) is None:
            break
        image = image.image(flow, symbol)
        if image is not None and image.reach(state.center) <= radius:
            return [*parts, path_edges(node, options, symbol, first)]
        parts.append(path_edges(node, options, symbol, node + 1))
    return None
