"""Outside models: a function, or a model of the transformers library, that predicts the next token."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

import rnnwa
from rnnwa.errors import InputError, quoted
from rnnwa.files import PathLike


def from_function(
    function: Callable[[list[tuple[str, ...]]], Any], symbols: Iterable[str], *, context: int | None = None
) -> rnnwa.Model:
    """A model from a function that takes a list of prefixes, each a tuple of symbols.

    The function gives an array of natural log-probabilities, with a row for each prefix, a column for each
    symbol and a last column for the end. It is never given a prefix of more than `context` symbols.
    """
    from rnnwa.external.function import FunctionPredictor
    from rnnwa.external.model import BlackBox
    from rnnwa.formats.text import typable_alphabet

    if not callable(function):
        raise InputError("`from_function` takes the function first, and then the symbols")
    alphabet = typable_alphabet(checked_symbols(symbols))
    return rnnwa.Model(BlackBox(FunctionPredictor(function, alphabet), checked_context(context)))


def checked_symbols(symbols: Iterable[str]) -> list[str]:
    """A list of distinct names. A mapping or a set would leave their order in doubt."""
    if isinstance(symbols, dict | set | frozenset | os.PathLike):
        raise InputError("give the symbols as a list, in the order of the model's columns")
    names: dict[str, None] = {}
    for symbol in symbols:
        if not isinstance(symbol, str) or not symbol:
            raise InputError(f"a symbol must be text that is not empty, but one is {symbol!r:.60}")
        if symbol in names:
            raise InputError(f"the symbol {quoted(symbol)} is there twice; give each column its own name")
        names[str(symbol)] = None
    return list(names)


def checked_context(context: int | None) -> int | None:
    if context is not None and not (isinstance(context, int) and context > 0):
        raise InputError(f"the context must be a positive whole number, but is {context!r:.60}")
    return context


def import_transformers(
    name: PathLike,
    *,
    end: str | None = None,
    start: str | None = None,
    revision: str | None = None,
    device: str | None = None,
) -> rnnwa.Model:
    """Load a causal language model by its name on the Hugging Face Hub, or from a folder.

    It reads `start` first, and stops when it predicts `end`. By default both are the tokenizer's own.
    """
    from rnnwa.external.pretrained import imported
    from rnnwa.external.spec import TransformersSpec

    return rnnwa.Model(imported(TransformersSpec(os.fspath(name), revision, start, end), device))
