"""The results of a search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple, NoReturn, Self, overload

import numpy as np

from rnnwa.alphabet import Alphabet, Strings
from rnnwa.indices import Indices, expand_ranges, offsets_of
from rnnwa.numeric.numbers import Objects
from rnnwa.numeric.weight import Weight
from rnnwa.numeric.wide import Weights

Symbols = tuple[str, ...]
"""A string as the names of its symbols. Different strings may be joined into the same text."""

STOPPED = "the search was stopped before it had a proof"


class Rival(NamedTuple):
    """What an inexact search returns."""

    method: str
    string: str | None
    """None if the method gives no string; `note` says why."""
    weight: Weight | None
    """The true weight of that string."""
    note: str = ""
    symbols: Symbols | None = None
    missed: bool | None = None
    """Whether the method failed to find a best string. None if that is not known."""


class _Pair(NamedTuple):
    string: str
    weight: Weight


class Found(_Pair):
    """A result. It prints, compares and unpacks as (string, weight), and keeps its `symbols` beside them."""

    symbols: Symbols
    posterior: Weight | None = None
    """If it was asked for and is known, the weight over the mass of all strings with the search's prefix."""
    tree: Any = None
    """The best derivation, if a grammar was searched by its best paths."""

    def __new__(cls, string: str, weight: Weight, symbols: Symbols) -> Self:
        found = tuple.__new__(cls, (string, weight))
        found.symbols = symbols
        return found

    def __reduce__(self) -> tuple[type[Self], tuple[str, Weight, Symbols], dict[str, Any]]:
        return type(self), (self.string, self.weight, self.symbols), vars(self)


@dataclass(frozen=True, eq=False, repr=False)
class ResultColumns(Sequence[Found]):
    """Results as columns, which are several times quicker to make, send and print than a `Found` for each."""

    strings: list[str]
    weights: Weights
    names: Objects
    """The symbols of all the strings, end to end."""
    offsets: Indices
    posteriors: list[Weight] | None = None
    trees: list[Any] | None = None

    @staticmethod
    def of(alphabet: Alphabet, strings: Strings, weights: Weights) -> "ResultColumns":
        names = alphabet.names[strings.symbols]
        texts = list(map(alphabet.text, _runs(names, strings.offsets)))
        return ResultColumns(texts, weights, names, strings.offsets)

    @property
    def symbols(self) -> Iterator[Symbols]:
        return _runs(self.names, self.offsets)

    def __len__(self) -> int:
        return len(self.strings)

    @overload
    def __getitem__(self, index: int) -> Found: ...
    @overload
    def __getitem__(self, index: slice) -> "ResultColumns": ...
    def __getitem__(self, index: int | slice) -> "Found | ResultColumns":
        if not isinstance(index, slice):
            place = range(len(self))[index]
            return next(iter(self[place : place + 1]))
        rows = np.arange(*index.indices(len(self)))
        starts, ends = self.offsets[rows], self.offsets[rows + 1]
        return ResultColumns(
            self.strings[index],
            self.weights.take(rows),
            self.names[expand_ranges(starts, ends)[1]],
            offsets_of(ends - starts),
            self.posteriors and self.posteriors[index],
            self.trees and self.trees[index],
        )

    def __iter__(self) -> Iterator[Found]:
        for place, found in enumerate(map(Found, self.strings, self.weights, self.symbols)):
            if self.posteriors:
                found.posterior = self.posteriors[place]
            if self.trees:
                found.tree = self.trees[place]
            yield found

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | ResultColumns) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


NO_RESULTS = ResultColumns([], Weights.of([]), np.zeros(0, object), offsets_of([]))


def _runs(names: Objects, offsets: Indices) -> Iterator[Symbols]:
    whole = tuple(names.tolist())
    return (whole[start:end] for start, end in pairwise(offsets.tolist()))


class _Texts(NamedTuple):
    head: str
    loop: str
    tail: str


class Unbounded(_Texts):
    """The weights of head, then loop n times, then tail, grow without bound, or if negative towards 0."""

    symbols: dict[str, Symbols]
    """The symbols of `head`, `loop` and `tail`, under those names."""

    def __new__(cls, head: str, loop: str, tail: str, symbols: dict[str, Symbols]) -> Self:
        unbounded = super().__new__(cls, head, loop, tail)
        unbounded.symbols = symbols
        return unbounded

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, str, dict[str, Symbols]]]:
        return type(self), (self.head, self.loop, self.tail, self.symbols)


@dataclass(frozen=True)
class BestStrings:
    status: Literal["proved", "exhaustive", "unproved"]
    """An exhaustive search left nothing out, but trusted the model's floating-point outputs."""
    columns: ResultColumns
    """The `results`, in the form that is quickest for a long list."""
    upper_bound: Decimal | None
    """No string within the limits weighs more. None if no finite bound is known."""
    all_lengths: bool
    """Whether the results are proved best among longer strings too."""
    nodes: int
    answer: Literal["yes", "no", "unknown"] | None = None
    """Whether some string reaches the threshold, if one was given."""
    unbounded: Unbounded | None = None
    reason: str = ""
    """Why there is no proof."""
    rivals: Sequence[Rival] = ()
    proved_results: int = 0
    """How many leading results are proved to be the best, in this order."""
    prefix: str = ""
    """The text with which every result begins."""
    basis: Literal["real", "floating-point"] = "real"
    """What the order and the bounds rest on: the model as written, or its floating-point outputs."""
    near_miss: Found | None = None
    """A string that misses the threshold by less than the rounding of a printed weight."""
    note: str = ""
    """Why the results lack something that was asked for, such as their posteriors."""

    @cached_property
    def results(self) -> list[Found]:
        """The best strings known, best first."""
        return list(self.columns)

    def __bool__(self) -> NoReturn:
        raise TypeError("a search has no truth value; look at its `status`, `answer` or `results`")
