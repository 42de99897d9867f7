"""Reading the state dictionary of a PyTorch language model: an embedding, recurrent layers and an output.

`torch_roles` says which tensor is which. A linear module between the tables becomes a plain layer with a
linear activation and no memory.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from rnnwa.alphabet import Alphabet
from rnnwa.errors import InputError, Location, escaped, locating, quoted, suggestion
from rnnwa.files import PathLike, display_name, read_bytes
from rnnwa.formats.tensors import load_metadata, load_tensors
from rnnwa.formats.text import typable_alphabet
from rnnwa.formats.torch_roles import (
    ONE_HOT,
    Choices,
    Module,
    Reading,
    bias_of,
    only_reading,
    readings,
    require,
)
from rnnwa.formats.torch_writing import module_name
from rnnwa.formats.vocabularies import read_vocabulary
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.arrays import Shape, Tensors
from rnnwa.spec.records import GATES, Activation, Layer, NetworkSpec

_PLAIN_MODULE = re.compile(r"RNN\((tanh|relu)\)")
_CHARACTER = re.compile(r".|<.+>", re.DOTALL)
_RAW = re.compile(r"(.*?)(weight_[ih]h(?:_l\d+)?)_raw")
_INITIAL = re.compile(r"(?:.*\.)?([hc])_?0")
"""PyTorch's own names for the initial state and the initial cell."""
_EXACT_PRODUCTS = 1 << 17
"""The most multiplications for which a product of two matrices is kept exact."""


def read_torch(
    path: PathLike,
    vocabulary: PathLike,
    end: str,
    start: str | None,
    activation: Activation | None,
    choices: Choices,
    state: str | None,
) -> NetworkSpec:
    """The network, whose description says which tensor has which role."""
    tokens = read_vocabulary(vocabulary)
    with locating(Location(display_name(vocabulary))):
        marks = positions(tokens, start, end)
    with locating(Location(display_name(path))):
        tensors = without_dropout(load_tensors(content := read_bytes(path), state))
        metadata = load_metadata(content)
        # `safetensors.torch.save_model` saves tied weights once, and records their other names.
        tensors |= {alias: tensors[name] for alias, name in metadata.items() if name in tensors} | tensors
        if "modules" in metadata and "embedding.weight" not in tensors:  # `export torch` wrote this file
            choices = choices._replace(embedding=choices.embedding or ONE_HOT)
        reading, activations = (
            only_reading(readings(tensors, len(tokens), choices)),
            _activations(metadata, activation),
        )
        builder = NetworkBuilder(tensors, lambda module: next(activations))
        return builder.network(reading, tokens, *marks, choices.initial)


def positions(tokens: list[str], start: str | None, end: str) -> tuple[int, int]:
    """The rows of the token that is read first, by default the end token, and of the end token."""
    start = end if start is None else start
    for token in (end, start):
        if token not in tokens:
            raise InputError(f"there is no token {quoted(str(token))}; {suggestion(str(token), tokens)}")
    return tokens.index(start), tokens.index(end)


def alphabet_of(tokens: list[str], end: int) -> Alphabet:
    symbols = tokens[:end] + tokens[end + 1 :]
    return Alphabet.of(symbols, "") if all(map(_CHARACTER.fullmatch, symbols)) else typable_alphabet(symbols)


def without_dropout(tensors: Tensors) -> Tensors:
    """Weight dropout keeps a matrix under a name that ends in `_raw`, perhaps beside a masked copy."""
    tensors = dict(tensors)
    for match in filter(None, map(_RAW.fullmatch, list(tensors))):
        wrapped = any(name.startswith(f"{match[1]}module.weight_") for name in tensors)
        tensors[match[1] + "module." * wrapped + match[2]] = tensors.pop(match[0])
    return tensors


def _activations(metadata: dict[str, str], given: Activation | None) -> Iterator[Activation | None]:
    """For each plain layer in turn. A file from `rnnwa export torch` records them, and they may differ."""
    recorded = _PLAIN_MODULE.findall(metadata.get("modules", ""))
    if given not in (None, "tanh", "relu"):
        raise InputError(f"the activation of PyTorch's RNN is tanh or relu, but {given!r:.60} is given")
    if given and set(recorded) - {given}:
        raise InputError(f"the file records an activation other than {given}; leave out --activation")
    return chain(recorded, repeat(given))


