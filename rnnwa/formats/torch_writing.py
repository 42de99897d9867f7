"""Writing a network as the state dictionary of a PyTorch language model, in safetensors.

The parts are named `embedding` (left out if the input is one-hot), `rnn` and `output`, and the marker is the
last token. Layers that differ in cell or size are written as the entries of a ModuleList `rnn`.
"""

import json
from dataclasses import replace

import numpy as np

from rnnwa.errors import InputError
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import Layer, NetworkSpec


def safetensors_content(spec: NetworkSpec) -> bytes:
    """In float32 if that holds every weight exactly, and otherwise in float64."""
    from safetensors.numpy import save

    layers = [_from_zero(spec.layers[0]) if spec.embedding is None else spec.layers[0], *spec.layers[1:]]
    modules = [module_name(layer) for layer in layers]
    parts = {} if spec.embedding is None else {"embedding.weight": spec.embedding}
    uniform = len({(module, layer.units) for module, layer in zip(modules, layers, strict=True)}) == 1
    for number, layer in enumerate(layers):
        name = f"rnn.{{}}_l{number}" if uniform else f"rnn.{number}.{{}}_l0"
        parts[name.format("weight_ih")], parts[name.format("weight_hh")] = layer.input, layer.weights
        parts[name.format("bias_ih")], parts[name.format("bias_hh")] = layer.bias, layer.recurrent_bias
    parts |= {"output.weight": spec.prediction, "output.bias": spec.prediction_bias}
    if any(numbers.out_of_range.any() for numbers in parts.values()):
        raise InputError("this network has a weight beyond the range of PyTorch's numbers")
    with np.errstate(over="ignore"):
        single = all(
            (numbers.floats.astype(np.float32) == numbers.floats).all() for numbers in parts.values()
        )
    dtype = np.float32 if single else np.float64
    metadata = {"format": "pt", "modules": json.dumps(modules), "tokens": json.dumps(spec.tokens)}
    return bytes(
        save({name: np.ascontiguousarray(part.floats, dtype) for name, part in parts.items()}, metadata)
    )


def _from_zero(layer: Layer) -> Layer:
    """A plain first layer's initial state acts only when the marker is read, so it joins that input."""
    if layer.cell != "plain" or not layer.initial.signs.any():
        return layer
    feed, active = layer.input.values.astype(object), np.flatnonzero(layer.initial.signs)
    carried = layer.weights[:, active].fractions() @ layer.initial[active].fractions()
    feed[:, -1] = layer.input[:, -1].fractions() + carried
    return replace(layer, input=Numbers.of(feed), initial=Numbers.zeros(layer.units))


def module_name(layer: Layer) -> str:
    if layer.initial.signs.any():
        raise InputError(
            "this network starts from a state other than zero, which a state dictionary cannot hold"
        )
    if layer.cell != "plain":
        return layer.cell.upper()
    if layer.activation not in ("tanh", "relu"):
        raise InputError(f"PyTorch's RNN module has tanh and relu, but this network uses {layer.activation}")
    return f"RNN({layer.activation})"
