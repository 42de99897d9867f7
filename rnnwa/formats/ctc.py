"""The saved outputs of a CTC model: `.npy`, `.npz` or safetensors files, with an array for each utterance."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.ctc.importing import ctc_spec
from rnnwa.ctc.spec import CtcSpec
from rnnwa.errors import InputError, Location, locating, quoted
from rnnwa.files import PathLike, display_name, read_bytes
from rnnwa.formats.tensors import load_tensors
from rnnwa.spec.arrays import Tensors

_PACKED = (".gz", ".bz2", ".xz", ".zst")


def read_ctc(paths: Iterable[PathLike], alphabet: Alphabet, blank: int) -> Iterator[CtcSpec]:
    """A record for each array. It is named by its key, or by its file's stem if it was saved without one."""
    for path in paths:
        location, file = Location(display_name(path)), Path(path)
        stem = "" if str(path) == "-" else (file.with_suffix("") if file.suffix in _PACKED else file).stem
        with locating(location):
            if not (arrays := _arrays(read_bytes(path))):
                raise InputError("the file holds no array")
        for key, array in arrays.items():
            name = stem if len(arrays) == 1 and key in ("", "arr_0") else key
            try:
                spec = ctc_spec(array, alphabet, blank, name)
            except InputError as error:
                message = f"in {quoted(key)}, {error.message}" if key else error.message
                raise type(error)(message, location) from None
            yield spec


def _arrays(content: bytes) -> Tensors:
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        try:
            return {"": np.load(io.BytesIO(content), allow_pickle=False)}
        except Exception as error:  # NumPy raises errors of every kind on a damaged file
            raise InputError(f"the file is damaged or holds no array of numbers ({error})") from None
    if content.startswith(b"PK"):
        return load_tensors(content)
    if content[8:9] != b"{":
        raise InputError("this is not an npy, npz or safetensors file; save the matrix with `numpy.save`")
    return dict(sorted(load_tensors(content).items()))  # safetensors keeps no order
