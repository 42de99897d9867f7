"""The fields of a text file as arrays, so that a reader checks and converts a whole column at once.

Each distinct text is held once, and a field is its number. Time and memory are linear in the file.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnnwa.errors import InputError, Location
from rnnwa.files import PathLike, display_name, refuse_known_format, stream_whole_lines
from rnnwa.formats.interning import interned
from rnnwa.indices import Indices, Mask, offsets_of
from rnnwa.numeric.numbers import Objects, object_array
from rnnwa.numeric.threads import keep_freed_memory
from rnnwa.spec.expressions import Parse, parse_all

ABSENT = 0
"""The number of a field that a row does not have. Its text is empty."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Lines of a file that are not blank, parted at ASCII white space."""

    file: str
    texts: Objects
    """Each distinct text of a field."""
    fields: Indices
    """Every field of the file, as its position in `texts`."""
    starts: Indices
    """Where each row starts in `fields`."""
    widths: Indices
    lines: Indices

    @staticmethod
    def of(file: str, pieces: Iterable[str], line: int = 1) -> "Rows":
        """From pieces of text that are whole lines, with their ends. The first has the number `line`."""
        texts, fields, counts, size = [], [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], 0
        for content in map(str.encode, pieces):
            piece, ends = interned(content), np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
            texts.append(piece.texts)
            fields.append(piece.numbers + size)
            counts.append(np.diff(piece.starts.searchsorted(ends), prepend=0))
            size += piece.size
        joined, numbers, widths = b"".join(texts), np.concatenate(fields), np.concatenate(counts)
        if len(texts) > 1:  # a text may be in several pieces
            whole = interned(joined)
            joined, numbers = whole.texts, whole.numbers[numbers]
        kept = np.flatnonzero(widths)
        names = object_array(("\n" + joined.decode()).split("\n"))[:-1]
        return Rows(file, names, numbers + (ABSENT + 1), offsets_of(widths)[kept], widths[kept], kept + line)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: Any) -> "Rows":
        return replace(self, starts=self.starts[index], widths=self.widths[index], lines=self.lines[index])

    def row(self, row: int) -> list[str]:
        return list(self.texts[self.fields[self.starts[row] : self.starts[row] + self.widths[row]]])

    def column(self, place: int | Indices) -> Indices:
        """Each row's field at a place, or `ABSENT`."""
        return np.where(place < self.widths, self.fields.take(self.starts + place, mode="clip"), ABSENT)

    def distinct(self, column: Indices) -> tuple[list[str], Indices]:
        """The texts of a column in order of first use, and each field as a position among them."""
        places = np.full(len(self.texts), len(column))
        np.minimum.at(places, column, np.arange(len(column)))
        used = column[places[column] == np.arange(len(column))]
        places[used] = np.arange(len(used))
        return self.texts[used].tolist(), places[column]

    def where(self, column: Indices, test: Callable[[str], object]) -> Mask:
        """Which fields pass a test. It is called once for each distinct text."""
        texts, places = self.distinct(column)
        return np.fromiter(map(bool, map(test, texts)), bool)[places]

    def numbers(self, column: Indices, parse: Parse, absent: str = "0") -> Objects:
        """The exact value of each row's field. A field that cannot be parsed is an error at its line."""
        texts, places = self.distinct(column)
        if "" in texts:
            texts[texts.index("")] = absent
        return self.parsed(texts, places, parse)

    def parsed(self, texts: list[str], places: Indices, parse: Parse) -> Objects:
        """The same for texts that were cut out of the fields. Each row has its place among them."""
        try:
            return object_array(parse_all(texts, parse))[places]
        except InputError:
            for place, text in enumerate(texts):
                try:
                    parse(text)
                except InputError as error:
                    raise error.at(self.location(int(np.argmax(places == place)))) from None
            raise

    def location(self, row: int) -> Location:
        return Location(self.file, int(self.lines[row]))

    def refuse(self, faulty: Mask, message: str | Callable[[list[str]], str]) -> None:
        """Raise an error at the first faulty row, if any. A function makes the message from its fields."""
        if faulty.any():
            row = int(faulty.argmax())
            text = message if isinstance(message, str) else message(self.row(row))
            raise InputError(text, self.location(row))


def read_rows(path: PathLike, prepare: Callable[[str, Location], str] = lambda text, _: text) -> Rows:
    """The rows of a file. `prepare` may rewrite each piece of it, and is told where that piece starts."""

    def pieces() -> Iterator[str]:
        for line, text in stream_whole_lines(path, limited=True):
            if line == 1:
                refuse_known_format(text[:4096].encode(), path)
            yield prepare(text, Location(display_name(path), line))

    keep_freed_memory()
    return Rows.of(display_name(path), pieces())
