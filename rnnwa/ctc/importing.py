"""From a CTC model's output and its tokens to a record."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rnnwa.alphabet import WORD, Alphabet
from rnnwa.ctc.spec import CtcSpec
from rnnwa.errors import InputError, quoted, suggestion
from rnnwa.numeric.numbers import Numbers

_SPECIAL = re.compile(r"<.+>|\[.+\]")
"""A token such as `<unk>` or `[UNK]`, which does not make a vocabulary one of words."""


def ctc_alphabet(
    tokens: Sequence[str] | Mapping[str, int], blank: str | int, space: str | None
) -> tuple[Alphabet, int]:
    """The tokens other than the blank, and the blank's column."""
    names = list(tokens)
    if not all(isinstance(name, str) for name in names):
        raise InputError("each token must be text; a map goes from tokens to their columns")
    if isinstance(tokens, Mapping):
        if set(tokens.values()) != set(range(len(names))):
            raise InputError("the columns of the tokens must run from 0 without a gap")
        names.sort(key=tokens.__getitem__)
    if not isinstance(blank, str | int | np.integer):
        raise InputError(f"the blank must be a token or a column, but is {blank!r:.60}")
    if not isinstance(blank, str) and not -len(names) <= blank < len(names):
        raise InputError(f"the blank cannot be column {blank}, as there are {len(names)} tokens")
    if isinstance(blank, str) and blank not in names:
        raise InputError(f"the blank {quoted(blank)} is not in the vocabulary; {suggestion(blank, names)}")
    column = names.index(blank) if isinstance(blank, str) else int(blank) % len(names)
    del names[column]
    if "" in names:
        raise InputError("only the blank can be an empty token; give the others a name")
    if space is not None:
        # SentencePiece puts its one-character mark of a space at the start of a piece.
        marked = [name == space or (len(space) == 1 and name.startswith(space)) for name in names]
        if not any(marked):
            advice = suggestion(space, names)
            raise InputError(f"the space {quoted(space)} is not among the tokens that print; {advice}")
        names = [" " + n[len(space) :] if mark else n for n, mark in zip(names, marked, strict=True)]
    if len(set(names)) < len(names):
        twice = next(name for place, name in enumerate(names) if name in names[:place])
        raise InputError(f"two tokens print as {quoted(twice)}; give each column its own name")
    letters = not Alphabet.of(name for name in names if not _SPECIAL.fullmatch(name)).separator
    return Alphabet.of(names, "" if letters or not all(map(WORD.fullmatch, names)) else " "), column


def ctc_spec(array: NDArray[Any], alphabet: Alphabet, blank: int, name: str = "") -> CtcSpec:
    """Rows that sum to 1 within rounding and have no negative entry are probabilities. Others are logits."""
    shape, tokens = list(array.shape), len(alphabet) + 1
    if array.dtype.kind not in "fiu" or array.dtype.itemsize > 8:
        raise InputError(f"the array has the type {array.dtype}; save it as float16, float32 or float64")
    if array.ndim == 3 and 1 in shape[:2]:
        array = array[0] if shape[0] == 1 else array[:, 0]
    if array.ndim != 2:
        advice = "; save each utterance as its own array, without padding" if array.ndim == 3 else ""
        raise InputError(f"the array has the shape {shape}, but must be frames by tokens{advice}")
    if array.shape[1] != tokens:
        advice = "transpose it" if len(array) == tokens else "give a token for each column, the blank too"
        raise InputError(f"the array has {array.shape[1]} columns, but there are {tokens} tokens; {advice}")
    values = np.array(array, f"f{array.itemsize}" if array.dtype.kind == "f" else float, order="C")
    spec = CtcSpec(alphabet, blank, Numbers(values), not _are_probabilities(values), name=name)
    spec.check()
    return spec


def _are_probabilities(values: NDArray[Any]) -> bool:
    if not ((values >= 0) & (values < np.inf)).all():
        return False
    # A softmax in half precision is often stored in a wider type. Bfloat16 is off by up to 2^-8.
    normal = np.abs(values.sum(axis=1, dtype=float) - 1) <= 2.0**-7
    if normal.any() and not normal.all() and values.max() <= 1:
        frame = int(normal.argmin())
        raise InputError(
            f"some rows are probabilities, but frame {frame} (counting from 0) sums to "
            f"{values[frame].sum(dtype=float):g}; remove any padding, or save logits"
        )
    return bool(normal.all())
