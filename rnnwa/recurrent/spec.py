"""`kind: rnn` specs, which hold one layer whose keys stand at the top, or a list of `layers`."""

from typing import Any, get_args

import numpy as np

from rnnwa.errors import quoted
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.arrays import ArrayWriter
from rnnwa.spec.nodes import HEADER_KEYS, Node, make_alphabet, read_symbols, stack_rows, write_alphabet
from rnnwa.spec.records import DEFAULT_SLOPE, GATES, Activation, Cell, Layer, NetworkSpec

_KEYS = ("separator", "marker", "neurons", "embedding", "prediction_bias")
_LAYER_KEYS = ("weights", "input")
_LAYER_OPTIONS = ("cell", "activation", "slope", "bias", "recurrent_bias", "initial", "initial_cell")


def read(root: Node) -> NetworkSpec:
    if "layers" in root.mapping():
        fields = root.fields(["alphabet", "layers", "prediction"], [*HEADER_KEYS, *_KEYS])
        layer_fields = [item.fields(_LAYER_KEYS, _LAYER_OPTIONS) for item in fields["layers"].items()]
        if not layer_fields:
            raise fields["layers"].error("`layers` is empty; a network needs at least one")
    else:
        optional = [*HEADER_KEYS, *_KEYS, *_LAYER_OPTIONS, "layers"]
        fields = root.fields(["alphabet", *_LAYER_KEYS, "prediction"], optional)
        layer_fields = [fields]
    alphabet = make_alphabet(read_symbols(fields["alphabet"]), fields, fields["alphabet"])
    marker = fields["marker"].text() if "marker" in fields else "$"
    if marker in alphabet.index:
        raise fields["alphabet"].error(
            f"{quoted(marker)} is the start and end marker; take it out of `alphabet`, "
            "or give the marker another name with `marker`"
        )
    names = [*alphabet.symbols, marker]
    embedding = _read_table(fields["embedding"], names, None) if "embedding" in fields else None
    layers: list[Layer] = []
    for layer in layer_fields:
        inputs = layers[-1].units if layers else names if embedding is None else embedding.shape[1]
        layers.append(_read_layer(layer, inputs))
    prediction = _read_table(fields["prediction"], names, layers[-1].units)
    bias = _read_bias(fields.get("prediction_bias"), names)
    neurons = _read_neurons(fields["neurons"], layers) if "neurons" in fields else ()
    return NetworkSpec(alphabet, tuple(layers), prediction, bias, embedding, marker, neurons)


def _read_neurons(node: Node, layers: list[Layer]) -> tuple[str, ...]:
    node.items(sum(layer.units for layer in layers))
    return tuple(read_symbols(node))


def _read_table(node: Node, names: list[str], width: int | None) -> Numbers:
    """A row for each name."""
    if node.is_array_name:
        table = node.numbers(len(names), width)
    else:
        rows = node.fields(names)
        table = stack_rows([rows[name] for name in names], [width])
    if not table.size:
        raise node.error(f"the rows of {node.label} are empty")
    return table


def _read_bias(node: Node | None, names: list[str]) -> Numbers:
    if node is not None and node.is_array_name:
        return node.numbers(len(names))
    given = {} if node is None else node.fields([], names)
    return Numbers.of([given[name].number() if name in given else 0 for name in names])


def _read_layer(fields: dict[str, Node], inputs: int | list[str]) -> Layer:
    """`inputs` is the width of what feeds the layer, or the symbols themselves."""
    cell: Cell = fields["cell"].choice(GATES) if "cell" in fields else "plain"
    activation: Activation = (
        fields["activation"].choice(get_args(Activation)) if "activation" in fields else "relu"
    )
    for key, allowed, owner in [
        ("activation", cell == "plain", "a plain cell"),
        ("slope", activation == "leaky-relu", "`activation: leaky-relu`"),
        ("initial_cell", cell == "lstm", "`cell: lstm`"),
    ]:
        if key in fields and not allowed:
            raise fields[key].error(f"`{key}` belongs to {owner} only; remove it")
    weights = _read_weights(fields["weights"], GATES[cell])
    rows, units = weights.shape

    def vector(key: str, length: int) -> Numbers:
        return fields[key].numbers(length) if key in fields else Numbers.zeros(length)

    if isinstance(inputs, int):
        feed = fields["input"].numbers(rows, inputs)
    else:
        feed = _read_table(fields["input"], inputs, rows).transposed()
    initial = vector("initial", units)
    if cell == "lstm":
        initial = Numbers.concatenate([initial, vector("initial_cell", units)])
    slope = Numbers.of([fields["slope"].number()]) if "slope" in fields else DEFAULT_SLOPE
    return Layer(
        cell, weights, feed, vector("bias", rows), vector("recurrent_bias", rows), initial, activation, slope
    )


