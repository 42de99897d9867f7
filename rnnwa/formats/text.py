"""What the readers and writers of line-based formats share."""

import re
from decimal import MAX_PREC, Decimal

from rnnwa.alphabet import WORD, Alphabet
from rnnwa.errors import InputError, quoted
from rnnwa.numeric.numbers import Exact, Scale
from rnnwa.numeric.rounding import decimal_context
from rnnwa.spec.expressions import NumberReader, Parse, on_scale

_WORKING, _UNROUNDED = decimal_context(40), decimal_context(MAX_PREC)
_NUMERAL = re.compile(r"[-+−–]?[0-9.]+(?:[eE][-+−]?[0-9]+|/[0-9]+)?")
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")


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
