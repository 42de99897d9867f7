"""Tables of examples in CSV or TSV, as people and spreadsheets save them.

The module `layout` finds where the cells are, and this one reads them, in time linear in the file.
"""

from __future__ import annotations

import math
import unicodedata
import warnings
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from rnnwa.errors import InputError, Location, quoted
from rnnwa.files import PathLike, display_name, note_input, read_lines
from rnnwa.formats.layout import (
    Row,
    find_decimal_mark,
    find_header,
    find_separator,
    holds_numbers,
    remove_comments,
    sample_rows,
    split_rows,
    usual_width,
)
from rnnwa.formats.numerals import DECIMAL_MARKS, is_number, read_number
from rnnwa.numeric.numbers import Floats
from rnnwa.spec.feedforward import numbered


@dataclass(frozen=True)
class Cells:
    """Some columns of a table, read."""

    numbers: Floats
    """(rows, columns read as numbers)"""
    words: list[list[str]]
    """For each column read as words, its cells."""
    lines: list[int]
    """Where each row is in the file."""


@dataclass(frozen=True)
class Table:
    """A table whose layout is known. Its cells stay text until they are asked for."""

    source: str
    lines: Sequence[str]
    separator: str
    decimal: str
    rows_above: int
    """Titles and the header."""
    header: Row | None
    names: tuple[str, ...]
    """From the header, or else 1, 2, 3..."""
    sample: Sequence[Row]
    """The first rows of data."""
    _words_read: dict[tuple[int, ...], tuple[list[list[str]], list[int]]] = field(default_factory=dict)

    @property
    def location(self) -> Location:
        return Location(self.source, (self.header or self.sample[0]).line)

    @property
    def has_row_labels(self) -> bool:
        """Whether the header leaves the first column unnamed, as pandas and R do for their index."""
        return self.header is not None and not self.header.cells[0].strip()

    def holds_numbers(self, column: int) -> bool:
        return holds_numbers(self.sample, column)

    def find(self, name: str) -> int | None:
        """The column with this name, or else with the same name in another case."""
        name = name if name in self._columns else name.removeprefix("# ")  # a header that is a comment
        return self._columns.get(name, self._columns.get(name.casefold()))

    @cached_property
    def _columns(self) -> dict[str, int]:
        folded = {name.casefold(): column for column, name in enumerate(self.names)}
        return folded | {name: column for column, name in enumerate(self.names)}

    def read(self, numbers: Sequence[int], words: Sequence[int]) -> Cells:
        """Read the given columns of every row; a cell that does not fit is an error."""
        if (key := tuple(words)) not in self._words_read:
            self._words_read[key] = self._words(words)
        texts, lines = self._words_read[key]
        return Cells(self._matrix(numbers, lines), texts, lines)

    def _words(self, columns: Sequence[int]) -> tuple[list[list[str]], list[int]]:
        """The cells of some columns, and the line of each row."""
        texts: list[list[str]] = [[] for _ in columns]
        lines = []
        for row in self._rows():
            for text, column in zip(texts, columns, strict=True):
                text.append(self._word(row, column))
            lines.append(row.line)
        return texts, lines

    def _matrix(self, columns: Sequence[int], lines: list[int]) -> Floats:
        """Where each separator parts two cells, NumPy reads plain numbers, and integers quickest of all."""
        if not columns:
            return np.zeros((len(lines), 0))
        plain = [text for line in lines if '"' not in (text := self.lines[line - 1])]
        if self.decimal == "." and self.separator != " " and len(plain) == len(lines):
            # NumPy's reader of integers takes some characters outside ASCII for digits.
            for dtype in (np.int64, np.float64) if all(map(str.isascii, plain)) else (np.float64,):
                # Before version 2.3, NumPy only warns that it has cut 1.5 to an integer.
                with suppress(ValueError, Warning), warnings.catch_warnings(action="error"):
                    matrix = np.loadtxt(plain, dtype, None, self.separator, usecols=columns, ndmin=2)
                    if np.isfinite(matrix).all():
                        return matrix.astype(np.float64, copy=False)
        values = array("d")
        for row in self._rows():
            values.extend(self._numbers(row, columns))
        return np.frombuffer(values).reshape(len(lines), len(columns))

    def _rows(self) -> Iterator[Row]:
        rows = split_rows(self.source, self.lines, self.separator)
        for row in islice(rows, self.rows_above, None):
            if len(row.cells) > len(self.names):
                message = (
                    f"this row has {len(row.cells)} cells, but the table has {len(self.names)} "
                    f"columns; put quotes round any cell that holds {self.separator!r}"
                )
                raise InputError(message, Location(self.source, row.line))
            row.cells.extend([""] * (len(self.names) - len(row.cells)))
            yield row

    def _numbers(self, row: Row, columns: Sequence[int]) -> array[float]:
        if self.decimal == ".":  # the plain case, at a tenth of the cost
            with suppress(ValueError):
                values = array("d", map(float, map(row.cells.__getitem__, columns)))
                if math.isfinite(sum(values)):
                    return values
        return array("d", [self._number(row, column) for column in columns])

    def _number(self, row: Row, column: int) -> float:
        cell = self._word(row, column)
        number = read_number(cell, self.decimal)
        if number is not None:
            return number
        if is_number(cell):
            problem = f"holds {quoted(cell)}, but the file's decimal mark is {quoted(self.decimal)}"
            raise self._bad_cell(row, column, problem)
        raise self._bad_cell(row, column, f"holds {quoted(cell)}, which is not a number")

    def _word(self, row: Row, column: int) -> str:
        if word := _tidy(row.cells[column]):
            return word
        raise self._bad_cell(row, column, "is empty")

    def _bad_cell(self, row: Row, column: int, problem: str) -> InputError:
        message = f"column {quoted(self.names[column])} {problem}; mend the cell, or remove the row"
        if len(self.names) > 2 and not any(row.cells[1:]):
            message = f"this line is just {quoted(row.cells[0])}, and not {len(self.names)} cells; remove it"
        elif self.header and row.line == self.sample[0].line and not any(map(is_number, row.cells)):
            message += " if it is a second line of the header, such as units"
        return InputError(message, Location(self.source, row.line))


