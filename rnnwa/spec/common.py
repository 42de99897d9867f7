"""The keys that several kinds of spec share."""

from collections.abc import Iterable
from typing import Any

from rnnwa.alphabet import Alphabet
from rnnwa.errors import quoted
from rnnwa.spec.nodes import Node

HEADER_KEYS = ("kind", "format", "name", "description", "parameters", "arrays")
"""Keys that any spec may have. `reading` and `writing` deal with them."""


def read_symbols(node: Node) -> list[str]:
    symbols: dict[str, None] = {}
    for item in node.items():
        if not item.text():
            raise item.error("a symbol cannot be empty; write an epsilon arc as [from, '', to, weight]")
        if item.text() in symbols:
            raise item.error(f"{node.label} has {quoted(item.text())} twice; keep one")
        symbols[item.text()] = None
    return list(symbols)


def make_alphabet(symbols: Iterable[str], fields: dict[str, Node], source: Node) -> Alphabet:
    """The alphabet with the spec's `separator`. `source` is where the symbols were written."""
    separator = fields["separator"].choice(["", " "]) if "separator" in fields else None
    alphabet = Alphabet.of(symbols, separator)
    if alphabet.separator:
        for symbol in alphabet.symbols:
            if symbol.split() != [symbol]:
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
