"""What gradient descent works on: parameters, an objective, and a batch's loss and gradient."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from rnnwa.indices import Indices
from rnnwa.numeric.numbers import Numbers, object_array
from rnnwa.training.tape import Node, Reals, Tape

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


# A batch goes through the tape in pieces of about this many values, which bounds its memory.
PIECE = 1 << 23


@dataclass(frozen=True)
class Dropout:
    """Silences each value with probability `rate`, and scales the rest to keep the mean."""

    rate: float
    random: np.random.Generator

    def __call__(self, x: Node) -> Node:
        kept = self.random.random(x.value.shape, np.float32) >= self.rate
        return x * x.tape.constant(kept / x.value.dtype.type(1 - self.rate))

    def spawn(self, count: int) -> list[Dropout]:
        """Copies with independent random numbers."""
        return [Dropout(self.rate, random) for random in self.random.spawn(count)]


@dataclass(frozen=True)
class Forward:
    """One forward pass over some examples."""

    loss: Node
    """Summed over the examples."""
    values: Mapping[str, Sequence[Node]]
    """What was computed on the way, in order. A recurrent layer's rows may come in several blocks."""
    targets: Callable[[], Reals]
    """This gives what the last values should have been. Only an explanation needs them as a table."""


class Objective(Protocol):
    """A loss on numbered examples."""

    enough_updates: int
    """The number of updates that a run on little data gets by default."""
    carried: MutableMapping[int, Any]
    """By example: the state that it starts from, if the forward pass of another example has left one."""

    @property
    def weights(self) -> Reals:
        """(examples,) how much each example counts in the mean loss."""

    @property
    def sizes(self) -> Indices:
        """(examples,) roughly how many values each example's forward pass makes."""

    @property
    def rectified(self) -> Sequence[str]:
        """The names of the values that come out of a plain ReLU."""

    def row_names(self, examples: Indices) -> list[str]:
        """What each row of a forward pass's values stands for."""

    def forward(
        self, tape: Tape, variables: Mapping[str, Node], examples: Indices, dropout: Dropout | None
    ) -> Forward: ...


def variables_on(tape: Tape, parameters: Parameters) -> dict[str, Node]:
    return {name: tape.variable(array) for name, array in parameters.arrays.items()}


def pieces(objective: Objective, examples: Indices) -> list[Indices]:
    piece_of = objective.sizes[examples].cumsum() // PIECE
    if piece_of[-1] == 0:
        return [examples]
    return np.split(examples, np.flatnonzero(np.diff(piece_of)) + 1)


def forward_passes(objective: Objective, parameters: Parameters, examples: Indices) -> Iterator[Forward]:
    """The examples run piece by piece, with no dropout and no gradients."""
    tape = Tape(recording=False)
    variables = variables_on(tape, parameters)
    for piece in pieces(objective, examples):
        yield objective.forward(tape, variables, piece, None)


def total_loss(objective: Objective, parameters: Parameters, examples: Indices) -> float:
    return sum(float(each.loss.value) for each in forward_passes(objective, parameters, examples))


def mean_loss(objective: Objective, parameters: Parameters, examples: Indices) -> float:
    return total_loss(objective, parameters, examples) / float(objective.weights[examples].sum())


def loss_and_gradient(
    objective: Objective, parameters: Parameters, examples: Indices, dropout: Dropout | None = None
) -> tuple[float, Parameters]:
    """The mean loss on the examples, and its gradient."""
    scale = 1 / float(objective.weights[examples].sum())
    gradient = Parameters(parameters.shapes, np.empty_like(parameters.vector))
    return backpropagate(objective, parameters, examples, dropout, scale, gradient), gradient


def backpropagate(
    objective: Objective,
    parameters: Parameters,
    examples: Indices,
    dropout: Dropout | None,
    scale: float,
    gradient: Parameters,
) -> float:
    """`scale` times the summed loss on the examples. Its gradient is written into `gradient`."""
    tape = Tape()
    variables = {
        name: tape.variable(array, gradient.arrays[name]) for name, array in parameters.arrays.items()
    }
    total = 0.0
    for piece in pieces(objective, examples):
        loss = objective.forward(tape, variables, piece, dropout).loss
        tape.backward(loss, scale)
        total += float(loss.value)
    for name, node in variables.items():
        gradient.arrays[name][...] = node.gradient_or_zeros()
    return total * scale
