"""The best way on from each state when failure arcs are followed only for symbols that the state lacks.

Ignoring that rule is sound, but a normalised n-gram model has back-off weights above 1, and would then seem
to have cycles of weight above 1. Each state tries its fallbacks' choices best first, so the work is small.
"""

import numpy as np

from rnnwa.indices import Indices, offsets_of
from rnnwa.numeric.numbers import Floats
from rnnwa.numeric.rounding import log_times_above


class Backoff:
    def __init__(self, size: int, sources: Indices, targets: Indices, weights: Floats) -> None:
        """From the failure arcs, with bounds on the logarithms of their weights."""
        self._fallbacks, self._weights = np.full(size, -1), np.zeros(size)
        self._fallbacks[sources], self._weights[sources] = targets, weights

    def best(self, owners: Indices, labels: Indices, values: Floats) -> Floats:
        """For each state, the largest value that it can reach. A state has each label at most once."""
        size, stride = len(self._fallbacks), int(labels.max(initial=0)) + 1
        keys = np.append(np.sort(owners * stride + labels), size * stride)
        order = np.lexsort((-values, owners))
        labels, values, offsets = (
            labels[order],
            values[order],
            offsets_of(np.bincount(owners, minlength=size)),
        )
        best = np.full(size, -np.inf)
        chains, gains = np.arange(size)[:, None], np.zeros(size)
        while len(chains):
            rows, places = np.arange(len(chains)), offsets[chains[:, -1]]
            while len(rows):
                left = places < offsets[chains[rows, -1] + 1]
                rows, places = rows[left], places[left]
                offers = log_times_above(gains[rows], values[places])
                wanted = chains[rows, :-1] * stride + labels[places, None]
                hidden = (keys[keys.searchsorted(wanted)] == wanted).any(axis=1)
                better = offers > best[chains[rows, 0]]
                best[chains[rows[better & ~hidden], 0]] = offers[better & ~hidden]
                rows, places = rows[better & hidden], places[better & hidden] + 1
            going = self._fallbacks[chains[:, -1]] >= 0
            chains, gains = chains[going], log_times_above(gains[going], self._weights[chains[going, -1]])
            chains = np.column_stack([chains, self._fallbacks[chains[:, -1]]])
        return best
