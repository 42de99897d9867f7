"""Grammars: NLTK's text, and the best derivations of given strings."""

from __future__ import annotations

from collections.abc import Iterable

import rnnwa
from rnnwa.alphabet import Text
from rnnwa.api.boundary import Timeout, spec_of
from rnnwa.api.scoring import batch_of
from rnnwa.errors import InputError
from rnnwa.files import PathLike
from rnnwa.saving import write_atomically
from rnnwa.spec.kinds import model_of
from rnnwa.spec.records import GrammarSpec


def import_pcfg(path: PathLike) -> rnnwa.Model:
    """Read a grammar in NLTK's text, such as `S -> NP VP [0.5] | 'word' [0.5]`."""
    from rnnwa.formats.pcfg import read_pcfg

    return rnnwa.Model(model_of(read_pcfg(path)))


def export_pcfg(model: rnnwa.Model, path: PathLike) -> None:
    """Write a grammar in NLTK's text. A weight that is no decimal is rounded, with a warning."""
    from rnnwa.formats.pcfg import pcfg_text

    if not isinstance(spec := spec_of(model), GrammarSpec):
        raise InputError(f"NLTK's text needs a grammar (`kind: grammar`), but this is `kind: {spec.kind}`")
    write_atomically(path, pcfg_text(spec))


def parse(
    model: rnnwa.Model, strings: Iterable[Text], *, unknown: str | None = None, timeout: Timeout = None
) -> list[rnnwa.Derivation | None]:
    """The heaviest derivation of each string in a grammar, with its tree, or None if the string has none."""
    return batch_of(model, strings, unknown).derivations(timeout=timeout)
