"""The labels of OpenFst's text format: symbol tables, and which labels mean epsilon and failure."""

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, Location, quoted, suggestion
from rnnwa.files import PathLike, display_name
from rnnwa.formats.text import rows, typable_alphabet
from rnnwa.indices import Indices
from rnnwa.spec.records import EPSILON, FAILURE

EPSILON_NAMES = ("<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@")
FAILURE_NAME = "<phi>"
ESCAPES = {" ": "@_SPACE_@", "\t": "@_TAB_@", "\n": "@_NEWLINE_@", "\r": "@_RETURN_@"}
"""How white space is spelt inside a label. The first two are HFST's."""


def read_labels(
    labels: list[tuple[int, str]],
    table_file: PathLike | None,
    epsilon: str | None,
    failure: str | None,
    file: str,
) -> tuple[Alphabet, Indices]:
    """The alphabet, and each label as a position in it, `EPSILON` or `FAILURE`."""
    first_lines = {label: line for line, label in reversed(labels)}
    used = sorted(first_lines, key=first_lines.__getitem__)
    if table_file is None:
        numbered = all(map(str.isdecimal, used))
        symbols = sorted(used, key=lambda label: (len(label), label)) if numbered else used
        names, zero = {label: label for label in used}, "0" if numbered and epsilon is None else None
    else:
        table = _read_symbol_table(table_file)
        symbols, zero = list(table.values()), table.get("0")
        names = _name_labels(first_lines, table, file)
    epsilons = [zero, *EPSILON_NAMES] if epsilon is None else [zero, epsilon]
    codes = {names.get(name, name): EPSILON for name in epsilons if name is not None}
    if failure is None:
        codes.setdefault(FAILURE_NAME, FAILURE)
    else:
        if failure not in (known := [*names, *names.values()]):
            advice = suggestion(failure, dict.fromkeys(known))
            raise InputError(f"no arc has the failure label {quoted(failure)}; {advice}", Location(file))
        codes[names.get(failure, failure)] = FAILURE
    symbols = [symbol for symbol in symbols if symbol not in codes]
    codes |= {symbol: position for position, symbol in enumerate(symbols)}
    alphabet = typable_alphabet(list(map(unescaped, symbols)))
    return alphabet, np.array([codes[names[label]] for _, label in labels], np.int64)


def unescaped(label: str) -> str:
    for character, escape in ESCAPES.items():
        label = label.replace(escape, character)
    return label


def _read_symbol_table(path: PathLike) -> dict[str, str]:
    """The name of each number."""
    table: dict[str, str] = {}
    names = set()
    for line, fields in rows(path):
        where = Location(display_name(path), line)
        if len(fields) != 2 or not fields[1].isdecimal():
            raise InputError("a line of a symbol table must be a name and then its number", where)
        name, number = fields
        if number in table or name in names:
            raise InputError(f"the table already has {quoted(name)} or its number; keep one", where)
        table[number] = name
        names.add(name)
    return table


def _name_labels(first_lines: dict[str, int], table: dict[str, str], file: str) -> dict[str, str]:
    """Labels are the table's names, as `fstcompile` takes them, or else all are its numbers."""
    names = {name: name for name in table.values()}
    if not first_lines.keys() <= names.keys() and all(map(str.isdecimal, first_lines)):
        names = table
    if missing := first_lines.keys() - names.keys():
        label = min(missing, key=first_lines.__getitem__)
        raise InputError(
            f"the label {quoted(label)} is not in the symbol table; add it there",
            Location(file, first_lines[label]),
        )
    return names
