"""Models from the output of a CTC network, such as a speech or handwriting recogniser."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import rnnwa
from rnnwa.errors import InputError, Location, locating
from rnnwa.files import PathLike, display_name
from rnnwa.spec.kinds import model_of


def from_ctc(
    array: Any,
    tokens: Sequence[str] | Mapping[str, int],
    *,
    blank: str | int,
    space: str | None = None,
    name: str = "",
) -> rnnwa.Model:
    """The model of one utterance, from a (frames, tokens) array or tensor of probabilities or logits.

    `tokens` names the columns in order, or maps each name to its column. `blank` is a token or a column, and
    `space` is the token that prints as a space.
    """
    from rnnwa.ctc.importing import ctc_alphabet, ctc_spec

    if hasattr(array, "detach"):  # a PyTorch tensor. NumPy has no bfloat16, and float32 holds it exactly.
        array = (array.float() if "bfloat" in str(array.dtype) else array).numpy(force=True)
    try:
        array = np.asarray(array)
    except ValueError:
        raise InputError("the frames differ in length; give each one a number for every token") from None
    return rnnwa.Model(model_of(ctc_spec(array, *ctc_alphabet(tokens, blank, space), name)))


def import_ctc(
    paths: PathLike | Iterable[PathLike], *, vocab: PathLike, blank: str | int, space: str | None = None
) -> Iterator[rnnwa.Model]:
    """A named model for each array in some npy, npz or safetensors files. `vocab` is the file of tokens."""
    from rnnwa.ctc.importing import ctc_alphabet
    from rnnwa.formats.ctc import read_ctc
    from rnnwa.formats.vocabularies import read_vocabulary

    with locating(Location(display_name(vocab))):
        alphabet, column = ctc_alphabet(read_vocabulary(vocab), blank, space)
    files = [paths] if isinstance(paths, str | os.PathLike) else paths
    return (rnnwa.Model(model_of(spec)) for spec in read_ctc(files, alphabet, column))
