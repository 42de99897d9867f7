"""The layout of a table: its separator, comments, title lines, header and decimal mark.

Where the file could be read in two ways, the error names the option that settles it.
"""

from __future__ import annotations

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from rnnwa.errors import InputError, Location, quoted
from rnnwa.formats.numerals import DECIMAL_MARKS, is_number, read_number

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


def has_header(source: str, rows: Sequence[Row], later: Iterable[Row]) -> bool:
    """Whether the first row names the columns. `later` is all the rows under it, and `rows` only a sample."""
    first, body = [cell.strip() for cell in rows[0].cells], rows[1:]
    numbers = {column: cell for column, cell in enumerate(first) if is_number(cell)}
    words = {column: cell for column, cell in enumerate(first) if cell and column not in numbers}
    above_numbers = _words_above_numbers(rows)
    if (len(above_numbers) > 1 and not numbers) or (not first[0] and _counts_rows(body)):
        return True
    unseen = _never_repeated(words, later)
    like_data = [*numbers.values(), *(cell for column, cell in words.items() if column not in unseen)]
    if not like_data:
        return True
    if above_numbers:
        doubt = f"has {quoted(above_numbers[0])} above numbers, but {quoted(like_data[0])} looks like data"
    elif unseen and len(body) > 1:
        word = quoted(words[min(unseen)])
        doubt = f"has {word}, which no other row has, but {quoted(like_data[0])} looks like data"
    elif _are_column_numbers(numbers, body):
        doubt = "has numbers unlike those under it, which may be column numbers or names"
    else:
        return False
    advice = "mend it, or say what it is with --header or --no-header"
    raise InputError(f"the first row {doubt}; {advice}", Location(source, rows[0].line))


def _words_above_numbers(rows: Sequence[Row]) -> list[str]:
    cells = enumerate(map(str.strip, rows[0].cells))
    return [
        cell for column, cell in cells if cell and not is_number(cell) and holds_numbers(rows[1:], column)
    ]


def _never_repeated(words: dict[int, str], later: Iterable[Row]) -> set[int]:
    """The columns in which no later row has the given word."""
    unseen, rows = set(words), iter(later)
    while unseen and (row := next(rows, None)):
        unseen = {column for column in unseen if _column([row], column) != [words[column]]}
    return unseen


def _counts_rows(rows: Sequence[Row]) -> bool:
    """Whether the first column counts from 0 or 1, as the index of pandas or R does."""
    counts = (list(map(str, range(start, start + len(rows)))) for start in (0, 1))
    return bool(rows) and _column(rows, 0) in counts


def _are_column_numbers(first: dict[int, str], body: Sequence[Row]) -> bool:
    """Whether the first row's numbers may be names, as years and wavelengths are.

    They may if they differ from each other, and either step evenly where no other row does, or stand apart
    from most of their columns.
    """
    if not body or len(set(first.values())) < max(2, len(first)):
        return False
    top, *under = (
        [_value(row.get(column, "")) for column in first]
        for row in [first, *(dict(enumerate(row.cells)) for row in body)]
    )

    def steps_evenly(values: list[float]) -> bool:
        return all(math.isclose(after - before, values[1] - values[0]) for before, after in pairwise(values))

    def stands_apart(value: float, column: Sequence[float]) -> bool:
        low, high = min(column), max(column)
        far = len(column) > 2 and 0 < 3 * (high - low) < max(low - value, value - high)
        return far or (len(column) > 1 and value.is_integer() and not any(map(float.is_integer, column)))

    if len(top) >= (3 if len(body) > 4 else 4) and steps_evenly(top) and not any(map(steps_evenly, under)):
        return True
    return 2 * sum(map(stands_apart, top, zip(*under, strict=True))) > len(top)


def _value(cell: str) -> float:
    """A number with either decimal mark, or else NaN."""
    readings = (read_number(cell, decimal) for decimal in DECIMAL_MARKS)
    return next((number for number in readings if number is not None), math.nan)


def has_row_names(lines: Sequence[str], separator: str, header: Row, body: Sequence[Row]) -> bool:
    """Whether this is what R's `write.table` writes: a header with no cell above the names of the rows."""
    names = _column(body, 0)
    if (
        len(header.cells) + 1 != usual_width(body)
        or len(set(names)) < len(names)
        or _words_above_numbers(body)
    ):
        return False
    if all(lines[row.line - 1].startswith('"') for row in [header, *body]):
        return True
    if separator == "," or len(header.cells) == 1:  # decimal commas, or a title, would look the same
        return False
    return _counts_rows(body) or (separator != " " and not any(map(is_number, names)))


def remove_comments(lines: list[str]) -> tuple[int, str] | None:
    """Blank the comments at the top and the bottom, and give the line and text of the last at the top.

    That is where `numpy.savetxt` writes its header.
    """

    def comments(places: Iterable[int]) -> list[int]:
        filled = (place for place in places if lines[place].strip())
        return list(takewhile(lambda place: lines[place][:2] in ("# ", "#\n"), filled))

    top, bottom = comments(range(len(lines))), comments(reversed(range(len(lines))))
    last = (top[-1] + 1, lines[top[-1]][1:].lstrip(" ")) if top else None
    for place in top + bottom:
        lines[place] = "\n"
    return last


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


def find_header(
    source: str,
    lines: Sequence[str],
    separator: str,
    rows: Sequence[Row],
    header: bool | None,
    comment: tuple[int, str] | None,
) -> tuple[Row | None, int]:
    """The header, if there is one, and how many rows come before the data."""
    if header is not False:
        if len(rows) > 1 and has_row_names(lines, separator, rows[0], rows[1:]):
            return Row(rows[0].line, ["", *rows[0].cells]), 1
        if comment and not _words_above_numbers(rows):
            with suppress(InputError):  # a comment is free to hold a stray quote
                for row in split_rows(source, [comment[1]], separator):
                    if len(row.cells) == usual_width(rows) and any(map(is_number, rows[0].cells)):
                        return Row(comment[0], row.cells), 0
    titles = count_titles(rows)
    if header is None:
        header = has_header(
            source, rows[titles:], islice(split_rows(source, lines, separator), titles + 1, None)
        )
    if titles and not header:
        _refuse_doubtful_title(source, rows[titles - 1], rows[titles:])
    return rows[titles] if header else None, titles + header


def _refuse_doubtful_title(source: str, title: Row, body: Sequence[Row]) -> None:
    """With no header under it, a title may be a header or a row that has lost some cells."""
    if (len(title.cells) > 1 and all(title.cells)) or not holds_numbers(body, 0):
        message = (
            f"this line has {len(title.cells)} cells, but the rows under it have "
            f"{len(body[0].cells)}; mend it if it is the header or data, or remove it. Numbers with a "
            "decimal comma need quotes, or semicolons between them"
        )
        raise InputError(message, Location(source, title.line))
