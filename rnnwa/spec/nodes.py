"""YAML as located text. Scalars stay text until the schema says what they are, so `no` is never False."""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, TypeVar

from rnnwa.alphabet import WORD, Alphabet
from rnnwa.errors import InputError, Location, locating, quoted, suggestion
from rnnwa.numeric.numbers import Exact, Numbers, object_array
from rnnwa.spec.arrays import ArrayReader, Shape
from rnnwa.spec.expressions import NumberReader, Parse
from rnnwa.spec.tree import LIST, MAPPING, TEXT, Raw, compose

Choice = TypeVar("Choice", bound=str)


class Document:
    """What all the nodes of one file share. `first_line` is above 1 for YAML quoted inside a file."""

    def __init__(self, file: str, first_line: int = 1) -> None:
        self.file = file
        self.first_line = first_line
        self.parameters: dict[str, Fraction] = {}
        self.arrays: ArrayReader | None = None
        self.parse_number: Parse = cache(NumberReader(self.parameters).parse)


def parse_yaml(text: str, file: str, first_line: int = 1) -> "Node":
    return Node(compose(text, file, first_line), Document(file, first_line), "the spec")


@dataclass(slots=True)
class Node:
    """A part of a YAML file. Each method gives it as one type, or raises an error at its line."""

    raw: Raw
    document: Document
    label: str
    """What messages call it."""

    @property
    def location(self) -> Location:
        return Location(self.document.file, self.document.first_line + self.raw.line)

    def _child(self, raw: Raw | str, label: str) -> "Node":
        return Node(Raw(TEXT, raw, self.raw.line) if isinstance(raw, str) else raw, self.document, label)

    def error(self, message: str) -> InputError:
        return InputError(message, self.location)

    def locating(self) -> AbstractContextManager[None]:
        """Place at this node the errors of code that knows no lines."""
        return locating(self.location)

    @property
    def is_text(self) -> bool:
        return self.raw.kind == TEXT

    @property
    def is_list(self) -> bool:
        return self.raw.kind == LIST

    @property
    def is_mapping(self) -> bool:
        return self.raw.kind == MAPPING

    @property
    def is_empty(self) -> bool:
        """Whether nothing at all is written here, not even quotes."""
        return self.is_text and not self.raw.value and not self.raw.style

    @property
    def is_array_name(self) -> bool:
        """Whether this names an array in the spec's array file, where a list or a mapping could stand."""
        return self.is_text and not self.is_empty and self.document.arrays is not None

    def _mismatch(self, wanted: str) -> InputError:
        found = "a list" if self.is_list else "a mapping" if self.is_mapping else quoted(self.raw.value)
        return self.error(f"{self.label} must be {wanted}, but is {'empty' if self.is_empty else found}")

    def text(self) -> str:
        if not self.is_text:
            raise self._mismatch("a single value")
        return str(self.raw.value)

    def choice(self, options: Collection[Choice]) -> Choice:
        for option in options:
            if option == self.text():
                return option
        raise self.error(f"{self.label} cannot be {quoted(self.text())}; {suggestion(self.text(), options)}")

    def number(self, parse: Parse | None = None) -> Exact:
        text = self.text()
        try:
            return (parse or self.document.parse_number)(text)
        except InputError as error:
            raise error.at(self.location) from None

    def whole_number(self, least: int = 0) -> int:
        value = Fraction(self.number())
        if value.denominator != 1 or value < least:
            raise self._mismatch(f"a whole number of at least {least}")
        return int(value)

    def _entries(self, count: int | None) -> list[Raw | str]:
        if not self.is_list:
            raise self._mismatch("a list, such as [1, 2]")
        entries: list[Raw | str] = self.raw.value
        if count not in (None, len(entries)):
            noun = "entry" if count == 1 else "entries"
            raise self.error(f"{self.label} must have {count} {noun}, but has {len(entries)}")
        return entries

    def items(self, count: int | None = None) -> list["Node"]:
        label = f"an entry of {self.label}" if self.label.startswith("`") else self.label
        return [self._child(raw, label) for raw in self._entries(count)]

    def texts(self, count: int | None = None) -> list[str]:
        """The `text` of each of `items`, but several times as quick."""
        return [
            raw if isinstance(raw, str) else self._child(raw, f"an entry of {self.label}").text()
            for raw in self._entries(count)
        ]

    def pairs(self) -> list[tuple["Node", "Node"]]:
        """The keys and values of a mapping, in order. Keys that are text must differ."""
        if not self.is_mapping:
            raise self._mismatch("a mapping of the form `key: value`")
        pairs = []
        lines: dict[str, int | None] = {}
        for raw_key, raw_value in zip(self.raw.value[::2], self.raw.value[1::2], strict=True):
            key = self._child(raw_key, f"a key of {self.label}")
            if key.is_text:
                if not key.raw.style and (key.text().startswith("\xa0\xa0") or ":\xa0" in key.text()):
                    raise key.error("replace the no-break spaces on this line with plain ones")
                if key.text() in lines:
                    raise key.error(
                        f"the key {quoted(key.text())} is already on line {lines[key.text()]}; keep one"
                    )
                lines[key.text()] = key.location.line
            pairs.append((key, self._child(raw_value, f"`{key.text()}`" if key.is_text else "the value")))
        return pairs

    def mapping(self) -> dict[str, "Node"]:
        return {key.text(): value for key, value in self.pairs()}

    def fields(self, required: Iterable[str], optional: Iterable[str] = ()) -> dict[str, "Node"]:
        """A mapping with all the `required` keys, and no others but the `optional` ones."""
        required = list(required)
        allowed = dict.fromkeys([*required, *optional])
        fields = {}
        for key, value in self.pairs():
            if key.text() not in allowed:
                advice = suggestion(key.text(), allowed)
                raise key.error(f"{self.label} has the unknown key {quoted(key.text())}; {advice}")
            fields[key.text()] = value
        for name in required:
            if name not in fields:
                raise self.error(f"{self.label} lacks the key {quoted(name)}; add it")
        return fields

    def numbers(self, *shape: int | None, parse: Parse | None = None) -> Numbers:
        """A vector or matrix, as nested lists or the name of an array. A size of None takes any length."""
        if self.document.arrays and self.is_array_name:
            with self.locating():
                return self.document.arrays.numbers(self.text(), shape, parse or self.document.parse_number)
        if len(shape) > 1:
            rows = [self._child(raw, f"a row of {self.label}") for raw in self._entries(shape[0])]
            return stack_rows(rows, shape[1:], parse)
        texts = self.texts(shape[0])
        try:
            values = list(map(parse or self.document.parse_number, texts))
        except InputError:  # once more, slowly, to find the line
            values = [item.number(parse) for item in self.items()]
        return Numbers(object_array(values))


