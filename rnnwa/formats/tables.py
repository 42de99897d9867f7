"""Tables of examples in CSV or TSV, as people and spreadsheets save them.

The reader works out the separator, the decimal mark, any title lines and whether there is a header.
Where the file could be read in two ways it asks for an option. Linear in the size of the file.
"""

from __future__ import annotations

import csv
import math
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from rnnwa.errors import InputError, Location, quoted
from rnnwa.files import PathLike, display_name, note_input, read_lines
from rnnwa.numeric.numbers import Floats
from rnnwa.spec.feedforward import numbered

# Numbers as spreadsheets write them, with a decimal point or comma and perhaps groups of thousands

_TYPOGRAPHY = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{FULLWIDTH FULL STOP}": ".",
        "\N{NO-BREAK SPACE}": " ",
        "\N{NARROW NO-BREAK SPACE}": " ",
    }
)


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+|\d+"
    digits = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?")


_NUMERALS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
DECIMAL_MARKS = tuple(_NUMERALS)


def read_number(cell: str, decimal: str) -> float | None:
    """The finite number in a cell, given the decimal mark, or None if it holds something else."""
    text = cell.strip().translate(_TYPOGRAPHY)
    if not _NUMERALS[decimal].fullmatch(text):
        return None
    number = float(text.translate(_TO_PLAIN[decimal]))
    return number if math.isfinite(number) else None


def is_number(cell: str) -> bool:
    return cell.isdecimal() or any(read_number(cell, decimal) is not None for decimal in DECIMAL_MARKS)


# The layout: separator, title lines, header and decimal mark

SEPARATORS = "\t;,| "  # in order of precedence: "1,5;2,5" is two cells
SAMPLE_ROWS = 50


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at the end


def split_rows(source: str, lines: Sequence[str], separator: str) -> Iterator[Row]:
    """The rows that are not blank."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{error}; look for a stray quote in this row", Location(source, line)) from None


def sample_rows(source: str, lines: Sequence[str], separator: str) -> list[Row]:
    return list(islice(split_rows(source, lines, separator), SAMPLE_ROWS))


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. Ties go to the later rows, since titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def find_separator(lines: Sequence[str]) -> str:
    """The first of the separators that most lines have."""
    first_lines = list(islice(filter(str.strip, lines), SAMPLE_ROWS))
    outside_quotes = ["".join(line.strip(" \n").split('"')[::2]) for line in first_lines]
    for separator in SEPARATORS:
        if 2 * sum(separator in line for line in outside_quotes) > len(first_lines):
            return separator
    return ","


def count_titles(rows: Sequence[Row]) -> int:
    """How many rows at the top are text that does not have the table's shape."""
    width = usual_width(rows)

    def is_title(cells: list[str]) -> bool:
        numbers = sum(map(is_number, cells))
        sparse = 2 * sum(bool(cell.strip()) for cell in cells) <= width
        return len(cells) != width and not is_number(cells[0]) and (sparse or not numbers)

    return next(count for count, row in enumerate(rows) if not is_title(row.cells))


def holds_numbers(rows: Sequence[Row], column: int) -> bool:
    """Whether a column is one of numbers. The other cells in such a column are mistakes."""
    cells = [cell for cell in _column(rows, column) if cell]
    return bool(cells) and 2 * sum(map(is_number, cells)) >= len(cells)


def has_header(source: str, rows: Sequence[Row]) -> bool:
    """Whether the first row names the columns, judging by how it differs from the rest."""
    first, body = [cell.strip() for cell in rows[0].cells], rows[1:]
    words = [column for column, cell in enumerate(first) if cell and not is_number(cell)]
    above_numbers = [first[column] for column in words if holds_numbers(body, column)]
    like_data = [cell for cell in first if is_number(cell)]
    if len(above_numbers) < 2:
        like_data += [first[column] for column in words if first[column] in _column(body, column)]
    if first[:4] == ["0", "1", "2", "3"]:
        doubt = "counts 0, 1, 2, 3 like a header of column numbers"
    elif above_numbers and like_data:
        doubt = f"has {quoted(above_numbers[0])} above numbers, but {quoted(like_data[0])} looks like data"
    else:
        return not like_data
    advice = "mend it, or say what it is with --header or --no-header"
    raise InputError(f"the first row {doubt}; {advice}", Location(source, rows[0].line))


def find_decimal_mark(source: str, lines: Sequence[str], separator: str, rows_above: int) -> str:
    """The mark of the first number that can be read in only one way."""
    usual = "," if separator == ";" else "."
    sign_of_comma = '"' if separator == "," else ","
    if usual == "." and not any(sign_of_comma in line for line in lines):
        return usual
    doubtful: tuple[int, str] | None = None
    for line, cells in islice(split_rows(source, lines, separator), rows_above, None):
        for cell in (cell for cell in cells if "," in cell or "." in cell):
            with_point, with_comma = read_number(cell, "."), read_number(cell, ",")
            if (with_point is None) != (with_comma is None):
                return "," if with_point is None else "."
            if with_point is not None and usual not in cell:
                doubtful = doubtful or (line, cell)
    if doubtful:
        message = (
            f"{quoted(doubtful[1])} may be a decimal or a number in the thousands; "
            "give the file's decimal mark with --decimal . or --decimal ,"
        )
        raise InputError(message, Location(source, doubtful[0]))
    return usual


def _column(rows: Sequence[Row], column: int) -> list[str]:
    return [row.cells[column].strip() for row in rows if column < len(row.cells)]


# The table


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
        return self._columns.get(name, self._columns.get(name.casefold()))

    @cached_property
    def _columns(self) -> dict[str, int]:
        folded = {name.casefold(): column for column, name in enumerate(self.names)}
        return folded | {name: column for column, name in enumerate(self.names)}

    def read(self, numbers: Sequence[int], words: Sequence[int]) -> Cells:
        """Read the given columns of every row; a cell that does not fit is an error."""
        values = array("d")
        texts: list[list[str]] = [[] for _ in words]
        lines = []
        for row in self._rows():
            values.extend(self._numbers(row, numbers))
            for text, column in zip(texts, words, strict=True):
                text.append(self._word(row, column))
            lines.append(row.line)
        return Cells(np.frombuffer(values).reshape(len(lines), len(numbers)), texts, lines)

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
    separator = find_separator(lines)
    rows = sample_rows(source, lines, separator)
    if not rows:
        raise InputError("the table is empty; give one example a line", Location(source, 1))
    titles = count_titles(rows)
    if header is None:
        header = has_header(source, rows[titles:])
    if titles and not header:
        _refuse_misfit_header(source, rows[titles - 1], rows[titles])
    first, rows_above = rows[titles], titles + header
    if len(rows) == rows_above:
        message = "there are no rows under the header; if this line is data, add --no-header"
        raise InputError(message, Location(source, first.line))
    names = _header_names(source, first) if header else numbered(usual_width(rows))
    decimal = decimal or find_decimal_mark(source, lines, separator, rows_above)
    return Table(
        source, lines, separator, decimal, rows_above, first if header else None, names, rows[rows_above:]
    )


def _refuse_misfit_header(source: str, title: Row, first: Row) -> None:
    if len(title.cells) > 1 and all(title.cells):
        message = (
            f"this line has {len(title.cells)} cells, but the rows under it have "
            f"{len(first.cells)}; mend it if it is the header, or remove it. Numbers with a "
            "decimal comma need quotes, or semicolons between them"
        )
        raise InputError(message, Location(source, title.line))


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
