"""Symbols, and strings of them as people type them and as arrays hold them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import cast
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from rnnwa.errors import InputError, nearest, quoted, suggestion
from rnnwa.indices import Indices, expand_ranges, offsets_of

String = tuple[int, ...]
"""One string, as the positions of its symbols in the alphabet."""

Text = str | Sequence[str]
"""One string as a caller gives it: typed as on the command line, or as a list or tuple of symbols."""

UNKNOWN = -1
EMPTY_SIGN = "ε"

WORD = re.compile(r"\S+", re.ASCII)
"""What may be a symbol where spaces separate them. Only ASCII white space is barred."""


class UnknownSymbolError(InputError):
    """A string has a symbol outside the alphabet."""

    string = 0
    """Its position among the strings that were given."""


def symbols_of(string: object) -> list[str]:
    """The symbols of a string that is given as a list or a tuple."""
    if not isinstance(string, list | tuple) or not all(isinstance(symbol, str) for symbol in string):
        raise InputError(f"a string must be text, or a list or tuple of symbols, but is {string!r:.60}")
    return list(string)


@dataclass(frozen=True, eq=False)
class Strings:
    """Many strings laid end to end: string i is `symbols[offsets[i]:offsets[i + 1]]`."""

    symbols: Indices
    offsets: Indices

    @staticmethod
    def of(strings: Sequence[Sequence[int]]) -> "Strings":
        return Strings(np.fromiter(chain.from_iterable(strings), np.int64), offsets_of(map(len, strings)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> String:
        return tuple(self.symbols_of(index).tolist())

    def symbols_of(self, index: int) -> Indices:
        return self.symbols[self.offsets[index] : self.offsets[index + 1]]

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.offsets)

    def take(self, indices: Indices) -> "Strings":
        _, positions = expand_ranges(self.offsets[indices], self.offsets[indices + 1])
        return Strings(self.symbols[positions], offsets_of(self.lengths[indices]))

    def holders(self, positions: Indices) -> Indices:
        """The number of the string at each of some positions in `symbols`."""
        return np.searchsorted(self.offsets, positions, "right") - 1

    def known(self) -> Indices:
        """The numbers of the strings that hold no `UNKNOWN` symbol."""
        return np.delete(np.arange(len(self)), self.holders(np.flatnonzero(self.symbols == UNKNOWN)))


@dataclass(frozen=True)
class Alphabet:
    """Distinct symbols in order. `separator` is `' '` for words and `''` for characters."""

    symbols: tuple[str, ...]
    separator: str

    @staticmethod
    def of(symbols: Iterable[str], separator: str | None = None) -> "Alphabet":
        """By default, symbols are joined only if each is one character."""
        symbols = tuple(symbols)
        if separator is None:
            joined = all(len(symbol) == 1 or len(normalize("NFC", symbol)) == 1 for symbol in symbols)
            separator = "" if joined else " "
        return Alphabet(symbols, separator)

    def __len__(self) -> int:
        return len(self.symbols)

    @cached_property
    def index(self) -> dict[str, int]:
        return {symbol: position for position, symbol in enumerate(self.symbols)}

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """The symbols as an array, which many positions can index at once."""
        return np.array(self.symbols, object)

    @cached_property
    def spaced(self) -> "Alphabet":
        """The same symbols, with spaces between them."""
        return self if self.separator else Alphabet(self.symbols, " ")

    def join(self, string: Iterable[int]) -> str:
        return self.separator.join([self.symbols[position] for position in string])

    def text(self, symbols: Iterable[str]) -> str:
        """`join`, for symbols that are given by name."""
        return self.separator.join(symbols)

    def split(self, text: Text) -> list[str]:
        """The symbols of a string, whether or not the alphabet has them."""
        if not isinstance(text, str):
            return symbols_of(text)
        symbols = self._split(text)
        if text.isascii() or not self._count_strangers(symbols):
            return symbols
        if text.strip() == EMPTY_SIGN:
            return []
        # An accented letter is one code point on most systems, and two on some.
        spellings = [self._split(normalize(form, text)) for form in ("NFC", "NFD")]
        return min(symbols, *spellings, key=self._count_strangers)

    def _count_strangers(self, symbols: list[str]) -> int:
        return len(symbols) - sum(map(self.index.__contains__, symbols))

    @cached_property
    def _split(self) -> Callable[[str], list[str]]:
        if not self.separator:
            special = [symbol for symbol in self.symbols if len(symbol) > 1 or symbol.isspace()]
            longest_first = map(re.escape, sorted(special, key=len, reverse=True))
            return re.compile("|".join([*longest_first, r"\S"])).findall
        text = "".join(self.symbols)
        return str.split if text.split() == [text] else WORD.findall  # a word may hold a no-break space

    def parse(self, text: Text) -> String:
        return self.encode([text])[0]

    def encode(self, texts: Sequence[Text], unknown: str | None = None) -> Strings:
        """Typed strings as arrays.

        A symbol outside the alphabet is an error if `unknown` is None. It becomes `UNKNOWN` if that is
        `"zero"`, and any other value names its substitute.
        """
        if unknown not in (None, "zero") and unknown not in self.index:
            advice = suggestion(str(unknown), ["zero", *self.symbols])
            raise InputError(f"the substitute {quoted(str(unknown))} is not in the alphabet; {advice}")
        strings = self._encode_characters(texts) if self._has_characters else None
        if strings is None:
            tokens = list(map(self.split, texts))
            symbols = map(self.index.get, chain.from_iterable(tokens), repeat(UNKNOWN))
            strings = Strings(np.fromiter(symbols, np.int64), offsets_of(map(len, tokens)))
        strangers = np.flatnonzero(strings.symbols == UNKNOWN)
        if len(strangers) and unknown is None:
            raise self._stranger(texts, int(strings.holders(strangers)[0]))
        if unknown is not None and unknown != "zero":
            strings.symbols[strangers] = self.index[unknown]
        return strings

    def _stranger(self, texts: Sequence[Text], number: int) -> UnknownSymbolError:
        given = texts[number]
        symbol = next(symbol for symbol in self.split(given) if symbol not in self.index)
        text = given if isinstance(given, str) else self.separator.join(given)
        advice = ""
        if self.separator and (near := nearest(symbol, self.symbols)):
            advice = f"the nearest is {quoted(near)}; "
        if self.separator and isinstance(given, str) and symbol == text.strip():
            advice += "separate symbols by spaces; "
        error = UnknownSymbolError(
            f"the symbol {quoted(symbol)} in {quoted(text)} is not in the model's alphabet; {advice}"
            "`--unknown zero` scores such strings 0 and `--unknown SYMBOL` substitutes"
        )
        error.string = number
        return error

    @cached_property
    def _has_characters(self) -> bool:
        return not self.separator and all(len(symbol) == 1 for symbol in self.symbols)

    @cached_property
    def _character_table(self) -> Indices:
        """The position of each code point up to the alphabet's last; one more entry stands for the rest."""
        codes = [ord(symbol) for symbol in self.symbols]
        table = np.full(max(codes, default=0) + 2, UNKNOWN)
        table[codes] = np.arange(len(codes))
        return table

    def _encode_characters(self, texts: Sequence[Text]) -> Strings | None:
        """One table look-up for all the text, or None if any of it needs `split`."""
        try:
            joined = "".join(cast(Sequence[str], texts))
        except TypeError:  # some string is a list
            return None
        codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
        symbols = self._character_table.take(codes, mode="clip")
        return None if (symbols == UNKNOWN).any() else Strings(symbols, offsets_of(map(len, texts)))


@dataclass(frozen=True)
class TokenAlphabet(Alphabet):
    """A tokenizer's tokens. Each prints as some bytes of UTF-8, which may be only part of a character.

    Many strings print as one text. Typed text is the one that the tokenizer parts it into.
    """

    pieces: tuple[bytes, ...]
    first_pieces: tuple[bytes, ...]
    """What each token prints as at the start of a string, where some tokenizers drop a space."""
    tokenize: Callable[[str], list[str]] = field(compare=False)

    _has_characters = False

    def join(self, string: Iterable[int]) -> str:
        pieces = [(self.pieces if place else self.first_pieces)[token] for place, token in enumerate(string)]
        return b"".join(pieces).decode(errors="replace")

    def text(self, symbols: Iterable[str]) -> str:
        return self.join(map(self.index.__getitem__, symbols))

    def split(self, text: Text) -> list[str]:
        return self.tokenize(text) if isinstance(text, str) else symbols_of(text)
