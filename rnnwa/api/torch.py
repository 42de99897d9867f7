"""Models to and from PyTorch."""

from __future__ import annotations

from typing import Literal

import rnnwa
from rnnwa.api.boundary import network_of
from rnnwa.files import PathLike
from rnnwa.saving import write_together
from rnnwa.spec.kinds import model_of


def import_torch(
    path: PathLike,
    *,
    vocab: PathLike,
    end: str,
    start: str | None = None,
    activation: Literal["tanh", "relu"] | None = None,
) -> rnnwa.Model:
    """Read a state dictionary from a safetensors, npz or PyTorch file. `vocab` is the file of its tokens."""
    from rnnwa.formats.torch import read_torch

    return rnnwa.Model(model_of(read_torch(path, vocab, end, start, activation)))


def export_torch(model: rnnwa.Model, path: PathLike, *, vocab: PathLike | None = None) -> None:
    """Write a network as safetensors for PyTorch, and its tokens to the file `vocab`."""
    from rnnwa.formats.tensors import vocabulary_text
    from rnnwa.formats.torch import safetensors_content

    spec = network_of(model, "PyTorch's format", "try `rnnwa export att`").spec
    tokens = [] if vocab is None else [(vocab, vocabulary_text(spec.tokens, str(vocab).endswith(".json")))]
    write_together([*tokens, (path, safetensors_content(spec))])
