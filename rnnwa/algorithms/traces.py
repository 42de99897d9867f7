"""A string's way through a model: the state and the next-symbol probabilities after each prefix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.algorithms.checked import Pieces, checked_values
from rnnwa.algorithms.predict import marker, predictor
from rnnwa.algorithms.time_limit import TooSlowError
from rnnwa.automata.model import Automaton
from rnnwa.errors import InputError, LimitError
from rnnwa.indices import Indices
from rnnwa.model import FIRST_ROW, LanguageModel, Stepper
from rnnwa.numeric.arithmetic import Arithmetic, WeightArray
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.weight import Weight
from rnnwa.recurrent.model import Network
from rnnwa.recurrent.rounding_check import network_language

_NEURON_ERROR = 1e-13
"""The absolute error that is let through in a neuron whose value is not rational."""


@dataclass(frozen=True)
class Step:
    symbol: str
    """What was just read. At the first step that is the marker."""
    state: dict[str, Weight]
    """Every neuron of a network, or an automaton's states with their forward weights, unless those are 0."""
    next: dict[str, Weight]
    """The probabilities other than 0, with stopping last. An automaton whose mass diverges has none."""


def trace(model: LanguageModel, string: Indices, float32: bool = False) -> list[Step]:
    """One step for each prefix, from the empty one to the whole string."""
    names = [*model.alphabet.symbols, marker(model)]
    _check_size(len(string), len(names))
    if isinstance(model, Automaton):
        states = _forward_weights(model, string, float32)
    else:
        states = _neuron_values(model, string, float32)
    read = [names[-1], *(names[symbol] for symbol in string)]
    return list(map(Step, read, states, _distributions(model, string, names, float32)))


def neuron_names(network: Network) -> list[str]:
    """The spec's names, or numbers such as `h3`, or `h2.3` in layer 2. An LSTM's cells begin with `c`."""
    given, names = iter(network.spec.neurons), []
    for depth, layer in enumerate(network.spec.layers, 1):
        head = f"{depth}." if len(network.spec.layers) > 1 else ""
        numbers = [f"{head}{unit}" for unit in range(1, layer.units + 1)]
        own = [next(given, f"h{number}") for number in numbers]
        cells = [f"c({name})" for name in own] if network.spec.neurons else [f"c{n}" for n in numbers]
        names += own + cells if layer.cell == "lstm" else own
    return names


def _check_size(length: int, width: int) -> None:
    if (length + 1) * width > limits.TRACE_NUMBERS:
        raise LimitError(
            f"this trace would have more than the limit of {limits.TRACE_NUMBERS:,} numbers; "
            "trace a shorter string, or ask `rnnwa next` about one prefix"
        )


def _prefixes(language: Stepper[Any], pieces: Pieces) -> Iterator[Any]:
    yield (state := language.start())
    for piece in pieces:
        for symbol in piece[:, None]:
            yield (state := language.extend(state, FIRST_ROW, symbol))


def _distributions(
    model: LanguageModel, string: Indices, names: Sequence[str], float32: bool
) -> list[dict[str, Weight]]:
    def compute(arithmetic: Arithmetic, pieces: Pieces) -> WeightArray:
        source = predictor(model, arithmetic)
        states = _prefixes(source.language, pieces)
        return arithmetic.concatenate([source.probabilities(state)[0] for state in states])

    distributions: list[dict[str, Weight]] = [{} for _ in range(len(string) + 1)]
    try:
        probabilities = checked_values(model, compute, string, float32)
    except InputError as error:
        if not isinstance(model, Automaton) or isinstance(error, TooSlowError):
            raise
        return distributions
    for place in np.flatnonzero(probabilities.wide.mantissa).tolist():
        distributions[place // len(names)][names[place % len(names)]] = probabilities[place]
    return distributions


def _neuron_values(network: Network, string: Indices, float32: bool) -> list[dict[str, Weight]]:
    def compute(arithmetic: Arithmetic, pieces: Pieces) -> WeightArray:
        states = _prefixes(network_language(network, arithmetic), pieces)
        parts = [part[0] for state in states for memory in state.memories for part in memory]
        return arithmetic.as_weights(np.concatenate(parts))

    names = neuron_names(network)
    _check_size(len(string), len(names))
    error = 0 if network.rational else _NEURON_ERROR
    values = checked_values(network, compute, string, float32, error, neurons=True)
    firsts = range(0, len(values), len(names))
    return [dict(zip(names, values[first : first + len(names)], strict=True)) for first in firsts]


def _forward_weights(automaton: Automaton, string: Indices, float32: bool) -> list[dict[str, Weight]]:
    def compute(arithmetic: Arithmetic, pieces: Pieces) -> WeightArray:
        states = _prefixes(automaton.sparse(arithmetic), pieces)
        return arithmetic.concatenate([state.entries.weights for state in states])

    # Which states are reached does not depend on the arithmetic.
    with Doubles() as doubles:
        language, reached = automaton.sparse(doubles), []
        origins = np.full(language.table.size, -1)
        origins[language.table.exits] = np.arange(automaton.size)
        count = 0
        for state in _prefixes(language, [string]):
            reached.append(origins[state.entries.states].tolist())
            _check_size(0, count := count + len(reached[-1]))
    weights, names = iter(checked_values(automaton, compute, string, float32)), automaton.spec.states
    return [
        {
            str(names[state]): weight
            for state, weight in zip(states, weights, strict=False)
            if weight and state >= 0
        }
        for states in reached
    ]
