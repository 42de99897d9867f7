"""What the training loop needs from a model and its data, and the mean loss and gradient of a batch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rnnwa.indices import Indices
from rnnwa.training.parameters import Parameters
from rnnwa.training.tape import Node, Reals, Tape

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


@dataclass(frozen=True)
class Forward:
    """One forward pass over some examples."""

    loss: Node
    """Summed over the examples."""
    values: Mapping[str, Sequence[Node]]
    """What was computed on the way, in order. A recurrent layer has a block of rows for each time step."""


class Objective(Protocol):
    """A loss on numbered examples."""

    enough_updates: int
    """How many a run on little data gets by default."""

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


def mean_loss(objective: Objective, parameters: Parameters, examples: Indices) -> float:
    passes = forward_passes(objective, parameters, examples)
    return sum(float(each.loss.value) for each in passes) / float(objective.weights[examples].sum())


def loss_and_gradient(
    objective: Objective, parameters: Parameters, examples: Indices, dropout: Dropout | None = None
) -> tuple[float, Parameters]:
    """The mean loss on the examples, and its gradient."""
    tape = Tape()
    variables = variables_on(tape, parameters)
    scale = 1 / float(objective.weights[examples].sum())
    total = 0.0
    for piece in pieces(objective, examples):
        loss = objective.forward(tape, variables, piece, dropout).loss
        tape.backward(loss, scale)
        total += float(loss.value)
    gradients = {name: node.gradient_or_zeros() for name, node in variables.items()}
    return total * scale, Parameters.of(gradients, parameters.vector.dtype)
