"""Named tensors from safetensors, npz and PyTorch's own files."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from rnnwa.errors import InputError, quoted
from rnnwa.files import check_size
from rnnwa.spec.arrays import Tensors, load_safetensors


def load_tensors(content: bytes) -> Tensors:
    """The tensors of a file, whose kind is told from its content."""
    if _is_safetensors(content):
        return load_safetensors(content)
    try:
        if content.startswith(b"PK") and _is_npz(content):
            return dict(np.load(io.BytesIO(content), allow_pickle=False))
        if content.startswith((b"PK", b"\x80")):
            return _load_pytorch(content)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # these libraries raise errors of every kind on a damaged file
        raise InputError(f"the file is damaged or holds more than tensors ({_gist(error)})") from None
    raise InputError("this is not a safetensors, npz or PyTorch file")


def load_metadata(content: bytes) -> dict[str, str]:
    """The notes in the header of a file that `load_tensors` accepts. Only safetensors has any."""
    if not _is_safetensors(content):
        return {}
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return header.get("__metadata__") or {}


def _is_safetensors(content: bytes) -> bool:
    return content[8:9] == b"{"


def _gist(error: Exception) -> str:
    if "weights_only" in str(error):
        return "save the model with `torch.save(model.state_dict(), path)`"
    return str(error).partition("\n")[0][:200] or type(error).__name__


def _is_npz(content: bytes) -> bool:
    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    check_size(sum(member.file_size for member in members), len(content))
    return all(member.filename.endswith(".npy") for member in members)


def _load_pytorch(content: bytes) -> Tensors:
    try:
        import torch
    except ImportError:
        raise InputError(
            "reading this file needs PyTorch; run `pip install 'rnnwa[torch]'`, or save it as safetensors"
        ) from None
    tensors = {}
    for name, tensor in _state_dict(torch.load(io.BytesIO(content), "cpu", weights_only=True)).items():
        if not isinstance(tensor, torch.Tensor):
            raise InputError(f"{quoted(str(name))} is not a tensor; save `model.state_dict()` alone")
        tensors[str(name)] = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()
    return tensors


def _state_dict(saved: Any) -> Mapping[Any, Any]:
    """What was saved, or the model in it if it is a training checkpoint."""
    if not isinstance(saved, Mapping):
        raise InputError("this holds no state dictionary; save `model.state_dict()`")
    parts = [part for part in saved.values() if isinstance(part, Mapping)]
    models = [part for part in parts if any("weight_hh" in str(key) for key in part)]
    return models[0] if len(models) == 1 else saved
