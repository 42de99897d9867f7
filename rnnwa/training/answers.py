"""A feed-forward network's answers on a table, and their scores."""

from dataclasses import dataclass

import numpy as np

from rnnwa.numeric.numbers import Floats
from rnnwa.spec.feedforward import FeedForwardSpec
from rnnwa.training.columns import Examples, is_integer
from rnnwa.training.feedforward import (
    natural_loss,
    outputs,
    run_layers,
    scaled,
)
from rnnwa.training.losses import binary_cross_entropy, categorical_cross_entropy, squared_error
from rnnwa.training.tabular import unit_targets
from rnnwa.training.tape import Tape

Prediction = str | int | float | list[float]
"""A class, a number, or a number for each of several targets."""


@dataclass(frozen=True)
class Score:
    """Each is a mean over the rows."""

    accuracy: float | None
    """None unless the targets are classes, or are all 0 or 1."""
    mse: float
    """The squared error, summed over the outputs."""
    cross_entropy: float | None
    """Categorical for softmax outputs, binary for sigmoid ones, and None for others."""


@dataclass(frozen=True)
class Answers:
    """A network's last layer on some rows. Each array is (rows, units)."""

    spec: FeedForwardSpec
    sums: Floats
    values: Floats
    outputs: Floats
    """After any softmax, and in the targets' own units."""

    @staticmethod
    def of(spec: FeedForwardSpec, examples: Examples) -> "Answers":
        with np.errstate(all="ignore"):
            sums, values = run_layers(spec.layers, scaled(examples.features, spec.scaling))
            answers = Answers(spec, sums, values, outputs(spec, values))
        message = "the network's sums overflow on this row; its numbers or the weights are far too large"
        examples.refuse(~np.isfinite(sums) | ~np.isfinite(answers.outputs), message)
        return answers

    def predictions(self) -> list[Prediction]:
        classes = self.spec.columns.classes
        if not classes:
            numbers: list[Prediction] = (self.outputs[:, 0] if self._units == 1 else self.outputs).tolist()
            return numbers
        are_integers = all(map(is_integer, classes))
        return [int(classes[winner]) if are_integers else classes[winner] for winner in self._winners()]

    def score(self, targets: Floats) -> Score:
        wanted, tape = unit_targets(self.spec, targets), Tape(recording=False)
        loss = natural_loss(self.spec.layers, self.spec.softmax)
        cross_entropy = None
        if loss == "cross-entropy":
            cross_entropy = categorical_cross_entropy(tape.constant(self.values), wanted)
        elif loss == "binary-cross-entropy":
            cross_entropy = binary_cross_entropy(tape.constant(self.sums), wanted)
        return Score(
            accuracy=self._accuracy(targets),
            mse=float(squared_error(tape.constant(self.outputs), wanted).value) / len(targets),
            cross_entropy=None if cross_entropy is None else float(cross_entropy.value) / len(targets),
        )

    @property
    def _units(self) -> int:
        return int(self.outputs.shape[1])

    def _winners(self) -> list[int]:
        """The class of each row. Between units that answer alike, as step units do, the sums decide."""
        if self._units == 1:
            return [int(output > 0.5) for output in self.outputs[:, 0]]
        leading = self.values == self.values.max(axis=1, keepdims=True)
        return [int(winner) for winner in np.where(leading, self.sums, -np.inf).argmax(axis=1)]

    def _accuracy(self, targets: Floats) -> float | None:
        if self.spec.columns.classes or self.spec.softmax:
            return float(np.mean(self._winners() == targets.argmax(axis=1)))
        if np.isin(targets, (0, 1)).all():
            return float(np.mean(((self.outputs > 0.5) == targets).all(axis=1)))
        return None
