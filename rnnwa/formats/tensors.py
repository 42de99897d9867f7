"""Files of named tensors: safetensors, npz and PyTorch's format."""

import io
import json
import pickle
import re
import zipfile
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from rnnwa.errors import InputError, quoted, suggestion
from rnnwa.files import check_size
from rnnwa.magic_numbers import known_format
from rnnwa.spec.arrays import Tensors, load_safetensors

_SAVE = "save the model with `torch.save(model.state_dict(), path)`"
_SKIPPED = [
    *("argparse.Namespace", "types.SimpleNamespace", "pathlib.PosixPath", "pathlib.WindowsPath"),
    *("numpy.dtype", "numpy.ndarray"),
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
]
_DEEPEST = 3
"""How many keys deep a state dictionary is looked for."""


def load_tensors(content: bytes, state: str | None = None) -> Tensors:
    """The tensors of a file, whose kind is told from its content. `state` is their key in a checkpoint."""
    if _is_safetensors(content):
        return _flat(load_safetensors(content), state)
    try:
        if content.startswith(b"PK") and _is_npz(content):
            return _flat(dict(np.load(io.BytesIO(content), allow_pickle=False)), state)
        if content.startswith(b"\x80") or (content.startswith(b"PK") and b"/data.pkl" in content):
            return _load_pytorch(content, state)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # these libraries raise errors of every kind on a damaged file
        raise InputError(f"the file is damaged or holds more than tensors ({_gist(error)})") from None
    other = None if content.startswith(b"\x93NUMPY") else known_format(content[:4096])
    raise InputError(f"this is {other or 'not a safetensors, npz or PyTorch file'}")


def load_metadata(content: bytes) -> dict[str, str]:
    """The notes in the header of a file that `load_tensors` accepts. Only safetensors has any."""
    if not _is_safetensors(content):
        return {}
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return header.get("__metadata__") or {}


def _is_safetensors(content: bytes) -> bool:
    return content[8:9] == b"{"


def _gist(error: Exception) -> str:
    if "weights_only" in str(error) or "Weights only" in str(error):
        return _SAVE
    return str(error).partition("\n")[0][:200] or type(error).__name__


def _flat(tensors: Tensors, state: str | None) -> Tensors:
    if state is not None:
        raise InputError("this file holds one state dictionary; leave out --state")
    return tensors


def _is_npz(content: bytes) -> bool:
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    check_size(sum(member.file_size for member in members), len(content))
    return all(member.filename.endswith(".npy") for member in members)


class _Skipped:
    """What is loaded in place of the settings and statistics that a checkpoint holds beside its tensors."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def _load_pytorch(content: bytes, state: str | None) -> Tensors:
    try:
        import torch
    except ImportError:
        raise InputError(
            "reading this file needs PyTorch; run `pip install 'rnnwa[torch]'`, or save it as safetensors"
        ) from None
    try:
        with torch.serialization.safe_globals([(_Skipped, name) for name in _SKIPPED]):
            saved = torch.load(io.BytesIO(content), "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if not (blocked := re.search(r"GLOBAL (\S+)", str(error))):
            raise
        raise InputError(
            f"the file holds {quoted(blocked[1])}, and loading that could run its code; {_SAVE}"
        ) from None
    return arrays_of(_state_dict(saved, state))


def arrays_of(state_dict: Mapping[Any, Any]) -> Tensors:
    """Copies of PyTorch's tensors. NumPy has no bfloat16, so that becomes the float32 of the same value."""
    import torch

    tensors = {}
    for name, tensor in state_dict.items():
        if not isinstance(tensor, torch.Tensor):
            raise InputError(f"{quoted(str(name))} is not a tensor; {_SAVE}")
        tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
        tensors[str(name)] = tensor.detach().cpu().numpy().copy()
    return tensors


def _state_dict(saved: Any, state: str | None) -> Mapping[Any, Any]:
    """What was saved, or the model in it if it is a training checkpoint."""
    models = dict(_recurrent_parts(saved, ()))
    if state is not None:
        if state not in models:
            raise InputError(
                f"there is no state dictionary {quoted(state)}; {suggestion(state, filter(None, models))}"
            )
        return models[state]
    if len(models) > 1:
        options = " or ".join(f"--state {key!r}" for key in islice(models, 8))
        raise InputError(f"this checkpoint holds {len(models)} state dictionaries; choose one with {options}")
    if not models and not isinstance(saved, Mapping):
        raise InputError(f"this holds no state dictionary; {_SAVE}")
    return next(iter(models.values()), saved)


def _recurrent_parts(saved: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    """The dictionaries that hold a recurrent layer's tensors, with the keys that lead to each."""
    if isinstance(saved, Mapping) and any(
        "weight_hh" in str(key) and hasattr(saved[key], "ndim") for key in saved
    ):
        yield ".".join(keys), saved
    elif isinstance(saved, Mapping | list | tuple) and len(keys) < _DEEPEST:
        for key, part in saved.items() if isinstance(saved, Mapping) else enumerate(saved):
            yield from _recurrent_parts(part, (*keys, str(key)))
