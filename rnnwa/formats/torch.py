"""The state dictionary of a PyTorch language model: an embedding, recurrent layers and a linear output.

The reader finds the parts by suffix and shape, whatever the modules are called. The writer names them
`embedding` (left out if the input is one-hot), `rnn` and `output`, and makes the marker the last token.
Layers that differ in cell or size are written as the entries of a ModuleList `rnn`.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, Location, locating, quoted, suggestion
from rnnwa.files import PathLike, display_name, read_bytes
from rnnwa.formats.tensors import load_metadata, load_tensors, read_vocabulary
from rnnwa.formats.text import typable_alphabet
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.arrays import Shape, Tensors, shaped
from rnnwa.spec.records import GATES, Activation, Layer, NetworkSpec

_LAYER = re.compile(r"(.*)weight_hh(_l\d+)?")
_PLAIN_MODULE = re.compile(r"RNN\((tanh|relu)\)")
_EMBEDDING_NAME = re.compile(r"emb|enc|wte|lookup", re.IGNORECASE)
_CHARACTER = re.compile(r".|<.+>", re.DOTALL)


def read_torch(
    path: PathLike, vocabulary: PathLike, end: str, start: str | None, activation: Activation | None
) -> NetworkSpec:
    """The network starts at zero and reads `start`, or else `end`. Predicting `end` stops it."""
    tokens = read_vocabulary(vocabulary)
    start = end if start is None else start
    for token in (end, start):
        if token not in tokens:
            message = f"there is no token {quoted(token)}; {suggestion(token, tokens)}"
            raise InputError(message, Location(display_name(vocabulary)))
    with locating(Location(display_name(path))):
        tensors = load_tensors(content := read_bytes(path))
        layers = _take_layers(tensors, _activations(load_metadata(content), activation))
        return _network(tensors, layers, tokens, end, start)


def _activations(metadata: dict[str, str], given: Activation | None) -> Iterator[Activation | None]:
    """For each plain layer in turn. A file from `rnnwa export torch` records them, and they may differ."""
    recorded = _PLAIN_MODULE.findall(metadata.get("modules", ""))
    if given and set(recorded) - {given}:
        raise InputError(f"the file records an activation other than {given}; leave out --activation")
    return chain(recorded, repeat(given))


def _network(tensors: Tensors, layers: list[Layer], tokens: list[str], end: str, start: str) -> NetworkSpec:
    embedding, prediction, bias = _take_tables(
        tensors, len(tokens), layers[0].input.shape[1], layers[-1].units
    )
    if tensors:
        raise InputError(
            f"the tensor {quoted(min(tensors))} is left over; "
            "a model may have only an embedding, recurrent layers and one linear output"
        )
    kept = [row for row, token in enumerate(tokens) if token != end]
    read, predicted = [*kept, tokens.index(start)], [*kept, tokens.index(end)]
    if embedding is None:
        layers[0] = replace(layers[0], input=layers[0].input[:, read])
    symbols = [tokens[row] for row in kept]
    return NetworkSpec(
        Alphabet.of(symbols, "") if all(map(_CHARACTER.fullmatch, symbols)) else typable_alphabet(symbols),
        tuple(layers),
        prediction[predicted],
        bias[predicted],
        None if embedding is None else embedding[read],
        end if "$" in symbols else "$",
    )


def _take(tensors: Tensors, name: str, shape: Shape) -> Numbers:
    """Remove a tensor, so that in the end any that was not understood is left."""
    if name not in tensors:
        raise InputError(f"the tensor {quoted(name)} is missing; save the whole state dictionary")
    tensor = shaped(name, tensors.pop(name), shape)
    if tensor.dtype.kind != "f" or tensor.itemsize > 8 or not np.isfinite(tensor).all():
        raise InputError(f"the tensor {quoted(name)} must hold finite floating-point numbers")
    return Numbers(tensor)


def _take_layers(tensors: Tensors, activations: Iterator[Activation | None]) -> list[Layer]:
    if any(name.endswith("_reverse") for name in tensors):
        raise InputError("this network is bidirectional, so it does not predict the next symbol")
    matches = [match for name in sorted(tensors, key=_natural_order) if (match := _LAYER.fullmatch(name))]
    if not matches:
        raise InputError("no tensor's name ends in `weight_hh_l0`, so this has no RNN, LSTM or GRU module")
    layers: list[Layer] = []
    for match in matches:
        inputs = layers[-1].units if layers else None
        layers.append(_take_layer(tensors, match[1], match[2] or "", inputs, activations))
    return layers


def _natural_order(name: str) -> list[tuple[int, str]]:
    """Puts `l2` before `l10`."""
    return [(len(part) if part.isdecimal() else 0, part) for part in re.split(r"(\d+)", name)]


def _take_layer(
    tensors: Tensors, module: str, suffix: str, inputs: int | None, activations: Iterator[Activation | None]
) -> Layer:
    if f"{module}weight_hr{suffix}" in tensors:
        raise InputError("this LSTM has projections (`proj_size`), which rnnwa's cells do not")
    name = f"{module}weight_hh{suffix}"
    weights = _take(tensors, name, [None, None])
    rows, units = weights.shape
    cell = next((cell for cell, gates in GATES.items() if gates * units == rows > 0), None)
    if cell is None:
        raise InputError(f"{quoted(name)} is {rows} by {units}, which fits no RNN, LSTM or GRU")
    activation = next(activations) if cell == "plain" else "relu"
    if activation is None:
        raise InputError("the file does not record a plain RNN's activation; add --activation tanh or relu")
    feed = _take(tensors, f"{module}weight_ih{suffix}", [rows, inputs])
    names = [f"{module}bias_ih{suffix}", f"{module}bias_hh{suffix}"]
    biased = any(name in tensors for name in names)
    bias, recurrent_bias = (_take(tensors, name, [rows]) if biased else Numbers.zeros(rows) for name in names)
    initial = Numbers.zeros(2 * units if cell == "lstm" else units)
    return Layer(cell, weights, feed, bias, recurrent_bias, initial, activation)


def _take_tables(
    tensors: Tensors, size: int, inputs: int, units: int
) -> tuple[Numbers | None, Numbers, Numbers]:
    """The embedding if there is one, and the output's weights and bias."""
    tables = _named(tensors, "weight", (size, inputs), (size, units))
    biases = _named(tensors, "bias", (size,))
    outputs = _named(tensors, "weight", (size, units))
    if not outputs:
        raise _no_output(tensors, size, units)
    # Of two tables with one shape, the output is the one with a bias, or else not named like an embedding.
    output = max(outputs, key=lambda name: _output_evidence(name, biases))
    rivals = [name for name in outputs if _output_evidence(name, biases) == _output_evidence(output, biases)]
    if inputs == units and any(not np.array_equal(tensors[name], tensors[output]) for name in rivals):
        raise InputError(
            f"either {quoted(rivals[0])} or {quoted(rivals[1])} may be the embedding; "
            "rename the right one `embedding.weight`"
        )
    others = [name for name in tables if name != output and tensors[name].shape == (size, inputs)]
    prediction = _take(tensors, output, [size, units])
    bias = _take(tensors, biases[0], [size]) if biases else Numbers.zeros(size)
    if others:
        return _take(tensors, others[0], [size, inputs]), prediction, bias
    # Tied weights are often saved once, under either name.
    if inputs == units and (inputs != size or _output_evidence(output, biases) == (False, False)):
        return prediction, prediction, bias
    if inputs != size:
        raise InputError(
            f"the first layer takes {inputs} inputs, "
            f"but there are {size} tokens and no embedding of that width"
        )
    return None, prediction, bias


