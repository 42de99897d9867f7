"""The keys that several kinds of spec share."""

from collections.abc import Iterable
from typing import Any

from rnnwa.alphabet import WORD, Alphabet
from rnnwa.errors import quoted
from rnnwa.spec.nodes import Node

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
