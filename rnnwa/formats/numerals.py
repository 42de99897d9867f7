"""Numbers as spreadsheets write them, with a decimal point or comma and perhaps groups of thousands."""

import math
import re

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
