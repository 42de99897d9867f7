"""Two models over the union of their alphabets. A model gives 0 to a string with a symbol that it lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import Any

import numpy as np

from rnnwa.algorithms.exact import enclose
from rnnwa.alphabet import UNKNOWN, Alphabet, String, Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices, distinct
from rnnwa.model import FIRST_ROW, Children, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.balls import Enclosure

_ROW_BYTES = 1024
"""The memory that a prefix is taken to hold, where its state does not say."""


@dataclass(frozen=True)
class Pair:
    models: tuple[LanguageModel, LanguageModel]
    alphabet: Alphabet
    """The first model's symbols in their order, and then those that the second adds."""

    @staticmethod
    def of(first: LanguageModel, second: LanguageModel) -> "Pair":
        symbols = dict.fromkeys(first.alphabet.symbols + second.alphabet.symbols)
        spaced = any(symbol.split() != [symbol] for symbol in symbols)
        separator = "" if spaced else first.alphabet.separator or second.alphabet.separator
        return Pair((first, second), Alphabet.of(symbols, separator))

    def sides(self, strings: Strings) -> list[tuple[LanguageModel, Strings]]:
        """Each model, with the strings in its own alphabet."""
        return [(model, translated(strings, self.alphabet, model.alphabet)) for model in self.models]

    def enclose(self, strings: Strings, bits: int, budget: Budget | None = None) -> list[list[Enclosure]]:
        """For each model, the weights of the strings: exact, or with a relative error below 2^-bits."""
        return [enclose(model, own, bits, budget) for model, own in self.sides(strings)]


def positions(source: Alphabet, target: Alphabet) -> Indices:
    """Where each symbol of one alphabet stands in another, or `UNKNOWN`."""
    return np.array([target.index.get(symbol, UNKNOWN) for symbol in source.symbols], np.int64)


def translated(strings: Strings, source: Alphabet, target: Alphabet) -> Strings:
    return Strings(positions(source, target)[strings.symbols], strings.offsets)


def strings_in_order(symbols: int) -> Iterator[String]:
    """All strings, shortest first."""
    for length in count() if symbols else [0]:
        yield from product(range(symbols), repeat=length)


def widened(stepper: Stepper[Any], own: Alphabet, union: Alphabet) -> Stepper[Any]:
    """A stepper over `own` as one over `union`, which has those symbols in any order and may have more."""
    return stepper if own.symbols == union.symbols else _WidenedStepper(stepper, own, union)


@dataclass(frozen=True)
class _WidenedState:
    inner: Any
    """The prefixes that the model can read, or None if there are none."""
    places: Indices
    """For each prefix its row in `inner`, or -1. The rows are in increasing order."""

    def __len__(self) -> int:
        return len(self.places)

    @property
    def nbytes(self) -> int:
        return self.places.nbytes + getattr(self.inner, "nbytes", _ROW_BYTES * len(self))


class _WidenedStepper(Stepper[_WidenedState]):
    def __init__(self, inner: Stepper[Any], own: Alphabet, union: Alphabet) -> None:
        super().__init__(inner.arithmetic, len(union))
        self._inner, self.batch = inner, inner.batch
        self._to_union, self._to_own = positions(own, union), positions(union, own)

    def start(self) -> _WidenedState:
        return _WidenedState(self._inner.start(), FIRST_ROW)

    def extend(self, state: _WidenedState, rows: Indices, symbols: Indices) -> _WidenedState:
        parents, own = state.places[rows], self._to_own[symbols]
        readable = (parents >= 0) & (own != UNKNOWN)
        inner = self._inner.extend(state.inner, parents[readable], own[readable]) if readable.any() else None
        return _WidenedState(inner, np.where(readable, readable.cumsum() - 1, -1))

    def weight(self, state: _WidenedState, rows: Indices) -> WeightArray:
        weights, places = self.arithmetic.zeros(len(rows)), state.places[rows]
        if len(readable := np.flatnonzero(places >= 0)):
            weights[readable] = self._inner.weight(state.inner, places[readable])
        return weights

    def children(self, state: _WidenedState, floor: float = -np.inf) -> Children:
        if state.inner is None:
            return Children(FIRST_ROW[:0], FIRST_ROW[:0], self.arithmetic.zeros(0))
        own, readable = self._inner.children(state.inner, floor), np.flatnonzero(state.places >= 0)
        rows, symbols, rest = readable[own.rows], self._to_union[own.symbols], None
        if own.rest is not None:
            rest = self.arithmetic.zeros(len(state))
            rest[readable] = own.rest
        order = np.argsort(rows * self.end + symbols, kind="stable")
        return Children(rows[order], symbols[order], own.masses[order], rest)


@dataclass(frozen=True)
class States:
    """One batch of prefixes, as each of several steppers holds it."""

    parts: list[Any]

    def __len__(self) -> int:
        return len(self.parts[0])

    @property
    def nbytes(self) -> int:
        return sum(getattr(part, "nbytes", _ROW_BYTES * len(self)) for part in self.parts)


class SideBySide:
    """Steppers over one alphabet that read the same prefixes. A subclass may combine their weights."""

    def __init__(self, steppers: Sequence[Stepper[Any]]) -> None:
        self.steppers, self.arithmetic, self.end = steppers, steppers[0].arithmetic, steppers[0].end
        self.batch = min(
            *(stepper.batch for stepper in steppers), Stepper.batch, max(2**20 // (self.end + 1), 1)
        )

    def start(self) -> States:
        return States([stepper.start() for stepper in self.steppers])

    def extend(self, state: States, rows: Indices, symbols: Indices) -> States:
        return States([stepper.extend(part, rows, symbols) for stepper, part in self._with(state)])

    def each_weight(self, state: States, rows: Indices) -> list[WeightArray]:
        return [stepper.weight(part, rows) for stepper, part in self._with(state)]

    def each_children(self, state: States) -> list[Children]:
        return [stepper.children(part) for stepper, part in self._with(state)]

    def _with(self, state: States) -> Iterator[tuple[Stepper[Any], Any]]:
        return zip(self.steppers, state.parts, strict=True)


def aligned(parts: Sequence[Children], symbols: int) -> tuple[Indices, Indices, list[Indices]]:
    """The rows and symbols of the children that any part lists, and where each part's stand among them."""
    keys = [part.rows * symbols + part.symbols for part in parts]
    if all(np.array_equal(own, keys[0]) for own in keys[1:]):
        return parts[0].rows, parts[0].symbols, [np.arange(len(keys[0]))] * len(parts)
    cells = distinct(np.concatenate(keys))
    return cells // symbols, cells % symbols, [np.searchsorted(cells, own) for own in keys]
