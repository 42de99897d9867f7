"""Works out how a table is laid out: its separator, title lines, header and decimal mark.

Where a file could be read in two ways, the error names the option that settles it.
"""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rnnwa.errors import InputError, Location, quoted
from rnnwa.formats.numerals import is_number, read_number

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
