"""Two models over the union of their alphabets. A model gives 0 to a string with a symbol that it lacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, product
from typing import Any

import numpy as np

from rnnwa.algorithms.exact import enclose
from rnnwa.alphabet import UNKNOWN, Alphabet, String, Strings
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, Children, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.balls import Enclosure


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
