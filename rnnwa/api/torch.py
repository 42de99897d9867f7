"""Models to and from PyTorch."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import permutations, product
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import rnnwa
from rnnwa.api.boundary import network_of
from rnnwa.api.outside import checked_context, checked_symbols
from rnnwa.errors import InputError, InputWarning
from rnnwa.files import PathLike
from rnnwa.numeric.doubles import Doubles, Singles
from rnnwa.saving import write_together
from rnnwa.spec.kinds import model_of

if TYPE_CHECKING:
    from rnnwa.external.modules import ModulePredictor
    from rnnwa.indices import Indices
    from rnnwa.model import LanguageModel
    from rnnwa.numeric.numbers import Floats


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
        return rnnwa.Model(_checked_network(predictor, names, first, last, longest))
    except InputError as error:
        message = (
            f"the module is wrapped as an outside model, so nothing about it is proved: "
            f"{error.message.partition(';')[0]}"
        )
    warnings.warn(InputWarning(message), stacklevel=2)
    return rnnwa.Model(BlackBox(predictor, longest, end if "$" in names else ""))


def _checked_network(
    predictor: ModulePredictor, tokens: list[str], start: int, end: int, longest: int | None
) -> LanguageModel:
    """The network that a module's weights describe, if it gives the same log-probabilities."""
    from rnnwa.formats.tensors import arrays_of
    from rnnwa.formats.torch import NetworkBuilder, without_dropout
    from rnnwa.formats.torch_roles import Choices, Module, readings

    if (module := predictor.module) is None or not any("weight_hh" in name for name in module.state_dict()):
        raise InputError("it has no RNN, LSTM or GRU layer")
    tensors, parts = without_dropout(arrays_of(module.state_dict())), dict(module.named_modules())

    def activation(part: Module) -> Any:
        return getattr(parts.get(part.name), "nonlinearity", None)

    possible = readings(tensors, len(tokens), Choices())
    strings = predictor.trial_strings(longest)
    expected = predictor.along(strings)
    states = [name for name in tensors if not re.search("weight|bias", name)]
    for reading, initial in product(possible, permutations(states) if len(states) <= 2 else [()]):
        network = model_of(NetworkBuilder(tensors, activation).network(reading, tokens, start, end, initial))
        logs, rough = (_along(network, strings, arithmetic) for arithmetic in (Doubles(), Singles()))
        # A trained network can enlarge rounding errors a hundredfold along a string.
        drift = np.maximum.accumulate(np.abs(logs - rough).max(axis=(0, 2)))[:, None]
        if np.isfinite(drift).all() and predictor.agree(logs, expected, drift):
            predictor.check_operations(strings[:2])
            return network
    raise InputError("its output on random strings differs from that of its weights, read as a network")


def _along(network: LanguageModel, strings: Indices, arithmetic: Doubles) -> Floats:
    """(batch, length + 1, symbols + 1): the log-probabilities after every prefix of some strings."""
    rows = np.arange(len(strings))
    with arithmetic:
        stepper = network.stepper(arithmetic)
        state = stepper.start()
        logs = [stepper.probabilities(state).log()[rows * 0]]
        for length, symbols in enumerate(strings.T):
            state = stepper.extend(state, rows if length else rows * 0, symbols)
            logs.append(stepper.probabilities(state).log())
    return np.stack(logs, axis=1)


def export_torch(model: rnnwa.Model, path: PathLike, *, vocab: PathLike | None = None) -> None:
    """Write a network as safetensors for PyTorch, and its tokens to the file `vocab`."""
    from rnnwa.formats.torch import safetensors_content
    from rnnwa.formats.vocabularies import vocabulary_text

    spec = network_of(model, "PyTorch's format", "try `rnnwa export att`").spec
    tokens = [] if vocab is None else [(vocab, vocabulary_text(spec.tokens, str(vocab).endswith(".json")))]
    write_together([*tokens, (path, safetensors_content(spec))])
