"""Corpora: one string a line, or the samples of PAutomaC, SPiCe and TAYSIR."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain

from rnnwa.alphabet import EMPTY_SIGN, Alphabet, Strings, UnknownSymbolError
from rnnwa.errors import InputError, Location, quoted, suggestion
from rnnwa.files import PathLike, display_name, note_input, stream_lines


class CorpusFormat(StrEnum):
    LINES = "lines"
    PAUTOMAC = "pautomac"


@dataclass(frozen=True, eq=False)
class Corpus:
    """Strings as they would be typed, and the line of the file that each came from."""

    texts: list[str]
    file: str
    lines: Sequence[int]
    tokenized: bool = False
    """Whether the format itself says that spaces separate symbols, whatever a model would assume."""

    @staticmethod
    def of(texts: list[str], file: str, first_line: int = 1) -> "Corpus":
        """Strings that stand on consecutive lines."""
        return Corpus(texts, file, range(first_line, first_line + len(texts)))

    def __len__(self) -> int:
        return len(self.texts)

    def location(self, number: int) -> Location:
        return Location(self.file, self.lines[number])

    def encode(self, alphabet: Alphabet, unknown: str | None = None) -> Strings:
        """As `Alphabet.encode`, with an unknown symbol reported at its line."""
        try:
            return (alphabet.spaced if self.tokenized else alphabet).encode(self.texts, unknown)
        except UnknownSymbolError as error:
            raise error.at(self.location(error.string)) from None


def stream_corpus(path: PathLike, format: str = CorpusFormat.LINES) -> Iterator[Corpus]:
    """A corpus in constant memory, in parts of about a megabyte, or line by line while it arrives slowly."""
    return _parts(path, format, limited=False)


def read_corpus(path: PathLike, format: str = CorpusFormat.LINES) -> Corpus:
    """A whole corpus."""
    parts = list(_parts(path, format, limited=True))
    texts = list(chain.from_iterable(part.texts for part in parts))
    if format == CorpusFormat.LINES:
        return Corpus.of(texts, display_name(path))
    return Corpus(texts, display_name(path), [line for part in parts for line in part.lines], tokenized=True)


def as_corpus(source: PathLike | Iterable[str], format: str) -> Corpus:
    """From the path of a file, or from the strings themselves."""
    if isinstance(source, str | os.PathLike):
        return read_corpus(source, format)
    return Corpus.of(list(source), "<corpus>")


def _parts(path: PathLike, format: str, limited: bool) -> Iterator[Corpus]:
    if format not in list(CorpusFormat):
        advice = suggestion(format, map(str, CorpusFormat))
        raise InputError(f"there is no corpus format {quoted(format)}; {advice}")
    note_input(path, "corpus")
    parts = _lines(path, limited)
    return _samples(parts, display_name(path)) if format == CorpusFormat.PAUTOMAC else parts


def _lines(path: PathLike, limited: bool) -> Iterator[Corpus]:
    first = 1
    for texts in stream_lines(path, limited):
        yield Corpus.of(texts, display_name(path), first)
        first += len(texts)


def _samples(parts: Iterable[Corpus], file: str) -> Iterator[Corpus]:
    """The first line is `count alphabet-size`, and each other is a length and that many symbols."""
    promised, found, header = None, 0, Location(file, 1)
    for part in parts:
        texts, lines = [], []
        for line, fields in zip(part.lines, map(str.split, part.texts), strict=True):
            if not fields:
                continue
            if promised is None:
                promised, header = fields[0], Location(file, line)
                if len(fields) != 2 or not "".join(fields).isdecimal():
                    raise InputError("a PAutomaC sample must begin with `count alphabet-size`", header)
            elif fields[0] == str(len(fields) - 1):
                texts.append(" ".join(fields[1:]))
                lines.append(line)
            else:
                raise InputError(
                    f"this line gives the length {quoted(fields[0])}, but {len(fields) - 1} symbols follow",
                    Location(file, line),
                )
        if texts:
            found += len(texts)
            yield Corpus(texts, file, lines, tokenized=True)
    if promised is None:
        raise InputError("the file is empty; a PAutomaC sample begins with `count alphabet-size`", header)
    if promised != str(found):
        raise InputError(
            f"this line promises {promised} strings, but {found} follow; mend the count or the file", header
        )


RARE = "<unk>"


def encode_afresh(corpus: Corpus, tokens: bool, min_count: int) -> tuple[Alphabet, Strings]:
    """The corpus over its own symbols. Those seen fewer than `min_count` times become `<unk>`."""
    tokens = tokens or corpus.tokenized
    # A space that only ever pads a line is no symbol.
    texts = [text for text in map(str.strip, corpus.texts) if text != EMPTY_SIGN]
    counts = Counter(chain.from_iterable(map(str.split, texts) if tokens else texts))
    common = {symbol for symbol, count in counts.items() if count >= min_count}
    substitute = RARE if len(common) < len(counts) else None
    if substitute:
        common.add(substitute)
    symbols = sorted(common)
    if all(map(str.isdecimal, symbols)):
        symbols.sort(key=len)
    alphabet = Alphabet.of(symbols, None if tokens else "")
    return alphabet, corpus.encode(alphabet, substitute)
