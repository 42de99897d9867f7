"""`kind: network`: a feed-forward network, with the way it reads the rows of a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from rnnwa.errors import quoted, suggestion
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.arrays import ArrayWriter
from rnnwa.spec.nodes import HEADER_KEYS, Node
from rnnwa.spec.records import DEFAULT_SLOPE, Activation, Spec

Unit = Activation | Literal["parametric-relu"]
UNITS: tuple[Unit, ...] = (*get_args(Activation), "parametric-relu")
_KEYS = ("softmax", "columns", "targets", "ignored", "categories", "classes", "scaling", "target_scaling")


@dataclass(frozen=True, eq=False)
class DenseLayer:
    weights: Numbers
    """(units, inputs)"""
    bias: Numbers
    """(units,)"""
    activation: Unit
    slope: Numbers = DEFAULT_SLOPE
    """Below 0: (1,) for a leaky ReLU, and (units,) for a parametric one, which learns it."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """The network works with (value - center) / scale."""

    center: Numbers
    scale: Numbers


@dataclass(frozen=True)
class Columns:
    """The part that each column of a table plays."""

    names: tuple[str, ...]
    targets: tuple[str, ...]
    ignored: tuple[str, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an input column of words: its words, each of which is a feature that is 0 or 1."""
    classes: tuple[str, ...] = ()
    """The values of the one target, unless targets are numbers. One output unit can tell two apart."""

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.targets + self.ignored)

    @property
    def features(self) -> int:
        return sum(len(self.categories.get(name, [name])) for name in self.inputs)


@dataclass(frozen=True, eq=False)
class FeedForwardSpec(Spec):
    kind = "network"
    layers: tuple[DenseLayer, ...]
    columns: Columns
    softmax: bool = False
    """Whether a softmax follows the last layer."""
    scaling: Scaling | None = None
    target_scaling: Scaling | None = None

    @property
    def output_names(self) -> tuple[str, ...]:
        """The class or target of each output unit. A lone unit stands for the second of two classes."""
        return (self.columns.classes or self.columns.targets)[-len(self.layers[-1].bias) :]


def numbered(count: int) -> tuple[str, ...]:
    """The names of columns that have no header."""
    return tuple(map(str, range(1, count + 1)))


def read(root: Node) -> FeedForwardSpec:
    fields = root.fields(["layers"], [*HEADER_KEYS, *_KEYS])
    layers: list[DenseLayer] = []
    for item in fields["layers"].items():
        layers.append(_read_layer(item, inputs=len(layers[-1].bias) if layers else None))
    if not layers:
        raise fields["layers"].error("`layers` is empty; a network needs at least one")
    features, outputs = layers[0].weights.shape[1], len(layers[-1].bias)
    softmax = "softmax" in fields and fields["softmax"].choice(["true", "false"]) == "true"
    if softmax and outputs == 1:
        raise fields["softmax"].error("a softmax of one unit is always 1; use `activation: sigmoid` instead")
    columns = _read_columns(fields, features, outputs)
    if columns.classes and "target_scaling" in fields:
        raise fields["target_scaling"].error("`classes` cannot be scaled; remove `target_scaling`")
    scaling = _read_scaling(fields.get("scaling"), features)
    target_scaling = _read_scaling(fields.get("target_scaling"), outputs)
    return FeedForwardSpec(tuple(layers), columns, softmax, scaling, target_scaling)


def _read_layer(node: Node, inputs: int | None) -> DenseLayer:
    fields = node.fields(["activation", "weights"], ["bias", "slope"])
    activation = fields["activation"].choice(UNITS)
    weights = _doubles(fields["weights"], None, inputs)
    if not weights.size:
        raise fields["weights"].error("`weights` is empty; give a row for each unit, such as [[1, 1]]")
    bias = _doubles(fields["bias"], len(weights)) if "bias" in fields else Numbers.zeros(len(weights))
    if activation == "parametric-relu":
        slope = node.fields(["slope"], fields)["slope"]
        return DenseLayer(weights, bias, activation, _doubles(slope, len(weights)))
    if "slope" not in fields:
        return DenseLayer(weights, bias, activation)
    if activation != "leaky-relu":
        raise fields["slope"].error("`slope` belongs to a leaky or parametric ReLU only; remove it")
    return DenseLayer(weights, bias, activation, Numbers.of([fields["slope"].number()]))


def _doubles(node: Node, *shape: int | None) -> Numbers:
    numbers = node.numbers(*shape)
    if numbers.out_of_range.any():
        raise node.error(f"{node.label} has a number outside 1e-308 to 1e308; a `network` runs in doubles")
    return numbers


