"""Arrays of positions, and runs that are laid end to end in one array."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def offsets_of(lengths: Iterable[int] | Indices) -> Indices:
    """Where each of some runs starts when they are laid end to end, and then where the last ends."""
    counts = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def expand_ranges(starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
    """For every position in every range [start, end): the number of its range, and the position."""
    counts = ends - starts
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (ends - counts.cumsum())[owners]


def starts_run(keys: Indices) -> Mask:
    """Whether each key differs from the one before it."""
    fresh = np.ones(len(keys), bool)
    fresh[1:] = keys[1:] != keys[:-1]
    return fresh


def run_starts(keys: Indices) -> Indices:
    """Where each run of equal keys starts."""
    return starts_run(keys).nonzero()[0]


def distinct(keys: Indices) -> Indices:
    """The keys in order, each once."""
    keys = np.sort(keys)
    return keys[run_starts(keys)]


class Groups:
    """The positions in an array of keys, grouped by key. A negative key is in no group."""

    def __init__(self, keys: Indices, size: int) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._offsets = np.bincount(np.maximum(keys + 1, 0), minlength=size + 1).cumsum()

    def of(self, keys: Indices) -> tuple[Indices, Indices]:
        """For every position that holds one of some keys: the number of that key, and the position."""
        owners, places = expand_ranges(self._offsets[keys], self._offsets[keys + 1])
        return owners, self._order[places]


class KeySet:
    """A growing set of keys, held as a few sorted runs of falling size, which are merged as they even out."""

    def __init__(self) -> None:
        self._runs: list[Indices] = []

    def add(self, keys: Indices) -> Indices:
        """Add some keys, and give those that were new, in order."""
        keys = distinct(keys)
        for run in self._runs:
            keys = keys[run.take(run.searchsorted(keys), mode="clip") != keys]
        merged = keys
        while self._runs and len(self._runs[-1]) <= 4 * len(merged):
            merged = np.sort(np.append(self._runs.pop(), merged), kind="stable")
        self._runs += [merged] if len(merged) else []
        return keys

    def keys(self) -> Indices:
        return np.sort(np.concatenate([np.zeros(0, np.int64), *self._runs]), kind="stable")
