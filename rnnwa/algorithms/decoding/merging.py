"""The graph of a decoded model's runs, breadth first, with one node for states that are the same.

It closes for deterministic automata, for finite trees, and for networks with finitely many states.
Cost: one row of options for each node.
"""

from collections import deque
from collections.abc import Hashable

import numpy as np

from rnnwa.algorithms.decoding.graphs import ROOT, Edges, RunGraph, onward
from rnnwa.algorithms.decoding.views import MergingView
from rnnwa.budget import Budget, OutOfTimeError

_EDGES = 1_000_000
_BATCH_OPTIONS = 2**16


def merged_graph(view: MergingView, budget: Budget, batch: int = 256) -> RunGraph:
    """Nodes that there was no time or room for are left open."""
    batch, count = max(1, min(batch, _BATCH_OPTIONS // (view.end + 1))), 0
    start = view.start()
    numbers: dict[Hashable, int] = {view.keys(start)[0]: ROOT}
    parts: list[Edges] = []
    waiting = deque([(start, np.array([ROOT]))])
    while waiting and count < _EDGES and not budget.spent:
        state, nodes = waiting.popleft()
        try:
            options = view.options(state)
        except OutOfTimeError:
            break
        rows, symbols = onward(options)
        targets = np.zeros(len(rows), np.int64)
        for first in range(0, len(rows), batch):
            if budget.spent:
                return RunGraph(parts)
            piece, known = slice(first, first + batch), len(numbers) + ROOT
            children = view.extend(state, rows[piece], symbols[piece])
            targets[piece] = [numbers.setdefault(key, len(numbers) + ROOT) for key in view.keys(children)]
            found, places = np.unique(targets[piece], return_index=True)
            fresh = np.sort(places[found >= known]) + first
            if 0 < len(fresh) < len(targets[piece]):
                children = view.extend(state, rows[fresh], symbols[fresh])
            if len(fresh):
                waiting.append((children, targets[fresh]))
        parts.append(Edges.of(nodes, options, targets))
        count += len(rows) + 20
    return RunGraph(parts)
