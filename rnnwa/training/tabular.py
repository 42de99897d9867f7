"""Learning from a table: the network, the loss and the descent that suit it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np

from rnnwa import limits
from rnnwa.errors import InputError
from rnnwa.numeric.numbers import Floats, Numbers
from rnnwa.spec.feedforward import UNITS, Columns, FeedForwardSpec, Scaling, Unit
from rnnwa.training.columns import Examples
from rnnwa.training.descent import Descent, require_choice, require_range, require_size
from rnnwa.training.feedforward import (
    FeedForwardObjective,
    fresh_layer,
    scaled,
)
from rnnwa.training.run import Training

SCALINGS = ("auto", "standard", "range", "none")
_OUTPUT_UNITS: dict[str, Unit] = {
    "softmax": "linear",
    "sigmoid": "sigmoid",
    "linear": "linear",
    "step": "step",
}
_OUTPUTS_FOR_LOSS = {"cross-entropy": "softmax", "binary-cross-entropy": "sigmoid", "perceptron": "step"}


@dataclass(frozen=True)
class FeedForwardShape:
    hidden: Sequence[int] = (64,)
    activation: str = "relu"
    outputs: str | None = None
    """By default: softmax for classes, sigmoid for several targets that are 0 or 1, and otherwise linear."""
    scaling: str = "auto"

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, UNITS)
        require_choice("outputs", self.outputs, _OUTPUT_UNITS)
        require_choice("scaling", self.scaling, SCALINGS)
        if len(self.hidden) > limits.TRAINED_LAYERS:
            raise InputError(f"--hidden takes at most {limits.TRAINED_LAYERS} layers")
        for units in self.hidden:
            require_range("hidden", units, 1)


def fresh_network(
    shape: FeedForwardShape, columns: Columns, examples: Examples, loss: str | None, seed: int
) -> FeedForwardSpec:
    outputs = shape.outputs or _OUTPUTS_FOR_LOSS.get(loss or "") or _usual_outputs(columns, examples.targets)
    count = _output_count(outputs, columns, examples.targets)
    widths = [columns.features, *shape.hidden, count]
    sizes = list(pairwise(widths))
    require_size(sum(inputs * units for inputs, units in sizes))
    random = np.random.default_rng([seed, 1])
    activation = next(unit for unit in UNITS if unit == shape.activation)
    layers = [fresh_layer(*size, activation, random) for size in sizes[:-1]]
    last = replace(fresh_layer(*sizes[-1], _OUTPUT_UNITS[outputs], random), bias=Numbers.zeros(count))
    if not layers:  # with no hidden units there is no symmetry to break
        last = replace(last, weights=Numbers.zeros(*last.weights.shape))
    scale_targets = outputs == "linear" and not columns.classes and shape.scaling != "none"
    return FeedForwardSpec(
        (*layers, last),
        columns,
        softmax=outputs == "softmax",
        scaling=None if shape.scaling == "none" else _scaling(examples.features, shape.scaling),
        target_scaling=_scaling(examples.targets, "standard") if scale_targets else None,
    )


def objective_for(spec: FeedForwardSpec, examples: Examples, loss: str | None) -> FeedForwardObjective:
    with np.errstate(all="ignore"):
        features = scaled(examples.features, spec.scaling)
        targets = scaled(unit_targets(spec, examples.targets), spec.target_scaling)
    for values in (features, targets):
        examples.refuse(
            ~(np.abs(values) < 1e30), "this row has a number that is too large to train on unscaled"
        )
    if spec.softmax or spec.layers[-1].activation in ("sigmoid", "step"):
        message = (
            "these outputs cannot reach a target outside 0 to 1; use --outputs linear, or --task classes"
        )
        examples.refuse((targets < 0) | (targets > 1), message)
    return FeedForwardObjective(spec.layers, features, targets, examples.lines, spec.softmax, loss)


def suit_descent(descent: Descent, objective: FeedForwardObjective) -> Descent:
    """The perceptron rule is plain descent, one example at a time, until it makes no mistake."""
    if objective.loss != "perceptron":
        return descent
    descent = descent.with_defaults(optimizer="sgd", schedule="constant", batch_size=1, validation=0.0)
    rate = 1.0 if descent.optimizer == "sgd" else None
    return descent.with_defaults(
        learning_rate=rate, epochs=min(max(10, 50_000 // len(objective.weights)), 1000)
    )


def remarks(spec: FeedForwardSpec, objective: FeedForwardObjective, training: Training[Any]) -> list[str]:
    """Why a run may not have done what was hoped."""
    notes = []
    if any(layer.activation == "step" for layer in spec.layers[:-1]):
        notes.append(
            "No gradient passes through step units, so they keep their weights. Sigmoid units can learn."
        )
    if objective.loss == "perceptron" and training.status == "finished" and training.history:
        notes.append(
            "The perceptron still makes mistakes. If no plane separates the classes, it needs a hidden layer."
        )
    return notes


def _usual_outputs(columns: Columns, targets: Floats) -> str:
    if columns.classes:
        return "softmax"
    return "sigmoid" if targets.shape[1] > 1 and np.isin(targets, (0, 1)).all() else "linear"


def _output_count(outputs: str, columns: Columns, targets: Floats) -> int:
    if columns.classes:
        return 1 if len(columns.classes) == 2 and outputs != "softmax" else len(columns.classes)
    if outputs == "softmax" and not (targets.shape[1] > 1 and np.allclose(targets.sum(axis=1), 1, atol=0.02)):
        raise InputError(
            "softmax outputs need classes (--task classes), or targets that sum to 1 in each row"
        )
    return int(targets.shape[1])


def _scaling(values: Floats, method: str) -> Scaling:
    low, high = values.min(axis=0), values.max(axis=0)
    if method == "range":
        center, scale = low, high - low
    else:
        size = np.maximum(np.maximum(-low, high), 1e-300)  # dividing by it keeps the squares finite
        shrunk = values / size
        center, scale = shrunk.mean(axis=0) * size, shrunk.std(axis=0) * size
    if method == "auto":  # a rare value in a nearly constant column must not become a huge feature
        scale = np.maximum(scale, high / 4 - low / 4)
    scale = np.where(high > low, scale, np.maximum(np.abs(high), 1))
    return Scaling(_rounded(center, 15), _rounded(scale, 6))


def _rounded(values: Floats, digits: int) -> Numbers:
    return Numbers.of([Decimal(f"{value:.{digits}g}") for value in values])


def unit_targets(spec: FeedForwardSpec, targets: Floats) -> Floats:
    """What each output unit should answer."""
    return targets[:, -len(spec.output_names) :]
