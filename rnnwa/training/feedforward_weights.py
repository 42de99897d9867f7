"""A feed-forward network's first weights, and the way from its layers to trainable parameters and back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.feedforward import DenseLayer, Unit
from rnnwa.training.parameters import Parameters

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
