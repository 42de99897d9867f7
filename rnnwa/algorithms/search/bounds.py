"""What the driver needs of a model: its tree of prefixes, with proved bounds.

All bounds are natural logarithms, as doubles that are rounded the safe way. Minus infinity stands for
any weight that is not positive.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rnnwa import limits
from rnnwa.alphabet import String
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Floats

State = TypeVar("State")
Prefixes = NDArray[np.uint32]
"""(batch, length). Big-endian, so that the bytes of a row compare in the alphabet's order."""

SYMBOL = np.dtype(">u4")
Key = bytes
"""A string, as the bytes of its row of `Prefixes`."""


@dataclass(frozen=True)
class Scope:
    """The strings that compete: they begin with `prefix` and have a length within the limits."""

    prefix: String = ()
    min_len: int = 0
    """At least the length of the prefix."""
    max_len: int | None = None

    @staticmethod
    def checked(prefix: String = (), min_len: int = 0, max_len: int | None = None) -> "Scope":
        if not 0 <= min_len <= limits.SEARCHED_LENGTH:
            raise LimitError(f"--min-len must be from 0 to {limits.SEARCHED_LENGTH:,}")
        if max_len is not None and max_len < max(min_len, len(prefix)):
            raise InputError("no string fits: --max-len is below --min-len or the length of --prefix")
        return Scope(prefix, max(min_len, len(prefix)), max_len)


class Candidates(NamedTuple):
    """The rows of a batch whose weight as a whole string may differ from 0, with bounds on it."""

    rows: Indices
    lower: Floats
    upper: Floats


class Children(NamedTuple):
    """Ways to go on, in order of row and symbol, with a bound on every string in scope that way.

    A child may be left out only if all those strings weigh exactly 0.
    """

    rows: Indices
    symbols: Indices
    bounds: Floats


class OutOfRangeError(Exception):
    """The tree cannot hold these numbers, so the search goes on with another."""


class Tree(ABC, Generic[State]):
    """A `State` is a batch of prefixes of one length."""

    block = 512
    """How many prefixes to expand at once."""
    beam = 32
    """How many prefixes to follow in the first dive, which finds good strings early."""
    dive = 512
    """How far past `min_len` that dive may go."""
    ignores_max_len = False
    """Whether the bounds hold for longer strings too."""

    out_of_range = False
    """Whether it has raised `OutOfRangeError`."""

    @abstractmethod
    def root(self) -> State:
        """The batch that holds only the scope's prefix."""

    @abstractmethod
    def extend(self, state: State, rows: Indices, prefixes: Prefixes) -> State:
        """The batch of `prefixes`, each of which is one symbol longer than its row of `state`."""

    @abstractmethod
    def weigh(self, state: State) -> Candidates: ...

    @abstractmethod
    def branch(self, state: State, prefixes: Prefixes, floor: float) -> Children:
        """Strings below `floor` no longer matter: one child with a bound below it may stand for many."""

    @abstractmethod
    def bytes_held(self, state: State) -> int: ...


class Stage(NamedTuple):
    tree: Tree[Any]
    nodes: float
    """How many prefixes to expand before the next stage is built. It is infinite for the last."""
    guess: float = -np.inf
    """A floor with no proof behind it. The stage proves nothing unless the true floor ends up above it."""


def root_prefixes(scope: Scope) -> Prefixes:
    return np.array([scope.prefix], SYMBOL)


def extended(prefixes: Prefixes, rows: Indices, symbols: Indices) -> Prefixes:
    longer = np.empty((len(rows), prefixes.shape[1] + 1), SYMBOL)
    longer[:, :-1], longer[:, -1] = prefixes[rows], symbols
    return longer


def keys_of(prefixes: Prefixes) -> list[Key]:
    content, width = prefixes.tobytes(), prefixes.shape[1] * SYMBOL.itemsize
    return [content[row * width : (row + 1) * width] for row in range(len(prefixes))]


def last_symbols(prefixes: Prefixes) -> Indices:
    return prefixes[:, -1].astype(np.int64)


def every_child(bounds: Floats) -> Children:
    """From a (batch, symbols) table of bounds."""
    rows, symbols = np.nonzero(bounds > -np.inf)
    return Children(rows, symbols, bounds[rows, symbols])
