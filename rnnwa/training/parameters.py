"""A model's trainable arrays, kept end to end in one vector so that an update is one pass."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from rnnwa.numeric.numbers import Numbers, object_array
from rnnwa.training.tape import Reals

_READABLE_SIZE = 2000


@dataclass(frozen=True)
class Parameters:
    """Named arrays. Matrices are (inputs, outputs), the transpose of a spec's."""

    shapes: Mapping[str, tuple[int, ...]]
    vector: Reals

    @staticmethod
    def of(arrays: Mapping[str, Reals], dtype: DTypeLike = np.float32) -> Parameters:
        vector = np.concatenate([array.ravel() for array in arrays.values()], dtype=dtype)
        return Parameters({name: array.shape for name, array in arrays.items()}, vector)

    @cached_property
    def arrays(self) -> dict[str, Reals]:
        """Views into the vector, which follow its updates."""
        views, start = {}, 0
        for name, shape in self.shapes.items():
            views[name] = self.vector[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return views

    def copy(self) -> Parameters:
        return Parameters(self.shapes, self.vector.copy())

    def in_doubles(self) -> Parameters:
        return Parameters(self.shapes, self.vector.astype(np.float64))

    def numbers(self, name: str) -> Numbers:
        """An array as a spec holds it. A small model gets short decimals, so that people can read it."""
        array = self.arrays[name]
        return short_decimals(array) if len(self.vector) <= _READABLE_SIZE else Numbers.of(array)


def short_decimals(array: Reals) -> Numbers:
    """The shortest decimals that round to the given single-precision numbers."""
    return Numbers(object_array([Decimal(str(x)) for x in array.astype(np.float32).flat], array.shape))
