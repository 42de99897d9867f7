"""The labels of OpenFst's text and its dialects: symbol tables, and which labels mean epsilon and failure."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, Location, quoted, suggestion
from rnnwa.files import PathLike
from rnnwa.formats.fields import Rows, read_rows
from rnnwa.formats.text import typable_alphabet
from rnnwa.indices import Indices
from rnnwa.spec.records import EPSILON, FAILURE

Side = Literal["input", "output"]
LabelForm = Literal["names", "numbers"]

HFST_EPSILONS = ("@0@", "@_EPSILON_SYMBOL_@")
EPSILON_NAMES = ("<eps>", "<epsilon>", *HFST_EPSILONS)
FAILURE_NAME = "<phi>"
WILDCARDS = ("@_IDENTITY_SYMBOL_@", "@_UNKNOWN_SYMBOL_@")
"""HFST's and foma's labels for any symbol that the automaton does not name."""

FLAG = re.compile(r"@([PNRDCUE])\.([^.@]+)(?:\.([^@]+))?@")
"""A flag diacritic: an operation, a feature and perhaps a value."""

ESCAPES = {" ": "@_SPACE_@", "\t": "@_TAB_@", "\n": "@_NEWLINE_@", "\r": "@_RETURN_@"}
"""How white space is spelt inside a label. The first two are HFST's."""

_SPACE_ENTRY = re.compile(r"^ (?=\t[0-9]+$)", re.MULTILINE)


def unescaped(label: str) -> str:
    if "@_" in label:
        for character, escape in [*ESCAPES.items(), (":", "@_COLON_@")]:
            label = label.replace(escape, character)
    return label


@dataclass(frozen=True)
class SymbolTable:
    names: dict[str, str]
    """The name of each number."""

    @staticmethod
    def read(path: PathLike) -> "SymbolTable":
        rows = read_rows(path, lambda text, _: _SPACE_ENTRY.sub(ESCAPES[" "], text))
        names, numbers = rows.column(0), rows.column(1)
        rows.refuse(
            (rows.widths != 2) | ~rows.where(numbers, str.isdecimal),
            "a line of a symbol table must be a name and then its number",
        )
        every = np.arange(len(rows))
        rows.refuse(
            (rows.distinct(names)[1] != every) | (rows.distinct(numbers)[1] != every),
            lambda fields: f"the table already has {quoted(fields[0])} or its number; keep one",
        )
        return SymbolTable(dict(zip(rows.texts[numbers].tolist(), rows.texts[names].tolist(), strict=True)))

    @cached_property
    def numbers(self) -> dict[str, str]:
        return {name: number for number, name in self.names.items()}

    def form_of(self, labels: list[str], where: Location) -> LabelForm:
        """Whether some labels are the table's names or its numbers."""
        if not all(map(str.isdecimal, labels)):
            return "names"
        if not all(label in self.numbers for label in labels):
            return "numbers"
        if all(label in self.names for label in labels):
            for label in labels:
                if self.names[label] != label:
                    raise InputError(
                        f"the label {label} is a name in the symbol table, and also the number of "
                        f"{quoted(self.names[label])}; say which with --labels names or --labels numbers",
                        where,
                    )
        return "names"


def one_side(
    arcs: Rows, inputs: Indices, outputs: Indices, project: Side | None, advice: str = ""
) -> Indices:
    """The label that is kept of each arc's two."""
    if project is None and (differing := inputs != outputs).any():
        arc = int(differing.argmax())
        read, written = (quoted(unescaped(arcs.texts[side[arc]])) for side in (inputs, outputs))
        raise InputError(
            f"this arc reads {read} and writes {written}, but an automaton has one label; "
            f"keep one side with --project input or --project output{advice}",
            arcs.location(arc),
        )
    return outputs if project == "output" else inputs


@dataclass(frozen=True)
class Labels:
    """The label of each arc, by name."""

    names: list[str]
    """The distinct labels."""
    places: Indices
    """The position in `names` for each arc."""

    @staticmethod
    def of(
        arcs: Rows, column: Indices, table: SymbolTable | None = None, form: LabelForm = "numbers"
    ) -> "Labels":
        texts, places = arcs.distinct(column)
        if table is None:
            return Labels(texts, places)
        known = table.names if form == "numbers" else table.numbers
        for place, text in enumerate(texts):
            if text not in known:
                message = f"the label {quoted(text)} is not in the symbol table; add it there"
                arcs.refuse(places == place, message)
        return Labels([known[text] for text in texts] if form == "numbers" else texts, places)

    @property
    def numbered(self) -> bool:
        return all(map(str.isdecimal, self.names))

    def in_order(self) -> list[str]:
        """Numbers are ordered by value, and other names by their first use."""
        return sorted(self.names, key=lambda name: (len(name), name)) if self.numbered else self.names

    def encode(
        self, symbols: Iterable[str], epsilons: Collection[str | None], failure: str | None = None
    ) -> tuple[Alphabet, Indices]:
        """The alphabet of the symbols with no special meaning, and each arc's label as `Arcs` has it."""
        codes = dict.fromkeys(epsilons, EPSILON) | {failure: FAILURE}
        positions: dict[str, int] = {}
        for symbol in symbols:
            if symbol not in codes:
                codes[symbol] = positions.setdefault(unescaped(symbol), len(positions))
        labels = np.array([codes[name] for name in self.names], np.int64)
        return typable_alphabet(list(positions)), labels[self.places]


def check_failure(failure: str, known: Collection[str], file: str) -> None:
    if failure not in known:
        advice = suggestion(failure, known)
        raise InputError(f"no arc has the failure label {quoted(failure)}; {advice}", Location(file))
