"""The value of every neuron of a network after each prefix of a string."""

from typing import Any

import numpy as np

from rnnwa.algorithms.predict import Pieces, check_trace_size, checked_values, prefix_states
from rnnwa.budget import Budget
from rnnwa.indices import Indices
from rnnwa.model import Stepper
from rnnwa.numeric.arithmetic import WeightArray
from rnnwa.numeric.weight import Weight
from rnnwa.recurrent.model import Network
from rnnwa.recurrent.rounding_check import checked_steppers

_NEURON_ERROR = 1e-13
"""This absolute error is let through in a neuron whose value is not rational."""


def neuron_values(network: Network, string: Indices, budget: Budget) -> list[dict[str, Weight]]:
    def compute(stepper: Stepper[Any], pieces: Pieces) -> WeightArray:
        states = prefix_states(stepper, pieces)
        parts = [part[0] for state in states for memory in state.memories for part in memory]
        return stepper.arithmetic.as_weights(np.concatenate(parts))

    names = neuron_names(network)
    check_trace_size((len(string) + 1) * len(names))
    steppers = checked_steppers(network, "probabilities", quick=False)
    values = checked_values(
        network, steppers, compute, string, budget, 0 if network.rational else _NEURON_ERROR
    )
    firsts = range(0, len(values), len(names))
    return [dict(zip(names, values[first : first + len(names)], strict=True)) for first in firsts]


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
