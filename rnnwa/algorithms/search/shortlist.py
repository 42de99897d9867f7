"""The heaviest strings that a search has met, by rough weights. A stopped search lists them."""

import math

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.search.bounds import SYMBOL, Key, Prefixes, keys_of
from rnnwa.numeric.numbers import Floats


class Shortlist:
    """It proves nothing, so it also takes strings from a search in plain doubles."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._logs: dict[Key, float] = {}
        self._floor = -math.inf
        self._bytes = 0
        """At least the bytes of the keys: a string that is met twice counts twice."""

    def __len__(self) -> int:
        return len(self._logs)

    def add(self, prefixes: Prefixes, logs: Floats) -> None:
        """Take some strings, with an estimate of the logarithm of each weight."""
        rows = np.flatnonzero(logs > self._floor)
        self._logs.update(zip(keys_of(prefixes[rows]), logs[rows].tolist(), strict=True))
        self._bytes += len(rows) * prefixes.shape[1] * SYMBOL.itemsize
        if len(self._logs) > 2 * self._size + 64 or self._bytes > 2 * limits.RESULT_SYMBOLS * SYMBOL.itemsize:
            best = self.best()
            if len(best) < len(self._logs):
                self._floor = self._logs[best[-1]] if best else math.inf
            self._logs = {key: self._logs[key] for key in best}
            self._bytes = sum(map(len, best))

    def best(self) -> list[Key]:
        """Up to `size` strings, best first, within the limit on the symbols of results."""
        keys = list(self._logs)
        order = np.argsort(-np.fromiter(self._logs.values(), float), kind="stable")[: self._size]
        lengths = np.fromiter(map(len, keys), np.int64)[order] // SYMBOL.itemsize
        return [keys[place] for place in order[lengths.cumsum() <= limits.RESULT_SYMBOLS].tolist()]
