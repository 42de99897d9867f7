"""What the readers and writers of line-based formats share."""

import re
from collections.abc import Iterator, Sequence
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from itertools import chain

from rnnwa.alphabet import WORD, Alphabet
from rnnwa.errors import InputError, quoted
from rnnwa.files import PathLike, stream_lines
from rnnwa.numeric.numbers import Exact, Scale
from rnnwa.spec.expressions import NumberReader, Parse, on_scale

Row = tuple[int, Sequence[str]]
"""The number of a line, and its fields."""

_WORKING = Context(prec=40, Emin=MIN_EMIN, Emax=MAX_EMAX)
_UNROUNDED = Context(prec=MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)
_NUMERAL = re.compile(r"[-+−–]?[0-9.]+(?:[eE][-+−]?[0-9]+|/[0-9]+)?")
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")


def rows(path: PathLike) -> Iterator[Row]:
    """The lines that are not blank, one at a time, parted at ASCII white space."""
    for number, line in enumerate(chain.from_iterable(stream_lines(path, limited=True)), 1):
        if fields := line.split() if line.isascii() else WORD.findall(line):
            yield number, fields


def typable_alphabet(symbols: list[str]) -> Alphabet:
    """If a symbol holds a space, then spaces cannot separate the symbols."""
    return Alphabet.of(symbols, None if all(map(WORD.fullmatch, symbols)) else "")


def is_index(text: str) -> bool:
    """Whether the text is a natural number as a program prints it."""
    return bool(_INDEX.fullmatch(text))


def weight_parser(scale: Scale) -> Parse:
    """A spec's arithmetic is not allowed here: `(1.5)` may mean -1.5, and `1-2` may be a date."""
    reader = NumberReader()

    def parse(text: str) -> Exact:
        value = reader.parse(text)
        if not _NUMERAL.fullmatch(text):
            raise InputError(f"{quoted(text)} is not a plain number; write it like 0.25, -2.5e-3 or 1/4")
        return value

    return on_scale(scale, parse)


def as_decimal(number: Exact | float) -> Decimal:
    """A fraction is rounded to 40 digits."""
    if isinstance(number, Decimal | int | float):
        return Decimal(number)
    return _WORKING.divide(number.numerator, number.denominator)


def decimal_text(number: Decimal) -> str:
    """All the digits of a decimal, less its trailing zeros."""
    short = number.normalize(_UNROUNDED)
    return f"{short:f}" if -7 < short.adjusted() < 17 else f"{short:e}"
