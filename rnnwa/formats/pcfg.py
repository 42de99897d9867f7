"""NLTK's text for probabilistic grammars: `S -> NP VP [0.5] | 'word' [0.5]`.

The first left side is the start, unless a line says `%start NAME`. A `#` begins a comment, and a backslash
at the end of a line joins it to the next. Unlike NLTK, the reader takes weights with any sum, fractions and
exponents, and refuses a rule with no weight, which NLTK takes to weigh 0.
"""

import re
import warnings
from collections.abc import Container, Iterator
from decimal import Decimal
from typing import NamedTuple

from rnnwa.errors import InputError, InputWarning, Location, nearest, quoted
from rnnwa.files import PathLike, display_name, read_lines
from rnnwa.formats.text import as_decimal, typable_alphabet, weight_parser
from rnnwa.grammars.spec import check_weight
from rnnwa.numeric.numbers import EXACT, Exact, Numbers, object_array
from rnnwa.spec.expressions import Parse
from rnnwa.spec.records import GrammarSpec

_NAME = re.compile(r"[\w/][\w/^<>-]*")
_TOKEN = re.compile(
    rf"""(?P<name>{_NAME.pattern})|(?P<word>"[^"]*"|'[^']*')|(?P<weight>\[[^][]*\])|(?P<arrow>->)"""
    r"|(?P<bar>\|)|(?P<comment>#.*)|(?P<joint>\\\s*$)|(?P<start>^\s*%\s*start\b)|(?P<other>\S)"
)
_FORM = "a rule is written like S -> NP 'word' [0.5]"


class _Token(NamedTuple):
    kind: str
    text: str
    location: Location


def read_pcfg(path: PathLike) -> GrammarSpec:
    parse, start = weight_parser("real"), None
    rules: list[tuple[str, list[_Token], Exact]] = []
    for tokens in _statements(path):
        kinds = [token.kind for token in tokens[:3]]
        if kinds == ["start", "name"] and start is None:
            start = tokens[1]
        elif kinds[0] == "start":
            raise InputError("a grammar has one `%start`, followed by one nonterminal", tokens[0].location)
        elif kinds[:2] == ["name", "arrow"]:
            rules += [(tokens[0].text, *choice) for choice in _choices(tokens[1:], parse)]
        else:
            problem = f"this line must begin with a nonterminal, a space and ->; {_FORM}"
            raise InputError(problem, tokens[0].location)
    if not rules:
        raise InputError(f"there are no rules; {_FORM}", Location(display_name(path)))
    numbers = {name: number for number, name in enumerate(dict.fromkeys(left for left, _, _ in rules))}
    words: dict[str, int] = {}

    def item(token: _Token) -> int:
        if token.kind == "word":
            return ~words.setdefault(token.text[1:-1], len(words))
        if token.text not in numbers:
            near = nearest(token.text, numbers)
            advice = f"is it {quoted(near)} misspelt?" if near else "add some, or put a word in quotes"
            raise InputError(f"the nonterminal {quoted(token.text)} has no rules; {advice}", token.location)
        return numbers[token.text]

    numbered = tuple((numbers[left], tuple(map(item, right))) for left, right, _ in rules)
    taken = {*words, *numbers}
    names = tuple(_fresh(name, taken) if name in words else name for name in numbers)
    weights = Numbers(object_array([weight for _, _, weight in rules]))
    return GrammarSpec(typable_alphabet(list(words)), names, item(start) if start else 0, numbered, weights)


def _statements(path: PathLike) -> Iterator[list[_Token]]:
    """The tokens of each line that has any, together with those of the lines that are joined to it."""
    tokens: list[_Token] = []
    file = display_name(path)
    for number, line in enumerate(read_lines(path), 1):
        location, kind = Location(file, number), None
        for match in _TOKEN.finditer(line):
            kind = str(match.lastgroup)
            if kind == "other":
                raise InputError(_stray(match[0]), location)
            if kind not in ("comment", "joint"):
                tokens.append(_Token(kind, match[0], location))
        if tokens and kind != "joint":
            yield tokens
            tokens = []
    if tokens:
        yield tokens


def _stray(character: str) -> str:
    if character in "'\"[":
        return f"a {character} on this line is not closed"
    if character in "‘’“”":
        return f"write words in straight quotes, and not in {character}"
    return f"{quoted(character)} can stand only inside a quoted word; {_FORM}"


def _choices(tokens: list[_Token], parse: Parse) -> Iterator[tuple[list[_Token], Exact]]:
    """The right sides and weights in some tokens that begin with the arrow."""
    starts = [0, *(place for place, token in enumerate(tokens) if token.kind == "bar")]
    for first, end in zip(starts, [*starts[1:], len(tokens)], strict=True):
        right, last = tokens[first + 1 : end - 1], tokens[end - 1]
        if last.kind != "weight":
            raise InputError(f"a right side must end with its weight; {_FORM}", last.location)
        for token in right:
            if token.kind not in ("name", "word"):
                problem = f"{quoted(token.text)} stands inside a right side; separate right sides with |"
                raise InputError(problem, token.location)
            if token.text in ("''", '""'):
                raise InputError("a word is empty; an empty rule is written S -> [0.5]", token.location)
        try:
            check_weight(weight := parse(last.text[1:-1].strip()))
        except InputError as error:
            raise error.at(last.location) from None
        yield right, weight


def _fresh(name: str, taken: set[str]) -> str:
    """The name with as many underscores as make it new. It is added to `taken`."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def pcfg_text(spec: GrammarSpec) -> str:
    """NLTK reads only plain decimals, so other fractions are rounded, with a warning."""
    taken = set(spec.nonterminals)
    names = [
        name if _NAME.fullmatch(name) else _fresh(re.sub(r"\W", "_", name), taken)
        for name in spec.nonterminals
    ]
    used = {item for _, right in spec.rules for item in right}
    words = _quoted_words(spec.alphabet.symbols, used)
    lines = [] if spec.rules[0][0] == spec.start else [f"%start {names[spec.start]}"]
    weights = spec.weights.values.tolist()
    decimals: list[Decimal] = list(map(as_decimal, weights))
    for (left, right), weight in zip(spec.rules, decimals, strict=True):
        items = [names[item] if item >= 0 else words[item] for item in right]
        lines.append(" ".join([names[left], "->", *items, f"[{weight.normalize(EXACT):f}]"]))
    if decimals != weights:
        message = "NLTK's text holds only decimals, so some weights were rounded to 40 digits"
        warnings.warn(InputWarning(message), stacklevel=3)
    return "\n".join(lines) + "\n"


def _quoted_words(symbols: tuple[str, ...], used: Container[int]) -> dict[int, str]:
    words = {}
    for place, symbol in enumerate(symbols):
        quote = '"' if "'" in symbol else "'"
        if ~place in used and any(mark in symbol for mark in (quote, "\n", "\r")):
            raise InputError(f"NLTK's text cannot quote the symbol {quoted(symbol)}; rename it")
        words[~place] = quote + symbol + quote
    return words
