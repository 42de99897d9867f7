"""Numbers as people write them: `-.8`, `5e-1`, `1/3`, `2^-10`, `1 - p`. The text is parsed, never run."""

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from itertools import islice
from typing import Any

from rnnwa import limits
from rnnwa.errors import InputError, LimitError, quoted, suggestion
from rnnwa.numeric.numbers import EXACT, Exact, Formula, Scale

Parse = Callable[[str], Exact]

NAME = re.compile(r"[^\W\d]\w*")
_DIGITS = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PLAIN = re.compile(rf"[-+]?{_DIGITS}(?:[eE][-+]?[0-9]{{1,3}})?")
_PLAIN_CHARACTERS = b"0123456789.eE+-"
_LONG_EXPONENT = re.compile(r"e[-+]?[0-9]{4}")
_RATIO = re.compile(r"(-?[0-9]+)/([1-9][0-9]*)")
_LITERAL = re.compile(rf"{_DIGITS}(?:[eE]([-+]?[0-9]+))?")
_TOKEN = re.compile(rf"{_DIGITS}(?:[eE][-+]?[0-9]+)?|{NAME.pattern}|\*\*|\S")
_PASTED_SIGNS = str.maketrans("−–‐‑×·⋅⁄÷", "----***//")
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_MOST_BITS = limits.NUMBER_DIGITS * 10 // 3


class NumberReader:
    """Reads the numbers of one file. A few characters can ask for much arithmetic, so it keeps count."""

    def __init__(self, parameters: Mapping[str, Fraction] | None = None) -> None:
        self._parameters = parameters
        self._known: dict[str, Exact] = {}
        self._work = 0.0

    def parse(self, text: str) -> Exact:
        """The exact value of a number or an expression. It is a `Formula` if it uses a parameter."""
        if len(text) < 1000 and _PLAIN.fullmatch(text):
            return Decimal(text)
        if len(text) <= limits.NUMBER_DIGITS and (ratio := _RATIO.fullmatch(text)):
            # `int` alone stops at 4,300 digits.
            return Fraction(int(Decimal(ratio[1])), int(Decimal(ratio[2])))
        if text not in self._known:
            self._known[text] = self._evaluate(text)
        return self._known[text]

    def _evaluate(self, text: str) -> Exact:
        parser = _Parser(text, self._parameters, Fraction, self._work)
        value: Fraction = parser.parse()
        self._work = parser.work
        if not parser.used_parameters:
            return Decimal(text) if _LITERAL.fullmatch(text) else value
        formula = Formula(value)
        formula.source, formula.parameters = text, self._parameters or {}
        return formula


def parse_all(texts: list[str], parse: Parse) -> list[Exact]:
    """`parse` on each text. If all are short decimals, it only has to admit the least and the greatest."""
    joined = "".join(texts)
    if joined and not joined.encode().translate(None, _PLAIN_CHARACTERS) and max(map(len, texts)) < 1000:
        with suppress(InvalidOperation, InputError):
            if not _LONG_EXPONENT.search(" ".join(texts).lower()):
                values: list[Exact] = list(map(EXACT.create_decimal, texts))
                if all(parse(str(value)) == value for value in (min(values), max(values))):
                    return values
    return list(map(parse, texts))


def parse_number(text: str, parameters: Mapping[str, Fraction] | None = None) -> Exact:
    return NumberReader(parameters).parse(text)


def parse_fraction(value: str | Exact | float) -> Fraction:
    """A number given as an option or an argument. A float means the decimal that prints as it."""
    return Fraction(parse_number(str(value)) if isinstance(value, str | float | Decimal) else value)


def parse_expression(text: str, parameters: Mapping[str, Any], lift: Callable[[Decimal], Any]) -> Any:
    """An expression's value in any type that has the operators, such as SymPy's."""
    return _Parser(text, parameters, lift).parse()


