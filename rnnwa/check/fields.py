"""The JSON values in a certificate: writing them, and reading them with every type and shape checked."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rnnwa.check.claims import require
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats

Data = Mapping[str, Any]

LONGEST_WORD = 10**8
_LARGEST_NUMBER = 1e300


def read_list(value: Any, name: str, length: int | None = None) -> list[Any]:
    require(isinstance(value, list), f"`{name}` must be a list")
    require(length in (None, len(value)), f"`{name}` must have {length} entries")
    return list(value)


def read_integer(value: Any, name: str, lowest: int, highest: int) -> int:
    fits = type(value) is int and lowest <= value <= highest
    require(fits, f"`{name}` must be a whole number from {lowest} to {highest}")
    return int(value)


def read_indices(value: Any, name: str, size: int) -> list[int]:
    return [read_integer(item, name, 0, size - 1) for item in read_list(value, name)]


def read_floats(value: Any, name: str, length: int) -> Floats:
    items = read_list(value, name, length)
    fits = all(type(item) in (int, float) and abs(item) <= _LARGEST_NUMBER for item in items)
    require(fits, f"`{name}` must hold finite numbers")
    return np.array(items, float)


def read_float(value: Any, name: str) -> float:
    return float(read_floats([value], name, 1)[0])


def read_symmetric(value: Any, name: str, size: int) -> Floats:
    """A symmetric matrix is given by its lower triangle, so it cannot be anything else."""
    entries = read_floats(value, name, size * (size + 1) // 2)
    rows, columns = np.tril_indices(size)
    matrix = np.empty((size, size))
    matrix[rows, columns] = matrix[columns, rows] = entries
    return matrix


def write_symmetric(matrix: NDArray[Any]) -> list[float]:
    return [entry or 0 for entry in matrix[np.tril_indices(len(matrix))].tolist()]


def read_word(value: Any, name: str, symbols: int) -> Indices:
    """A word is a list of runs, each a symbol's place in the alphabet and how often it repeats."""
    runs = [read_list(run, name, 2) for run in read_list(value, name)]
    labels = [read_integer(label, name, 0, symbols - 1) for label, _ in runs]
    counts = [read_integer(count, name, 1, LONGEST_WORD) for _, count in runs]
    require(sum(counts) <= LONGEST_WORD, f"`{name}` is longer than {LONGEST_WORD:,} symbols")
    if len(runs) == 1:  # a view, which takes no memory however long the run is
        return np.broadcast_to(np.int64(labels[0]), counts)
    return np.repeat(np.array(labels, np.min_scalar_type(-symbols - 1)), counts)


def write_word(word: Indices) -> list[list[int]]:
    return [[label, len(list(run))] for label, run in groupby(word.tolist())]
