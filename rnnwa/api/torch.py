"""Models to and from PyTorch."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import rnnwa
from rnnwa.api.boundary import network_of
from rnnwa.api.outside import checked_context, checked_symbols
from rnnwa.errors import InputError, InputWarning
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
    embedding: str | None = None,
    layers: str | Sequence[str] | None = None,
    output: str | None = None,
    initial: str | Sequence[str] | None = None,
    state: str | None = None,
) -> rnnwa.Model:
    """Read a state dictionary from a safetensors, npz or PyTorch file. `vocab` is the file of its tokens.

    The last five keywords settle what the shapes leave open, as the options of `rnnwa import torch` do. The
    model's description says which tensor got which role.
    """
    from rnnwa.formats.torch import read_torch
    from rnnwa.formats.torch_roles import Choices

    choices = Choices(embedding, _names(layers), output, _names(initial))
    spec = read_torch(path, vocab, end, start, activation, choices, state)
    return rnnwa.Model(model_of(spec))


def _names(names: str | Sequence[str] | None) -> Sequence[str] | None:
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else names


def from_torch(
    module: Any,
    tokens: Iterable[str],
    *,
    end: str,
    start: str | None = None,
    forward: Callable[[Any], Any] | None = None,
    context: int | None = None,
    device: str | None = None,
) -> rnnwa.Model:
    """A model from a live module that takes (batch, time) tokens and gives (batch, time, tokens) logits.

    `forward` is such a function, if the module has other arguments. The result is a network, with proofs, if
    the module only applies its layers, and some reading of its weights gives its output on random strings.
    Otherwise the module is wrapped as an outside model, with a warning. `context` is the most symbols that it
    can read after `start`, and `device` is where to move it.
    """
    try:
        import torch

        from rnnwa.external.modules import ModulePredictor, context_of, moved
    except ImportError:
        raise InputError("this needs PyTorch; run `pip install 'rnnwa[torch]'`") from None
    from rnnwa.external.model import BlackBox
    from rnnwa.formats.live_modules import checked_network
    from rnnwa.formats.torch import alphabet_of, positions

    if not isinstance(module, torch.nn.Module) and (module is not None or forward is None):
        raise InputError("`from_torch` takes a `torch.nn.Module`; `rnnwa.import_torch` reads a file")
    names = checked_symbols(tokens)
    longest = checked_context(context) or context_of(getattr(module, "config", None))
    first, last = positions(names, start, end)
    if len(names) < 2:
        raise InputError("the model needs a token besides the end token")
    if device is not None and module is not None:
        module = moved(module, device)
    predictor = ModulePredictor(lambda: module, alphabet_of(names, last), first, last, forward)
    predictor.check_causal(longest)
    try:
        return rnnwa.Model(checked_network(predictor, names, first, last, longest))
    except InputError as error:
        message = (
            f"the module is wrapped as an outside model, so nothing about it is proved: "
            f"{error.message.partition(';')[0]}"
        )
    warnings.warn(InputWarning(message), stacklevel=2)
    return rnnwa.Model(BlackBox(predictor, longest, end if "$" in names else ""))


def export_torch(model: rnnwa.Model, path: PathLike, *, vocab: PathLike | None = None) -> None:
    """Write a network as safetensors for PyTorch, and its tokens to the file `vocab`."""
    from rnnwa.formats.torch_writing import safetensors_content
    from rnnwa.formats.vocabularies import vocabulary_text

    spec = network_of(model, "PyTorch's format", "try `rnnwa export att`").spec
    tokens = [] if vocab is None else [(vocab, vocabulary_text(spec.tokens, str(vocab).endswith(".json")))]
    write_together([*tokens, (path, safetensors_content(spec))])
