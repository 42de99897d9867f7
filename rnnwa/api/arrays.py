"""Models from NumPy arrays. The arrays are read as the parts of a spec, so they get a spec's checks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import yaml
from numpy.typing import ArrayLike, NDArray
from safetensors.numpy import save

import rnnwa
from rnnwa.errors import InputError, quoted
from rnnwa.spec.arrays import ArrayReader
from rnnwa.spec.kinds import model_of
from rnnwa.spec.nodes import parse_yaml
from rnnwa.spec.reading import read_root

_SCALAR_KEYS = ("cell", "activation", "slope")


def automaton(
    initial: ArrayLike,
    transitions: Mapping[str, ArrayLike],
    final: ArrayLike,
    *,
    separator: str | None = None,
) -> rnnwa.Model:
    """The automaton that weighs `ab` as `initial @ transitions["a"] @ transitions["b"] @ final`.

    The matrix under `""` holds the epsilon arcs. A NumPy array of floats is taken bit for bit. In a list,
    an entry may be an integer, a `Fraction`, text such as `"1/3"`, or a float, which stands for the decimal
    that prints as it.
    """
    if not isinstance(transitions, Mapping):
        raise InputError(
            "`transitions` must map each symbol to its matrix, as dict(zip(symbols, matrices)) does"
        )
    arrays = _Arrays()
    matrices = {
        symbol: arrays.add(f"transitions[{symbol}]", matrix)
        for symbol, matrix in zip(_symbols(list(transitions)), transitions.values(), strict=True)
    }
    ends = {"initial": arrays.add("initial", initial), "final": arrays.add("final", final)}
    return arrays.read({"kind": "wfa", "separator": separator, "transitions": matrices, **ends})


def recurrent_network(
    symbols: Sequence[str],
    layers: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    prediction: ArrayLike,
    *,
    prediction_bias: ArrayLike | None = None,
    embedding: ArrayLike | None = None,
    marker: str = "$",
    separator: str | None = None,
) -> rnnwa.Model:
    """A recurrent network. A layer has the keys of a layer in a spec, such as `weights`, `input` and `cell`.

    `prediction`, `prediction_bias` and `embedding` have a row for each symbol, and a last one for the marker.
    So does the first layer's `input` if there is no embedding. Entries are read as by `automaton`.
    """
    arrays = _Arrays()
    layer_keys = [
        {
            key: str(value) if key in _SCALAR_KEYS else arrays.add(f"layers[{depth}].{key}", value)
            for key, value in layer.items()
        }
        for depth, layer in enumerate([layers] if isinstance(layers, Mapping) else layers)
    ]
    tables = {"prediction": prediction, "prediction_bias": prediction_bias, "embedding": embedding}
    names = {name: arrays.add(name, table) for name, table in tables.items() if table is not None}
    header = {"kind": "rnn", "alphabet": _symbols(symbols), "marker": str(marker), "separator": separator}
    return arrays.read({**header, "layers": layer_keys, **names})


def _symbols(symbols: Sequence[str]) -> list[str]:
    for symbol in symbols:
        if not isinstance(symbol, str):
            raise InputError(f"a symbol must be text, but {symbol!r} is not")
    return list(map(str, symbols))


class _Arrays:
    """The array file of a spec that exists only in memory: see `rnnwa.spec.arrays`."""

    def __init__(self) -> None:
        self._tensors: dict[str, NDArray[Any]] = {}

    def add(self, name: str, values: Any) -> str:
        """Store an array, and give the name that stands for it in the spec."""
        if np.ma.is_masked(values):
            raise InputError(f"the array {quoted(name)} has masked entries; fill them")
        ragged = InputError(f"the rows of the array {quoted(name)} differ in length")
        try:
            array = np.asarray(values, None if hasattr(values, "__array__") else object)
        except ValueError:
            raise ragged from None
        if array.dtype.kind == "f" and array.itemsize <= 8:
            self._tensors[name] = np.array(array, np.promote_types(array.dtype, np.float32), order="C")
        elif array.dtype.kind in "ib":
            self._tensors[name] = np.array(array, np.int64, order="C")
        else:
            texts = list(map(str, array.ravel().tolist()))
            if any(isinstance(entry, list | tuple | np.ndarray) for entry in array.flat):
                raise ragged
            if any(len(text.split()) != 1 for text in texts):
                raise InputError(f"each entry of the array {quoted(name)} must be one number, with no spaces")
            self._tensors[name] = np.frombuffer(" ".join(texts).encode(), np.uint8)
            self._tensors[f"{name}.shape"] = np.array(array.shape, np.int64)
        return name

    def read(self, keys: Mapping[str, Any]) -> rnnwa.Model:
        given = {key: value for key, value in keys.items() if value is not None}
        try:
            root = parse_yaml(yaml.safe_dump(given, sort_keys=False), "<arrays>")
            root.document.arrays = ArrayReader(save(self._tensors))
            return rnnwa.Model(model_of(read_root(root)))
        except InputError as error:  # its line is in a text that the caller never sees
            raise type(error)(error.message) from None
