"""Backpropagation: a feed-forward network's loss on the rows of a table, on the tape."""

from collections.abc import Mapping, Sequence

import numpy as np

from rnnwa.errors import InputError
from rnnwa.indices import Indices
from rnnwa.spec.feedforward import DenseLayer
from rnnwa.training import losses
from rnnwa.training.layers import dense
from rnnwa.training.objective import Dropout, Forward
from rnnwa.training.settings import require_choice
from rnnwa.training.tape import Node, Reals, Tape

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
        steps["targets"] = tape.constant(targets)
        match self.loss:
            case "cross-entropy":
                loss = losses.categorical_cross_entropy(values, targets)
            case "binary-cross-entropy":
                loss = losses.binary_cross_entropy(sums, targets)
            case "squared-error":
                loss = losses.squared_error(outputs, targets)
            case _:
                loss = losses.perceptron_mistakes(sums, targets)
        return Forward(loss, {name: [node] for name, node in steps.items()})