def stack_rows(rows: list[Node], shape: Shape, parse: Parse | None = None) -> Numbers:
    """Rows of one shape as a matrix. The first row settles any size that `shape` leaves open."""
    parts = []
    for row in rows:
        parts.append(row.numbers(*shape, parse=parse)[None])
        shape = parts[0].shape[1:]
    return Numbers.concatenate(parts) if parts else Numbers.zeros(0, *[size or 0 for size in shape])


# The keys that several kinds of spec share

HEADER_KEYS = ("kind", "format", "name", "description", "parameters", "arrays")
"""Keys that any spec may have. `reading` and `writing` deal with them."""


def read_symbols(node: Node) -> list[str]:
    """A list of distinct names."""
    names = node.texts()
    seen = set()
    for position, name in enumerate(names):
        if not name or name in seen:
            problem = f"{quoted(name)} twice; keep one" if name else "an empty name; remove it"
            raise node.items()[position].error(f"{node.label} has {problem}")
        seen.add(name)
    return names


def make_alphabet(symbols: Iterable[str], fields: dict[str, Node], source: Node) -> Alphabet:
    """The alphabet with the spec's `separator`. `source` is where the symbols were written."""
    separator = fields["separator"].choice(["", " "]) if "separator" in fields else None
    alphabet = Alphabet.of(symbols, separator)
    if alphabet.separator:
        for symbol in alphabet.symbols:
            if not WORD.fullmatch(symbol):
                raise source.error(
                    f"the symbol {quoted(symbol)} holds white space, which separates symbols here; "
                    "add `separator: ''` to type strings without it"
                )
    return alphabet


def write_alphabet(alphabet: Alphabet) -> dict[str, Any]:
    keys: dict[str, Any] = {"alphabet": list(alphabet.symbols)}
    if alphabet != Alphabet.of(alphabet.symbols):
        keys["separator"] = alphabet.separator
    return keys
