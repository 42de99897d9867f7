"""Models from other tools' files."""

from typing import Literal

from rnnwa.api.model import Model
from rnnwa.files import PathLike
from rnnwa.models.loading import model_of


def import_att(
    path: PathLike,
    *,
    symbols: PathLike | None = None,
    acceptor: bool | None = None,
    project: Literal["input", "output"] | None = None,
    epsilon: str | None = None,
    failure: str | None = None,
    weights: Literal["neglog", "real"] = "neglog",
) -> Model:
    """Read OpenFst's text format. The arguments are the options of `rnnwa import att`."""
    from rnnwa.formats.att import AttOptions, read_att

    return Model(model_of(read_att(path, AttOptions(symbols, acceptor, project, epsilon, failure, weights))))


def import_torch(
    path: PathLike,
    *,
    vocab: PathLike,
    end: str,
    start: str | None = None,
    activation: Literal["tanh", "relu"] | None = None,
) -> Model:
    """Read a state dictionary from a safetensors, npz or PyTorch file. `vocab` is the file of its tokens."""
    from rnnwa.formats.torch import read_torch

    return Model(model_of(read_torch(path, vocab, end, start, activation)))