class _Parser:
    """Recursive descent. `^` binds tightest and to the right, then signs, `* /` and `+ -`."""

    def __init__(
        self, text: str, parameters: Mapping[str, Any] | None, lift: Callable[[Decimal], Any], work: float = 0
    ) -> None:
        self._text = text
        matches = islice(_TOKEN.finditer(text.translate(_PASTED_SIGNS)), limits.EXPRESSION_TOKENS + 1)
        self._tokens = [match[0] for match in matches][::-1]
        self._parameters = parameters
        self._lift = lift
        self._depth = 0
        self.used_parameters = False
        self.work = work

    def parse(self) -> Any:
        if len(self._tokens) > limits.EXPRESSION_TOKENS:
            raise LimitError(
                f"{quoted(self._text)} has more parts than the limit of {limits.EXPRESSION_TOKENS:,}"
            )
        try:
            value = self._sum()
        except ZeroDivisionError:
            raise InputError(f"{quoted(self._text)} divides by zero") from None
        if self._tokens:
            raise self._unexpected(self._tokens[-1])
        return value

    def _accept(self, *tokens: str) -> str | None:
        return str(self._tokens.pop()) if self._tokens and self._tokens[-1] in tokens else None

    def _sum(self) -> Any:
        value = self._product()
        while sign := self._accept("+", "-"):
            value = self._checked(_OPERATORS[sign](value, self._product()))
        return value

    def _product(self) -> Any:
        value = self._signed()
        while sign := self._accept("*", "/"):
            value = self._checked(_OPERATORS[sign](value, self._signed()))
        return value

    def _signed(self) -> Any:
        self._depth += 1
        if self._depth > limits.EXPRESSION_DEPTH:
            raise LimitError(f"{quoted(self._text)} is nested more than {limits.EXPRESSION_DEPTH} deep")
        if sign := self._accept("+", "-"):
            value = self._signed() if sign == "+" else -self._signed()
        else:
            value = self._atom()
            if self._accept("^", "**"):
                value = self._power(value, self._signed())
        self._depth -= 1
        return value

    def _power(self, base: Any, exponent: Any) -> Any:
        if isinstance(exponent, Fraction):
            if exponent.denominator != 1:
                raise InputError(f"{quoted(self._text)} has a power that is not a whole number")
            if (_bits(base) - 1) * abs(exponent) > _MOST_BITS:
                raise self._too_large()
        return self._checked(base**exponent)

    def _atom(self) -> Any:
        token = self._tokens.pop() if self._tokens else ""
        if token == "(":
            value = self._sum()
            if not self._accept(")"):
                raise InputError(f"{quoted(self._text)} is not a number: a `)` is missing")
            return value
        if literal := _LITERAL.fullmatch(token):
            if (
                len(token) > limits.NUMBER_DIGITS
                or Decimal(literal[1] or 0).copy_abs() > limits.NUMBER_DIGITS
            ):
                raise self._too_large()
            return self._checked(self._lift(Decimal(token)))
        if self._parameters is None or not NAME.fullmatch(token):
            raise self._unexpected(token)
        if token not in self._parameters:
            advice = suggestion(token, self._parameters) if self._parameters else "define it in `parameters`"
            raise InputError(
                f"{quoted(self._text)} is not a number: {quoted(token)} is not a parameter; {advice}"
            )
        self.used_parameters = True
        return self._checked(self._parameters[token])

    def _checked(self, value: Any) -> Any:
        size = _bits(value) / _MOST_BITS if isinstance(value, Fraction) else 0
        if size > 1:
            raise self._too_large()
        self.work += size**2  # reducing a fraction takes quadratic time
        if self.work > limits.HUGE_OPERATIONS:
            raise LimitError(
                f"with {quoted(self._text)}, the arithmetic on huge numbers passes the limit of "
                f"{limits.HUGE_OPERATIONS} operations on {limits.NUMBER_DIGITS:,} digits"
            )
        return value

    def _too_large(self) -> LimitError:
        return LimitError(
            f"{quoted(self._text)} needs more than the limit of {limits.NUMBER_DIGITS:,} digits"
        )

    def _unexpected(self, token: str) -> InputError:
        cause = f"{quoted(token)} is out of place" if token else "it ends too soon"
        advice = "write a decimal point, not a comma" if token == "," else "write it like 0.25, 1/4 or 2^-2"
        return InputError(f"{quoted(self._text)} is not a number: {cause}; {advice}")


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


# Weights that are written as costs or as logarithms

_INFINITIES = {
    sign + word: Decimal("-Infinity" if sign in ("-", "−") else "Infinity")
    for sign in ("", "+", "-", "−")
    for word in ("inf", ".inf", "infinity", "∞")
}


def on_scale(scale: Scale, parse: Parse) -> Parse:
    """A parser for the weights of an automaton. Weight 0 is the cost `inf`, or the logarithm `-inf`."""
    if scale == "real":
        return parse
    known: dict[str, Exact] = {}

    def parse_logarithm(text: str) -> Exact:
        if text not in known:
            infinity = _INFINITIES.get(text.lower())
            if infinity is not None and (infinity > 0) != (scale == "neglog"):
                raise InputError(f"{quoted(text)} stands for an infinite weight; weights must be finite")
            known[text] = infinity or check_logarithm(parse(text), text)
        return known[text]

    return parse_logarithm


def check_logarithm(value: Exact, text: str) -> Exact:
    if not -limits.COST <= value <= limits.COST:
        raise LimitError(f"the logarithm {quoted(text)} is past the limit of ±{limits.COST:,}")
    return value
