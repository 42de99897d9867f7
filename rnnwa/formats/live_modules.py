"""A live PyTorch module as a recurrent network, for `from_torch`.

Each reading of the module's tensors is tried on random strings. One is accepted only if it gives the module's
own log-probabilities, and the module does nothing but apply its layers.
"""

from __future__ import annotations

import re
from itertools import permutations, product
from typing import TYPE_CHECKING, Any

import numpy as np

from rnnwa.errors import InputError
from rnnwa.formats.tensors import arrays_of
from rnnwa.formats.torch import NetworkBuilder, without_dropout
from rnnwa.formats.torch_roles import Choices, Module, readings
from rnnwa.indices import Indices
from rnnwa.model import LanguageModel
from rnnwa.numeric.doubles import Doubles, Singles
from rnnwa.numeric.numbers import Floats
from rnnwa.spec.kinds import model_of

if TYPE_CHECKING:
    from rnnwa.external.modules import ModulePredictor


def checked_network(
    predictor: ModulePredictor, tokens: list[str], start: int, end: int, longest: int | None
) -> LanguageModel:
    """The network that a module's weights describe. If there is none, an `InputError` says why."""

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
