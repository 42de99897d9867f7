"""The graph of a decoded model's runs, breadth first, with one node for prefixes whose keys are equal.

Result: the graph closes for deterministic automata, for finite trees, and for networks with finitely many
states. A stepper with no keys gives the tree of its runs.
Cost: one row of options for each node, and one step for each edge.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from rnnwa.algorithms.decoders import Decoder, Options
from rnnwa.algorithms.decoding.graphs import ROOT, Edges, RunGraph
from rnnwa.budget import SECOND, STEP, Budget
from rnnwa.model import Stepper

_EDGES = 1_000_000
_BATCH_OPTIONS = 2**16
_FIRST_GRAPH = SECOND / 20
"""The work after which the graph so far is first looked at. Each later look waits four times as long."""
_UNMERGED = SECOND / 10
"""The most work that goes into prefixes of a stepper that has no keys, and so never merges them."""


def merged_graphs(
    stepper: Stepper[Any], decoder: Decoder, step_work: float, budget: Budget, batch: int, growth: float = 0
) -> Iterator[RunGraph | None]:
    """Ever larger graphs, whose newest nodes are open, until one is closed or too large.

    A step of one prefix counts `step_work`, and `growth` times that more for each symbol of the prefix.
    """
    batch = max(1, min(batch, stepper.batch, _BATCH_OPTIONS // (stepper.end + 1)))
    own, start, parts = budget.allowing(np.inf), stepper.start(), list[Edges]()
    numbers = {_directions(stepper, start)[0]: ROOT}
    most_work = _UNMERGED if stepper.keys(start) is None else np.inf
    waiting, edges, next_graph = deque([(start, np.array([ROOT]), 0)]), 0, _FIRST_GRAPH
    while waiting and edges < _EDGES and own.work < most_work:
        state, nodes, length = waiting.popleft()
        options = Options.of(stepper, state, decoder)
        rows, symbols = options.onward
        targets = np.zeros(len(rows), np.int64)
        for first in range(0, len(rows), batch):
            piece, known = slice(first, first + batch), len(numbers) + ROOT
            own.spend(8 * STEP + len(rows[piece]) * step_work * (1 + growth * length))
            children = stepper.extend(state, rows[piece], symbols[piece])
            keys = _directions(stepper, children)
            targets[piece] = [numbers.setdefault(key, len(numbers) + ROOT) for key in keys]
            found, places = np.unique(targets[piece], return_index=True)
            fresh = np.sort(places[found >= known]) + first
            if 0 < len(fresh) < len(keys):
                children = stepper.extend(state, rows[fresh], symbols[fresh])
            if len(fresh):
                waiting.append((children, targets[fresh], length + 1))
            yield None
        parts.append(Edges.of(nodes, options, targets))
        edges += len(rows) + 20
        if waiting and own.work > next_graph:
            next_graph = 4 * own.work
            yield RunGraph(parts)
    yield RunGraph(parts)


def _directions(stepper: Stepper[Any], state: Any) -> list[Hashable]:
    """Prefixes of equal direction have the same probabilities for ever, whatever their factors."""
    keys = stepper.keys(state) or [None] * len(state)
    return [object() if key is None else key.direction for key in keys]