def read_table(path: PathLike, header: bool | None = None, decimal: str | None = None) -> Table:
    """Find the layout of a table. `header` and `decimal` settle what would otherwise be guessed."""
    if decimal not in (None, *DECIMAL_MARKS):
        raise InputError(f"--decimal must be . or , not {decimal!r}")
    note_input(path, "table")
    source, lines = display_name(path), [line + "\n" for line in read_lines(path)]
    comment = remove_comments(lines)
    separator = find_separator(lines)
    rows = sample_rows(source, lines, separator)
    if not rows:
        raise InputError("the table is empty; give one example a line", Location(source, 1))
    heading, rows_above = find_header(source, lines, separator, rows, header, comment)
    if len(rows) == rows_above:
        message = "there are no rows under the header; if this line is data, add --no-header"
        raise InputError(message, Location(source, rows[-1].line))
    names = _header_names(source, heading) if heading else numbered(usual_width(rows))
    decimal = decimal or find_decimal_mark(source, lines, separator, rows_above)
    return Table(source, lines, separator, decimal, rows_above, heading, names, rows[rows_above:])


def _header_names(source: str, header: Row) -> tuple[str, ...]:
    names = tuple(_tidy(cell) or f"column {number}" for number, cell in enumerate(header.cells, 1))
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} columns are named {quoted(name)}; rename them", Location(source, header.line)
        )
    return names


def _tidy(cell: str) -> str:
    """A cell's text, with its accents encoded in one way."""
    return unicodedata.normalize("NFC", cell.strip())
