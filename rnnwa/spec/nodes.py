"""YAML as located text. Scalars stay text until the schema says what they are, so `no` is never False."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np
import yaml

from rnnwa.arithmetic.numbers import Exact, Numbers, object_array
from rnnwa.errors import InputError, Location, quoted, suggestion
from rnnwa.spec.arrays import ArrayReader, Shape
from rnnwa.spec.expressions import parse_number

Choice = TypeVar("Choice", bound=str)
Parse = Callable[[str], Exact]


@dataclass
class Document:
    """What all the nodes of one file share. `first_line` is above 1 for YAML quoted inside a file."""

    file: str
    first_line: int = 1
    parameters: dict[str, Fraction] = field(default_factory=dict)
    arrays: ArrayReader | None = None

    def parse_number(self, text: str) -> Exact:
        return parse_number(text, self.parameters)


def parse_yaml(text: str, file: str, first_line: int = 1) -> "Node":
    try:
        root = yaml.compose(text, Loader=yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = first_line + min(mark.line, text.rstrip().count("\n")) if mark else None
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"this is not valid YAML: {problem}", Location(file, line)) from None
    except yaml.reader.ReaderError as error:
        line = first_line + text.encode().count(b"\n", 0, error.position)
        raise InputError(f"this is not valid YAML: {error.reason}", Location(file, line)) from None
    if root is None:
        raise InputError("the file is empty; `rnnwa example` lists some specs", Location(file, first_line))
    return Node(root, Document(file, first_line), "the spec")


@dataclass(frozen=True)
class Node:
    """A part of a YAML file. Each method gives it as one type, or raises an error at its line."""

    raw: Any
    document: Document
    label: str
    """What messages call it."""

    @property
    def location(self) -> Location:
        return Location(self.document.file, self.document.first_line + self.raw.start_mark.line)

    def error(self, message: str) -> InputError:
        return InputError(message, self.location)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Place at this node the errors of code that knows no lines."""
        try:
            yield
        except InputError as error:
            raise error.at(self.location) from None

    @property
    def is_text(self) -> bool:
        return isinstance(self.raw, yaml.ScalarNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self.raw, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.raw, yaml.MappingNode)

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

    def items(self, count: int | None = None) -> list["Node"]:
        if not self.is_list:
            raise self._mismatch("a list, such as [1, 2]")
        if count not in (None, len(self.raw.value)):
            entries = "entry" if count == 1 else "entries"
            raise self.error(f"{self.label} must have {count} {entries}, but has {len(self.raw.value)}")
        label = f"an entry of {self.label}" if self.label.startswith("`") else self.label
        return [Node(raw, self.document, label) for raw in self.raw.value]

    def pairs(self) -> list[tuple["Node", "Node"]]:
        """The keys and values of a mapping, in order. Keys that are text must differ."""
        if not self.is_mapping:
            raise self._mismatch("a mapping of the form `key: value`")
        pairs = []
        lines: dict[str, int | None] = {}
        for raw_key, raw_value in self.raw.value:
            key = Node(raw_key, self.document, f"a key of {self.label}")
            if key.is_text:
                if key.text() in lines:
                    raise key.error(
                        f"the key {quoted(key.text())} is already on line {lines[key.text()]}; keep one"
                    )
                lines[key.text()] = key.location.line
            pairs.append(
                (key, Node(raw_value, self.document, f"`{key.text()}`" if key.is_text else "the value"))
            )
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
        items = self.items(shape[0])
        if len(shape) == 1:
            return Numbers(object_array([item.number(parse) for item in items]))
        return stack_rows(
            [Node(item.raw, self.document, f"a row of {self.label}") for item in items], shape[1:], parse
        )


def stack_rows(rows: list[Node], shape: Shape, parse: Parse | None = None) -> Numbers:
    """Rows of one shape as a matrix. The first row settles any size that `shape` leaves open."""
    values = []
    for row in rows:
        values.append(row.numbers(*shape, parse=parse).values.astype(object))
        shape = values[0].shape
    return Numbers.of(np.array(values, object).reshape(len(rows), *[size or 0 for size in shape]))