def _read_weights(node: Node, gates: int) -> Numbers:
    # The number of rows says how long each must be, so a short first row is blamed and not the second.
    units = len(node.items()) // gates if node.is_list and len(node.items()) % gates == 0 else None
    weights = node.numbers(None, units)
    rows, columns = weights.shape
    if rows != gates * columns or not rows:
        raise node.error(
            f"`weights` is {rows} by {columns}, but needs {gates} row(s) and 1 column for each neuron"
        )
    return weights


def size(spec: NetworkSpec) -> int:
    """About how many scalars the spec has when it is written inline. A binary float takes many digits."""
    arrays = [spec.prediction, *(array for layer in spec.layers for array in (layer.weights, layer.input))]
    arrays += [] if spec.embedding is None else [spec.embedding]
    return sum(array.size * (10 if array.binary else 1) for array in arrays)


def write(spec: NetworkSpec, arrays: ArrayWriter) -> dict[str, Any]:
    def table(name: str, numbers: Numbers) -> Any:
        rows = arrays.numbers(name, numbers)
        return dict(zip(spec.tokens, rows, strict=True)) if arrays.inline else rows

    keys = write_alphabet(spec.alphabet)
    if spec.marker != "$":
        keys["marker"] = spec.marker
    if spec.neurons:
        keys["neurons"] = list(spec.neurons)
    if spec.embedding is not None:
        keys["embedding"] = table("embedding", spec.embedding)
    layers = []
    for number, layer in enumerate(spec.layers, 1):
        name = f"layer{number}"
        if number == 1 and spec.embedding is None:
            feed = table(f"{name}.input", layer.input.transposed())
        else:
            feed = arrays.numbers(f"{name}.input", layer.input)
        layers.append(_write_layer(layer, name, arrays) | {"input": feed})
    keys |= layers[0] if len(layers) == 1 else {"layers": layers}
    keys["prediction"] = table("prediction", spec.prediction)
    if spec.prediction_bias.signs.any():
        keys["prediction_bias"] = table("prediction_bias", spec.prediction_bias)
    return keys


def _write_layer(layer: Layer, name: str, arrays: ArrayWriter) -> dict[str, Any]:
    keys: dict[str, Any] = {"activation": layer.activation} if layer.cell == "plain" else {"cell": layer.cell}
    if layer.cell == "plain" and layer.activation == "leaky-relu":
        (keys["slope"],) = ArrayWriter(inline=True).numbers("", layer.slope)
    vectors = {
        "initial": layer.initial[: layer.units],
        "initial_cell": layer.initial[layer.units :],
        "bias": layer.bias,
        "recurrent_bias": layer.recurrent_bias,
    }
    keys |= {
        key: arrays.numbers(f"{name}.{key}", vector) for key, vector in vectors.items() if vector.signs.any()
    }
    return keys | {"weights": arrays.numbers(f"{name}.weights", layer.weights)}


def describe(spec: NetworkSpec) -> dict[str, Any]:
    arrays = [spec.prediction, spec.prediction_bias, *([] if spec.embedding is None else [spec.embedding])]
    for layer in spec.layers:
        arrays += [layer.weights, layer.input, layer.bias, layer.recurrent_bias]
    cells = [layer.activation if layer.cell == "plain" else layer.cell for layer in spec.layers]
    return {
        "symbols": len(spec.alphabet),
        "neurons": sum(layer.units for layer in spec.layers),
        "layers": [f"{layer.units} {cell}" for layer, cell in zip(spec.layers, cells, strict=True)],
        "embedding": None if spec.embedding is None else spec.embedding.shape[1],
        "nonzero_weights": sum(int(np.count_nonzero(array.signs)) for array in arrays),
        "marker": spec.marker,
        "alphabet": list(spec.alphabet.symbols),
    } | ({"neuron_names": list(spec.neurons)} if spec.neurons else {})
