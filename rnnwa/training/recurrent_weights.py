"""A recurrent network's initial weights, and its spec as trainable parameters."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from rnnwa import limits
from rnnwa.alphabet import Alphabet, Strings
from rnnwa.model import FIRST_ROW
from rnnwa.numeric.numbers import Numbers
from rnnwa.recurrent.model import Network
from rnnwa.spec.records import GATES, Activation, Cell, Layer, NetworkSpec
from rnnwa.training.descent import require_choice, require_range, require_size
from rnnwa.training.objective import Parameters

_GATED: dict[str, Cell] = {"lstm": "lstm", "gru": "gru"}
_PLAIN: dict[str, Activation] = {activation: activation for activation in get_args(Activation)}
_ONE_HOT_SYMBOLS = 300
_MARKER_GAIN = 5
"""The start marker's weights begin this much larger, so that the first state is unlike any other."""


@dataclass(frozen=True)
class RecurrentShape:
    cell: str = "lstm"
    hidden: int = 64
    layers: int = 1
    embedding: int | None = None
    """Its width, or 0 for none. By default a large alphabet gets one that is as wide as a layer."""

    def __post_init__(self) -> None:
        require_choice("cell", self.cell, [*_GATED, *_PLAIN])
        require_range("hidden", self.hidden, 1)
        require_range("layers", self.layers, 1, below=limits.TRAINED_LAYERS + 1)
        require_range("embedding", self.embedding, 0)


def fresh_network(shape: RecurrentShape, alphabet: Alphabet, strings: Strings, seed: int) -> NetworkSpec:
    """Random weights, with a bias that starts each symbol at its frequency in `strings`."""
    random = np.random.default_rng([seed, 1])
    symbols, cell, units = len(alphabet) + 1, _GATED.get(shape.cell, "plain"), shape.hidden
    width = units * (symbols > _ONE_HOT_SYMBOLS) if shape.embedding is None else shape.embedding
    rows, inputs = GATES[cell] * units, [width or symbols] + [units] * (shape.layers - 1)
    require_size(rows * (sum(inputs) + units * shape.layers) + symbols * (width + units))

    def matrix(outputs: int, inputs: int) -> Numbers:
        return Numbers.of(random.uniform(-1, 1, (outputs, inputs)) / inputs**0.5)

    # One symbol is read at a time, so these need not shrink with their number.
    table = random.uniform(-0.5, 0.5, (symbols, width or rows))
    table[-1] *= _MARKER_GAIN
    layers = tuple(
        Layer(
            cell,
            weights=matrix(rows, units),
            input=matrix(rows, count) if number or width else Numbers.of(table.T),
            bias=Numbers.zeros(rows),
            recurrent_bias=Numbers.zeros(rows),
            initial=Numbers.zeros(2 * units if cell == "lstm" else units),
            activation=_PLAIN.get(shape.cell, "relu"),
        )
        for number, count in enumerate(inputs)
    )
    counts = np.append(np.bincount(strings.symbols, minlength=len(alphabet)), len(strings)) + 1
    bias = Numbers.of(np.log(counts / counts.sum()))
    embedding = Numbers.of(table) if width else None
    spec = NetworkSpec(alphabet, layers, matrix(symbols, units), bias, embedding, _free_marker(alphabet))
    return _with_rare_empty_string(spec, strings)


def _with_rare_empty_string(spec: NetworkSpec, strings: Strings) -> NetworkSpec:
    """Make stopping at the very first step about as rare as it is in `strings`.

    Descent is slow to drive a probability near 0. Left to it, the empty string stays the best string of a
    model that has never seen one. The change is along what sets the first state apart from later ones.
    """
    stepper = Network(spec).doubles
    state = stepper.start()
    first = state.memories[-1][0][0]
    excess = state.log_next[0, -1] - np.log((np.sum(strings.lengths == 0) + 0.05) / len(strings))
    later = np.zeros_like(first)
    for symbol in strings.symbols[:16]:
        state = stepper.extend(state, FIRST_ROW, np.array([symbol]))
        later += state.memories[-1][0][0]
    apart = first - later * (first @ later) / (later @ later + 1e-9)
    prediction = spec.prediction.floats.copy()
    prediction[-1] -= max(excess, 0) * apart / max(apart @ apart, 0.1)
    return replace(spec, prediction=Numbers.of(prediction))


def _free_marker(alphabet: Alphabet) -> str:
    marker = "$"
    while marker in alphabet.index:
        marker = f"<{marker}>"
    return marker


def parameters_of(spec: NetworkSpec) -> Parameters:
    """All the weights but the initial state and a leaky ReLU's slope, which stay as they are."""
    arrays = {} if spec.embedding is None else {"embedding": spec.embedding.floats}
    for number, layer in enumerate(spec.layers, 1):
        name = f"layer {number}"
        arrays[f"{name} input"] = layer.input.floats.T
        arrays[f"{name} weights"] = layer.weights.floats.T
        if layer.cell == "gru":  # its reset gate comes between the two biases; elsewhere they just add up
            arrays[f"{name} bias"] = layer.bias.floats
            arrays[f"{name} recurrent bias"] = layer.recurrent_bias.floats
        else:
            arrays[f"{name} bias"] = layer.bias.floats + layer.recurrent_bias.floats
    arrays |= {"prediction": spec.prediction.floats.T, "prediction bias": spec.prediction_bias.floats}
    return Parameters.of(arrays)


def with_parameters(spec: NetworkSpec, parameters: Parameters) -> NetworkSpec:
    def layer_with(name: str, layer: Layer) -> Layer:
        gru = layer.cell == "gru"
        second_bias = parameters.numbers(f"{name} recurrent bias") if gru else Numbers.zeros(len(layer.bias))
        return replace(
            layer,
            input=parameters.numbers(f"{name} input").transposed(),
            weights=parameters.numbers(f"{name} weights").transposed(),
            bias=parameters.numbers(f"{name} bias"),
            recurrent_bias=second_bias,
        )

    return replace(
        spec,
        layers=tuple(layer_with(f"layer {number}", layer) for number, layer in enumerate(spec.layers, 1)),
        prediction=parameters.numbers("prediction").transposed(),
        prediction_bias=parameters.numbers("prediction bias"),
        embedding=None if spec.embedding is None else parameters.numbers("embedding"),
    )
