"""Boxes, one for each recent context, that hold all of a network's states under a decoder.

Each box is widened until the symbols that may be kept in it lead only into boxes. That succeeds where the
network forgets quickly or saturates. Cost: one interval step for each edge, each time its box grows.
"""

import numpy as np

from rnnwa.algorithms.decoding.flows import NetworkFlow
from rnnwa.algorithms.decoding.graphs import Edges, onward
from rnnwa.alphabet import String
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.numeric.intervals import Interval
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.slopes import between

_NUMBERS = 2**21
"""Bounds the edges times the size of a state."""
_SWEEPS = 200


def closed_boxes(
    flow: NetworkFlow, root: Interval, first: int, depth: int, budget: Budget, leaving: bool = True
) -> list[Edges] | None:
    """Edges that hold all runs from the states in `root`, whose node is `first`; later nodes follow it.

    Every sweep steps every box, and the one in which no box has to grow is the proof. Without `leaving`, the
    search is given up as soon as a run may end.
    """
    places: dict[String, int] = {(): 0}
    lower, upper = root.ends()
    for sweep in range(_SWEEPS + depth):
        budget.check()
        boxes, contexts = between(lower, upper), list(places)
        options = flow.options(boxes)
        rows, symbols = onward(options)
        if len(rows) * max(root.shape[1], flow.end) > _NUMBERS or (
            not leaving and options.possibly[:, -1].any()
        ):
            return None
        longer = [
            (*contexts[row], symbol) for row, symbol in zip(rows.tolist(), symbols.tolist(), strict=True)
        ]
        targets = np.array([places.setdefault(context[-depth:], len(places)) for context in longer], np.int64)
        least, most = flow.extend(boxes, rows, symbols).ends()
        if not (np.isfinite(least).all() and np.isfinite(most).all()):
            return None
        needed = _highest(targets, -least, len(places)), _highest(targets, most, len(places))
        if len(places) == len(lower) and (needed[0] <= -lower).all() and (needed[1] <= upper).all():
            return [Edges.of(np.arange(len(lower)) + first, options, targets + first)]
        haste = max(0, sweep - depth) / 4
        lower, upper = -_raised(-lower, needed[0], haste), _raised(upper, needed[1], haste)
    return None


def _highest(targets: Indices, values: Floats, size: int) -> Floats:
    highest = np.full((size, values.shape[1]), -np.inf)
    np.maximum.at(highest, targets, values)
    return highest


def _raised(ends: Floats, needed: Floats, haste: float) -> Floats:
    """Upper ends that hold what is needed. One that must rise overshoots, so that the boxes come to rest."""
    raised, old = needed.copy(), needed[: len(ends)]
    raised[: len(ends)] = np.where(old > ends, old + (old - ends) * haste + 1e-12 * (1 + np.abs(old)), ends)
    return raised
