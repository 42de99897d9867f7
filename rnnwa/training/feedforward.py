"""Feed-forward networks, in which each layer computes z = W a + b, and then a = f(z).

The loss on the rows of a table is differentiated by backpropagation (Rumelhart, Hinton and Williams 1986), in
time linear in the rows and in the weights.
"""

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace

import numpy as np

from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.numeric.arithmetic import Arithmetic, Array, Matrix
from rnnwa.numeric.cells import activate
from rnnwa.numeric.doubles import Doubles
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.spec.feedforward import DenseLayer, FeedForwardSpec, Scaling, Unit
from rnnwa.training.descent import require_choice
from rnnwa.training.losses import (
    binary_cross_entropy,
    categorical_cross_entropy,
    perceptron_mistakes,
    squared_error,
)
from rnnwa.training.objective import Dropout, Forward, Parameters
from rnnwa.training.tape import Node, Reals, Tape


def dense(
    arithmetic: Arithmetic | Tape, inputs: Array, weights: Matrix, bias: Array, unit: Unit, slope: Array
) -> tuple[Array, Array]:
    """One layer's sums z and values a, both (rows, units)."""
    sums = arithmetic.matmul(inputs, weights) + bias
    return sums, activate(arithmetic, "leaky-relu" if unit == "parametric-relu" else unit, sums, slope)


def run_layers(layers: Sequence[DenseLayer], inputs: Floats) -> tuple[Floats, Floats]:
    """The last layer's sums and values, in doubles."""
    doubles = Doubles()
    sums = values = inputs
    for layer in layers:
        weights = doubles.matrix(layer.weights)
        sums, values = dense(
            doubles, values, weights, layer.bias.floats, layer.activation, layer.slope.floats
        )
    return sums, values


def outputs(spec: FeedForwardSpec, values: Floats) -> Floats:
    """What the network answers, in the targets' own units, given its last layer's values."""
    if spec.softmax:
        values = np.exp(Doubles().log_softmax(values))
    scaling = spec.target_scaling
    return values if scaling is None else values * scaling.scale.floats + scaling.center.floats


def scaled(values: Floats, scaling: Scaling | None) -> Floats:
    return values if scaling is None else (values - scaling.center.floats) / scaling.scale.floats


# Backpropagation

LOSSES = ("cross-entropy", "binary-cross-entropy", "squared-error", "perceptron")


def natural_loss(layers: Sequence[DenseLayer], softmax: bool) -> str:
    """The loss that goes with a network's outputs."""
    if softmax:
        return "cross-entropy"
    by_activation = {"sigmoid": "binary-cross-entropy", "step": "perceptron"}
    return by_activation.get(layers[-1].activation, "squared-error")


class FeedForwardObjective:
    """`features` are (rows, inputs) and `targets` (rows, outputs), both scaled; `lines` places the rows."""

    enough_updates = 6000

    def __init__(
        self,
        layers: Sequence[DenseLayer],
        features: Reals,
        targets: Reals,
        lines: Sequence[int],
        softmax: bool = False,
        loss: str | None = None,
    ) -> None:
        require_choice("loss", loss, LOSSES)
        self.loss = loss or natural_loss(layers, softmax)
        if self.loss.endswith("cross-entropy") and self.loss != natural_loss(layers, softmax):
            raise InputError(
                f"--loss {loss} does not suit these outputs; use cross-entropy with softmax outputs, "
                "binary-cross-entropy with sigmoid ones, or squared-error with any"
            )
        self._layers, self._softmax, self._lines = layers, softmax, lines
        self.features, self._targets = features.astype(np.float32), targets.astype(np.float32)
        self.carried: MutableMapping[int, None] = {}  # the rows are independent
        self.weights: Reals = np.ones(len(features))
        self.sizes = np.full(len(features), features.shape[1] + sum(len(layer.bias) for layer in layers))
        self.rectified = [
            f"layer {number} values" for number, layer in enumerate(layers, 1) if layer.activation == "relu"
        ]

    def row_names(self, examples: Indices) -> list[str]:
        return [f"line {self._lines[example]}" for example in examples]

    def forward(
        self, tape: Tape, variables: Mapping[str, Node], examples: Indices, dropout: Dropout | None
    ) -> Forward:
        sums = values = tape.constant(self.features[examples])
        targets = self._targets[examples]
        steps = {"inputs": values}
        for number, layer in enumerate(self._layers, 1):
            name = f"layer {number}"
            inputs = dropout(values) if dropout and number > 1 else values
            slope = variables.get(f"{name} slope") or tape.constant(layer.slope.floats.astype(np.float32))
            weights, bias = variables[f"{name} weights"], variables[f"{name} bias"]
            sums, values = dense(tape, inputs, weights, bias, layer.activation, slope)
            steps[f"{name} sums"] = sums
            if values is not sums:
                steps[f"{name} values"] = values
        outputs = values
        if self._softmax:
            steps["probabilities"] = outputs = tape.softmax(values)
        match self.loss:
            case "cross-entropy":
                loss = categorical_cross_entropy(values, targets)
            case "binary-cross-entropy":
                loss = binary_cross_entropy(sums, targets)
            case "squared-error":
                loss = squared_error(outputs, targets)
            case _:
                loss = perceptron_mistakes(sums, targets)
        return Forward(loss, {name: [node] for name, node in steps.items()}, lambda: targets)


# Initial weights, and layers as trainable parameters

_FIRST_SLOPE = 0.25


def fresh_layer(inputs: int, units: int, activation: Unit, random: np.random.Generator) -> DenseLayer:
    """Random weights that keep the size of what passes through: He's for a ReLU, and otherwise Glorot's."""
    variance = 2 / inputs if activation.endswith("relu") else 2 / (inputs + units)
    weights = random.standard_normal((units, inputs), np.float32) * np.float32(variance**0.5)
    # With no bias every unit would bend at the origin, which is a poor start when inputs are few.
    bias = random.standard_normal(units, np.float32) * np.float32(inputs**-0.5)
    layer = DenseLayer(Numbers.of(weights), Numbers.of(bias), activation)
    if activation == "parametric-relu":
        return replace(layer, slope=Numbers.of(np.full(units, _FIRST_SLOPE)))
    return layer


def parameters_of(layers: Sequence[DenseLayer]) -> Parameters:
    arrays = {}
    for number, layer in enumerate(layers, 1):
        arrays[f"layer {number} weights"] = layer.weights.floats.T
        arrays[f"layer {number} bias"] = layer.bias.floats
        if layer.activation == "parametric-relu":
            arrays[f"layer {number} slope"] = layer.slope.floats
    return Parameters.of(arrays)


def with_parameters(layers: Sequence[DenseLayer], parameters: Parameters) -> tuple[DenseLayer, ...]:
    def layer_with(name: str, layer: DenseLayer) -> DenseLayer:
        slope = parameters.numbers(f"{name} slope") if layer.activation == "parametric-relu" else layer.slope
        weights = parameters.numbers(f"{name} weights").transposed()
        return DenseLayer(weights, parameters.numbers(f"{name} bias"), layer.activation, slope)

    return tuple(layer_with(f"layer {number}", layer) for number, layer in enumerate(layers, 1))
