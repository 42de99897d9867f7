"""What training can show: its first update in full, and the size of the gradient by layer and time step."""

from dataclasses import dataclass, replace

import numpy as np

from rnnwa.indices import Indices
from rnnwa.training.descent import Descent
from rnnwa.training.loop import Trainer
from rnnwa.training.objective import (
    Forward,
    Objective,
    Parameters,
    forward_passes,
    loss_and_gradient,
    mean_loss,
    pieces,
    variables_on,
)
from rnnwa.training.recurrent import RecurrentObjective
from rnnwa.training.tape import Reals, Tape, gradients_of, values_of

EXPLAINED_EXAMPLES = 32
SAMPLED_EXAMPLES = 256


@dataclass(frozen=True)
class Explanation:
    """The first update, without dropout. Matrices have a row for each unit that receives, as in a spec."""

    optimizer: str
    learning_rate: float
    examples: int
    rows: list[str]
    """What the rows of `values` and `value_gradients` stand for: the batch, or its first examples."""
    values: dict[str, Reals]
    loss: float
    value_gradients: dict[str, Reals]
    """Of the batch's mean loss, from the last value back."""
    weights: dict[str, Reals]
    gradients: dict[str, Reals]
    clipped_by: float
    """The factor by which clipping shortened the gradient; 1 if it did not."""
    weights_after: dict[str, Reals]
    loss_after: float


@dataclass(frozen=True)
class GradientReport:
    by_layer: dict[str, float]
    """For each weight matrix, the length of the mean loss's gradient."""
    by_time_step: list[float]
    """Entry k: the mean length of the gradient of a string's last loss, in the memory k steps earlier."""
    dead_relus: dict[str, int]
    """For each ReLU layer, how many units are 0 on every example."""


def explain_first_update(objective: Objective, start: Parameters, descent: Descent) -> Explanation:
    before = start.in_doubles()
    trainer = Trainer(objective, before, replace(descent, dropout=0.0))
    batch = np.sort(next(trainer.batches()))
    shown = pieces(objective, batch[:EXPLAINED_EXAMPLES])[0]
    forward = _forward_and_back(objective, before, shown, scale=1 / objective.weights[batch].sum())
    values = {name: values_of(nodes) for name, nodes in forward.values.items()}
    if "logits" in values:  # training never needs a language model's probabilities themselves
        tape = Tape(recording=False)
        values["probabilities"] = tape.softmax(tape.constant(values["logits"])).value
    values["targets"] = forward.targets()
    rows = objective.row_names(shown)
    loss, gradient = trainer.step(batch)
    return Explanation(
        optimizer=trainer.plan.optimizer,
        learning_rate=trainer.plan.learning_rate,
        examples=len(batch),
        rows=rows,
        values=values,
        loss=loss,
        value_gradients={
            name: gradients_of(nodes)
            for name, nodes in reversed(list(forward.values.items()))
            if any(node.gradient is not None and not node.is_constant for node in nodes)
        },
        weights=_as_in_spec(before),
        gradients=_as_in_spec(gradient),
        clipped_by=trainer.clipping(float(np.linalg.norm(gradient.vector))),
        weights_after=_as_in_spec(trainer.parameters),
        loss_after=mean_loss(objective, trainer.parameters, batch),
    )


def gradient_report(objective: Objective, parameters: Parameters) -> GradientReport:
    """Gradients are taken on evenly spaced examples, in doubles so that tiny ones still show."""
    count = len(objective.weights)
    sample = np.linspace(0, count - 1, min(count, SAMPLED_EXAMPLES)).astype(np.int64)
    _, gradient = loss_and_gradient(objective, parameters.in_doubles(), sample)
    recurrent = isinstance(objective, RecurrentObjective) and objective
    return GradientReport(
        by_layer={
            name: float(np.linalg.norm(array)) for name, array in gradient.arrays.items() if array.ndim == 2
        },
        by_time_step=_by_time_step(recurrent, parameters.in_doubles(), sample) if recurrent else [],
        dead_relus={
            name.rpartition(" ")[0]: int((peak <= 0).sum())
            for name, peak in peaks(objective, parameters).items()
        },
    )


def peaks(objective: Objective, parameters: Parameters) -> dict[str, Reals]:
    """For each ReLU layer, the largest value of each unit on any example."""
    highest: dict[str, Reals] = {}
    if objective.rectified:
        for forward in forward_passes(objective, parameters, np.arange(len(objective.weights))):
            for name in objective.rectified:
                peak = values_of(forward.values[name]).max(axis=0)
                highest[name] = np.maximum(highest.get(name, peak), peak)
    return highest


def _by_time_step(objective: RecurrentObjective, parameters: Parameters, sample: Indices) -> list[float]:
    segments = [objective.segments[number]._replace(weight=1.0, is_continued=False) for number in sample]
    segments.sort(key=lambda segment: -len(segment.symbols))  # the order of the rows at each time step
    lengths = np.array([len(segment.symbols) - 1 for segment in segments])
    last_losses = RecurrentObjective(objective.spec, segments, last_only=True)
    totals, counts = np.zeros((2, lengths[0]))
    for piece in pieces(last_losses, np.arange(len(segments))):
        values = _forward_and_back(last_losses, parameters, piece, scale=1.0).values
        gradients = [gradients_of(nodes) for name, nodes in values.items() if name.startswith("layer")]
        times, strings = np.nonzero(np.arange(lengths[0])[:, None] < lengths[piece])
        steps_back = lengths[piece][strings] - 1 - times
        np.add.at(totals, steps_back, np.linalg.norm(np.hstack(gradients), axis=1))
        np.add.at(counts, steps_back, 1)
    return [float(size) for size in totals / counts]


def _forward_and_back(
    objective: Objective, parameters: Parameters, examples: Indices, scale: float
) -> Forward:
    tape = Tape()
    forward = objective.forward(tape, variables_on(tape, parameters), examples, None)
    tape.backward(forward.loss, scale)
    return forward


def _as_in_spec(parameters: Parameters) -> dict[str, Reals]:
    return {name: array if name == "embedding" else array.T for name, array in parameters.arrays.items()}
