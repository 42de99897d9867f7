"""The safetensors file that holds a large spec's arrays.

Binary floats and indices are stored as they are. Other exact numbers are stored as their text: a
tensor of UTF-8 bytes, row by row with a space between numbers, so that 0.1 stays 1/10.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rnnwa.errors import InputError, quoted, suggestion
from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Exact, Numbers, object_array
from rnnwa.spec.expressions import parse_all

Shape = Sequence[int | None]
"""The size along each axis, or None where any will do."""


Tensors = dict[str, NDArray[Any]]

_TYPES = {"F": "f", "I": "i", "U": "u"}


def load_safetensors(content: bytes) -> Tensors:
    """The tensors of a file. NumPy has no bfloat16, so that becomes the float32 of the same value."""
    from safetensors import SafetensorError, deserialize

    try:
        return {name: _array(name, **view) for name, view in deserialize(content)}  # type: ignore[no-untyped-call]
    except InputError:
        raise
    except (SafetensorError, ValueError) as error:
        raise InputError(f"this is not a whole safetensors file ({error})") from None


def _array(name: str, dtype: str, shape: list[int], data: bytes) -> NDArray[Any]:
    if dtype == "BF16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    if dtype[0] not in _TYPES or dtype[1:] not in ("8", "16", "32", "64"):
        raise InputError(f"the array {quoted(name)} has the type {dtype}; save it as float32")
    return np.frombuffer(data, f"<{_TYPES[dtype[0]]}{int(dtype[1:]) // 8}").reshape(shape)


class ArrayReader:
    def __init__(self, content: bytes) -> None:
        self._tensors = load_safetensors(content)

    def _tensor(self, name: str) -> NDArray[Any]:
        if name not in self._tensors:
            raise InputError(f"there is no array {quoted(name)}; {suggestion(name, self._tensors)}")
        return self._tensors[name]

    def indices(self, name: str, shape: Shape) -> Indices:
        tensor = shaped(name, self._tensor(name), shape)
        if tensor.dtype.kind not in "iu":
            raise InputError(f"the array {quoted(name)} must hold integers")
        return tensor.astype(np.int64)

    def numbers(self, name: str, shape: Shape, parse: Callable[[str], Exact], finite: bool = True) -> Numbers:
        """Unless the numbers must be `finite`, the caller checks them."""
        tensor = self._tensor(name)
        if tensor.dtype == np.uint8:
            texts = tensor.tobytes().decode(errors="replace").split()
            values = object_array(parse_all(texts, parse))
            sizes = self.indices(f"{name}.shape", [None]).tolist()
            if (
                len(sizes) != len(shape)
                or not all(0 <= size < 2**31 for size in sizes)
                or prod(sizes) != len(values)
            ):
                raise InputError(f"the array {quoted(name)} does not have the shape that is stored with it")
            return Numbers(shaped(name, values.reshape(sizes), shape))
        if tensor.dtype.kind not in "fi" or (finite and not np.isfinite(tensor).all()):
            raise InputError(f"the array {quoted(name)} must hold finite numbers")
        return Numbers.of(shaped(name, tensor, shape))


def shaped(name: str, tensor: NDArray[Any], shape: Shape) -> NDArray[Any]:
    if tensor.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, tensor.shape, strict=True)
    ):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"the array {quoted(name)} has the shape {list(tensor.shape)}, but needs [{wanted}]")
    return tensor


class PlainText(str):
    """A number in a spec, which is written without quotes."""


class ArrayWriter:
    """Gives what stands in a spec for an array: its rows if the spec is `inline`, and otherwise a name."""

    def __init__(self, inline: bool) -> None:
        self.inline = inline
        self._tensors: dict[str, NDArray[Any]] = {}

    def numbers(self, name: str, numbers: Numbers, finite: bool = True) -> Any:
        """`finite` is what the reader will be given."""
        if self.inline:
            return object_array(list(map(PlainText, numbers.texts())), numbers.shape).tolist()
        if numbers.binary and (not finite or np.isfinite(numbers.values).all()):
            self._tensors[name] = np.ascontiguousarray(numbers.values)
        else:
            self._tensors[name] = np.frombuffer(" ".join(numbers.texts()).encode(), np.uint8)
            self._tensors[f"{name}.shape"] = np.array(numbers.shape, np.int64)
        return name

    def indices(self, name: str, indices: Indices) -> None:
        self._tensors[name] = np.ascontiguousarray(indices, np.int32)

    def content(self) -> bytes:
        from safetensors.numpy import save

        return save(self._tensors)
