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
