"""A word model as a factor over letters: it reads the words between the spaces of a string's text.

A run of spaces parts two words, and spaces at either end count for nothing. A prefix is the word model's
state after its finished words, and the letters since. Its bound is the best among the words that begin with
those letters, which are a range of the sorted vocabulary.
"""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from rnnwa.algorithms.search.bounds import Scope
from rnnwa.alphabet import UNKNOWN, Alphabet, Strings
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.numbers import Floats
from rnnwa.products.factor import FactorStepper
from rnnwa.products.pattern import printed
from rnnwa.products.rescoring import Reader, Rescoring

_NO_WORD = " "
"""This text stands for any run of letters that no word begins with."""


def is_spelt(first: Alphabet, second: Alphabet) -> bool:
    """Whether the first has letters and the second words. A mark such as `<unk>` is no word."""
    words = (word for word in second.symbols if len(word) > 1 and word[0] + word[-1] != "<>")
    return bool(second.separator) and not first.separator and any(word not in first.index for word in words)


class SpeltRescoring(Rescoring):
    """A word that the model lacks weighs 0, unless there is a substitute."""

    spelt = True

    def check_symbols(self) -> None:
        self.model.alphabet.encode([], self.unknown)

    @cached_property
    def texts(self) -> list[list[str]]:
        """The text of each of the first model's symbols, split at its spaces."""
        return [text.split(" ") for text in printed(self.alphabet)[1]]

    def translated(self, strings: Strings) -> Strings:
        index, parts = self.model.alphabet.index, [" ".join(text) for text in self.texts]
        texts = ("".join(map(parts.__getitem__, strings[number])) for number in range(len(strings)))
        return Strings.of(
            [[index.get(word, self.substitute) for word in text.split(" ") if word] for text in texts]
        )

    def most_symbols(self) -> tuple[Indices, int]:
        return np.array([len(text) - 1 for text in self.texts], np.int64), 1

    def _own_scope(self, scope: Scope) -> Scope:
        return Scope()

    def _most_length(self, scope: Scope) -> float:
        longest = max((len(" ".join(text)) for text in self.texts), default=0)
        return np.inf if scope.max_len is None else (scope.max_len * longest + 1) // 2

    def _stepper(self, reader: Reader, scope: Scope) -> FactorStepper[Any]:
        return _Speller(self, reader, scope)


@dataclass(eq=False)
class _History:
    """Some finished words, as a batch of one in the word model."""

    reader: Reader
    state: Any
    length: int

    def __post_init__(self) -> None:
        self.following: WeakValueDictionary[int, _History] = WeakValueDictionary()

    def after(self, word: int) -> "_History":
        if (history := self.following.get(word)) is None:
            state = self.reader.stepper.extend(self.state, FIRST_ROW, np.array([word]))
            history = self.following[word] = _History(self.reader, state, self.length + 1)
        return history

    @cached_property
    def weight(self) -> WeightArray:
        return self.reader.power.of(
            self.reader.stepper.weight(self.state, FIRST_ROW), np.array([self.length])
        )

    @cached_property
    def key(self) -> Hashable:
        keys = self.reader.stepper.keys(self.state)
        return None if keys is None else self.reader.key(keys[0], self.length)


class _Prefix(NamedTuple):
    history: _History | None
    """None after a word that weighs 0."""
    letters: str


class _Speller(FactorStepper[list[_Prefix]]):
    batch = 256

    def __init__(self, factor: SpeltRescoring, reader: Reader, scope: Scope) -> None:
        self._reader, self._texts, self._prefix = reader, factor.texts, scope.prefix
        self._index, self._substitute = factor.model.alphabet.index, factor.substitute
        self._words = sorted(self._index)
        self._places = np.argsort([self._index[word] for word in self._words])
        self._ranges = lru_cache(2**22 // (len(self._texts) + 16))(self._ranges_after)
        self._bounds = lru_cache(2**23 // (len(self._words) + 256))(self._bounds_after)

    def start(self) -> list[_Prefix]:
        prefix = _Prefix(_History(self._reader, self._reader.stepper.start(), 0), "")
        for symbol in self._prefix:
            prefix = self._step(prefix, symbol)
        return [prefix]

    def extend(self, state: list[_Prefix], rows: Indices, symbols: Indices) -> list[_Prefix]:
        return [
            self._step(state[row], symbol)
            for row, symbol in zip(rows.tolist(), symbols.tolist(), strict=True)
        ]

    def weight(self, state: list[_Prefix], rows: Indices) -> WeightArray:
        arithmetic = self._reader.power.target
        histories = [self._finished(*state[row]) for row in rows.tolist()]
        weights = [arithmetic.zeros(1) if history is None else history.weight for history in histories]
        return arithmetic.concatenate([arithmetic.zeros(0), *weights])

    def upper(self, state: list[_Prefix], rows: Indices, symbols: Indices, floor: float) -> Floats:
        table = np.full((len(state), len(self._texts)), -np.inf)
        for row, (history, letters) in enumerate(state):
            if history is None:
                continue
            (bounds, stop), (edges, empty, unbegun) = self._bounds(history), self._ranges(letters)
            table[row] = np.where(empty, -np.inf, np.maximum.reduceat(bounds[: edges.max() + 1], edges)[::2])
            table[row, unbegun] = np.maximum(table[row, unbegun], stop)
            if self._substitute != UNKNOWN:
                table[row] = np.maximum(table[row], bounds[self._places[self._substitute]])
        return table[rows, symbols]

    def keys(self, state: list[_Prefix]) -> Sequence[Hashable] | None:
        if any(history is not None and history.key is None for history, _ in state):
            return None
        return [None if history is None else (history.key, letters) for history, letters in state]

    def _step(self, prefix: _Prefix, symbol: int) -> _Prefix:
        history, letters = prefix.history, prefix.letters + self._texts[symbol][0]
        for text in self._texts[symbol][1:]:
            history, letters = self._finished(history, letters), text
        first, end = self._range(letters)
        return _Prefix(history, letters if first < end or not letters else _NO_WORD)

    def _finished(self, history: _History | None, letters: str) -> _History | None:
        if history is None or not letters:
            return history
        word = self._index.get(letters, self._substitute)
        return None if word == UNKNOWN else history.after(word)

    def _range(self, letters: str) -> tuple[int, int]:
        first = bisect_left(self._words, letters)
        return first, bisect_left(self._words, True, first, key=lambda word: not word.startswith(letters))

    def _ranges_after(self, letters: str) -> tuple[Indices, Any, Indices]:
        """For each symbol, the ends of the range of words that it leads to, and whether it is empty.

        Last come the symbols after which there may be no further word.
        """
        edges = np.array([self._range(letters + text[0]) for text in self._texts], np.int64)
        for symbol, text in enumerate(self._texts):
            if len(text) > 1 and (word := letters + text[0]):
                edges[symbol, 1] = edges[symbol, 0] + (word in self._index)
        unbegun = np.flatnonzero([not letters + text[0] for text in self._texts])
        return edges.ravel(), edges[:, 0] == edges[:, 1], unbegun

    def _bounds_after(self, history: _History) -> tuple[Floats, float]:
        """The bounds after each word, in sorted order with one spare entry, and the bound for stopping."""
        bounds = np.full(len(self._words) + 1, -np.inf)
        _, words, found = self._reader.children(history.state, history.length, -np.inf)
        bounds[self._places[words]] = found
        return bounds, float(self._reader.stops(history.state, history.length)[0])
