"""A ReLU network written neuron by neuron, with names in place of indices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rnnwa import limits
from rnnwa.alphabet import Alphabet
from rnnwa.errors import LimitError
from rnnwa.numeric.exact_relu import Rational, SparseVector
from rnnwa.numeric.numbers import Numbers
from rnnwa.spec.records import Layer, NetworkSpec

END = "$"


@dataclass(frozen=True)
class Linear:
    """A weighted sum of neurons plus a constant, such as `2 * neuron("x") - neuron("y") + 1`."""

    weights: Mapping[str, Rational] = field(default_factory=dict)
    constant: Rational = 0

    def __add__(self, other: Linear | Rational) -> Linear:
        if isinstance(other, Linear):
            return total([self, other])
        return Linear(self.weights, self.constant + other)

    def __sub__(self, other: Linear | Rational) -> Linear:
        return self + -1 * other

    def __mul__(self, factor: Rational) -> Linear:
        weights = {name: factor * weight for name, weight in self.weights.items() if factor}
        return Linear(weights, factor * self.constant)

    __rmul__ = __mul__


def neuron(name: str) -> Linear:
    """The value of one neuron."""
    return Linear({name: 1})


def reading(symbol: str) -> Linear:
    """1 in a step that reads this symbol, and 0 in others."""
    return neuron(f"<{symbol}>")


def total(parts: Iterable[Linear]) -> Linear:
    """The sum of many parts, in time linear in their size."""
    weights: dict[str, Rational] = defaultdict(int)
    constant: Rational = 0
    for part in parts:
        constant += part.constant
        for name, weight in part.weights.items():
            weights[name] += weight
    return Linear({name: weight for name, weight in weights.items() if weight}, constant)


@dataclass(frozen=True, eq=False)
class Circuit:
    """A recurrent ReLU language model, held sparse."""

    symbols: tuple[str, ...]
    start: Mapping[str, Rational]
    """The neurons that are not zero after the start marker."""
    updates: Mapping[str, Linear]
    """Each neuron before its ReLU, from the neurons of the step before and the symbol that is read."""
    logits: Mapping[str, Linear]
    """For each symbol and `END`, from the neurons of the same step and with no constant."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.updates)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def rows(self) -> list[SparseVector]:
        """The recurrent weights, a row for each neuron that receives."""
        return [self._vector(update.weights) for update in self.updates.values()]

    def inputs(self) -> list[SparseVector]:
        """The input vector of each symbol, and last of the marker."""
        vectors = [
            {name: sum_.constant + sum_.weights.get(f"<{symbol}>", 0) for name, sum_ in self.updates.items()}
            for symbol in self.symbols
        ]
        return [self._vector(vector) for vector in [*vectors, self.start]]

    def spec(self, name: str, description: str) -> NetworkSpec:
        """The same network as an ordinary `rnn` spec."""
        size = len(self.updates)
        check_neurons(size)
        predictions = [self._vector(self.logits[symbol].weights) for symbol in [*self.symbols, END]]
        zeros = Numbers.zeros(size)
        feed = _dense(self.inputs(), size).transposed()
        return NetworkSpec(
            Alphabet.of(self.symbols),
            (Layer("plain", _dense(self.rows(), size), feed, zeros, zeros, zeros),),
            _dense(predictions, size),
            Numbers.zeros(len(predictions)),
            neurons=self.names,
            name=name,
            description=description,
        )

    def _vector(self, values: Mapping[str, Rational]) -> SparseVector:
        positions = self.positions
        return {positions[name]: value for name, value in values.items() if value and name in positions}


def check_neurons(count: int) -> None:
    """Refuse a network whose matrix of weights is too large for a spec."""
    if count > limits.COMPILED_NEURONS:
        raise LimitError(
            f"the network needs {count:,} neurons, past the limit of {limits.COMPILED_NEURONS:,} "
            "for a compiled spec; give a smaller machine or formula"
        )


def _dense(rows: list[SparseVector], size: int) -> Numbers:
    matrix = np.zeros((len(rows), size), object)
    for number, row in enumerate(rows):
        matrix[number, list(row)] = list(row.values())
    return Numbers(matrix)
