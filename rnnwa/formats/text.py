"""What the readers of line-based formats share."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

from rnnwa.arithmetic.numbers import Numbers, Scale, object_array
from rnnwa.errors import InputError, Location
from rnnwa.files import PathLike, stream_lines
from rnnwa.spec.automata import parse_logarithm
from rnnwa.spec.expressions import parse_number

Row = tuple[int, list[str]]
"""The number of a line, and its fields."""

_FIELD = re.compile(r"[^ \t]+")


def rows(path: PathLike) -> Iterator[Row]:
    """The lines that are not blank. Only spaces and tabs part fields: a word may hold a no-break space."""
    number = 0
    for lines in stream_lines(path):
        for line in lines:
            number += 1
            if fields := line.split() if line.isascii() else _FIELD.findall(line):
                yield number, fields


def read_weights(texts: Sequence[str], lines: Sequence[int], file: str, scale: Scale) -> Numbers:
    """The exact numbers of some fields, which stand on the given lines."""
    known: dict[str, object] = {}
    for text in dict.fromkeys(texts):
        try:
            known[text] = (
                parse_number(text) if scale == "real" else parse_logarithm(text, scale, parse_number)
            )
        except InputError as error:
            raise error.at(Location(file, lines[texts.index(text)])) from None
    return Numbers(object_array([known[text] for text in texts]))


def unit_weight(scale: Scale) -> Numbers:
    """The weight 1, as an array of one number."""
    return Numbers.of([Decimal(scale == "real")])