class NetworkBuilder:
    """Makes the network of one reading. It takes tensors away, so that any with no role is left."""

    def __init__(self, tensors: Tensors, activation_of: Callable[[Module], Activation | None]) -> None:
        self._tensors, self._activation_of = dict(tensors), activation_of
        self._projected = any("weight_hr" in name for name in tensors)
        self._roles: list[str] = []

    def network(
        self, reading: Reading, tokens: list[str], start: int, end: int, initial: Sequence[str] | None = None
    ) -> NetworkSpec:
        one_hot, tensors = reading.embedding == ONE_HOT, self._tensors
        tables = {name: self._take(name, [len(tokens), None]) for name in reading.tables}
        self._roles.append("the input is one-hot" if one_hot else f"the embedding is {reading.embedding}")
        layers = [layer for module in reading.modules for layer in self._layers(module)]
        # A tied output's weight may be saved only under the embedding's name.
        biases = [bias_of(reading.output)] if bias_of(reading.output) in tensors else []
        biases = biases or [n for n in tensors if n.endswith("bias") and tensors[n].shape == (len(tokens),)]
        bias = self._take(biases[0], [len(tokens)]) if biases else Numbers.zeros(len(tokens))
        tied = not one_hot and np.array_equal(tables[reading.embedding].values, tables[reading.output].values)
        self._roles.append(
            f"the output is {reading.output}{' (tied)' * tied} with {biases[0] if biases else 'no bias'}"
        )
        layers = self._started(layers, initial)
        if tensors:
            raise InputError(
                f"the tensor {quoted(min(tensors))} is left over; name it in --initial if it is an initial "
                "state, and otherwise give the module to `rnnwa.from_torch`, which takes any model"
            )
        kept = [row for row in range(len(tokens)) if row != end]
        read, predicted, alphabet = [*kept, start], [*kept, end], alphabet_of(tokens, end)
        if one_hot:
            layers[0] = replace(layers[0], input=layers[0].input[:, read])
        return NetworkSpec(
            alphabet,
            tuple(layers),
            tables[reading.output][predicted],
            bias[predicted],
            None if one_hot else tables[reading.embedding][read],
            tokens[end] if "$" in alphabet.index else "$",
            description=escaped("; ".join(self._roles)),
        )

    def _take(self, name: str, shape: Shape) -> Numbers:
        tensor = require(self._tensors, name, shape)
        if (
            tensor.dtype.kind != "f"
            or tensor.itemsize > 8
            or not np.isfinite(tensor).all()
            or not tensor.size
        ):
            raise InputError(f"the tensor {quoted(name)} must hold finite floating-point numbers")
        return Numbers(self._tensors.pop(name))

    def _layers(self, module: Module) -> list[Layer]:
        if not module.suffixes:
            weight = module.prefix + "weight"
            self._roles.append(f"then {module.name}, a linear map with no activation")
            biased = bias_of(weight) in self._tensors
            bias = self._take(bias_of(weight), [module.outputs]) if biased else None
            return [_linear(self._take(weight, [None, None]), bias)]
        layers: list[Layer] = []
        for suffix in module.suffixes:
            layers += self._recurrent(module, suffix, layers[-1].units if layers else module.inputs)
        count, cell = len(module.suffixes), module_name(layers[0])
        self._roles.append(f"then {module.name}, {count} {cell} layer{'s' * (count > 1)}")
        if len(layers) > count and _is_large(layers[0].weights, layers[1].input):
            self._roles[-1] += " whose weight_hh times weight_hr is rounded to doubles"
        return layers

    def _recurrent(self, module: Module, suffix: str, inputs: int) -> list[Layer]:
        """One layer. An LSTM with `proj_size` feeds back a projection of its state, and passes it on."""
        feed, name, projected, *biases = (
            f"{module.prefix}{part}{suffix}"
            for part in ("weight_ih", "weight_hh", "weight_hr", "bias_ih", "bias_hh")
        )
        weights, after = self._take(name, [None, None]), []
        if projected in self._tensors:
            after = [_linear(self._take(projected, [weights.shape[1], len(weights) // 4]))]
            weights = _product(weights, after[0].input)
        rows, units = weights.shape
        cell = next((cell for cell, gates in GATES.items() if gates * units == rows), None)
        if cell is None:
            raise InputError(f"{quoted(name)} is {rows} by {units}, which fits no RNN, LSTM or GRU")
        activation = self._activation_of(module) if cell == "plain" else "relu"
        if activation is None:
            raise InputError(
                "the file does not record a plain RNN's activation; add --activation tanh or relu"
            )
        biased = any(name in self._tensors for name in biases)
        bias, recurrent_bias = (
            self._take(name, [rows]) if biased else Numbers.zeros(rows) for name in biases
        )
        initial = Numbers.zeros(2 * units if cell == "lstm" else units)
        matrix = self._take(feed, [rows, inputs])
        return [Layer(cell, weights, matrix, bias, recurrent_bias, initial, activation), *after]

    def _started(self, layers: list[Layer], given: Sequence[str] | None) -> list[Layer]:
        """The layers with a learnt initial state, whose tensors have a row for each recurrent layer."""
        recurrent = [number for number, layer in enumerate(layers) if layer.activation != "linear"]
        first = layers[recurrent[0]]
        shape = (len(recurrent), 1, first.units)
        parts = dict(enumerate(given)) if given else self._initial_names(first, shape)
        if not parts:
            return layers
        for name in parts.values():
            if name not in self._tensors:
                raise InputError(
                    f"there is no tensor {quoted(name)} for --initial; {suggestion(name, self._tensors)}"
                )
        if (
            len({layers[number].initial.shape for number in recurrent}) > 1
            or max(parts) >= len(first.initial) // first.units
        ):
            raise InputError(
                "an initial state is one tensor, or two for an LSTM, and needs layers that are alike"
            )
        if 0 in parts and self._projected:
            raise InputError(
                "a network has no form for a learnt state with `proj_size`; use `rnnwa.from_torch`"
            )
        states = np.zeros((len(recurrent), len(first.initial) // first.units, first.units))
        for part, name in parts.items():
            tensor = self._tensors[name]
            fits = tensor.squeeze().shape == states[:, part].squeeze().shape
            states[:, part] = self._take(name, tensor.shape if fits else shape).floats.reshape(
                -1, first.units
            )
            self._roles.append(f"the initial {['state', 'cell'][part]} is {name}")
        starts = dict(zip(recurrent, states.reshape(len(recurrent), -1), strict=True))
        return [
            replace(layer, initial=Numbers(starts[n])) if n in starts else layer
            for n, layer in enumerate(layers)
        ]

    def _initial_names(self, layer: Layer, shape: tuple[int, ...]) -> dict[int, str]:
        """The tensors that PyTorch's names or shape show to be the initial state (0) and cell (1)."""
        named = {"hc".index(match[1]): match[0] for match in map(_INITIAL.fullmatch, self._tensors) if match}
        shaped = [name for name, tensor in self._tensors.items() if tensor.shape == shape]
        if named or not shaped:
            return named
        if layer.cell == "lstm" or len(shaped) > 1:
            raise InputError(
                "the shapes do not say which tensor is the initial state, or an LSTM's initial cell; "
                f"name them in that order, as in --initial {','.join(shaped[:2])!r}"
            )
        return {0: shaped[0]}


def _linear(matrix: Numbers, bias: Numbers | None = None) -> Layer:
    zeros = Numbers.zeros(len(matrix))
    memory = Numbers(np.zeros((len(matrix), len(matrix)), np.float16))
    return Layer("plain", memory, matrix, zeros if bias is None else bias, zeros, zeros, "linear")


def _is_large(first: Numbers, second: Numbers) -> bool:
    return len(first) * second.size > _EXACT_PRODUCTS


def _product(first: Numbers, second: Numbers) -> Numbers:
    if _is_large(first, second):
        return Numbers(first.floats @ second.floats)
    return Numbers.of(first.fractions() @ second.fractions())