def _read_scaling(node: Node | None, count: int) -> Scaling | None:
    if node is None:
        return None
    fields = node.fields(["center", "scale"])
    scaling = Scaling(_doubles(fields["center"], count), _doubles(fields["scale"], count))
    if not scaling.scale.signs.all():
        raise fields["scale"].error("a scale cannot be 0; use 1 for a column that never changes")
    return scaling


def _read_names(node: Node | None, among: tuple[str, ...] | None = None) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for item in [] if node is None else node.items():
        if item.text() in names:
            raise item.error(f"{quoted(item.text())} is listed twice; keep one")
        if among is not None and item.text() not in among:
            raise item.error(
                f"there is no such column as {quoted(item.text())}; {suggestion(item.text(), among)}"
            )
        names[item.text()] = None
    return tuple(names)


def _read_columns(fields: dict[str, Node], features: int, outputs: int) -> Columns:
    classes = _read_names(fields.get("classes"))
    if "classes" in fields and len(classes) != max(outputs, 2):
        raise fields["classes"].error(
            f"{outputs} output(s) need {max(outputs, 2)} classes, not {len(classes)}"
        )
    target_count = 1 if classes else outputs
    names = _read_names(fields.get("columns")) or numbered(features + target_count)
    targets = _read_names(fields.get("targets"), names) or names[-target_count:]
    ignored = _read_names(fields.get("ignored"), tuple(name for name in names if name not in targets))
    categories = {}
    if "categories" in fields:
        lists = fields["categories"].fields([], Columns(names, targets, ignored).inputs)
        categories = {name: _read_names(words) for name, words in lists.items()}
    columns = Columns(names, targets, ignored, categories, classes)
    if (columns.features, len(targets)) != (features, target_count):
        raise fields.get("columns", fields["layers"]).error(
            f"the columns give {columns.features} feature(s) and {len(targets)} target(s), but the layers "
            f"need {features} and {target_count}; list every column in `columns`, the targets too"
        )
    return columns


def size(spec: FeedForwardSpec) -> int:
    """About how many scalars the spec has when it is written inline. A binary float takes many digits."""
    return sum(layer.weights.size * (20 if layer.weights.binary else 1) for layer in spec.layers)


def write(spec: FeedForwardSpec, arrays: ArrayWriter) -> dict[str, Any]:
    keys = _write_columns(spec.columns)
    for key, scaling in [("scaling", spec.scaling), ("target_scaling", spec.target_scaling)]:
        if scaling:
            keys[key] = {name: arrays.numbers(f"{key}.{name}", part) for name, part in vars(scaling).items()}
    keys["layers"] = [_write_layer(layer, f"layer{n}", arrays) for n, layer in enumerate(spec.layers, 1)]
    return keys | ({"softmax": True} if spec.softmax else {})


def _write_columns(columns: Columns) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    if columns.names != numbered(columns.features + len(columns.targets)):
        keys["columns"] = list(columns.names)
    keys["targets"] = list(columns.targets)
    keys["ignored"] = list(columns.ignored)
    keys["categories"] = {name: list(words) for name, words in columns.categories.items()}
    keys["classes"] = list(columns.classes)
    return {key: value for key, value in keys.items() if value}


def _write_layer(layer: DenseLayer, name: str, arrays: ArrayWriter) -> dict[str, Any]:
    keys: dict[str, Any] = {"activation": layer.activation}
    if layer.activation == "leaky-relu":
        (keys["slope"],) = ArrayWriter(inline=True).numbers("", layer.slope)
    if layer.activation == "parametric-relu":
        keys["slope"] = arrays.numbers(f"{name}.slope", layer.slope)
    keys["weights"] = arrays.numbers(f"{name}.weights", layer.weights)
    keys["bias"] = arrays.numbers(f"{name}.bias", layer.bias)
    return keys


def describe(spec: FeedForwardSpec) -> dict[str, Any]:
    arrays = [array for layer in spec.layers for array in (layer.weights, layer.bias)]
    return {
        "neurons": sum(len(layer.bias) for layer in spec.layers),
        "layers": [f"{len(layer.bias)} {layer.activation}" for layer in spec.layers],
        "softmax": spec.softmax,
        "nonzero_weights": sum(int(np.count_nonzero(array.signs)) for array in arrays),
        "inputs": list(spec.columns.inputs),
        "targets": list(spec.columns.targets),
    } | ({"classes": list(spec.columns.classes)} if spec.columns.classes else {})