def _named(tensors: Tensors, suffix: str, *shapes: Sequence[int]) -> list[str]:
    return sorted(
        name for name, tensor in tensors.items() if name.endswith(suffix) and tensor.shape in shapes
    )


def _output_evidence(name: str, biases: list[str]) -> tuple[bool, bool]:
    return name.removesuffix("weight") + "bias" in biases, not _EMBEDDING_NAME.search(name)


def _no_output(tensors: Tensors, size: int, units: int) -> InputError:
    for name, tensor in tensors.items():
        if tensor.shape[1:] == (units,) and len(tensor) != size:
            return InputError(
                f"{quoted(name)} has {len(tensor)} rows, but the vocabulary has {size} tokens; "
                "list every token, special ones too"
            )
    return InputError(f"there is no output layer, whose `weight` would be {size} by {units}")


# Writing


def safetensors_content(spec: NetworkSpec) -> bytes:
    """In float32 if that holds every weight exactly, and otherwise in float64."""
    from safetensors.numpy import save

    layers = [_from_zero(spec.layers[0]) if spec.embedding is None else spec.layers[0], *spec.layers[1:]]
    modules = [_module(layer) for layer in layers]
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


def _module(layer: Layer) -> str:
    if layer.initial.signs.any():
        raise InputError(
            "this network starts from a state other than zero, which a state dictionary cannot hold"
        )
    if layer.cell != "plain":
        return layer.cell.upper()
    if layer.activation not in ("tanh", "relu"):
        raise InputError(f"PyTorch's RNN module has tanh and relu, but this network uses {layer.activation}")
    return f"RNN({layer.activation})"
